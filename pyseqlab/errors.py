"""The error for scores that allow no path."""


class NoPathError(ValueError):
    """Every path is forbidden, or greedy decoding met a dead end.

    `position` is the first position that nothing allowed reaches. `sequence` is the index in the batch, or
    None outside a batch. Both count from 0.
    """

    def __init__(self, position: int, sequence: int | None = None, greedy: bool = False) -> None:
        super().__init__(position, sequence, greedy)
        self.position = position
        self.sequence = sequence
        self.greedy = greedy

    def __str__(self) -> str:
        where = place(self.position, self.sequence)
        if self.greedy:
            return f"greedy decoding reached a dead end at {where}; a path may still exist, so try Viterbi"
        return f"no path exists: at {where}, every label is forbidden (-inf) or cannot be reached"


def place(position: int, sequence: int | None) -> str:
    """Name a position for a message."""
    return f"position {position}" + ("" if sequence is None else f" of sequence {sequence}")
