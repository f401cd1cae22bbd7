"""The sum-product recursion: log Z, marginals and expected transition counts.

Going forward, with E = exp(A) and any scale at each position,

    weights[t] = reach[t - 1] * exp(B[t])        reach[t] = weights[t] @ E

A weight that underflows is lost, which matters only to a column whose whole reach is faint. Such a column is
summed again in log space, so every reach is right to rounding, whatever the scores. Going back,

    marginals[t] = weights[t] * (E @ (marginals[t + 1] / reach[t]))

only shares out probability, so it needs no scaling and cannot lose any that counts.
"""

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, exp, log
from libc.string cimport memcpy, memset

from pyseqlab._core._scores cimport CHUNK_CELLS, Reader, fetch_ahead, read, reader_of, ready_rows
from pyseqlab._core._simd cimport Kernels, kernels
from pyseqlab._viterbi cimport diagnose
from pyseqlab._core._scratch cimport OK, block_length, spend

cdef double FAINT = 1e-100  # What underflow loses is under 1e-180, so a larger reach is exact to rounding.
cdef double DRIFT = 1e20    # Weights are scaled only once the largest is this far from 1.
cdef Py_ssize_t SPARSE_FROM = 64  # From this K it pays to look for zeros, such as forbidden labels leave.


@cython.final
cdef class Potentials:
    """The exponentials of a Transitions. Pass `&potentials.factors` to the kernels."""

    def __cinit__(self, Transitions transitions not None):
        cdef Factors* factors = &self.factors
        cdef Py_ssize_t K = transitions.chain.K, pitch = transitions.chain.pitch
        self.transitions, self.pool = transitions, Pool()
        factors.chain = &transitions.chain
        factors.offsets = self.pool.doubles(pitch)
        factors.E, factors.columns = self.pool.doubles(K * pitch), self.pool.doubles(K * pitch)
        factors.lowest, factors.highest = self.pool.int32s(pitch), self.pool.int32s(pitch)
        with nogil:
            refresh_factors(factors)


cdef void refresh_factors(Factors* factors) noexcept nogil:
    cdef const Kernels* simd = kernels()
    cdef const Chain* chain = factors.chain
    cdef Py_ssize_t K = chain.K, n = chain.stride, pitch = chain.pitch, band, i, j
    cdef double* spare = factors.columns
    simd.max_plus(
        factors.offsets, spare, chain.nothing, chain.zeros, chain.zeros, chain.A, pitch, NULL, K, n
    )
    for j in range(n):
        spare[j] = -factors.offsets[j]
    for i in range(K):
        simd.exp_sum(factors.E + i * pitch, chain.A + i * pitch, spare, 0, n)

    for j in range(n):
        if factors.offsets[j] == -INFINITY:
            # The offset alone forbids this column, or pads. Ones keep it from looking faint.
            factors.lowest[j] = factors.highest[j] = 0
            for i in range(K):
                factors.E[i * pitch + j] = 1
            continue
        factors.lowest[j], factors.highest[j] = 0, K
        while chain.A[factors.lowest[j] * pitch + j] == -INFINITY:
            factors.lowest[j] += 1
        while chain.A[(factors.highest[j] - 1) * pitch + j] == -INFINITY:
            factors.highest[j] -= 1
    for band in range(0, n, 4):  # Four rows at a time, so that reading down them stays in cache.
        for j in range(K):
            for i in range(band, band + 4):
                factors.columns[j * pitch + i] = factors.E[i * pitch + j] if i < K else 0


cdef struct Sum:
    double total
    double error  # What rounding has dropped from it.


cdef struct Sweep:
    const Kernels* simd
    const Factors* factors
    const Chain* chain
    Py_ssize_t* effort
    Reader reader
    double* table       # The positions of one block, after the one before it.
    Py_ssize_t spacing
    double* row         # For a result that is used at once.
    double* terms       # For faint_column.
    double* faint_shares
    int32_t* labels     # Two lists of them, for list_nonzero.
    int32_t* next_labels
    Sum log_z           # So far.


cdef struct Position:
    double* weights
    double* reach
    double* logs   # log(weights) without underflow. Filled only where some reach is faint.
    double* notes


