"""Give the keys of records their roles, by what their values are. Names only break ties.

Words, tags and classes are found as in any table. Spans are found by trying each way of reading them on a
sample, and keeping the one that fits the texts.
"""

import contextlib
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice, product
from typing import Any, NamedTuple

from pyseqlab.formats.layout import FOR_DOCUMENTS, Layout, Notes, Request
from pyseqlab.formats.records.offsets import SAMPLE_SPANS, SAMPLE_TEXTS, misfit, sample_of
from pyseqlab.formats.records.record import RawSpan, Record, Task
from pyseqlab.formats.records.spans import LABEL_CELL, SpanKeys, is_whole, parsed
from pyseqlab.formats.roles import ID_NAME, INPUT_NAMES, LABEL_NAMES, TAG_NAME, choose_columns, is_named
from pyseqlab.formats.sample import FORMAT_LINES
from pyseqlab.formats.text_input import option
from pyseqlab.limits import MAX_COLUMNS, MAX_LABELS
from pyseqlab.text.quotes import QuoteFinder

# These are the usual names of a record's keys, and then of a span's cells. An earlier pattern wins.
_DOCCANO = ["label", "labels", "entities"]
_SPANS = [*_DOCCANO, "ents|spans|annotations?|ner|mentions|slots"]
_BOOKKEEPING = "_.*|sents|relations|options|meta|annotator|lead_time|.*_at"
_LABEL = ["labels?", LABEL_CELL.pattern.removeprefix("(?i)"), "key", "entity|slot", "outer"]
_QUOTE = [r"(.*[_.])?text", "word|value|quote|mention|surface|span|name|entity|key"]
_START, _END, _LENGTH = r".*(start|begin|from|\.0).*|offset", r".*(end|stop|\.1).*|to", ".*len(gth)?"

_PREDICTED = r"predicted(_\d+)?|(.*\.)?suggestions?(\..*)?"
_PREDICTED_CELLS = ["start", "end", "label", "text", "confidence"]

HANDICAP, TOKENS_HANDICAP = 0.25, 0.05
"""A less likely reading wins only if this much more of the spans fits it: quotes in place of offsets, or
another text than the likeliest. Tokens need less, since offsets are seldom all small enough to index them."""

INCLUSIVE_GAIN, FEW_SLIPS = 5, 0.02
"""Ends are taken as inclusive if this many times fewer spans are then wrong, and those were more than few."""

Samples = dict[str, list[Record]]
"""This has, for each key, the first records in which its value is not empty."""


def _sample_keys(records: Iterable[Record]) -> Samples:
    samples: Samples = {}
    for record in records:
        for key, value in record.fields.items():
            found = samples.get(key) or samples.setdefault(key, [])
            if len(found) < SAMPLE_TEXTS and (value or value == 0) and value != "[]":
                found.append(record)
        if len(samples) > MAX_COLUMNS:
            raise ValueError(f"{record.place}: the records have more keys than the limit of {MAX_COLUMNS:,}")
    return samples


def _values(samples: Samples, key: str) -> list[Any]:
    values = [record.fields[key] for record in samples.get(key, ())]
    return values if is_named(key, *INPUT_NAMES["document"]) else list(map(parsed, values))


def _rank(name: str, patterns: Sequence[str]) -> int:
    return next((i for i, pattern in enumerate(patterns) if is_named(name, pattern)), len(patterns))


def _is_nested(value: Any) -> bool:
    """Say whether a value is more than a word, a list of them, or the scores of classes."""
    if isinstance(value, dict):
        return "choices" not in value and not all(type(x) in (int, float, bool) for x in value.values())
    return isinstance(value, list) and any(isinstance(item, list | dict | tuple) for item in value)


def _text_keys(samples: Samples, request: Request, *, tokens: bool = False) -> list[str]:
    """List the keys that may hold the text, the likeliest first: by their names, and then by their length."""
    if request.inputs is not None:
        return [",".join(map(str, request.input_list))]
    ranks = {}
    for key in samples.keys() - {request.groups, request.column}:
        values = _values(samples, key)
        is_text = any(isinstance(x, str) for x in values)
        if is_text or (tokens and any(type(x) is list and x[1:] and type(x[0]) is str for x in values)):
            size, usual = sum(len(str(x)) for x in values) / len(values), _rank(key, INPUT_NAMES["document"])
            ranks[key] = not is_text, usual, is_named(key, ID_NAME, _BOOKKEEPING), -size, key
    return sorted(ranks, key=ranks.__getitem__) or ["text"]


