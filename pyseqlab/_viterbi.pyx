"""The max-plus recursion, in bounded memory. A single step comes first here, and then a whole sequence.

    incoming[j] = max(delta[i] + A[i, j] for each i)        next[j] = incoming[j] + B[t, j]

Only maxima are kept going forward, which makes a step pure add-and-max. A back-pointer is found later, for
the winning path alone, as the first i whose sum equals incoming[j]. Skipping leaves out only sums that
cannot raise a maximum, and has no say in that search, so scores and ties are those of the plain recursion.
"""

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from pyseqlab._core._chain cimport NarrowColumn, Peak
from pyseqlab._core._scores cimport (
    STRIP_CELLS,
    Pause,
    Reader,
    Status,
    block_length,
    fetch_ahead,
    read,
    reader_of,
    spend,
)
from pyseqlab._core._simd cimport FEW_LABELS, Kernels, Steps, band_index, kernels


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


cdef struct Trellis:
    Step step
    Reader reader
    Py_ssize_t* effort
    double* deltas     # It has a row for each position of one block, `spacing` apart.
    Py_ssize_t spacing
    int32_t* leaders   # With few labels, each step of the block has a leader: see Steps.
    # The rest are set only where there are several blocks.
    int32_t* live      # find_merge is following these labels.
    int32_t* seen_at   # find_merge last met each label at this position.
    double* resume     # The next block starts from this delta.
    double* checkpoints


cdef int viterbi_rows(const Chain* chain, const ScoreRows* B, int32_t* path, Scratch scratch) except -1 nogil:
    scratch.score = 0
    if B.count == 0:
        return Status.OK
    if chain.K <= 4 and viterbi_small(chain, B, path, scratch):
        return Status.OK
    return viterbi_by_blocks(chain, B, path, scratch)


cdef int viterbi_by_blocks(
    const Chain* chain, const ScoreRows* B, int32_t* path, Scratch scratch
) except -1 nogil:
    """Decode a block at a time, so that memory stays small and in cache.

    The best paths to all labels at a block's end usually merge a few steps back, which settles the path up to
    there. If they do not, the block's first row is kept as a checkpoint, and the block is computed again once
    a later position is settled.
    """
    cdef Py_ssize_t T = B.count, block = block_length(T, 2 * chain.pitch)
    cdef Py_ssize_t first = 0, pending = 0, last, settled, label
    cdef size_t row_size = chain.stride * sizeof(double)
    cdef Trellis trellis
    lay_out(&trellis, chain, B, block, scratch)
    while True:
        last = min(first + block, T - 1)
        if not fill(&trellis, first, last):
            return diagnose(chain, B, scratch)
        if last == T - 1:
            settled, label = last, finish(chain, trellis.deltas + (last - first) * trellis.spacing, scratch)
        else:
            settled = first + find_merge(&trellis, block, &label)
        if label < 0:
            return diagnose(chain, B, scratch)

        if settled == first and last < T - 1:
            memcpy(trellis.checkpoints + pending * chain.pitch, trellis.deltas, row_size)
            memcpy(trellis.deltas, trellis.deltas + block * trellis.spacing, row_size)
            first, pending = last, pending + 1
            continue
        path[settled] = label
        trace_back(&trellis, path + first, settled - first)
        if last < T - 1:
            memcpy(trellis.resume, trellis.deltas + (settled - first) * trellis.spacing, row_size)
        while pending:
            first, pending = first - block, pending - 1
            memcpy(trellis.deltas, trellis.checkpoints + pending * chain.pitch, row_size)
            fill(&trellis, first, first + block)
            trace_back(&trellis, path + first, block)
        if last == T - 1:
            return Status.OK
        memcpy(trellis.deltas, trellis.resume, row_size)
        first = settled


cdef const double* all_deltas(const Chain* chain, const ScoreRows* B, Scratch scratch) except? NULL nogil:
    cdef Trellis trellis
    lay_out(&trellis, chain, B, B.count, scratch)
    return trellis.deltas if fill(&trellis, 0, B.count - 1) else NULL