cdef enum:
    SHIFT  # notes[SHIFT] was taken off the scores before exp.
    LEAST  # notes[LEAST] is the least reach.


cdef inline Position position(const Sweep* sweep, Py_ssize_t index) noexcept nogil:
    """The position `index` places into the block; -1 is the one before it."""
    cdef double* row = sweep.table + (index + 1) * sweep.spacing
    cdef Py_ssize_t pitch = sweep.chain.pitch
    return Position(row, row + pitch, row + 2 * pitch + 8, row + 2 * pitch)


cdef int forward_backward(
    const Factors* factors, const double* B, Py_ssize_t row_stride, Py_ssize_t T, Posteriors out,
    Scratch scratch,
) except -1 nogil:
    cdef Rows rows = ready_rows(B, row_stride, T)
    return forward_backward_rows(factors, &rows, out, scratch)


cdef int forward_backward_rows(
    const Factors* factors, const Rows* B, Posteriors out, Scratch scratch
) except -1 nogil:
    """Hold one block at a time. Going back, each but the last is computed again from a checkpoint."""
    scratch.score = 0
    if B.count == 0:
        return OK
    cdef const Chain* chain = factors.chain
    cdef Py_ssize_t T = B.count, pitch = chain.pitch, spacing = 3 * pitch + 8
    cdef Py_ssize_t block = block_length(T, spacing)
    cdef Py_ssize_t blocks = 1 if block == T else (T + block - 1) // block, count = 0, b, j
    scratch.recycle()
    cdef double* marginals = scratch.doubles(pitch)
    cdef double* table = scratch.doubles((block + 1) * spacing)
    cdef double* checkpoints = scratch.doubles(blocks * spacing) if blocks > 1 else NULL
    cdef const Kernels* simd = kernels()
    cdef Sweep sweep = Sweep(
        simd=simd, factors=factors, chain=chain, effort=&scratch.effort,
        reader=reader_of(simd, B, chain.K, scratch.doubles(CHUNK_CELLS + chain.K)),
        table=table, spacing=spacing, row=scratch.doubles(pitch), terms=scratch.doubles(pitch),
        faint_shares=scratch.doubles(pitch), labels=scratch.int32s(pitch), next_labels=scratch.int32s(pitch),
        log_z=Sum(0, 0),
    )
    cdef Position last = position(&sweep, -1)
    cdef double mass = 0

    last.notes[LEAST] = 1
    for j in range(chain.stride):
        last.reach[j] = 1
    for b in range(blocks):
        if b:
            memcpy(table, last.weights, spacing * sizeof(double))
        if blocks > 1:
            memcpy(checkpoints + b * spacing, table, spacing * sizeof(double))
        count = min(block, T - b * block)
        if not forward(&sweep, b * block, count):
            return diagnose(chain, B, scratch)
        last = position(&sweep, count - 1)
    for j in range(chain.K):
        mass += last.weights[j]
    scratch.score = sweep.log_z.total + (sweep.log_z.error + log(mass))
    if not -INFINITY < scratch.score < INFINITY:
        return diagnose(chain, B, scratch)
    if not out.marginals:
        return OK

    for j in range(chain.stride):
        marginals[j] = last.weights[j] / mass
    write(out.marginals + (T - 1) * out.row_stride, marginals, chain.K)
    backward(&sweep, (blocks - 1) * block, count - 1, marginals, out)
    for b in range(blocks - 2, -1, -1):
        memcpy(table, checkpoints + b * spacing, spacing * sizeof(double))
        forward(&sweep, b * block, block)
        backward(&sweep, b * block, block, marginals, out)
    return OK


