"""Find spans in texts with an extractor's layers and its rules."""

import functools
from collections.abc import Callable, Iterable, Iterator, Set
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from pyseqlab.features._batch import as_list
from pyseqlab.models._labels import LabelSets
from pyseqlab.models.checks import check_number, check_text
from pyseqlab.models.fitted import Scores
from pyseqlab.models.raw_text._rules import forced_sets
from pyseqlab.models.raw_text._runs import Runs, Segment
from pyseqlab.models.raw_text.coverage import Coverage
from pyseqlab.models.raw_text.emissions import SpanModel
from pyseqlab.models.raw_text.reader import TextReader
from pyseqlab.models.raw_text.rules import Rules, RulesByLabel
from pyseqlab.spans import Span
from pyseqlab.threads import thread_count

BLOCK_RUNS, RUNS_PER_SEGMENT = 20_000, 20
"""Each thread gets about this many runs at a time. A segment takes the memory of so many more."""

Wanted = frozenset[str] | None
"""These are the only labels that the texts can have, or None for all."""


class Block(NamedTuple):
    """A block holds some segments, and the number of each one's text."""

    owners: list[int]
    segments: list[Segment]


class Finder:
    """This holds an extractor's layers, outermost first, and its rules. With rules alone it has no layer."""

    def __init__(self, model: SpanModel | None, rules: RulesByLabel | None) -> None:
        self.model, self.given = model, rules
        self.layers = [x for x in (model, model and model.emissions.inner) if x]
        self.reader = model.emissions.reader if model else TextReader()
        self.rules = Rules(rules, self.reader)
        self.threshold_for = functools.lru_cache(8)(
            (model.emissions.coverage if model else Coverage()).choose
        )
        self.labels = sorted(
            {*self.rules.labels, *(x for layer in self.layers for x in layer.emissions.types)}
        )

    def read(self, texts: list[str]) -> Iterator[Runs]:
        read = self.reader.read
        return (read(check_text(text, index)) for index, text in enumerate(texts))

    def wanted(self, labels: Iterable[str] | None) -> Wanted:
        if labels is None:
            return None
        listed = labels if isinstance(labels, Set) else as_list(labels, "labels")
        wanted = [normalize("NFC", label) if isinstance(label, str) else label for label in listed]
        if unknown := [label for label in wanted if label not in self.labels]:
            raise ValueError(f"the model has no label {unknown[0]!r}; it has {', '.join(self.labels[:50])}")
        if any(
            not x.emissions.has_outside and set(wanted).isdisjoint(x.emissions.types) for x in self.layers
        ):
            raise ValueError("this model gives every word a label, so labels must name at least one")
        return frozenset(wanted)

    def blocks(
        self,
        texts: Iterable[Runs],
        matches: list[list[Span]],
        wanted: Wanted,
        n_jobs: int | None,
        *,
        binds: bool = True,
    ) -> Iterator[Block]:
        """Yield the texts' segments in blocks. `matches` gains the spans that the rules find in each text.

        Unless the rules are to bind the decoder, those are all their matches.
        """
        least, most = self.reader.least_break, BLOCK_RUNS * thread_count(n_jobs)
        owners, segments, size = [], [], 0
        for index, runs in enumerate(texts):
            matches.append(
                (self.rules.apply if binds else self.rules.find_all)(runs, wanted)
                if self.rules.labels
                else []
            )
            for segment in runs.segments(least) if self.layers else ():
                owners.append(index)
                segments.append(segment)
                if (size := size + len(segment) + RUNS_PER_SEGMENT) >= most:
                    yield Block(owners, segments)
                    owners, segments, size = [], [], 0
        if segments:
            yield Block(owners, segments)

    def constraints(
        self, layer: SpanModel, wanted: Wanted = None
    ) -> Callable[[list[Segment]], LabelSets] | None:
        """Make the function that gives some segments' runs the labels that they may take in a layer.

        The rules bind the innermost layer, so that a span may still hold a match.
        """
        rule_labels = self.rules.labels if layer is self.layers[-1] else []
        if wanted is None and not rule_labels:
            return None
        K, types = len(layer.labels), layer.emissions.types
        numbers = [-1, *(k for k, name in enumerate(types) if wanted is None or name in wanted)]
        free = np.flatnonzero(np.isin(layer.emissions.label_types, numbers)).tolist()
        if not rule_labels:
            return lambda some: LabelSets(np.full(sum(map(len, some)), K, np.int32), K, [free])
        set_of, sets = self._forced
        return lambda some: LabelSets(forced_sets(some, set_of, K), K, [free, *sets])

    @functools.cached_property
    def _forced(self) -> tuple["np.typing.NDArray[np.int32]", list[list[int]]]:
        """Give the number of a label set for each rule and role, and the four sets of a role with any type.

        If training lacked a rule's label, its runs get O. A model without O gives them a span of any type.
        """
        labels, types = self.layers[-1].labels, self.layers[-1].emissions.types
        others = [labels.index("O")] * 4 if "O" in labels else range(len(labels) + 1, len(labels) + 5)
        set_of = [
            labels.index(f"{role}-{types.index(name)}") if name in types else other
            for name in self.rules.labels
            for role, other in zip("IBES", others, strict=True)
        ]
        any_type = [[i for i, label in enumerate(labels) if label[0] == role] for role in "IBES"]
        return np.array(set_of, np.int32), any_type

    def find(
        self,
        texts: Iterable[Runs],
        n_jobs: int | None = 1,
        *,
        min_confidence: float | None = None,
        labels: Iterable[str] | None = None,
    ) -> list[list[Span]]:
        """Find the spans of texts that have been read."""
        if (
            min_confidence is not None
            and not 0 <= check_number("min_confidence", min_confidence, at_least=-np.inf) <= 1
        ):
            raise ValueError(f"min_confidence must be from 0 to 1, not {min_confidence}")
        spans: list[list[Span]] = []
        wanted = self.wanted(labels)
        constraints = [self.constraints(layer, wanted) for layer in self.layers]
        for owners, segments in self.blocks(texts, spans, wanted, n_jobs):
            for layer, allowed in zip(self.layers, constraints, strict=True):
                found, is_bound = (
                    layer.find_chunks(segments, allowed=allowed, n_jobs=n_jobs),
                    layer is self.layers[-1],
                )
                layer.emissions.span_maker.add(spans, owners, segments, found, min_confidence, is_bound)
        if self.layers[1:]:
            return list(map(_nesting, spans))
        for row in spans if self.rules.labels else ():
            row.sort()
        return spans

    def doubt(self, texts: list[str], n_jobs: int | None) -> Scores:
        least = np.ones(len(texts))
        for owners, segments in self.blocks(self.read(texts), [], None, n_jobs):
            for layer in self.layers:
                found = layer.find_chunks(
                    segments, allowed=self.constraints(layer), n_jobs=n_jobs, outside=True
                )
                np.minimum.at(least, np.array(owners, np.intp)[found.rows[:, 0]], found.probabilities)
        return 1 - least


def _nesting(spans: list[Span]) -> list[Span]:
    """Sort the spans of two layers. Of two that cross or coincide, keep the surer."""
    kept: list[Span | None] = []
    open_spans: list[tuple[int, Span]] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        open_spans = [(i, other) for i, other in open_spans if other.end > span.start and kept[i]]
        rivals = [(i, other) for i, other in open_spans if other.end < span.end or other[:2] == span[:2]]
        if all((other.confidence or 0) < (span.confidence or 0) for _, other in rivals):
            for i, _ in rivals:
                kept[i] = None
            open_spans.append((len(kept), span))
            kept.append(span)
    return list(filter(None, kept))
