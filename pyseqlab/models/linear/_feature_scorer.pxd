from libc.stdint cimport int32_t, int64_t

from pyseqlab._core._memory cimport Pool
from pyseqlab.features._batch cimport FeatureBatch
from pyseqlab.models._labeller cimport Scorer


cdef class Parts:
    cdef readonly Py_ssize_t n_labels
    cdef readonly Py_ssize_t n_columns     # The labels' columns come first, and then the parts'.
    cdef const int32_t[::1] starts         # Label k has the parts columns[starts[k]:starts[k + 1]].
    cdef const int32_t[::1] columns

    # `spread` and the scoring below recycle the pool that they are given. A decoder's Scratch will do.
    cdef int spread(self, double* B, Py_ssize_t row_stride, Py_ssize_t T, Pool pool) except -1 nogil
    cdef void gather(self, double* row) noexcept nogil


cdef struct WeightRows:                    # These are the arrays of a SparseMatrix from `with_full_rows`.
    const int64_t* starts
    const int32_t* columns
    const double* values


cdef int score_tokens(
    const WeightRows* rows, Parts parts, FeatureBatch batch, Py_ssize_t first, Py_ssize_t T, double* B,
    Pool pool,
) except -1 nogil


cdef class FeatureScorer(Scorer):
    cdef Parts parts
    cdef object new_batch
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] columns
    cdef const double[::1] values

    cdef int score(self, FeatureBatch batch, Py_ssize_t sentence, double* B, Pool pool) except -1 nogil