cdef bint forward(Sweep* sweep, Py_ssize_t first, Py_ssize_t length) except -1 nogil:
    """Fill the table for `length` positions from `first`. False if B is bad or no finite score is left."""
    cdef const Kernels* simd = sweep.simd
    cdef Py_ssize_t n = sweep.chain.stride, last = sweep.reader.rows.count - 1 - first, done = 0, count, r
    cdef const double* B
    cdef const double* offsets
    cdef Position here
    while done < length:
        count = min(sweep.reader.chunk, length - done)
        B = read(&sweep.reader, first + done, count)
        if not B:
            return False
        # The exponentials come first: unlike the steps, they need not wait for one another.
        for r in range(count):
            here, offsets = position(sweep, done + r), offsets_at(sweep, first + done + r)
            here.notes[SHIFT] = simd.max_sum(B + r * sweep.reader.row_stride, offsets, n)
            if not -INFINITY < here.notes[SHIFT] < INFINITY:
                return False
        for r in range(count):
            here, offsets = position(sweep, done + r), offsets_at(sweep, first + done + r)
            simd.exp_sum(here.weights, B + r * sweep.reader.row_stride, offsets, here.notes[SHIFT], n)
        r = 0
        while r < count:
            if n == 4:
                r += advance_narrow(sweep, done + r, min(count, last - done) - r)
            if r < count and not advance(sweep, done + r, first + done + r, B + r * sweep.reader.row_stride):
                return False
            r += 1
        done += count
    return True


cdef inline const double* offsets_at(const Sweep* sweep, Py_ssize_t t) noexcept nogil:
    """What is added to B[t]: start or the offsets taken out of E, and at the last position end."""
    cdef const double* offsets = sweep.factors.offsets if t else sweep.chain.start
    cdef Py_ssize_t j
    if t < sweep.reader.rows.count - 1:
        return offsets
    for j in range(sweep.chain.stride):
        sweep.row[j] = offsets[j] + sweep.chain.end[j]
    return sweep.row


cdef inline bint advance(
    Sweep* sweep, Py_ssize_t index, Py_ssize_t t, const double* emissions
) except -1 nogil:
    """Turn the exponentials at position t into its weights and its reach."""
    cdef const Kernels* simd = sweep.simd
    cdef const Chain* chain = sweep.chain
    cdef Position before = position(sweep, index - 1), here = position(sweep, index)
    cdef Py_ssize_t n = chain.stride, j
    cdef bint in_logs = before.notes[LEAST] < FAINT
    cdef double shift = here.notes[SHIFT], scale = 0, top
    fetch_ahead(&sweep.reader, t)
    if in_logs:
        fill_logs(sweep, before, here, t, emissions, 0)
        scale = simd.max_sum(here.logs, chain.zeros, n)
        if scale == -INFINITY:
            return False
        for j in range(n):
            here.logs[j] -= scale
        simd.exp_sum(here.weights, here.logs, chain.zeros, 0, n)
    else:
        top = simd.multiply(here.weights, here.weights, before.reach, n)
        if not 1 / DRIFT < top < DRIFT:
            scale = log(top)
            for j in range(n):
                here.weights[j] /= top
    add_term(&sweep.log_z, shift + scale)
    if t < sweep.reader.rows.count - 1:
        times(sweep, here.reach, here.weights, sweep.factors.E)
        here.notes[LEAST] = -simd.max_difference(chain.zeros, here.reach, n)
        if here.notes[LEAST] < FAINT and not in_logs:
            fill_logs(sweep, before, here, t, emissions, scale)
    spend(sweep.effort, (chain.K + 16) * n * (16 if in_logs else 1))
    return True


cdef inline Py_ssize_t advance_narrow(Sweep* sweep, Py_ssize_t index, Py_ssize_t count) except -1 nogil:
    """`advance` for K <= 4, where its calls cost more than its sums. Returns how many positions it did.

    It stops short of one that needs scaling or logs, and must not be given the last of the sequence.
    """
    cdef Position here = position(sweep, index - 1)
    cdef double weights[4]
    cdef double reach[4]
    cdef double least, top
    cdef Sum log_z = sweep.log_z
    cdef Py_ssize_t r = 0, j
    if here.notes[LEAST] < FAINT:
        return 0
    memcpy(reach, here.reach, sizeof(reach))
    spend(sweep.effort, 64 * count)
    while r < count:
        here = position(sweep, index + r)
        for j in range(4):
            weights[j] = here.weights[j] * reach[j]
        times_narrow(sweep, reach, weights, sweep.factors.E)
        least = min(min(reach[0], reach[1]), min(reach[2], reach[3]))
        top = max(max(weights[0], weights[1]), max(weights[2], weights[3]))
        if least < FAINT or not 1 / DRIFT < top < DRIFT:
            break
        for j in range(4):
            here.weights[j], here.reach[j] = weights[j], reach[j]
        here.notes[LEAST] = least
        add_term(&log_z, here.notes[SHIFT])
        r += 1
    sweep.log_z = log_z
    return r