cdef int lay_out(
    Trellis* trellis, const Chain* chain, const ScoreRows* B, Py_ssize_t block, Scratch scratch
) except -1 nogil:
    """Take the memory for blocks of this many steps."""
    cdef Py_ssize_t pitch = chain.pitch
    scratch.recycle()
    trellis.reader = reader_of(kernels(), B, chain.K, scratch.doubles(STRIP_CELLS + chain.K))
    trellis.step = Step(trellis.reader.simd, chain, &scratch.pause, scratch.int32s(chain.stride))
    trellis.effort, trellis.spacing = &scratch.effort, 2 * pitch
    trellis.deltas = scratch.doubles((2 * (block + 1) + 1) * pitch) + pitch
    if has_few_labels(chain):
        trellis.leaders = scratch.int32s(block)
    if block < B.count:
        trellis.live, trellis.seen_at = scratch.int32s(chain.stride), scratch.int32s(chain.K)
        trellis.resume = scratch.doubles(chain.stride)
        trellis.checkpoints = scratch.doubles(B.count // block * pitch)
    return 0


cdef inline bint has_few_labels(const Chain* chain) noexcept nogil:
    """Tell whether a step is so short that many of them should be taken in one call."""
    return 4 < chain.K <= FEW_LABELS


cdef bint fill(Trellis* trellis, Py_ssize_t first, Py_ssize_t last) except -1 nogil:
    """Compute delta from `first`, where it is given unless that is 0, to `last`. Fail if B is bad."""
    cdef const Chain* chain = trellis.step.chain
    cdef double* delta = trellis.deltas
    cdef const double* emissions
    cdef Py_ssize_t t = first + (first > 0), row_stride = trellis.reader.row_stride, count, effort, r, j
    while t <= last:
        count, effort = min(trellis.reader.strip, last + 1 - t), 0
        emissions = read(&trellis.reader, t, count)
        if not emissions:
            return False
        if t == 0:
            for j in range(chain.stride):
                delta[j] = chain.start[j] + emissions[j]
            emissions, t, count = emissions + row_stride, 1, count - 1
        if has_few_labels(chain):
            advance_together(trellis, t - 1 - first, emissions, count)
            effort = count * chain.K
        else:
            for r in range(count):
                fetch_ahead(&trellis.reader, t + r)
                effort += advance(&trellis.step, delta + r * trellis.spacing, emissions + r * row_stride)
        delta += count * trellis.spacing
        spend(trellis.effort, (effort + 8 * count) * chain.stride)
        t += count
    return True


cdef inline void advance_together(
    const Trellis* trellis, Py_ssize_t index, const double* B, Py_ssize_t count
) noexcept nogil:
    """Take `count` steps from the position at this index of the block.

    Under a trained model, one label is often so far ahead that it wins every column. The step is then a
    single row. Looking for such a leader pays if at least half of the steps have one.
    """
    cdef const Chain* chain = trellis.step.chain
    cdef Pause* pause = trellis.step.pause
    cdef const double* row_min = NULL if pause.steps_left else chain.row_min
    cdef Steps steps = Steps(
        delta=trellis.deltas + index * trellis.spacing, leaders=trellis.leaders + index, B=B, A=chain.A,
        row_min=row_min, row_max=chain.row_max, count=count,
        K=chain.K, pitch=chain.pitch, row_stride=trellis.reader.row_stride,
    )
    cdef Py_ssize_t led = trellis.step.simd.max_plus_steps(&steps)
    if pause.steps_left:
        pause.steps_left -= min(count, pause.steps_left)
    else:
        plan_pause(pause, 2 * led >= count)


cdef inline Py_ssize_t finish(const Chain* chain, const double* delta, Scratch scratch) noexcept nogil:
    """Set the score and return the last label, or -1 if the score is not finite."""
    cdef const Kernels* simd = kernels()
    scratch.score = simd.max_sum(delta, chain.end, chain.stride)
    if not -INFINITY < scratch.score < INFINITY:
        return -1
    return simd.find(delta, chain.end, scratch.score, chain.stride)


cdef inline void trace_back(const Trellis* trellis, int32_t* path, Py_ssize_t last) noexcept nogil:
    """Fill in path[:last] from path[last]."""
    cdef Py_ssize_t label = path[last], t
    for t in range(last - 1, -1, -1):
        if has_few_labels(trellis.step.chain) and trellis.leaders[t] >= 0:
            label = trellis.leaders[t]
        else:
            label = predecessor(&trellis.step, trellis.deltas + t * trellis.spacing, label)
        path[t] = label


cdef Py_ssize_t find_merge(const Trellis* trellis, Py_ssize_t block, Py_ssize_t* label) noexcept nogil:
    """Find the last position of the block, and its label, on the best paths to all labels at its end.

    The result is 0 if there is none in the second half, or none within a fair effort. The label is -1 if
    nothing reaches the end.
    """
    cdef const Chain* chain = trellis.step.chain
    cdef int32_t* live = trellis.live
    cdef int32_t* seen_at = trellis.seen_at
    cdef Py_ssize_t t = block, budget = 4 * chain.K + block, count, kept, r, i
    count = trellis.step.simd.select(
        live, trellis.deltas + t * trellis.spacing, chain.zeros, -DBL_MAX, INFINITY, chain.stride
    )
    memset(seen_at, 0, chain.K * sizeof(int32_t))
    while count > 1 and 2 * (t - 1) > block and budget > 0:
        t, budget, kept = t - 1, budget - count, 0
        for r in range(count):
            i = predecessor(&trellis.step, trellis.deltas + t * trellis.spacing, live[r])
            if seen_at[i] != t:
                seen_at[i], live[kept] = t, i
                kept += 1
        count = kept
    label[0] = live[0] if count else -1
    return t if count == 1 else 0


cdef bint viterbi_small(
    const Chain* chain, const ScoreRows* B, int32_t* path, Scratch scratch
) except -1 nogil:
    """Decode K <= 4 labels. All the back-pointers of a position fit in its cell of the path.

    The result is false if a score is bad or no finite path is found. The general way then finds the cause.
    """
    cdef double buffer[STRIP_CELLS + 4]
    cdef double delta[4]
    cdef Reader reader = reader_of(kernels(), B, chain.K, buffer)
    cdef const double* emissions
    cdef Py_ssize_t t = 0, count, given, j
    cdef unsigned int nibble, pointers
    while t < B.count:
        count, given = min(reader.strip, B.count - t), t == 0
        emissions = read(&reader, t, count)
        if not emissions:
            return False
        if given:
            for j in range(4):
                delta[j] = chain.start[j] + emissions[j]
        if not reader.simd.max_plus_narrow(
            delta, path + t + given, emissions + given * reader.row_stride, reader.row_stride,
            count - given, chain.A, chain.pitch, chain.K,
        ):
            return False
        spend(&scratch.effort, 32 * count)
        t += count
    j = finish(chain, delta, scratch)
    if j < 0:
        return False
    nibble = 4 * j
    for t in range(B.count - 1, -1, -1):
        pointers, path[t] = path[t], nibble >> 2
        nibble = (pointers >> nibble) & 12
    return True


cdef int greedy_rows(const Chain* chain, const ScoreRows* B, int32_t* path, Scratch scratch) except -1 nogil:
    scratch.recycle()
    cdef double* scores = scratch.doubles(chain.stride)
    cdef Reader reader = reader_of(kernels(), B, chain.K, scratch.doubles(STRIP_CELLS + chain.K))
    cdef const double* transitions = chain.start
    cdef const double* emissions
    cdef const double* end
    cdef Py_ssize_t t, j
    scratch.score = 0
    for t in range(B.count):
        scratch.position, emissions = t, read(&reader, t, 1)
        if not emissions:
            return Status.BAD_SCORE
        end = chain.end if t == B.count - 1 else chain.zeros
        for j in range(chain.stride):
            scores[j] = transitions[j] + emissions[j] + end[j]
        j = path[t] = reader.simd.argmax(scores, chain.stride)
        scratch.score = scratch.score + transitions[j] + emissions[j] + end[j]
        if not -INFINITY < scratch.score < INFINITY:
            for j in range(chain.K):
                if min(transitions[j], emissions[j], end[j]) > -INFINITY:
                    return Status.OVERFLOWED
            j = reader.simd.argmax(emissions, chain.K)
            return Status.NO_PATH if emissions[j] == -INFINITY else Status.DEAD_END
        transitions = chain.A + j * chain.pitch
        spend(&scratch.effort, 16 * chain.stride)
    return Status.OK


cdef int diagnose(const Chain* chain, const ScoreRows* B, Scratch scratch) except -1 nogil:
    """Run the recursion on reachability alone, which cannot overflow: 0 where a path arrives, else -inf."""
    cdef Trellis trellis
    lay_out(&trellis, chain, B, 1, scratch)
    cdef double* delta = trellis.deltas
    cdef const double* arrivals = chain.start
    cdef const double* emissions
    cdef const double* end
    cdef Py_ssize_t t, j, alive
    for t in range(B.count):
        scratch.position, emissions, alive = t, read(&trellis.reader, t, 1), 0
        if not emissions:
            return Status.BAD_SCORE
        end = chain.end if t == B.count - 1 else chain.zeros
        for j in range(chain.stride):
            delta[j] = 0 if min(arrivals[j], emissions[j], end[j]) > -INFINITY else -INFINITY
            alive += delta[j] == 0
        if not alive:
            return Status.NO_PATH
        spend(&scratch.effort, (advance(&trellis.step, delta, chain.zeros) + 16) * chain.stride)
        arrivals = delta + trellis.spacing
    return Status.OVERFLOWED