def find_span_keys(records: list[Record], request: Request) -> SpanKeys | None:
    """Choose the keys of the text and of the spans, or give None if no key holds spans."""
    samples = _sample_keys(records)
    texts = _text_keys(samples, request, tokens=True)

    def read(*keys: str, are_fields: bool = False) -> SpanKeys | None:
        some = list({id(record): record for key in keys for record in samples[key]}.values())
        among = [key for key in texts[: 1 if are_fields else 8] if key not in keys]
        return _best_reading([SpanKeys(text, keys, are_fields) for text in among], some, request)

    if request.column is not None:
        keys = [str(request.column)] if request.column in samples else str(request.column).split("+")
        if not samples.keys() >= set(keys):
            problem = f"there is no key or tag {request.column!r}, only {', '.join(map(repr, samples))}"
            raise ValueError(f"{records[0].place}: {problem}: choose with {option('column')}")
        is_faulty = all(map(_is_nested, _values(samples, keys[0])))
        return (
            read(*keys)
            or read(*keys, are_fields=True)
            or (SpanKeys(texts[0], (*keys,)) if is_faulty else None)
        )

    gold = {key for record in records for key in record.gold_keys}
    keys = [key for key in samples if (key in gold if gold else not is_named(key, _BOOKKEEPING, "tokens"))]
    own = [] if gold or request.approved else [x for x in keys if _is_prediction(x, _values(samples, x))]
    keys = sorted((key for key in keys if key not in own), key=lambda key: _rank(key, _SPANS))
    usual = [key for key in keys if is_named(key, *_SPANS)]
    lists = [key for key in usual if list in map(type, _values(samples, key))]
    readings = {key: read(key) for key in keys if any(map(_is_nested, _values(samples, key)))}
    found = {key: x or SpanKeys(texts[0], (key,)) for key, x in readings.items() if x or key in lists}
    tags = [key for key in found if records[0].tool == "Label Studio" and found[key].label == "labels"]
    if every := tags or (list(found) if dict in map(type, _values(samples, "spans")) else []):
        return read(*every) or SpanKeys(texts[0], (*every,))  # Each tag, or each span group, has some.

    # doccano keeps its own key even where that has no spans, beside any that were imported.
    blanks: Any = ([], "[]") if found else ([], "[]", "")
    empty = [key for key in usual if not samples[key] and any(x.fields.get(key) in blanks for x in records)]
    ranked = sorted(
        [*found, *empty], key=lambda k: (_rank(k, _DOCCANO), k in empty, k in found and not found[k].start)
    )
    for key in [*ranked[1:], *own] if ranked else ():
        remark = (
            f"{key!r} also holds spans, which are not read: to read them, choose it with {option('column')}"
        )
        request.notes.remarks += [remark] * (key not in empty)
    if ranked:
        return found.get(ranked[0], SpanKeys(texts[0], (ranked[0],)))
    if own:
        remedy = f"have somebody check them, or to learn from them as they are, say {option('approved')}"
        raise ValueError(f"{samples[own[0]][0].place}: these spans are a model's own answers: {remedy}")
    if all(record.is_checked for record in records) and not any(
        samples[key] for key in gold & samples.keys()
    ):
        return SpanKeys(texts[0], ("spans",))
    no_fields = *LABEL_NAMES["sentence"], *INPUT_NAMES["sentence"], *_SPANS, "intent", ID_NAME, TAG_NAME
    fields = [key for key in keys if key != texts[0] and not is_named(key, *no_fields)]
    fields = [key for key in fields if _share_of_quotes(key, samples[key], texts[0]) > 0.5]
    return read(*fields, are_fields=True) if fields else None


