"""Input columns that hold numbers. A number is described by its quantile, so its scale does not matter."""

from collections import Counter
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from pyseqlab.errors import warn
from pyseqlab.features._knowledge import parse_numbers, unit_of
from pyseqlab.features.templates import EDGES, MAX_BINS
from pyseqlab.storage.model_file import Archive
from pyseqlab.text._strings import Strings

FEW_CODES, SHARE_OF_CODES = 3, 0.05
"""Up to this many of a column's distinct cells, or this share, may be placeholders or have a leading zero."""


@dataclass(frozen=True, eq=False)
class Bins:
    """MAX_BINS bins, which hold equally many of the distinct numbers that training had in one column."""

    edges: NDArray[np.float64]
    notation: bytes
    """The notation is the two decimal signs in the order that they are tried, and then any unit: `,.kg`.
    It is empty in models of format 2, which read only numerals such as -1.5e3."""

    classes: ClassVar[Strings] = Strings(map(str, range(MAX_BINS)))

    @classmethod
    def learn(cls, table: Strings, column: str) -> "Bins | None":
        """Learn bins from a column's cells. Return None unless most are numbers, and not bit strings."""
        cells = _without_edges(table)
        units = (unit_of(cells.raw(i)) for i in range(len(cells)))
        [(unit, _)] = Counter([unit for unit in units if unit is not None] or [b""]).most_common(1)
        # The lead is positive if more cells can be read with a decimal point than with a comma.
        lead = _count_numerals(cells, b".." + unit) - _count_numerals(cells, b",," + unit)
        notation = (b".," if lead >= 0 else b",.") + unit
        parsed = parse_numbers(cells, notation)
        numbers = np.unique(parsed[np.isfinite(parsed)])
        if len(numbers) < 2 or 2 * _count_numerals(cells, notation) <= len(cells):
            return None
        numerals = cells.take(np.flatnonzero(~np.isnan(parsed)))
        if any(map(_is_padded, numerals)) and not any(cell.strip("01") for cell in numerals):
            return None
        # No cell shows which sign is the decimal one. That matters only if it changes the numbers' order.
        other = parse_numbers(cells, b",." + unit)
        if lead == 0 and (np.diff(other[parsed.argsort()]) < 0).any():
            first = np.flatnonzero(np.abs(parsed - other) > 0)[0]
            warn(
                f"{column}: {cells[first]!r} is read as {parsed[first]:g}, but could be {other[first]:g}; "
                "to settle it, write the column with decimal points and no thousands separators"
            )
        above = np.maximum(np.arange(1, MAX_BINS) * len(numbers) // MAX_BINS, 1)
        return cls(numbers[above - 1] / 2 + numbers[above] / 2, notation)

    def suffice(self, table: Strings, cell_ids: NDArray[np.int32]) -> bool:
        """Tell whether bins can replace the categories: most cells occur once, and few are words or codes."""
        cells = _without_edges(table)
        n_codes = len(cells) - _count_numerals(cells, self.notation) + sum(map(_is_padded, cells))
        are_distinct = 2 * np.count_nonzero(np.bincount(cell_ids) == 1) >= len(cell_ids)
        return bool(are_distinct and n_codes <= max(FEW_CODES, SHARE_OF_CODES * len(cells)))

    def store(self, archive: Archive, name: str) -> None:
        archive.put(f"{name}/edges", self.edges)
        archive.put(f"{name}/notation", np.frombuffer(self.notation, np.uint8))

    @classmethod
    def restore(cls, archive: Archive, name: str) -> "Bins":
        key = f"{name}/notation"
        notation = archive.get(key, np.uint8, None).tobytes() if key in archive.arrays else b""
        return cls(archive.get(f"{name}/edges", np.float64, MAX_BINS - 1), notation)


def _without_edges(table: Strings) -> Strings:
    return table.take(np.arange(len(EDGES), len(table)))


def _count_numerals(cells: Strings, notation: bytes) -> int:
    return int(np.count_nonzero(~np.isnan(parse_numbers(cells, notation))))


def _is_padded(cell: str) -> bool:
    """Tell whether a cell is digits with a leading zero, as a postcode or a cluster's bit string may be."""
    return cell.startswith("0") and cell[1:].isdigit()
