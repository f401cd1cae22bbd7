"""The sum-product recursion: log Z, marginals, expected transition counts and samples.

With E = exp(A), and any scale at each position, the forward pass is

    weights[t] = reach[t - 1] * exp(B[t])        reach[t] = weights[t] @ E

A weight that underflows is lost. That matters only to a column whose whole reach is tiny, which is called
faint here. A faint column is summed again in log space, so every reach is right to rounding, whatever the
scores. The backward pass,

    ratios[t] = marginals[t + 1] / reach[t]      marginals[t] = weights[t] * (E @ ratios[t])

only shares out probability, so it needs no scaling. The expected count of i followed by j is then the sum
of weights[t, i] * E[i, j] * ratios[t, j].

A long sequence is held a block at a time. On the way back, each block is computed again from a checkpoint.
"""

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, exp, log
from libc.string cimport memcpy, memset

from pyseqlab._core._chain cimport Chain
from pyseqlab._core._scores cimport (
    CHUNK_CELLS,
    OK,
    Reader,
    block_length,
    fetch_ahead,
    read,
    reader_of,
    ready_rows,
    spend,
)
from pyseqlab._core._simd cimport Kernels, kernels
from pyseqlab._viterbi cimport diagnose

import numpy as np


# exp(A), laid out for the sum-product recursion, and its products with a row.

cdef Py_ssize_t CELLS_PER_PAIR = 16  # A listed pair takes as long as this many cells of a vectorised row.
cdef double CANCELLED = 1e-6         # A sum this far below its terms has lost too many digits.


@cython.final
cdef class Potentials:
    """The exponentials of a Transitions. Pass `&potentials.factors` to the kernels.

    `pairs` is a (K, K) mask, and a promise that A is 0 outside it, now and later. If it is sparse, a position
    then costs K plus the number of pairs, in place of K squared. Transition counts are right only within it.
    """

    def __cinit__(self, Transitions transitions not None, pairs=None):
        cdef Factors* factors = &self.factors
        cdef Py_ssize_t K = transitions.chain.K, pitch = transitions.chain.pitch
        if pairs is not None and np.shape(pairs) != (K, K):
            raise ValueError(f"pairs must have shape ({K}, {K}), not {np.shape(pairs)}")
        self.transitions, self.pool = transitions, Pool()
        factors.chain = &transitions.chain
        factors.offsets = self.pool.doubles(pitch)
        factors.lowest, factors.highest = self.pool.int32s(pitch), self.pool.int32s(pitch)
        if pairs is not None and K >= MANY_LABELS and np.count_nonzero(pairs) * CELLS_PER_PAIR < K * K:
            self.list_pairs(pairs)
        else:
            factors.E, factors.columns = self.pool.doubles(K * pitch), self.pool.doubles(K * pitch)
        with nogil:
            refresh_factors(factors)

    cdef int list_pairs(self, mask) except -1:
        """List them diagonal by diagonal. Neighbours then add to different sums, and need not wait."""
        i, j = np.nonzero(mask)
        order = np.argsort(j - i, kind="stable")
        cdef const Py_ssize_t[::1] rows = i[order], columns = j[order]
        cdef Py_ssize_t p
        self.factors.base = self.pool.doubles(self.factors.chain.stride)
        self.factors.pairs, self.factors.n_pairs = <Pair*>self.pool.take(len(order), sizeof(Pair)), len(order)
        for p in range(self.factors.n_pairs):
            self.factors.pairs[p] = Pair(rows[p], columns[p], 0)
        return 0


cdef void refresh_factors(Factors* factors) noexcept nogil:
    if factors.E:
        refresh_table(factors)
    else:
        refresh_pairs(factors)


cdef void refresh_table(Factors* factors) noexcept nogil:
    cdef const Kernels* simd = kernels()
    cdef const Chain* chain = factors.chain
    cdef Py_ssize_t K = chain.K, n = chain.stride, pitch = chain.pitch, band, i, j
    cdef double* negated = factors.columns  # That table is not filled until the end.
    # A max-plus step from a row of zeros gives each column's maximum.
    simd.max_plus(
        factors.offsets, negated, chain.nothing, chain.zeros, chain.zeros, chain.A, pitch, NULL, K, n
    )
    for j in range(n):
        negated[j] = -factors.offsets[j]
    for i in range(K):
        simd.exp_sum(factors.E + i * pitch, chain.A + i * pitch, negated, 0, n)

    for j in range(n):
        if factors.offsets[j] == -INFINITY:
            # This column is padding, or is forbidden by its offset alone. Filling it with ones keeps its sum
            # from looking like an underflow.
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