def are_for_extractor(records: list[Record], request: Request) -> bool:
    """Say whether records are plainly texts with spans, and not tokens with tags or texts with classes."""
    keys = find_span_keys(records, request)
    if keys is None or not any(record.fields.get(key) for record in records for key in keys.keys):
        return False
    if has_tags(records) and not records[0].tool:
        return False
    # A table of words with their lemmas, or of tweets with their classes and hashtags, also has quotes.
    has_classes = "label" not in keys.keys and any(record.fields.get("label") for record in records)
    is_guess = not keys.start or keys.label in ("key", "outer")
    return not (is_guess and (has_classes or is_named(keys.text, r"\d+", INPUT_NAMES["sentence"][0])))


def no_spans(records: list[Record]) -> ValueError:
    """Make the error for records in which no key holds spans. It says what they seem to hold instead."""
    samples, place = _sample_keys(records), records[0].place
    keys = ", ".join(map(repr, list(samples)[:12]))
    problem = f'no text has spans, such as [0, 4, "PER"] or {{"PER": ["Ada"]}}, under the keys {keys}'
    if has_tags(records):
        problem = "these are tokens with tags, not spans: train a tagger (in Python, read_tagged)"
    elif classes := [key for key in samples if is_named(key, *LABEL_NAMES["document"]) and samples[key]]:
        place, value = samples[classes[0]][0].place, _values(samples, classes[0])[0]
        problem = f"{value!r:.60} is no span: {FOR_DOCUMENTS}"
    return ValueError(f"{place}: {problem}")


def _is_prediction(key: str, values: list[Any]) -> bool:
    """Say whether `predict` wrote a key."""
    spans = (value[0] for value in values[:1] if type(value) is list and value and type(value[0]) is dict)
    return is_named(key, _PREDICTED, "predictions?") or any(
        list(span)[:5] == _PREDICTED_CELLS for span in spans
    )


def _share_of_quotes(key: str, records: list[Record], text_key: str) -> float:
    """Give the share of a key's values that are parts of their texts."""
    found = []
    for record in records:
        text, value = str(record.fields.get(text_key)), parsed(record.fields[key])
        quote = str(value[0] if isinstance(value, list) and value else value)
        found.append(len(quote) < len(text) and bool(QuoteFinder(text).find(quote)))
    return sum(found) / max(len(found), 1)


def _best_reading(choices: list[SpanKeys], records: list[Record], request: Request) -> SpanKeys | None:
    """Find the reading that fits best, given a choice for each text. Give None if there are no spans."""
    best, least = None, math.inf
    for rank, keys in enumerate(choices):
        is_of_tokens = any(type(record.fields.get(keys.text)) is list for record in records[:1])
        handicap = (TOKENS_HANDICAP if is_of_tokens else HANDICAP) if rank else 0
        for reading in _readings(keys, records) if handicap < least else ():
            _, wrong = _tried(reading, records)
            is_gliner = keys.text == "tokenized_text"  # Its ends are inclusive, even where nothing shows it.
            if (
                (wrong > FEW_SLIPS or is_gliner)
                and reading.start
                and reading.end_is == "exclusive"
                and not request.offsets
            ):
                tasks, fewer = _tried(inclusive := reading._replace(end_is="inclusive"), records)
                gains = INCLUSIVE_GAIN * fewer < wrong or (is_gliner and fewer <= wrong)
                if gains and (is_of_tokens or reading.quote or _are_whole_names(tasks)):
                    reading, wrong = inclusive, fewer
            if wrong + handicap < least:
                best, least = reading, wrong + handicap
            if not wrong:
                break
    return best