cdef inline void times_narrow(
    const Sweep* sweep, double* out, const double* x, const double* M
) noexcept nogil:
    """out = x @ M for K <= 4, in loops that the compiler unrolls."""
    cdef Py_ssize_t i, j
    for j in range(4):
        out[j] = x[0] * M[j]
    for i in range(1, 4):
        if i < sweep.chain.K:
            for j in range(4):
                out[j] += x[i] * M[i * sweep.chain.pitch + j]


cdef inline void times(const Sweep* sweep, double* out, const double* x, const double* M) noexcept nogil:
    """out = x @ M, without the rows that x gives no weight, if they are most."""
    cdef const Chain* chain = sweep.chain
    cdef Py_ssize_t count = list_nonzero(sweep, sweep.labels, x), r, i
    if 3 * count > chain.K:
        sweep.simd.vector_matrix(out, x, 1, M, chain.pitch, chain.K, chain.stride)
        return
    memset(out, 0, chain.stride * sizeof(double))
    for r in range(count):
        i = sweep.labels[r]
        sweep.simd.add_scaled(out, M + i * chain.pitch, x[i], chain.stride)


cdef inline Py_ssize_t list_nonzero(const Sweep* sweep, int32_t* labels, const double* x) noexcept nogil:
    """List and count them. Where K is too small for that to pay, just say K."""
    if sweep.chain.K < SPARSE_FROM:
        return sweep.chain.K
    return sweep.simd.select(labels, x, sweep.chain.zeros, DBL_MIN, INFINITY, sweep.chain.stride)


cdef inline void add_term(Sum* sum, double term) noexcept nogil:
    """Knuth's two-sum keeps what rounding drops, so that errors do not pile up along a sequence."""
    cdef double total = sum.total + term, kept = total - sum.total
    sum.error += (sum.total - (total - kept)) + (term - kept)
    sum.total = total


cdef void fill_logs(
    const Sweep* sweep, Position before, Position here, Py_ssize_t t, const double* emissions, double scale
) noexcept nogil:
    cdef const double* offsets = offsets_at(sweep, t)
    cdef double score, top, mass
    cdef Py_ssize_t j
    for j in range(sweep.chain.stride):
        score = emissions[j] + offsets[j] - here.notes[SHIFT]
        if score == -INFINITY:
            here.logs[j] = score
        elif before.reach[j] >= FAINT:
            here.logs[j] = score + log(before.reach[j]) - scale
        else:
            mass = faint_column(sweep, before.logs, j, sweep.terms, &top)
            here.logs[j] = score + (top + log(mass)) - scale if mass else -INFINITY


cdef double faint_column(
    const Sweep* sweep, const double* logs, Py_ssize_t j, double* terms, double* top
) noexcept nogil:
    """Set terms = exp(logs + A[:, j] - offset - top) for the rows that j allows, and return their sum."""
    cdef const Factors* factors = sweep.factors
    cdef double largest = -INFINITY, mass = 0
    cdef Py_ssize_t i
    for i in range(factors.lowest[j], factors.highest[j]):
        terms[i] = logs[i] + (sweep.chain.A[i * sweep.chain.pitch + j] - factors.offsets[j])
        largest = max(largest, terms[i])
    for i in range(factors.lowest[j], factors.highest[j]):
        terms[i] = exp(terms[i] - largest) if terms[i] - largest > -50 else 0  # Less is lost in rounding.
        mass += terms[i]
    top[0] = largest
    return mass