cdef void refresh_pairs(Factors* factors) noexcept nogil:
    cdef const Chain* chain = factors.chain
    cdef Py_ssize_t p, j
    cdef Pair* pair
    for j in range(chain.stride):
        factors.offsets[j] = chain.zeros[j]
        factors.lowest[j], factors.highest[j] = 0, chain.K
    for p in range(factors.n_pairs):
        j = factors.pairs[p].column
        factors.offsets[j] = max(factors.offsets[j], chain.A[factors.pairs[p].row * chain.pitch + j])
    for j in range(chain.stride):
        factors.base[j] = exp(-factors.offsets[j]) if j < chain.K else 1
    for p in range(factors.n_pairs):
        pair, j = factors.pairs + p, factors.pairs[p].column
        pair.excess = exp(chain.A[pair.row * chain.pitch + j] - factors.offsets[j]) - factors.base[j]


cdef void times_factors(const Factors* factors, double* out, const double* x, int32_t* labels) noexcept nogil:
    if factors.E:
        times_table(factors.chain, out, x, factors.E, labels)
        return
    cdef const Pair* pairs = factors.pairs
    cdef Py_ssize_t n = factors.chain.stride, p, j
    cdef double total = sum_of(x, n)
    for j in range(n):
        out[j] = total * factors.base[j]
    for p in range(factors.n_pairs):
        out[pairs[p].column] += x[pairs[p].row] * pairs[p].excess
    total *= CANCELLED
    for j in range(n):
        out[j] = out[j] if out[j] >= total * factors.base[j] else 0


cdef void factors_times(const Factors* factors, double* out, const double* x, int32_t* labels) noexcept nogil:
    if factors.E:
        times_table(factors.chain, out, x, factors.columns, labels)
        return
    cdef const Pair* pairs = factors.pairs
    cdef Py_ssize_t n = factors.chain.stride, p, i
    kernels().multiply(out, x, factors.base, n)
    cdef double total = sum_of(out, n)
    for i in range(n):
        out[i] = total
    for p in range(factors.n_pairs):
        out[pairs[p].row] += x[pairs[p].column] * pairs[p].excess
    for i in range(n):
        out[i] = out[i] if out[i] > 0 else 0  # Rounding may have left it just below.


cdef inline double sum_of(const double* row, Py_ssize_t n) noexcept nogil:
    """Four running sums, so that each addition need not wait for the last."""
    cdef double a = 0, b = 0, c = 0, d = 0
    cdef Py_ssize_t j
    for j in range(0, n, 4):
        a, b, c, d = a + row[j], b + row[j + 1], c + row[j + 2], d + row[j + 3]
    return (a + b) + (c + d)


cdef inline void times_table(
    const Chain* chain, double* out, const double* x, const double* table, int32_t* labels
) noexcept nogil:
    """out = x @ table. Where a position allows few labels, most of x is 0, and those rows are passed over."""
    cdef const Kernels* simd = kernels()
    cdef Py_ssize_t count = chain.K, r
    if chain.K >= MANY_LABELS:
        count = simd.select(labels, x, chain.zeros, DBL_MIN, INFINITY, chain.stride)
    if 3 * count > chain.K:
        simd.vector_matrix(out, x, table, chain.pitch, chain.K, chain.stride)
        return
    memset(out, 0, chain.stride * sizeof(double))
    for r in range(count):
        simd.add_scaled(out, table + labels[r] * chain.pitch, x[labels[r]], chain.stride)


cdef double FAINT = 1e-100  # What underflow loses is under 1e-180, so a larger reach is exact to rounding.
cdef double LARGE = 1e20    # A position is scaled only once some reach passes this, or is faint.
cdef Py_ssize_t BEFORE = -1  # The index of the position before a block.


