# Transition scores, laid out for the recursions.

from libc.stdint cimport int32_t

from pyseqlab._core._memory cimport Pool


cdef struct Peak:
    double score
    Py_ssize_t column


cdef struct NarrowColumn:
    # At most two labels may precede this one, as a span scheme lets only B-X and I-X precede I-X.
    int32_t column
    int32_t rows[2]


cdef struct Chain:
    Py_ssize_t K
    Py_ssize_t stride  # A row of B must have this many columns, which is stride_for(K).
    Py_ssize_t pitch   # A[i, j] is A[i * pitch + j]. Read it freely; write through the functions below.
    double* A          # Every row of doubles here is padded with -inf.
    double* start      # A trainer may write start[:K] and end[:K] directly.
    double* end
    bint mutable       # If this is set, a trainer may change A.

    double* columns    # This is A transposed, or NULL where K is large.
    NarrowColumn* narrow  # Viterbi does these columns apart, since their -inf would ruin the bounds.
    Py_ssize_t n_narrow
    double* wide       # This row has -inf for each narrow column, and 0 for the others.
    double* row_max    # These two bound each row's scores in the wide columns.
    double* row_min
    double* zeros
    double* nothing    # This row is all -inf.

    # The rest are shortcuts for an A that never changes. Otherwise they are NULL or 0.
    Py_ssize_t diagonals  # If few diagonals hold a finite score, this counts them.
    int32_t* shifts    # Each of those diagonals has its i - j here, in ascending order.
    double* band       # Their scores lie here, in the order of band_index.
    Peak* peaks        # If few cells are above their row's minimum, they are listed here.
    Py_ssize_t* peak_starts  # Row i has the peaks from peak_starts[i] to peak_starts[i + 1].


cdef class Transitions:
    cdef Chain chain
    cdef Pool pool
    cdef int allocate(self, Py_ssize_t K) except -1
    cdef double* padded_rows(self, Py_ssize_t count) except NULL
    cdef int find_band(self) except -1
    cdef int find_peaks(self) except -1


# Trainers may call these three on Transitions(..., mutable=True) that no other thread is using.
# A[i, j] += amount, in O(1). A cell that holds -inf stays so.
cdef void add_transition(Chain* chain, Py_ssize_t i, Py_ssize_t j, double amount) noexcept nogil
# Replace all of A by K rows that lie `row_stride` doubles apart.
cdef void set_transitions(Chain* chain, const double* A, Py_ssize_t row_stride) noexcept nogil
# Tighten the bounds that add_transition has only widened, in O(K^2). It affects speed alone.
cdef void refresh_bounds(Chain* chain) noexcept nogil
