"""An extractor's spans as its tagger sees them: chunks of runs, spelled in BIOES labels."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab._core._span_chain import SpanChain
from pyseqlab.models.fitted import AnyModel, Scores
from pyseqlab.models.raw_text._columns import tokens_of
from pyseqlab.models.raw_text._runs import Break
from pyseqlab.models.raw_text.annotations import Annotated
from pyseqlab.models.raw_text.emissions import Segment

RARELY = 0.005
"""The share of spans that may cross a kind of break, for texts still to be cut at each such break."""

TEMPERATURE = 60.0
"""Near the perceptron's margin, which sets the scale of its scores. Calibration makes up the rest."""

Chunk = tuple[int, int, int]
"""A span as its first run, its stop and the number of its type."""


class Example(NamedTuple):
    """A segment of an annotated text."""

    segment: Segment
    chunks: list[Chunk]
    text: int
    """The number of the text."""


def labels_for(n_types: int) -> list[str]:
    """The labels in the order that SpanChain needs. Types go by number, so a user's may be any string."""
    B, S, E, I = ([f"{role}-{number}" for number in range(n_types)] for role in "BSEI")  # noqa: E741
    return [*B, "O", *S, *E, *I]


def least_break(annotated: list[Annotated]) -> int:
    """The weakest kind of break that spans hardly ever cross."""
    crossed = []
    for runs, found in annotated:
        breaks = runs.to_arrays()[2].tobytes()
        crossed += [max(breaks[first + 1 : stop], default=0) for first, stop, _ in found]
    least = int(Break.FULL_STOP)
    while sum(firmest >= least for firmest in crossed) > RARELY * len(crossed):
        least += 1
    return least


def examples_of(annotated: list[Annotated], types: list[str], least: int) -> list[Example]:
    """The texts in segments, as they will be cut to predict. A cut that would part a span is not made."""
    number = {label: i for i, label in enumerate(types)}
    examples = []
    for text, (runs, found) in enumerate(annotated):
        first = done = 0
        for _, _, stop in runs.segments(least):
            upto = bisect_left(found, (stop,), done)
            if upto == done or found[upto - 1][1] <= stop:
                chunks = [(a - first, b - first, number[label]) for a, b, label in found[done:upto]]
                examples.append(Example((runs, first, stop), chunks, text))
                first, done = stop, upto
    return examples


def tagged(examples: list[Example]) -> tuple[list[list[Any]], list[list[str]]]:
    """Sentences and tags for a tagger."""
    tags = []
    for (_, first_run, run_stop), chunks, _ in examples:
        row = ["O"] * (run_stop - first_run)
        for first, stop, number in chunks:
            roles = "S" if stop == first + 1 else f"B{'I' * (stop - first - 2)}E"
            row[first:stop] = [f"{role}-{number}" for role in roles]
        tags.append(row)
    return [tokens_of(example.segment) for example in examples], tags


def chunks_end_to_end(examples: list[Example]) -> Iterator[Chunk]:
    """The chunks, with their runs counted through all the examples."""
    before = 0
    for (_, first_run, run_stop), chunks, _ in examples:
        yield from ((before + first, before + stop, number) for first, stop, number in chunks)
        before += run_stop - first_run


class Found(NamedTuple):
    """Predicted chunks, with their runs counted through all the segments."""

    firsts: NDArray[np.intp]
    stops: NDArray[np.intp]
    types: NDArray[np.intp]
    probabilities: Scores
    """As a CRF with these scores, divided by the temperature, would give them. They are not calibrated."""


class ChunkFinder:
    """Decodes with a model whose labels are those of `labels_for`."""

    def __init__(self, model: AnyModel) -> None:
        self.model = model
        self._chain = SpanChain(model.decoder.transitions.tables()[0], TEMPERATURE)
        self._begins = np.array([label[0] in "BS" for label in model.labels])
        self._ends = np.array([label[0] in "ES" for label in model.labels])
        self._types = np.array([int(label[2:] or 0) for label in model.labels])

    def find(self, segments: list[Segment]) -> Found:
        def query(B: Scores, starts: list[int]) -> list[tuple[Any, Scores]]:
            lengths = np.diff(starts)
            path = self.model.decoder.viterbi_batch(B, lengths)[0]
            return [(path, self._chain.probabilities(B, lengths, path))]

        path, probabilities = map(
            np.concatenate, zip(*self.model.map_emissions(query, segments), strict=True)
        )
        firsts, stops = np.flatnonzero(self._begins[path]), np.flatnonzero(self._ends[path]) + 1
        return Found(firsts, stops, self._types[path[firsts]], probabilities[firsts])
