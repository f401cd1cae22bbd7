"""Decode score arrays."""

from typing import Any

from numpy.typing import ArrayLike

from pyseqlab import _viterbi
from pyseqlab._chain import Transitions


class Decoder:
    """Transition scores, prepared once."""

    def __init__(self, A: ArrayLike, *, start: ArrayLike | None = None, end: ArrayLike | None = None) -> None:
        self.transitions = Transitions(A, start, end)
        self._tables = A, start, end

    def __getstate__(self) -> Any:
        return self._tables

    def __setstate__(self, tables: Any) -> None:
        self.transitions, self._tables = Transitions(*tables), tables

    def viterbi(self, B: ArrayLike) -> Any:
        return _viterbi.decode(self.transitions, B, False)

    def greedy(self, B: ArrayLike) -> Any:
        return _viterbi.decode(self.transitions, B, True)


def viterbi(A: ArrayLike, B: ArrayLike, *, start: ArrayLike | None = None, end: ArrayLike | None = None) -> Any:
    return Decoder(A, start=start, end=end).viterbi(B)