cdef int backward(
    const Sweep* sweep, Py_ssize_t first, Py_ssize_t length, double* marginals, Posteriors out
) except -1 nogil:
    """Take `marginals` back from position first + length to first. Each reach becomes marginals / reach."""
    cdef const Kernels* simd = sweep.simd
    cdef const Chain* chain = sweep.chain
    cdef Py_ssize_t K = chain.K, n = chain.stride, index
    cdef double* shares = sweep.row
    cdef double* faint_shares = sweep.faint_shares
    cdef Position here
    cdef bint faint
    for index in range(length - 1, -1, -1):
        here = position(sweep, index)
        faint = here.notes[LEAST] < FAINT
        if faint:
            share_faint_columns(sweep, here, marginals, faint_shares, out.counts)
        if n == 4:
            share_narrow(sweep, here, marginals)
        else:
            simd.divide(here.reach, marginals, here.reach, n)
            times(sweep, shares, here.reach, sweep.factors.columns)
            simd.multiply(marginals, shares, here.weights, n)
        if faint:
            simd.add_row(marginals, faint_shares, n)
        write(out.marginals + (first + index) * out.row_stride, marginals, K)
        spend(sweep.effort, (K + 16) * n * (16 if faint else 1))
    if out.counts:
        add_counts(sweep, length, out.counts)
    return 0


cdef inline void share_narrow(const Sweep* sweep, Position here, double* marginals) noexcept nogil:
    """The plain step back for K <= 4."""
    cdef double ratios[4]
    cdef double shares[4]
    cdef Py_ssize_t j
    for j in range(4):
        ratios[j] = marginals[j] * (1 / here.reach[j])  # So that no step waits for a division.
    times_narrow(sweep, shares, ratios, sweep.factors.columns)
    for j in range(4):
        here.reach[j], marginals[j] = ratios[j], shares[j] * here.weights[j]


cdef int add_counts(const Sweep* sweep, Py_ssize_t length, double* counts) except -1 nogil:
    """Add weights[i] * E[i, j] * reach[j], as `backward` left it, for each position to counts[i, j]."""
    cdef const Kernels* simd = sweep.simd
    cdef Py_ssize_t K = sweep.chain.K, n = sweep.chain.stride, index, i
    cdef Position first = position(sweep, 0)
    cdef double* sums = sweep.row
    cdef bint done = True
    for index in range(length):
        done &= move_few_counts(sweep, position(sweep, index), counts)
    if done:
        return 0
    for i in range(K):
        simd.vector_matrix(sums, first.weights + i, sweep.spacing, first.reach, sweep.spacing, length, n)
        simd.multiply(sums, sums, sweep.factors.E + i * sweep.chain.pitch, n)
        simd.add_row(counts + i * n, sums, n)
        spend(sweep.effort, length * n)
    return 0


cdef inline bint move_few_counts(const Sweep* sweep, Position here, double* counts) noexcept nogil:
    """If few pairs have any weight at this position, add them one by one, and leave it with none."""
    cdef const Chain* chain = sweep.chain
    cdef int32_t* rows = sweep.labels
    cdef int32_t* columns = sweep.next_labels
    cdef Py_ssize_t height = list_nonzero(sweep, rows, here.weights)
    cdef Py_ssize_t width = list_nonzero(sweep, columns, here.reach), r, c, i, j
    if 8 * height * width > chain.K * chain.K:
        return False
    for r in range(height):
        for c in range(width):
            i, j = rows[r], columns[c]
            counts[i * chain.stride + j] += (
                here.weights[i] * here.reach[j] * sweep.factors.E[i * chain.pitch + j]
            )
    memset(here.reach, 0, chain.stride * sizeof(double))
    return True


cdef void share_faint_columns(
    const Sweep* sweep, Position here, const double* marginals, double* shares, double* counts
) noexcept nogil:
    """Share out each faint column's probability in log space, and take the column out of the plain step."""
    cdef double* terms = sweep.terms
    cdef double top, mass, share
    cdef Py_ssize_t i, j
    memset(shares, 0, sweep.chain.stride * sizeof(double))
    for j in range(sweep.chain.K):
        if here.reach[j] >= FAINT:
            continue
        here.reach[j] = INFINITY
        if marginals[j] > 0:
            mass = faint_column(sweep, here.logs, j, terms, &top)
            for i in range(sweep.factors.lowest[j], sweep.factors.highest[j]):
                share = marginals[j] * terms[i] / mass
                shares[i] += share
                if counts:
                    counts[i * sweep.chain.stride + j] += share


cdef inline void write(double* out, const double* marginals, Py_ssize_t K) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(K):
        out[j] = marginals[j] if marginals[j] < 1 else 1
