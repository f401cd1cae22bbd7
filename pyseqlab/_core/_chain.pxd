# Transition scores, laid out for the recursions.

from libc.stdint cimport int32_t

from pyseqlab._core._memory cimport Pool


cdef struct Peak:
    double score
    Py_ssize_t column


cdef struct NarrowColumn:
    # A label that at most two others may precede, as a span scheme lets only B-X and I-X precede I-X.
    int32_t column
    int32_t rows[2]


cdef struct Chain:
    Py_ssize_t K
    Py_ssize_t stride  # stride_for(K): the columns that a row of B must have.
    Py_ssize_t pitch   # A[i, j] is A[i * pitch + j]. Read it freely; write through the functions below.
    double* A          # Every row of doubles here is padded with -inf.
    double* start      # A trainer may write start[:K] and end[:K] directly.
    double* end

    double* columns    # A transposed, or NULL where K is large.
    NarrowColumn* narrow  # Viterbi works these out apart, since their -inf would ruin every row's bounds.
    Py_ssize_t n_narrow
    double* wide       # 0 for every other column, and -inf for those.
    double* row_max    # No less than any score of the row in a wide column.
    double* row_min    # No more than any.
    double* zeros
    double* nothing    # All -inf.

    # Only where A never changes:
    double** gains     # A slot for each row that gains_over has made; otherwise NULL.
    double* gain_rows  # What those slots point into.
    Py_ssize_t diagonals  # How many hold a finite score, if few do; otherwise 0.
    int32_t* shifts    # i - j for each of those, ascending.
    double* band       # Their scores, by band_index.
    Peak* peaks        # The cells above their row's minimum, if few are; otherwise NULL.
    Py_ssize_t* peak_starts  # Where each row's begin, and where the last's end.


cdef class Transitions:
    cdef Chain chain
    cdef Pool pool
    cdef int allocate(self, Py_ssize_t K, bint mutable) except -1
    cdef double* padded_rows(self, Py_ssize_t count) except NULL
    cdef int find_band(self) except -1
    cdef int find_peaks(self) except -1


# For trainers, on Transitions(..., mutable=True) that no other thread is using.
# A[i, j] += amount, in O(1). A cell that holds -inf stays so.
cdef void add_transition(Chain* chain, Py_ssize_t i, Py_ssize_t j, double amount) noexcept nogil
# Replace all of A by K rows that lie `row_stride` doubles apart.
cdef void set_transitions(Chain* chain, const double* A, Py_ssize_t row_stride) noexcept nogil
# Tighten the bounds that add_transition has only widened, in O(K^2). It affects speed alone.
cdef void refresh_bounds(Chain* chain) noexcept nogil

cdef const double* gains_over(const Chain* chain, Py_ssize_t best, double* scratch_row) noexcept nogil
