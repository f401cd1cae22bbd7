"""Hide the runs that may lie in any span, whatever its edges and its type."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from pyseqlab.errors import warn
from pyseqlab.models.checks import check_number
from pyseqlab.models.examples import Indices
from pyseqlab.models.fitted import FoundChunks, Scores
from pyseqlab.models.raw_text._rules import Phrases, find_stretches
from pyseqlab.models.raw_text._runs import SpanMaker
from pyseqlab.models.raw_text.coverage import THRESHOLDS
from pyseqlab.models.raw_text.finder import Finder
from pyseqlab.models.raw_text.reader import TextReader
from pyseqlab.spans import Span

LONGEST_NAME = 500
"""A span of more characters than this is not looked for elsewhere."""

FEW_FORMS, LONGEST_SCREENED = 100, 10_000
"""With fewer forms of names than this, or in a shorter text, it is quicker to rule most of them out first."""

NO_LETTERS = re.compile(r"\W+")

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
    number, is_shown = finder.threshold_for(check_number("recall", recall, at_least=-np.inf))
    if model and not is_shown:
        warn(model.emissions.coverage.describe(recall), RedactionWarning)
    matches: list[list[Span]] = []
    hidden, names = ([list[Span]() for _ in texts] for _ in range(2))
    for owners, segments in finder.blocks(finder.read(texts), matches, wanted, n_jobs, binds=False):
        # Every span lies in one of the outermost layer, but perhaps in none with a wanted label.
        for layer in finder.layers[: 1 if wanted is None else None]:
            types, label_types = layer.emissions.types, layer.emissions.label_types
            if wanted is not None:
                label_types = np.where([types[k] in wanted for k in label_types], label_types, -1)
            maker = SpanMaker(types, label_types)
            find = partial(_stretches, label_types, layer.emissions.label_begins, THRESHOLDS[number])
            for both in layer.map_posteriors(find, segments, n_jobs=n_jobs):
                for spans, found in zip((hidden, names), both, strict=True):
                    maker.add(spans, owners, segments, found, None, False)
    for i, text in enumerate(texts):
        more = matches[i] + _mentions(text, names[i] + matches[i], finder.reader)
        if more or (wanted and finder.layers[1:]):
            hidden[i] = _joined(text, more + hidden[i])
    return hidden


def _stretches(
    types: Indices,
    begins: NDArray[np.bool_],
    threshold: float,
    marginals: Scores,
    first: int,
    starts: list[int],
) -> list[FoundChunks]:
    """Find the stretches of runs to hide, and those that are surely names."""
    counts = types >= 0
    inside, begun = marginals @ counts, marginals @ (counts & begins)
    # Hidden neighbours are never parted, since the gap between them might be part of a span.
    return [
        FoundChunks(*find_stretches(marginals, inside, begun, first, starts, types, least, least_to_part))
        for least, least_to_part in ((threshold, _NEVER), (SURE, 0.5))
    ]


def _mentions(text: str, names: list[Span], reader: TextReader) -> list[Span]:
    """Find where some names stand in a text as whole words, also in capitals and with capital initials."""
    forms = _forms(names)
    if names and len(text) < LONGEST_SCREENED:
        forms = _screened(forms, text, Counter(x.text for x in {x[:2]: x for x in names}.values()))
    return _finder_of(forms, reader)(text) if forms else []


def _screened(forms: dict[str, Span], text: str, n_found: Mapping[str, int]) -> dict[str, Span]:
    """Keep the forms whose letters and digits stand in a text more often than they have been found there."""
    letters = NO_LETTERS.sub("", text)
    return {x: forms[x] for x in forms if letters.count(NO_LETTERS.sub("", x)) > n_found.get(x, 0)}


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
    forms = _forms(names)
    finder = cache(lambda: _finder_of(forms, reader))

    def hide(text: str) -> str:
        if len(forms) < FEW_FORMS and text.isascii() and not _screened(forms, text, {}):
            return text
        return replace_spans(text, _joined(text, finder()(text)))

    return hide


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
