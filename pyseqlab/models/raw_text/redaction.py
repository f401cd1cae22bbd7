"""Hide the runs that may lie in any span, whatever its edges and its type."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from pyseqlab.errors import warn
from pyseqlab.models.fitted import FoundChunks, Scores
from pyseqlab.models.raw_text._rules import Phrases
from pyseqlab.models.raw_text._runs import SpanMaker
from pyseqlab.models.raw_text.coverage import THRESHOLDS, Coverage
from pyseqlab.models.raw_text.finder import Finder
from pyseqlab.models.raw_text.reader import TextReader
from pyseqlab.spans import Span

LONGEST_NAME = 500
"""A span of more characters than this is not looked for elsewhere."""

_NEVER = 2
"""No chance is greater than this."""

SURE = 0.7
"""A name is surely found if each of its runs is inside a span with this chance."""


class RedactionWarning(UserWarning):
    """Too few spans were held out to show that a recall is reached."""


def find_hidden(
    finder: Finder, texts: list[str], recall: float, labels: Iterable[str] | None, n_jobs: int | None
) -> list[list[Span]]:
    """Find the spans that cover about this share of the true ones. No two of them overlap.

    Rules only add to them. As constraints they would uncover the rest of a span that a match is part of.
    """
    wanted, model = finder.wanted(labels), finder.model
    number, is_shown = (model.emissions.coverage if model else Coverage()).choose(recall)
    if model and not is_shown:
        warn(model.emissions.coverage.describe(recall), RedactionWarning)
    matches: list[list[Span]] = []
    hidden, names = ([list[Span]() for _ in texts] for _ in range(2))
    for owners, segments in finder.blocks(finder.read(texts), matches, wanted, n_jobs, binds=False):
        # Every span lies in one of the outermost layer, but perhaps in none with a wanted label.
        for layer in finder.layers[: 1 if wanted is None else None]:
            types = layer.emissions.types
            maker = SpanMaker(types, np.arange(len(types)))
            columns = np.equal.outer(layer.emissions.label_types, np.arange(len(types))).astype(float)
            columns *= [wanted is None or name in wanted for name in types]
            begins = np.array([label[0] in "BS" for label in layer.labels]) * columns.sum(axis=1)

            def query(marginals: Scores, first: int, starts: list[int]) -> list[FoundChunks]:
                return _stretches(marginals, first, starts, columns, begins, THRESHOLDS[number])  # noqa: B023

            for both in layer.map_posteriors(query, segments, n_jobs=n_jobs):
                for spans, found in zip((hidden, names), both, strict=True):
                    maker.add(spans, owners, segments, found, None, False)
    for i, text in enumerate(texts):
        more = matches[i] + _mentions(text, names[i] + matches[i], finder.reader)
        if more or (wanted and finder.layers[1:]):
            hidden[i] = _joined(text, more + hidden[i])
    return hidden


def _stretches(
    marginals: Scores, first: int, starts: list[int], columns: Scores, begins: Scores, threshold: float
) -> list[FoundChunks]:
    """Find the stretches of runs to hide, and those that are surely names, each with its likeliest type."""
    inside, offsets = marginals @ columns.sum(axis=1), np.array(starts, np.int32)
    begins_here = marginals @ begins
    begins_here[offsets[:-1]] = np.inf
    found = []
    # Hidden neighbours are never parted, since the gap between them might be part of a span.
    for least, least_to_part in (threshold, _NEVER), (SURE, 0.5):
        runs = np.flatnonzero(inside >= least)
        heads = ((np.diff(runs, prepend=-2) > 1) | (begins_here[runs] > least_to_part)).nonzero()[0]
        numbers = offsets.searchsorted(runs[heads], "right") - 1
        firsts = runs[heads] - offsets[numbers]
        stops = firsts + np.diff(heads, append=len(runs))
        types = np.add.reduceat(marginals[runs] @ columns, heads).argmax(axis=1)
        chances = np.maximum.reduceat(inside[runs], heads).clip(max=1)
        found.append(
            FoundChunks(np.stack([numbers + first, firsts, stops, types], 1, dtype=np.int32), chances)
        )
    return found


def _mentions(text: str, names: list[Span], reader: TextReader) -> list[Span]:
    """Find where some names stand in a text as whole words, also in capitals and with capital initials."""
    forms = _forms(names)
    if names and len(text) < 10_000:  # In a short text, it is quicker to rule most of them out first.
        squeezed, n_found = "".join(text.split()), Counter(x[3] for x in {x[:2]: x for x in names}.values())
        forms = {x: forms[x] for x in forms if squeezed.count("".join(x.split())) > n_found.get(x, 0)}
    return _finder_of(forms, reader)(text) if forms else []


def _forms(names: list[Span]) -> dict[str, Span]:
    return {
        form: x for x in names if len(x[3]) <= LONGEST_NAME for form in (x[3].upper(), x[3].title(), x[3])
    }


def _finder_of(forms: dict[str, Span], reader: TextReader) -> Callable[[str], list[Span]]:
    phrases, sources = Phrases(), list(forms.values())
    for number, form in enumerate(forms):
        phrases.add(reader.read(form, form), number)
    return lambda text: [
        Span(a, b, sources[i].label, text[a:b], sources[i].confidence)
        for a, b, i in phrases.find(reader.read(text, text))
    ]


def hiding(names: list[Span], reader: TextReader) -> Callable[[str], str]:
    """Make the function that hides these names in any other text."""
    find = _finder_of(_forms(names), reader)
    return lambda text: replace_spans(text, _joined(text, find(text)))


def _joined(text: str, spans: list[Span]) -> list[Span]:
    """Join the spans that overlap. The longest gives its label, or of equal ones the first."""
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if not joined or span.start >= joined[-1].end:
            joined.append(span)
        elif span.end > (last := joined[-1]).end:
            _, _, label, _, confidence = max(last, span, key=lambda x: x.end - x.start)
            joined[-1] = Span(last.start, span.end, label, text[last.start : span.end], confidence)
    return joined


def replace_spans(text: str, spans: Sequence[Span]) -> str:
    """Put `[LABEL]` in the place of each span."""
    parts, done = list[str](), 0
    for start, end, label, _, _ in spans:
        parts += text[done:start], f"[{label}]"
        done = end
    return "".join([*parts, text[done:]])
