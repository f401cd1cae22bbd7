"""Input columns that hold numbers. A number is described by its quantile, so its scale does not matter."""

import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._numerals import parse_numbers
from pyseqlab.features.names import EDGES
from pyseqlab.features.templates import MAX_BINS
from pyseqlab.storage.model_file import Archive
from pyseqlab.text._strings import Strings

MAX_PLACEHOLDERS = 3
"""The distinct cells of a column of numbers that may be something else, such as `_` or `NA`."""


@dataclass(frozen=True, eq=False)
class Bins:
    """MAX_BINS bins, which hold equally many of the distinct numbers that training had in one column."""

    edges: NDArray[np.float64]

    classes: ClassVar[Strings] = Strings(map(str, range(MAX_BINS)))

    @classmethod
    def learn(cls, cells: Strings) -> "Bins | None":
        """The bins for a column with these distinct cells, or None if it does not hold numbers.

        A leading zero, as in a postcode or a cluster's bit string, shows that digits are not a quantity.
        """
        parsed = parse_numbers(cells)
        numerals = np.flatnonzero(~np.isnan(parsed))
        numbers = np.unique(parsed[np.isfinite(parsed)])
        n_others = len(cells) - len(EDGES) - len(numerals)
        if len(numbers) < 2 or n_others > min(MAX_PLACEHOLDERS, len(numerals) - 1):
            return None
        if any(re.match(b"0[0-9]", cells.raw(i)) for i in numerals.tolist()):
            return None
        above = np.maximum(np.arange(1, MAX_BINS) * len(numbers) // MAX_BINS, 1)
        return cls(numbers[above - 1] / 2 + numbers[above] / 2)

    def store(self, archive: Archive, name: str) -> None:
        archive.put(f"{name}/edges", self.edges)

    @classmethod
    def restore(cls, archive: Archive, name: str) -> "Bins":
        return cls(archive.get(f"{name}/edges", np.float64, MAX_BINS - 1))


def repeats(cell_ids: NDArray[np.int32]) -> bool:
    """Whether most tokens share their cell with another, so that the cells are also of use as categories."""
    return bool(2 * np.count_nonzero(np.bincount(cell_ids) == 1) < len(cell_ids))