cdef struct Sum:
    double total
    double error  # What rounding has dropped from it.


cdef struct Sweep:
    const Kernels* simd
    const Factors* factors
    const Chain* chain
    Py_ssize_t* effort
    Reader reader
    Py_ssize_t T, block
    Py_ssize_t first, count  # The positions that the tables hold. An `index` counts from the first.
    Sum log_z                # Of all that has been taken out of the weights so far.

    # Tables with a row for each index, `chain.pitch` apart.
    double* weights
    double* reach      # Also for BEFORE. The backward pass replaces it by the ratios.
    double* logs       # Also for BEFORE. log(weights) without underflow, set only where `has_faint`.
    double* marginals  # Also for index `count`.
    # One number for each index.
    double* shifts     # What was taken off the scores before exp.
    int32_t* has_faint  # Also for BEFORE.

    # The position before each block.
    double* saved_reach
    double* saved_logs
    int32_t* saved_has_faint

    # Single rows, for results that are used at once.
    double* row
    double* terms
    int32_t* labels
    double* pair_sums  # One for each listed pair.


cdef int forward_backward(
    const Factors* factors, const double* B, Py_ssize_t row_stride, Py_ssize_t T, Posteriors out,
    Scratch scratch,
) except -1 nogil:
    cdef Rows rows = ready_rows(B, row_stride, T)
    return forward_backward_rows(factors, &rows, out, scratch)


cdef int forward_backward_rows(
    const Factors* factors, const Rows* B, Posteriors out, Scratch scratch
) except -1 nogil:
    cdef Sweep sweep
    cdef int status = find_log_z(&sweep, factors, B, scratch)
    if status != OK or B.count == 0 or not out.marginals:
        return status
    cdef Py_ssize_t pitch = factors.chain.pitch, steps = sweep.count - 1, j
    cdef double mass = last_mass(&sweep)
    for j in range(factors.chain.stride):
        sweep.marginals[steps * pitch + j] = sweep.weights[steps * pitch + j] / mass
    while True:
        backward(&sweep, steps, out.counts)
        write_marginals(&sweep, out)
        if out.counts:
            add_counts(&sweep, steps, out.counts)
        if sweep.first == 0:
            return OK
        steps = sweep.block
        memcpy(sweep.marginals + steps * pitch, sweep.marginals, factors.chain.stride * sizeof(double))
        reload_previous_block(&sweep)


cdef int sample_rows(const Factors* factors, const Rows* B, Samples out, Scratch scratch) except -1 nogil:
    cdef Sweep sweep
    cdef int status = find_log_z(&sweep, factors, B, scratch)
    if status != OK or B.count == 0:
        return status
    draw_block(&sweep, out)
    while sweep.first:
        reload_previous_block(&sweep)
        draw_block(&sweep, out)
    return OK


# Blocks

cdef int lay_out(Sweep* sweep, const Factors* factors, const Rows* B, Scratch scratch) except -1 nogil:
    cdef const Chain* chain = factors.chain
    cdef Py_ssize_t pitch = chain.pitch, block = block_length(B.count, 3 * pitch), blocks
    scratch.recycle()
    sweep.simd, sweep.factors, sweep.chain, sweep.effort = kernels(), factors, chain, &scratch.effort
    sweep.reader = reader_of(sweep.simd, B, chain.K, scratch.doubles(CHUNK_CELLS + chain.K))
    sweep.T, sweep.block, sweep.log_z = B.count, block, Sum(0, 0)
    sweep.weights = scratch.doubles(block * pitch)
    sweep.reach = scratch.doubles((1 + block) * pitch) + pitch
    sweep.logs = scratch.doubles((1 + block) * pitch) + pitch
    sweep.marginals = scratch.doubles((block + 1) * pitch)
    sweep.shifts, sweep.has_faint = scratch.doubles(block), scratch.int32s(1 + block) + 1
    sweep.row, sweep.terms = scratch.doubles(chain.stride), scratch.doubles(chain.stride)
    sweep.labels = scratch.int32s(chain.stride)
    if not factors.E:
        sweep.pair_sums = scratch.doubles(factors.n_pairs)
    if block < B.count:
        blocks = (B.count + block - 1) // block
        sweep.saved_reach, sweep.saved_logs = scratch.doubles(blocks * pitch), scratch.doubles(blocks * pitch)
        sweep.saved_has_faint = scratch.int32s(blocks)
    return 0


