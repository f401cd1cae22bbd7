# One step of the max-plus recursion, forwards and back. All of it is inline.
#
#     incoming[j] = max(delta[i] + A[i, j] for each i)        next[j] = incoming[j] + B[t, j]
#
# Only maxima are kept going forward, which makes a step pure add-and-max. A back-pointer is found later, for
# the winning path alone, as the first i whose sum equals incoming[j]. Skipping leaves out only sums that
# cannot raise a maximum, and has no say in that search, so scores and ties are those of the plain recursion.

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from pyseqlab._core._chain cimport Chain, NarrowColumn, Peak
from pyseqlab._core._scores cimport Pause
from pyseqlab._core._simd cimport FEW_LABELS, Kernels, band_index


cdef enum:
    TWO_ROUNDS_FROM = 88  # From this K, skipping rows pays even where scores are flat.
    LONGEST_PAUSE = 256   # While skipping fails, up to this many plain steps lie between two tries.


cdef struct Step:
    const Kernels* simd
    const Chain* chain
    Pause* pause
    int32_t* rows  # It has room for `stride` labels.


# A position takes two rows of `pitch` doubles in a table: incoming, then delta. A banded step reads up to a
# row to either side of delta, where the band holds -inf, so the table needs one spare row at its end.

cdef inline Py_ssize_t table_size(const Chain* chain, Py_ssize_t positions) noexcept nogil:
    return (2 * positions + 1) * chain.pitch


cdef inline double* first_delta(double* table, const Chain* chain) noexcept nogil:
    return table + chain.pitch


cdef inline Py_ssize_t advance(const Step* step, double* delta, const double* emissions) noexcept nogil:
    """Fill in the position after `delta`, and return the number of rows of work that took."""
    cdef const Chain* chain = step.chain
    cdef Pause* pause = step.pause
    cdef Py_ssize_t count
    if chain.diagonals:
        step.simd.max_plus_band(
            delta + 2 * chain.pitch, emissions, delta, chain.band, chain.shifts, chain.diagonals, chain.stride
        )
        return chain.diagonals
    if chain.K <= FEW_LABELS or pause.steps_left:
        pause.steps_left -= pause.steps_left > 0
        return add_rows(step, delta, emissions, chain.nothing, NULL, chain.K)
    count = advance_skipping(step, delta, emissions)
    set_narrow_columns(chain, delta, emissions)
    plan_pause(pause, chain.K >= TWO_ROUNDS_FROM or 2 * count <= chain.K)
    return count


cdef inline void set_narrow_columns(
    const Chain* chain, double* delta, const double* emissions
) noexcept nogil:
    """Work out the columns that the bounds leave out, each from its two rows."""
    cdef double* incoming = delta + chain.pitch
    cdef const NarrowColumn* narrow
    cdef double best, score
    cdef Py_ssize_t c, r
    for c in range(chain.n_narrow):
        narrow, best = chain.narrow + c, -INFINITY
        for r in range(2):
            score = delta[narrow.rows[r]] + chain.A[narrow.rows[r] * chain.pitch + narrow.column]
            best = score if score > best else best
        incoming[narrow.column] = best
        incoming[chain.pitch + narrow.column] = best + emissions[narrow.column]


cdef inline void plan_pause(Pause* pause, bint skipping_paid) noexcept nogil:
    """Wait longer after each failure in a row before skipping again, since flat scores tend to stay so."""
    if skipping_paid:
        pause.next_length //= 2
    else:
        pause.steps_left = pause.next_length // 2
        pause.next_length = min(2 * pause.next_length + 1, 2 * LONGEST_PAUSE)


cdef inline Py_ssize_t add_rows(
    const Step* step, double* delta, const double* emissions, const double* known, const int32_t* rows,
    Py_ssize_t count,
) noexcept nogil:
    cdef const Chain* chain = step.chain
    cdef double* incoming = delta + chain.pitch
    step.simd.max_plus(
        incoming, delta + 2 * chain.pitch, known, emissions, delta, chain.A, chain.pitch, rows, count,
        chain.stride,
    )
    return count


cdef inline Py_ssize_t choose(
    const Step* step, const double* delta, double floor, double ceiling
) noexcept nogil:
    """List the rows with floor <= delta + row_max < ceiling, but never one that nothing reaches."""
    floor = floor if floor > -DBL_MAX else -DBL_MAX
    return step.simd.select(step.rows, delta, step.chain.row_max, floor, ceiling, step.chain.stride)


