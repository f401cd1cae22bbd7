"""A sentence on each line, of `word/TAG`, `word_TAG` or `word|TAG` items."""

from itertools import islice

from pyseqlab.formats import lines
from pyseqlab.formats._scan import LineScanner
from pyseqlab.formats.layout import Layout, Request
from pyseqlab.formats.sample import Format, Sample, Scanner
from pyseqlab.formats.stream import TextStream


def _items(sample: Sample) -> list[str]:
    """Those of the first lines; of all the sample's lines, if tags are about to be replaced."""
    shown = islice(sample.lines.values(), 50 if sample.request.labelled else None)
    return list(filter(None, " ".join(shown).replace("\t", " ").split(" ")))


def _tags(items: list[str], joiner: str) -> list[str]:
    return [item.rpartition(joiner)[2] for item in items if item.rfind(joiner) > 0]


def _joiner(items: list[str]) -> str:
    return max("/_|", key=lambda joiner: len(_tags(items[:1000], joiner)))


def recognise(sample: Sample) -> bool:
    request, items = sample.request, _items(sample)
    joiner = _joiner(items)
    tags, has_sentences = _tags(items, joiner), any(" " in line.strip() for line in sample.lines.values())
    if request.labelled:  # With one item on each line, `word|TAG` is a table.
        return 3 * len(tags) > 2 * len(items) and (has_sentences or joiner == "/")
    # The tags will be replaced, so text such as `Y/N`, `1/2/2020` or a link must never pass for them.
    if len(tags) < len(items) or not all(tags) or (joiner == "|" and not has_sentences):
        return False
    if request.are_labels(tags, surely=True):
        return True
    if not has_sentences or any("://" in item for item in items):
        return False
    if request.are_labels(tags):
        return any(item != item.upper() for item in items)
    if any(map(str.isalpha, tags)) and (2 * len(set(tags)) < len(tags) or "".join(tags).isupper()):
        raise sample.unclear(f"slash to replace what follows each {joiner!r}")
    return False


def layout(sample: Sample) -> Layout:
    return lines.layout(sample)._replace(format="slash", joiner=_joiner(_items(sample)))


def scanner(stream: TextStream, layout: Layout, request: Request) -> Scanner:
    seen = () if request.labelled else _tags(_items(Sample(stream, request)), layout.joiner)
    return LineScanner(stream, layout, request._replace(labels=request.labels.union(seen)))


FORMAT = Format(recognise, layout, scanner, lines.spell)
