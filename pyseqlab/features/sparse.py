"""A sparse matrix of weights or counts: a row for each feature or word, and a column for each label."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features._sparse import count_cells
from pyseqlab.storage.model_file import Archive, narrowest


class SparseMatrix(NamedTuple):
    """Row r has the cells `starts[r]` to `starts[r + 1]`: the usual CSR layout."""

    starts: NDArray[np.int64]
    columns: NDArray[np.int32]
    values: NDArray[np.float64]

    @classmethod
    def from_counts(
        cls, counts: NDArray[np.integer], columns: ArrayLike, values: ArrayLike
    ) -> "SparseMatrix":
        starts = np.zeros(len(counts) + 1, np.int64)
        np.cumsum(counts, dtype=np.int64, out=starts[1:])
        return cls(starts, np.asarray(columns, np.int32), np.asarray(values, np.float64))

    @classmethod
    def from_cells(
        cls, n_rows: int, rows: ArrayLike, columns: ArrayLike, values: ArrayLike
    ) -> "SparseMatrix":
        """Make a matrix from cells in any order."""
        rows = np.asarray(rows, np.int64)
        order = np.argsort(rows, kind="stable")
        counts = np.bincount(rows, minlength=n_rows)
        return cls.from_counts(counts, np.asarray(columns)[order], np.asarray(values)[order])

    @classmethod
    def from_dense(cls, table: NDArray[np.float64]) -> "SparseMatrix":
        """Make a matrix of a table's cells that are not 0."""
        kept = table != 0
        columns = np.broadcast_to(np.arange(table.shape[1], dtype=np.int32), table.shape)
        return cls.from_counts(kept.sum(axis=1), columns[kept], table[kept])

    @classmethod
    def stacked(cls, matrices: Sequence["SparseMatrix"]) -> "SparseMatrix":
        """Stack matrices: the rows of the first, then those of the second, and so on."""
        parts = zip(*((matrix.counts, matrix.columns, matrix.values) for matrix in matrices), strict=True)
        return cls.from_counts(*map(np.concatenate, parts))

    @property
    def counts(self) -> NDArray[np.int64]:
        """Return the number of cells in each row."""
        return np.diff(self.starts)

    @property
    def rows(self) -> NDArray[np.int64]:
        """Return the row of each cell."""
        return np.arange(len(self.starts) - 1).repeat(self.counts)

    def take(self, rows: NDArray[np.integer]) -> "SparseMatrix":
        """Return a matrix of these rows, in this order."""
        firsts = self.starts[rows]
        counts = self.starts[rows + 1] - firsts
        cells = np.arange(counts.sum()) + (firsts - (counts.cumsum() - counts)).repeat(counts)
        return self.from_counts(counts, self.columns[cells], self.values[cells])

    def to_dense(self, n_columns: int) -> NDArray[np.float64]:
        table = np.zeros((len(self.starts) - 1, n_columns))
        table[self.rows, self.columns] = self.values
        return table

    def by_name(
        self, name_rows: Callable[[NDArray[np.int64]], list[str]], columns: Sequence[Any]
    ) -> dict[tuple[str, Any], float]:
        """Return the cells, keyed by the names of their row and column."""
        counts = self.counts
        rows = np.array(name_rows(np.flatnonzero(counts)), object).repeat(counts[counts > 0])
        keys = zip(rows, np.array(columns, object)[self.columns], strict=True)
        return dict(zip(keys, self.values.tolist(), strict=True))

    def nonzero(self) -> "SparseMatrix":
        return self.only(self.values != 0)

    def only(self, kept: NDArray[np.bool_]) -> "SparseMatrix":
        """Keep only the cells for which `kept` is true."""
        starts = self.starts - np.flatnonzero(~kept).searchsorted(self.starts)
        return SparseMatrix(starts, self.columns[kept], self.values[kept])

    def rounded(self) -> "SparseMatrix":
        """Round to single precision, which halves a model file. A value beyond its range stays as it is."""
        with np.errstate(over="ignore", under="ignore"):
            singles = self.values.astype(np.float32)
        in_range = np.isfinite(singles) & (np.abs(singles) >= np.finfo(np.float32).tiny)
        return self._replace(values=np.where(in_range, singles, self.values))

    def rounded_to(self, unit: float, *, least: float = 1) -> "SparseMatrix":
        """Round to multiples of `unit`. Drop zeros, and rows in which no cell comes to `least` units."""
        units, rows = np.rint(self.values * (1 / unit)), self.rows
        is_strong = np.bincount(rows, np.abs(units) >= least) > 0
        return self._replace(values=units * unit).only((units != 0) & is_strong[rows])

    def union(self, other: "SparseMatrix") -> "SparseMatrix":
        """Add the cells that this matrix lacks from another with as many rows."""
        keys = np.concatenate([table.rows << 32 | table.columns for table in (self, other)])
        keys, firsts = np.unique(keys, return_index=True)
        values = np.concatenate([self.values, other.values])[firsts]
        return self.from_cells(len(self.starts) - 1, keys >> 32, keys & 0xFFFFFFFF, values)

    def packed(self) -> "PackedMatrix":
        unit = _common_unit(self.values)
        values = (self.values / unit).astype(np.int16) if unit else self.values
        return PackedMatrix(narrowest(self.counts), narrowest(self.columns), narrowest(values), unit)

    def store(self, archive: Archive) -> None:
        self.packed().store(archive)

    @classmethod
    def restore(cls, archive: Archive, n_rows: int, n_columns: int) -> "SparseMatrix":
        return PackedMatrix.restore(archive, n_rows, n_columns).unpacked()