cdef int find_log_z(Sweep* sweep, const Factors* factors, const Rows* B, Scratch scratch) except -1 nogil:
    """Run the forward pass over every block, and leave the last in the tables. The result is a Status."""
    scratch.score = 0
    if B.count == 0:
        return OK
    lay_out(sweep, factors, B, scratch)
    cdef Py_ssize_t j
    for j in range(factors.chain.stride):
        sweep.reach[j - factors.chain.pitch] = 1
    sweep.has_faint[BEFORE], sweep.first = False, 0
    if sweep.block < sweep.T:
        save_checkpoint(sweep, 0, BEFORE)
    while True:
        if not forward(sweep):
            return diagnose(factors.chain, B, scratch)
        if sweep.first + sweep.count == sweep.T:
            break
        save_checkpoint(sweep, sweep.first // sweep.block + 1, sweep.block - 1)
        load_checkpoint(sweep, sweep.first // sweep.block + 1)
    scratch.score = sweep.log_z.total + (sweep.log_z.error + log(last_mass(sweep)))
    return OK if -INFINITY < scratch.score < INFINITY else diagnose(factors.chain, B, scratch)


cdef void save_checkpoint(Sweep* sweep, Py_ssize_t number, Py_ssize_t index) noexcept nogil:
    """Keep a position as the one before the block with this number."""
    cdef Py_ssize_t pitch = sweep.chain.pitch
    memcpy(sweep.saved_reach + number * pitch, sweep.reach + index * pitch, pitch * sizeof(double))
    memcpy(sweep.saved_logs + number * pitch, sweep.logs + index * pitch, pitch * sizeof(double))
    sweep.saved_has_faint[number] = sweep.has_faint[index]


cdef void load_checkpoint(Sweep* sweep, Py_ssize_t number) noexcept nogil:
    cdef Py_ssize_t pitch = sweep.chain.pitch
    memcpy(sweep.reach - pitch, sweep.saved_reach + number * pitch, pitch * sizeof(double))
    memcpy(sweep.logs - pitch, sweep.saved_logs + number * pitch, pitch * sizeof(double))
    sweep.has_faint[BEFORE], sweep.first = sweep.saved_has_faint[number], number * sweep.block


cdef int reload_previous_block(Sweep* sweep) except -1 nogil:
    load_checkpoint(sweep, sweep.first // sweep.block - 1)
    forward(sweep)
    return 0


cdef inline double last_mass(const Sweep* sweep) noexcept nogil:
    """The sum of the weights at the last index."""
    cdef const double* weights = sweep.weights + (sweep.count - 1) * sweep.chain.pitch
    cdef double mass = 0
    cdef Py_ssize_t j
    for j in range(sweep.chain.K):
        mass += weights[j]
    return mass


# Forward

cdef bint forward(Sweep* sweep) except -1 nogil:
    """Fill in the weights and reach of the block. False if B is bad or no finite score is left."""
    cdef Py_ssize_t index = 0, chunk, stop
    cdef const double* B
    sweep.count = min(sweep.block, sweep.T - sweep.first)
    memset(sweep.has_faint, 0, sweep.count * sizeof(int32_t))
    while index < sweep.count:
        chunk, stop = index, min(index + sweep.reader.chunk, sweep.count)
        B = read(&sweep.reader, sweep.first + chunk, stop - chunk)
        if not B or not exponentiate(sweep, B, chunk, stop):
            return False
        while index < stop:
            if sweep.has_faint[index - 1]:
                if not step_in_logs(sweep, index, B + (index - chunk) * sweep.reader.row_stride):
                    return False
            else:
                index = plain_steps(sweep, index, stop)
                keep_in_range(sweep, index, B + (index - chunk) * sweep.reader.row_stride)
            index += 1
    return True


cdef inline bint exponentiate(
    Sweep* sweep, const double* B, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Set the weights to exp(B), scaled so that each row's largest is 1. False if a row has no finite score.

    This is done ahead of the steps because, unlike them, the rows need not wait for one another.
    """
    cdef Py_ssize_t n = sweep.chain.stride, row_stride = sweep.reader.row_stride, index
    cdef const double* emissions
    for index in range(start, stop):
        fetch_ahead(&sweep.reader, sweep.first + index)
        emissions = B + (index - start) * row_stride
        sweep.shifts[index] = sweep.simd.max_sum(emissions, offsets_at(sweep, index), n)
        if not -INFINITY < sweep.shifts[index] < INFINITY:
            return False
    for index in range(start, stop):
        add_term(&sweep.log_z, sweep.shifts[index])
        sweep.simd.exp_sum(
            sweep.weights + index * sweep.chain.pitch, B + (index - start) * row_stride,
            offsets_at(sweep, index), sweep.shifts[index], n,
        )
    return True


cdef inline const double* offsets_at(const Sweep* sweep, Py_ssize_t index) noexcept nogil:
    """What is added to a row of B: start or the offsets taken out of E, and at the last position also end."""
    cdef const double* offsets = sweep.factors.offsets if sweep.first + index else sweep.chain.start
    cdef Py_ssize_t j
    if not is_last(sweep, index):
        return offsets
    for j in range(sweep.chain.stride):
        sweep.row[j] = offsets[j] + sweep.chain.end[j]
    return sweep.row


cdef inline bint is_last(const Sweep* sweep, Py_ssize_t index) noexcept nogil:
    """Whether this is the end of the sequence, which has weights but no reach."""
    return sweep.first + index == sweep.T - 1


cdef inline Py_ssize_t plain_steps(const Sweep* sweep, Py_ssize_t index, Py_ssize_t stop) except -1 nogil:
    """Take one step or more, and return the index of the last. Only that one's reach may be out of range."""
    cdef const Chain* chain = sweep.chain
    cdef double* weights = sweep.weights + index * chain.pitch
    cdef double* reach = sweep.reach + index * chain.pitch
    cdef Py_ssize_t count = 1
    if chain.K < MANY_LABELS and not is_last(sweep, index):
        count = sweep.simd.forward_steps(
            weights, reach, stop - index - is_last(sweep, stop - 1), sweep.factors.E, chain.pitch, chain.K,
            FAINT, LARGE,
        )
    else:
        sweep.simd.multiply(weights, weights, reach - chain.pitch, chain.stride)
        if not is_last(sweep, index):
            times_factors(sweep.factors, reach, weights, sweep.labels)
    spend(sweep.effort, count * (chain.K + 16) * chain.stride)
    return index + count - 1


cdef inline void keep_in_range(Sweep* sweep, Py_ssize_t index, const double* emissions) noexcept nogil:
    """Scale a position whose reach has drifted too far. If a column is faint even then, fill in the logs."""
    cdef const Chain* chain = sweep.chain
    cdef double* weights = sweep.weights + index * chain.pitch
    cdef double* reach = sweep.reach + index * chain.pitch
    cdef Py_ssize_t j
    if is_last(sweep, index):
        return
    if least_reach(sweep, index) >= FAINT and sweep.simd.max_sum(reach, chain.zeros, chain.stride) <= LARGE:
        return
    cdef double top = sweep.simd.max_sum(weights, chain.zeros, chain.stride), scale = log(top)
    for j in range(chain.stride):
        weights[j], reach[j] = weights[j] / top, reach[j] / top
    add_term(&sweep.log_z, scale)
    if least_reach(sweep, index) < FAINT:
        sweep.has_faint[index] = True
        fill_logs(sweep, index, emissions, scale)


cdef inline double least_reach(const Sweep* sweep, Py_ssize_t index) noexcept nogil:
    cdef const Chain* chain = sweep.chain
    return -sweep.simd.max_difference(chain.zeros, sweep.reach + index * chain.pitch, chain.stride)


cdef bint step_in_logs(Sweep* sweep, Py_ssize_t index, const double* emissions) except -1 nogil:
    """The step after a position with a faint column. False if no finite score is left."""
    cdef const Chain* chain = sweep.chain
    cdef double* logs = sweep.logs + index * chain.pitch
    cdef double* weights = sweep.weights + index * chain.pitch
    cdef Py_ssize_t j
    fill_logs(sweep, index, emissions, 0)
    cdef double scale = sweep.simd.max_sum(logs, chain.zeros, chain.stride)
    if scale == -INFINITY:
        return False
    for j in range(chain.stride):
        logs[j] -= scale
    add_term(&sweep.log_z, scale)
    sweep.simd.exp_sum(weights, logs, chain.zeros, 0, chain.stride)
    if not is_last(sweep, index):
        times_factors(sweep.factors, sweep.reach + index * chain.pitch, weights, sweep.labels)
        sweep.has_faint[index] = least_reach(sweep, index) < FAINT
    spend(sweep.effort, 16 * (chain.K + 16) * chain.stride)
    return True


cdef void fill_logs(
    const Sweep* sweep, Py_ssize_t index, const double* emissions, double scale
) noexcept nogil:
    """Work out log(weights) - scale from the position before, without leaving log space."""
    cdef const double* offsets = offsets_at(sweep, index)
    cdef const double* reach = sweep.reach + (index - 1) * sweep.chain.pitch
    cdef double* logs = sweep.logs + index * sweep.chain.pitch
    cdef double score, top, mass
    cdef Py_ssize_t j
    for j in range(sweep.chain.stride):
        score = emissions[j] + offsets[j] - sweep.shifts[index]
        if score == -INFINITY:
            logs[j] = score
        elif reach[j] >= FAINT:
            logs[j] = score + log(reach[j]) - scale
        else:
            mass = faint_column(sweep, index - 1, j, &top)
            logs[j] = score + (top + log(mass)) - scale if mass else -INFINITY


cdef double faint_column(const Sweep* sweep, Py_ssize_t index, Py_ssize_t j, double* top) noexcept nogil:
    """Set terms[i] = weights[i] * E[i, j] / exp(top) for the rows that j allows, and return their sum."""
    cdef const Factors* factors = sweep.factors
    cdef const double* logs = sweep.logs + index * sweep.chain.pitch
    cdef double* terms = sweep.terms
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


cdef inline void add_term(Sum* sum, double term) noexcept nogil:
    """Knuth's two-sum keeps what rounding drops, so that errors do not pile up along a sequence."""
    cdef double total = sum.total + term, kept = total - sum.total
    sum.error += (sum.total - (total - kept)) + (term - kept)
    sum.total = total


# Backward

cdef int backward(const Sweep* sweep, Py_ssize_t stop, double* counts) except -1 nogil:
    """Fill in the marginals and ratios before index `stop`, whose marginals are given."""
    cdef const Chain* chain = sweep.chain
    cdef Py_ssize_t start, at
    while stop:
        start = stop
        while chain.K < MANY_LABELS and start and not sweep.has_faint[start - 1]:
            start -= 1
        if start < stop:
            at = start * chain.pitch
            sweep.simd.backward_steps(
                sweep.marginals + at, sweep.reach + at, sweep.weights + at, stop - start,
                sweep.factors.columns, chain.pitch, chain.K,
            )
        else:
            start -= 1
            step_back(sweep, start, counts)
        spend(sweep.effort, (16 if sweep.has_faint[start] else stop - start) * (chain.K + 16) * chain.stride)
        stop = start
    return 0


cdef void step_back(const Sweep* sweep, Py_ssize_t index, double* counts) noexcept nogil:
    cdef Py_ssize_t n = sweep.chain.stride, pitch = sweep.chain.pitch
    cdef double* marginals = sweep.marginals + index * pitch
    cdef double* reach = sweep.reach + index * pitch
    if sweep.has_faint[index]:
        share_faint_columns(sweep, index, sweep.row, counts)
    sweep.simd.divide(reach, marginals + pitch, reach, n)
    factors_times(sweep.factors, marginals, reach, sweep.labels)
    sweep.simd.multiply(marginals, marginals, sweep.weights + index * pitch, n)
    if sweep.has_faint[index]:
        sweep.simd.add_row(marginals, sweep.row, n)


cdef void share_faint_columns(
    const Sweep* sweep, Py_ssize_t index, double* shares, double* counts
) noexcept nogil:
    """Share out each faint column's probability among its predecessors, in log space.

    The column's reach becomes infinite, so that its ratio is 0 and the plain formulas leave it out.
    """
    cdef const double* following = sweep.marginals + (index + 1) * sweep.chain.pitch
    cdef double* reach = sweep.reach + index * sweep.chain.pitch
    cdef double top, mass, share
    cdef Py_ssize_t i, j
    memset(shares, 0, sweep.chain.stride * sizeof(double))
    for j in range(sweep.chain.K):
        if reach[j] >= FAINT:
            continue
        reach[j] = INFINITY
        if following[j] > 0:
            mass = faint_column(sweep, index, j, &top)
            for i in range(sweep.factors.lowest[j], sweep.factors.highest[j]):
                share = following[j] * sweep.terms[i] / mass
                shares[i] += share
                if counts:
                    counts[i * sweep.chain.stride + j] += share


# Results

cdef inline void write_marginals(const Sweep* sweep, Posteriors out) noexcept nogil:
    """Copy out the block's marginals, none of which rounding may lift above 1."""
    cdef Py_ssize_t index
    for index in range(sweep.count):
        sweep.simd.copy_capped(
            out.marginals + (sweep.first + index) * out.row_stride,
            sweep.marginals + index * sweep.chain.pitch, 1, sweep.chain.K,
        )


cdef int add_counts(const Sweep* sweep, Py_ssize_t steps, double* counts) except -1 nogil:
    """Add the expected counts of the block's transitions, but for those into faint columns."""
    cdef const Factors* factors = sweep.factors
    cdef const Chain* chain = sweep.chain
    cdef const Pair* pairs = factors.pairs
    cdef const double* weights = sweep.weights
    cdef const double* ratios = sweep.reach
    cdef Py_ssize_t i, j, p
    if factors.E:
        for i in range(chain.K):
            sweep.simd.add_counts(
                counts + i * chain.stride, factors.E + i * chain.pitch, weights + i, ratios, chain.pitch,
                steps, chain.stride,
            )
            spend(sweep.effort, steps * chain.stride)
        return 0
    memset(sweep.pair_sums, 0, factors.n_pairs * sizeof(double))
    for _ in range(steps):
        for p in range(factors.n_pairs):
            sweep.pair_sums[p] += weights[pairs[p].row] * ratios[pairs[p].column]
        weights, ratios = weights + chain.pitch, ratios + chain.pitch
        spend(sweep.effort, 16 * factors.n_pairs)
    for p in range(factors.n_pairs):
        i, j = pairs[p].row, pairs[p].column
        counts[i * chain.stride + j] += sweep.pair_sums[p] * (pairs[p].excess + factors.base[j])
    return 0


cdef int draw_block(const Sweep* sweep, Samples out) except -1 nogil:
    """Extend each path back through the block: label i precedes j in proportion to weights[i] * E[i, j]."""
    cdef const Factors* factors = sweep.factors
    cdef Py_ssize_t K = sweep.chain.K, pitch = sweep.chain.pitch, sample, index, at, j
    cdef const double* weights
    cdef double top
    for sample in range(out.count):
        for index in range(sweep.count - 1, -1, -1):
            at, weights = sample * sweep.T + sweep.first + index, sweep.weights + index * pitch
            spend(sweep.effort, 32 * K)
            if is_last(sweep, index):
                out.paths[at] = draw(weights, 0, K, out.uniforms[at])
                continue
            j = out.paths[at + 1]
            if sweep.reach[index * pitch + j] >= FAINT:
                sweep.simd.multiply(sweep.terms, weights, factors.columns + j * pitch, sweep.chain.stride)
            else:
                faint_column(sweep, index, j, &top)
            out.paths[at] = draw(sweep.terms, factors.lowest[j], factors.highest[j], out.uniforms[at])
    return 0


cdef inline int32_t draw(const double* odds, Py_ssize_t low, Py_ssize_t high, double uniform) noexcept nogil:
    """An index from `low` to `high`, in proportion to its odds. One with odds of 0 is never drawn."""
    cdef double total = 0, running = 0
    cdef Py_ssize_t i, chosen = low
    for i in range(low, high):
        total += odds[i]
    cdef double target = uniform * total
    for i in range(low, high - 1):
        running += odds[i]
        chosen += (running <= target) & (running < total)
    return chosen
