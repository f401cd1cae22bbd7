from libc.stdint cimport int32_t, int64_t

from pyseqlab._core._memory cimport Doubles
from pyseqlab._core._simd cimport TiledMatrix
from pyseqlab.features._batch cimport FeatureBatch
from pyseqlab.models._labeller cimport Scorer


cdef class Parts:
    cdef readonly Py_ssize_t n_labels
    cdef readonly Py_ssize_t n_columns     # The labels' columns come first, and then the parts'.
    cdef const int32_t[::1] starts         # Label k has the parts columns[starts[k]:starts[k + 1]].
    cdef const int32_t[::1] columns
    cdef TiledMatrix to_labels, to_parts   # These have a 1 wherever a part and a label belong together.
    cdef const int32_t[::1] held           # A table of weights has only these columns, side by side.
    cdef const int32_t[::1] places         # Each column has this place in such a table, or -1.

    cdef double* label_scores(self, double* sums, Py_ssize_t T, Doubles room) except NULL nogil
    cdef void spread(self, double* B, Py_ssize_t T) noexcept nogil
    cdef void gather(self, double* B, Py_ssize_t T) noexcept nogil


cdef struct WeightRows:                    # These are the arrays of a SparseMatrix from `with_full_rows`.
    const int64_t* starts
    const int32_t* columns
    const double* values


cdef void score_tokens(
    const WeightRows* rows, Parts parts, FeatureBatch batch, Py_ssize_t first, Py_ssize_t T, double* B
) noexcept nogil


cdef class FeatureScorer(Scorer):
    cdef Parts parts
    cdef object new_batch
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] columns
    cdef const double[::1] values

    cdef void score(self, FeatureBatch batch, Py_ssize_t sentence, double* B) noexcept nogil