class PackedMatrix(NamedTuple):
    """A SparseMatrix as a model file holds it, in the narrowest types that lose nothing."""

    counts: NDArray[np.integer]
    columns: NDArray[np.integer]
    values: NDArray[Any]
    unit: float
    """The values count in this unit. If it is 0 they are floats, and stand for themselves."""

    def unpacked(self) -> SparseMatrix:
        values = np.multiply(self.values, self.unit or 1, dtype=np.float64)
        return SparseMatrix.from_counts(self.counts, self.columns, values)

    def store(self, archive: Archive) -> None:
        archive.arrays |= {f"weights/{name}": getattr(self, name) for name in ("counts", "columns", "values")}
        if self.unit:
            archive.put("weights/unit", np.array([self.unit]))

    @classmethod
    def restore(cls, archive: Archive, n_rows: int, n_columns: int) -> "PackedMatrix":
        unit = float(archive.get("weights/unit", np.float64, 1)[0]) if "weights/unit" in archive.arrays else 0
        if not 0 <= unit < 1e30:
            raise ValueError("the unit of the weights is out of range")
        counts = archive.checked("weights/counts", np.int64, n_rows, within=range(n_columns + 1))
        columns = archive.checked("weights/columns", np.int32, int(counts.sum()), within=range(n_columns))
        values = archive.checked("weights/values", np.int16 if unit else np.float64, len(columns))
        return cls(counts, columns, values, unit)


def _common_unit(values: NDArray[np.float64]) -> float:
    """Find the largest number of which every value is a multiple that fits int16, or 0 if there is none.

    The unit may have 38 significant bits, so that every such multiple of it is exact in double precision.
    """
    unit, largest = 0.0, np.abs(values).max(initial=0)
    if not largest < 1e30:
        return 0.0
    for size in np.unique(np.abs(values[values != 0])):
        while size:  # This is Euclid's algorithm. Remainders are exact in floating point.
            unit, size = float(size), math.fmod(unit, size)
        if largest >= 2**15 * unit or unit < 1e-30:
            return 0.0
    return (unit or 1.0) if (math.frexp(unit)[0] * 2.0**38).is_integer() else 0.0


def count_pairs(
    keys: NDArray[np.int32] | FeatureBatch,
    labels: NDArray[np.int32],
    n_keys: int,
    n_labels: int,
    *,
    amounts: NDArray[np.float64] | None = None,
) -> SparseMatrix:
    """Count how often each key occurs with each label, as a row per key, in which the labels ascend.

    Token t has the label `labels[t]`. Its key is `keys[t]`, or if `keys` is a FeatureBatch, its features are
    its keys. A token counts as 1, or as its amount. One with a negative key or label is left out.
    """
    return SparseMatrix(*count_cells(keys, labels, n_keys, n_labels, amounts))