def _readings(keys: SpanKeys, records: list[Record]) -> Iterator[SpanKeys]:
    """Yield the ways to read the spans' cells that suit their values, the most usual first."""
    columns: dict[str, list[tuple[Any, str]]] = {}
    for record in records:
        text = record.fields.get(keys.text)
        text = " ".join(map(str, text)) if isinstance(text, list) else str(text)
        with contextlib.suppress(ValueError):
            for item in islice(keys.items(record.fields), SAMPLE_SPANS):
                if isinstance(item, RawSpan):
                    yield keys
                    return
                for name, cell in item.items():
                    columns.setdefault(name, []).append((cell, text))
    finder = cache(QuoteFinder)

    def share(name: str, test: Any) -> float:
        return sum(map(bool, (test(*pair) for pair in columns[name][:SAMPLE_TEXTS]))) / len(
            columns[name][:SAMPLE_TEXTS]
        )

    names = sorted(islice(columns, 20), key=len)
    numbers = [x for x in names if not is_named(x, "(.*_)?id", *_LABEL[:2], *_QUOTE)]
    numbers = [x for x in numbers if share(x, lambda cell, _: is_whole(cell) or type(cell) is float) >= 0.5]
    words = [
        x for x in names if x not in numbers and share(x, lambda cell, _: type(cell) in (str, list)) >= 0.5
    ]
    not_label = "confidence|score|source" if "key" in words else f"confidence|score|source|{_QUOTE[0]}"
    labels = [x for x in names if LABEL_CELL.fullmatch(x) or (x in words and not is_named(x, not_label))]
    # One string beside offsets is the label, so there is no need to search the texts.
    in_text = {
        x: share(x, lambda cell, text: type(cell) is str and finder(text).find(cell))
        for x in words * bool(words[1:])
    }
    if not labels or any(cell == "text" for cell, _ in columns.get("key", ())):
        return
    distinct = {name: len({str(cell) for cell, _ in columns[name]}) for name in labels}
    label = min(
        labels, key=lambda x: (in_text.get(x, 0) > 0.5, _rank(x, _LABEL), distinct[x] == 1, distinct[x])
    )
    quotes = [x for x in words if x != label and (in_text.get(x, 0) > 0.3 or x == "text")]
    quote = min(quotes, key=lambda x: (x != "text", -in_text.get(x, 0), _rank(x, _QUOTE)), default="")
    keys = keys._replace(label=label, quote=quote)
    starts = [x for x in numbers if is_named(x, _START)] or numbers[:4]
    ends = [x for x in numbers if is_named(x, _END, _LENGTH)] or numbers[:4]
    for start, end in product(starts, ends) if not keys.are_fields else ():
        if start != end:
            yield keys._replace(
                start=start, end=end, end_is="length" if is_named(end, _LENGTH) else "exclusive"
            )
    if in_text.get(quote, 0) > 0.3:
        yield keys._replace(start="")


def _tried(keys: SpanKeys, records: list[Record]) -> tuple[list[Task], float]:
    """Read a sample, and give the share that does not fit. A tool's quotes never replace its offsets."""
    tasks = []
    for record in records:
        with contextlib.suppress(ValueError):
            tasks.append(keys.task(record, SAMPLE_SPANS))
    wrong = misfit(sample_of(tasks)) if keys.start else 1 if records[0].tool else HANDICAP
    return tasks, 1 - len(tasks) / len(records) * (1 - wrong)


def _are_whole_names(tasks: list[Task]) -> bool:
    """Say whether spans that were made a letter longer are names, and have not gained a suffix.

    A suffix shows as the same last letter in every span, or as one name with several last letters.
    """
    names = {task.text[slice(*span.offsets)] for task in tasks for span in task.spans}
    long = [name for name in names if len(name) > 2]
    is_steady = len(long) <= 1.1 * len({name[:-1] for name in long})
    lasts = [name[-1:] for name in names]
    return is_steady and len(set(lasts)) > 1 and 10 * sum(map(str.isspace, lasts)) <= len(lasts)


def has_tags(records: list[Record]) -> bool:
    """Say whether records have tokens and tags: two lists of words that are always equally long."""
    some = [record.fields for record in records[:SAMPLE_TEXTS]]
    lists = [key for key, x in some[0].items() if type(x) is list and x and not _is_nested(x)]
    sizes = [[len(x) if type(x := fields.get(key)) is list else 0 for fields in some] for key in lists]
    return any(max(row) > 1 and sizes.count(row) > 1 for row in sizes)


_spelled_number = lru_cache(MAX_LABELS)(str)


def as_cell(value: Any) -> Any:
    """Spell a value as a table would, as a string. A list becomes a list of strings."""
    if type(value) is str:
        return value
    if type(value) is list:
        if value and type(value[0]) is str:
            return value
        if set(map(type, value)) == {int}:
            return list(map(_spelled_number, value))
        return [x if type(x) is str or x is None or isinstance(x, list | dict) else as_cell(x) for x in value]
    if type(value) is dict:  # Label Studio lists several choices so, and spaCy gives each class a score.
        return value.get("choices") or [
            key for key, x in value.items() if type(x) in (int, float, bool) and x >= 0.5
        ]
    return "" if value is None else str(value).lower() if type(value) is bool else str(value)