cdef inline Py_ssize_t advance_skipping(
    const Step* step, double* delta, const double* emissions
) noexcept nogil:
    """Add only the rows that can win a column."""
    cdef const Chain* chain = step.chain
    cdef Py_ssize_t best = best_row(step, delta), count
    if not delta[best] < INFINITY:
        return add_rows(step, delta, emissions, chain.nothing, NULL, chain.K)
    # A row is out if its highest sum is below the best row's lowest. Rounding keeps that order.
    count = choose(step, delta, delta[best] + chain.row_min[best], INFINITY)
    if chain.peaks and count > 8:
        return add_peaks(step, delta, emissions, count)
    if chain.K >= TWO_ROUNDS_FROM and count > chain.K // 8:
        return add_in_two_rounds(step, delta, emissions, likely_floor(chain, delta, best))
    return add_rows(step, delta, emissions, chain.nothing, step.rows, count)


cdef inline Py_ssize_t best_row(const Step* step, const double* delta) noexcept nogil:
    """Choose the row to measure the others against. One that leads only to narrow columns is no use."""
    cdef const Chain* chain = step.chain
    if not chain.n_narrow:
        return step.simd.argmax(delta, chain.stride)
    cdef double top = step.simd.max_sum(delta, chain.row_max, chain.stride)
    return step.simd.find(delta, chain.row_max, top, chain.stride)


cdef inline double likely_floor(const Chain* chain, const double* delta, Py_ssize_t best) noexcept nogil:
    """Guess the score that most columns will reach. The guess affects speed alone."""
    cdef double high = chain.row_max[best], low = chain.row_min[best]
    return delta[best] + (high / 1.5 + low / 3 if low > -INFINITY else high)


cdef inline Py_ssize_t add_in_two_rounds(
    const Step* step, double* delta, const double* emissions, double guess
) noexcept nogil:
    """First add the rows whose best sum reaches `guess`, which gives every column a lower bound.

    Then add only those other rows whose best sum reaches the least of these bounds.
    """
    cdef const Chain* chain = step.chain
    cdef double* incoming = delta + chain.pitch
    cdef Py_ssize_t count = choose(step, delta, guess, INFINITY)
    add_rows(step, delta, emissions, chain.nothing, step.rows, count)
    cdef double floor = -step.simd.max_difference(chain.wide, incoming, chain.stride)
    if floor >= guess:
        return count
    cdef Py_ssize_t more = choose(step, delta, floor, guess)
    return count + add_rows(step, delta, emissions, incoming, step.rows, more)


cdef inline Py_ssize_t add_peaks(
    const Step* step, double* delta, const double* emissions, Py_ssize_t count
) noexcept nogil:
    """Take the step for an A whose rows are constant but for a few higher cells, the peaks.

    Every column reaches at least max(delta + row_min). Only a peak of a listed row can give it more.
    """
    cdef const Chain* chain = step.chain
    cdef double* incoming = delta + chain.pitch
    cdef double floor = step.simd.max_sum(delta, chain.row_min, chain.stride), arrival
    cdef Py_ssize_t r, i, j, p
    cdef Peak peak
    for j in range(chain.stride):
        incoming[j] = floor if j < chain.K else -INFINITY
    for r in range(count):
        i = step.rows[r]
        arrival = delta[i]
        for p in range(chain.peak_starts[i], chain.peak_starts[i + 1]):
            peak = chain.peaks[p]
            incoming[peak.column] = max(incoming[peak.column], arrival + peak.score)
    add_rows(step, delta, emissions, incoming, step.rows, 0)
    return count


cdef inline Py_ssize_t predecessor(const Step* step, const double* delta, Py_ssize_t j) noexcept nogil:
    """Find the lowest label at `delta`'s position on a best path to label j at the next."""
    cdef const Chain* chain = step.chain
    cdef Py_ssize_t best = 0, r, i
    cdef double incoming = -INFINITY, score
    if chain.diagonals:
        for r in range(chain.diagonals):
            i = j + chain.shifts[r]
            score = delta[i] + chain.band[band_index(j, r, chain.diagonals)]
            best = i if score > incoming else best
            incoming = score if score > incoming else incoming
        return best
    incoming = delta[chain.pitch + j]
    if chain.columns:
        return step.simd.find(delta, chain.columns + j * chain.pitch, incoming, chain.stride)
    cdef bint is_wide = chain.wide[j] == 0  # Only then do the bounds hold.
    for r in range(choose(step, delta, incoming, INFINITY) if is_wide else chain.K):
        i = step.rows[r] if is_wide else r
        if delta[i] + chain.A[i * chain.pitch + j] >= incoming:
            return i
    return best