class _Source(NamedTuple):
    """This stands for a file when the keys of its records are chosen as columns are."""

    request: Request
    name: str

    def fault(self, line: int | None, problem: str) -> ValueError:
        return ValueError(f"{self.name}: {problem}")

    def has_breaks(self, lines: Iterable[int]) -> bool:
        return False


def find_text(records: list[Record], request: Request) -> Layout:
    """Choose the key of the text, which is all that predicting spans takes."""
    samples = _sample_keys(records)
    likely = [key for key in _text_keys(samples, request) if not is_named(key, ID_NAME)]
    keys = [str(x) for x in request.input_list] or likely[:1] or ["text"]
    keys = [
        list(samples)[int(x) - 1] if x not in samples and x.isdecimal() and 0 < int(x) <= len(samples) else x
        for x in keys
    ]
    return Layout("jsonl", width=len(keys), names=keys, input_columns=range(len(keys)), new_name="spans")


def find_columns(records: list[Record], request: Request) -> Layout:
    """Choose the keys of the words and the tags, or of the text and the class."""
    some = records[:: len(records) // SAMPLE_TEXTS + 1]
    samples, source = _sample_keys(some), _Source(request, records[0].origin.split(", ")[0])
    values = {key: _values(samples, key) for key in samples}
    nested = {key for key in values if any(map(_is_nested, values[key]))}
    lists = {key for key in values if any(type(x) is list and x[1:] for x in values[key])} - nested
    labels = {key for key in values if is_named(key, *LABEL_NAMES[request.unit])} - nested
    unfit = nested | {key for key in values if is_named(key, _BOOKKEEPING)}
    classes = list(
        dict.fromkeys(x for record in some for x in record.gold_keys if values.get(x) and x not in nested)
    )
    if request.labelled:
        unfit |= {
            key for key in values if is_named(key, _PREDICTED) or 2 * len(values[key]) < len(some)
        } - labels
    if (
        request.documents
        and request.labelled
        and request.column is None
        and records[0].tool == "Label Studio"
    ):
        tags = {key for record in some for key in record.gold_keys}
        unfit |= labels - tags if tags else set()
        if len(choices := classes or sorted(labels)) > 1:
            raise source.fault(
                None, f"{' or '.join(choices)} could be the class: choose with {option('column')}"
            )
    if request.documents:
        unfit |= lists - labels
        texts = _text_keys({key: samples[key] for key in values if key not in unfit}, request)
        first, *others = (sum(len(str(x)) for x in values.get(key, ())) for key in texts)
        if request.inputs is None and not request.trained and others and first > 2 * max(others):
            request = request._replace(inputs=texts[:1])
        if request.labelled and request.column is None and (len(classes) == 1 or "accept" in classes):
            request = request._replace(column=classes[0])
    elif len(lists) > request.labelled:
        unfit |= values.keys() - lists - {key for key in values if is_named(key, *INPUT_NAMES["sentence"])}

    has_labels = (
        len(values.keys() - unfit - {x for x in values if is_named(x, ID_NAME)}) > 1
        if request.documents
        else has_tags(some)
    )
    any_spans = request._replace(column=None, approved=True, notes=Notes())
    if request.labelled and nested and not has_labels and find_span_keys(some, any_spans):
        raise source.fault(None, "these are spans of texts: train --model extractor (in Python, read_spans)")
    if request.labelled and not request.documents and records[0].tool and not lists:
        raise source.fault(None, f"these are classes of texts, and a tagger reads tokens: {FOR_DOCUMENTS}")

    def spelled(value: Any) -> str:
        if type(value := as_cell(value)) is not list:
            return str(value)
        return "".join(map(str, value[:1])) if request.documents else json.dumps([*map(str, value)])

    rows = {i: [spelled(x.fields.get(key)) for key in values] for i, x in enumerate(records[:FORMAT_LINES])}
    layout = Layout("jsonl", "\n", width=len(values), names=tuple(values))
    unfit_columns = [i for i, key in enumerate(values) if key in unfit]
    return choose_columns(source._replace(request=request), layout, rows, unfit=unfit_columns)
