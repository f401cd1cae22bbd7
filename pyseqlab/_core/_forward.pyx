"""The forward-backward recursion: log Z, marginals, expected transition counts and samples.

With E = exp(A), and any scale at each position, the forward pass is

    alpha[t] = incoming[t - 1] * exp(B[t])       incoming[t] = alpha[t] @ E

An alpha that underflows is lost. That matters only to a *tiny* column, one whose whole incoming sum is under
TINY. Such a column is summed again in log space, so every sum is right to rounding, whatever the scores.

The backward pass needs beta[t + 1] * exp(B[t + 1]), and gets it as a ratio, without reading B again:

    ratios[t] = marginals[t + 1] / incoming[t]   beta[t] = E @ ratios[t]   marginals[t] = alpha[t] * beta[t]

That only shares out probability, so it needs no scaling, and beta is never stored. The expected count of i
followed by j is the sum over t of alpha[t, i] * E[i, j] * ratios[t, j].

A long sequence is held a block at a time. On the way back, each block is computed again from a checkpoint.
"""

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, exp, log
from libc.string cimport memcpy, memset

from pyseqlab._core._scores cimport OK, STRIP_CELLS, Reader, block_length, fetch_ahead, read, reader_of, spend
from pyseqlab._core._simd cimport Kernels, kernels, stride_for
from pyseqlab._viterbi cimport diagnose

import numpy as np


cdef Py_ssize_t CELLS_PER_PAIR = 16  # A listed pair takes as long as this many cells of a vectorised row.
cdef double CANCELLED = 1e-6         # A sum this far below its terms has lost too many digits.
cdef double TINY = 1e-100            # Underflow loses under 1e-180, so a larger sum is exact to rounding.
cdef double LARGE = 1e20             # A position is scaled only once an incoming sum passes this, or is tiny.
cdef Py_ssize_t BEFORE = -1          # This is the index of the position before a block.

cdef enum:
    MANY_LABELS = 64  # From this K, it pays to pass over the zeros of a row or of A.


cdef struct Sum:
    double total
    double error  # This is what rounding has dropped from the total.


cdef struct Sweep:
    # This is the state of one pass over a sequence, which holds one block of positions at a time.
    const Kernels* simd
    const Factors* factors
    const Chain* chain
    Py_ssize_t* effort
    Reader reader
    Py_ssize_t T, block
    Py_ssize_t first, count  # The tables hold these positions. An `index` counts from the first.
    Sum log_z                # This is the log of all the scales that alpha has been divided by so far.

    # These tables have a row for each index, `chain.pitch` apart. Some have one for BEFORE too.
    double* alpha
    double* incoming   # It starts at BEFORE. The backward pass replaces it by the ratios.
    double* log_alpha  # It starts at BEFORE, and is set only where `has_tiny`.
    double* marginals  # It has a row for index `count` too.
    # These have one number for each index.
    double* shifts     # This much was taken off the position's scores before exp.
    int32_t* has_tiny  # It starts at BEFORE, and says whether the position has a tiny column.

    # The checkpoints keep the position before each block.
    double* saved_incoming
    double* saved_logs
    int32_t* saved_has_tiny

    # These single rows hold results that are used at once.
    double* row
    double* terms
    int32_t* labels


cdef int forward_backward_rows(
    const Factors* factors, const ScoreRows* B, Posteriors out, Scratch scratch
) except -1 nogil:
    cdef Sweep sweep
    cdef int status = find_log_z(&sweep, factors, B, scratch)
    if status != OK or B.count == 0 or not (out.marginals or out.chunks):
        return status
    cdef Py_ssize_t pitch = factors.chain.pitch, steps = sweep.count - 1, low, j
    cdef Py_ssize_t wanted_from = out.chunks.first if out.chunks and not (out.marginals or out.counts) else 0
    cdef double mass = last_mass(&sweep)
    for j in range(factors.chain.stride):
        sweep.marginals[steps * pitch + j] = sweep.alpha[steps * pitch + j] / mass
    while True:
        low = max(wanted_from - sweep.first, 0)
        backward(&sweep, low, steps, out.counts)
        if out.marginals:
            write_marginals(&sweep, out)
        if out.chunks:
            write_shares(&sweep, low, steps, out.chunks)
        if out.counts:
            add_counts(&sweep, steps, out.counts)
        if sweep.first <= wanted_from:
            return OK
        steps = sweep.block
        memcpy(sweep.marginals + steps * pitch, sweep.marginals, factors.chain.stride * sizeof(double))
        reload_previous_block(&sweep)


cdef int sample_rows(
    const Factors* factors, const ScoreRows* B, Samples out, Scratch scratch
) except -1 nogil:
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

cdef int lay_out(Sweep* sweep, const Factors* factors, const ScoreRows* B, Scratch scratch) except -1 nogil:
    cdef const Chain* chain = factors.chain
    cdef Py_ssize_t pitch = chain.pitch, block = block_length(B.count, 3 * pitch), blocks
    scratch.recycle()
    sweep.simd, sweep.factors, sweep.chain, sweep.effort = kernels(), factors, chain, &scratch.effort
    sweep.reader = reader_of(sweep.simd, B, chain.K, scratch.doubles(STRIP_CELLS + chain.K))
    sweep.T, sweep.block, sweep.log_z = B.count, block, Sum(0, 0)
    sweep.alpha = scratch.doubles(block * pitch)
    sweep.incoming = scratch.doubles((1 + block) * pitch) + pitch
    sweep.log_alpha = scratch.doubles((1 + block) * pitch) + pitch
    sweep.marginals = scratch.doubles((block + 1) * pitch)
    sweep.shifts, sweep.has_tiny = scratch.doubles(block), scratch.int32s(1 + block) + 1
    sweep.row, sweep.terms = scratch.doubles(chain.stride), scratch.doubles(chain.stride)
    sweep.labels = scratch.int32s(chain.stride)
    if block < B.count:
        blocks = (B.count + block - 1) // block
        sweep.saved_incoming = scratch.doubles(blocks * pitch)
        sweep.saved_logs = scratch.doubles(blocks * pitch)
        sweep.saved_has_tiny = scratch.int32s(blocks)
    return 0


cdef int find_log_z(
    Sweep* sweep, const Factors* factors, const ScoreRows* B, Scratch scratch
) except -1 nogil:
    """Run the forward pass over every block, and leave the last in the tables. The result is a Status."""
    scratch.score = 0
    if B.count == 0:
        return OK
    lay_out(sweep, factors, B, scratch)
    cdef Py_ssize_t j
    for j in range(factors.chain.stride):
        sweep.incoming[j - factors.chain.pitch] = 1
    sweep.has_tiny[BEFORE], sweep.first = False, 0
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
    memcpy(sweep.saved_incoming + number * pitch, sweep.incoming + index * pitch, pitch * sizeof(double))
    memcpy(sweep.saved_logs + number * pitch, sweep.log_alpha + index * pitch, pitch * sizeof(double))
    sweep.saved_has_tiny[number] = sweep.has_tiny[index]


cdef void load_checkpoint(Sweep* sweep, Py_ssize_t number) noexcept nogil:
    cdef Py_ssize_t pitch = sweep.chain.pitch
    memcpy(sweep.incoming - pitch, sweep.saved_incoming + number * pitch, pitch * sizeof(double))
    memcpy(sweep.log_alpha - pitch, sweep.saved_logs + number * pitch, pitch * sizeof(double))
    sweep.has_tiny[BEFORE], sweep.first = sweep.saved_has_tiny[number], number * sweep.block


cdef int reload_previous_block(Sweep* sweep) except -1 nogil:
    load_checkpoint(sweep, sweep.first // sweep.block - 1)
    forward(sweep)
    return 0


cdef inline double last_mass(const Sweep* sweep) noexcept nogil:
    """Add up alpha at the last index."""
    cdef const double* alpha = sweep.alpha + (sweep.count - 1) * sweep.chain.pitch
    cdef double mass = 0
    cdef Py_ssize_t j
    for j in range(sweep.chain.K):
        mass += alpha[j]
    return mass


# The forward pass

cdef bint forward(Sweep* sweep) except -1 nogil:
    """Fill in alpha and the incoming sums of the block. Return false if B is bad or no path is left."""
    cdef Py_ssize_t index = 0, strip, stop
    cdef const double* B
    sweep.count = min(sweep.block, sweep.T - sweep.first)
    memset(sweep.has_tiny, 0, sweep.count * sizeof(int32_t))
    while index < sweep.count:
        strip, stop = index, min(index + sweep.reader.strip, sweep.count)
        B = read(&sweep.reader, sweep.first + strip, stop - strip)
        if not B or not exponentiate(sweep, B, strip, stop):
            return False
        while index < stop:
            if sweep.has_tiny[index - 1]:
                if not step_in_logs(sweep, index, B + (index - strip) * sweep.reader.row_stride):
                    return False
            else:
                index = plain_steps(sweep, index, stop)
                keep_in_range(sweep, index, B + (index - strip) * sweep.reader.row_stride)
            index += 1
    return True


cdef inline bint exponentiate(
    Sweep* sweep, const double* B, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Set alpha to exp(B), scaled so that each row's largest is 1. Return false if a row is all -inf.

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
            sweep.alpha + index * sweep.chain.pitch, B + (index - start) * row_stride,
            offsets_at(sweep, index), sweep.shifts[index], n,
        )
    return True


cdef inline const double* offsets_at(const Sweep* sweep, Py_ssize_t index) noexcept nogil:
    """Return what is added to a row of B: start or the offsets of E, and at the last position also end."""
    cdef const double* offsets = sweep.factors.offsets if sweep.first + index else sweep.chain.start
    cdef Py_ssize_t j
    if not is_last(sweep, index):
        return offsets
    for j in range(sweep.chain.stride):
        sweep.row[j] = offsets[j] + sweep.chain.end[j]
    return sweep.row


cdef inline bint is_last(const Sweep* sweep, Py_ssize_t index) noexcept nogil:
    """Tell whether this is the last position of the sequence, which has alpha but no incoming sums."""
    return sweep.first + index == sweep.T - 1


cdef inline Py_ssize_t plain_steps(const Sweep* sweep, Py_ssize_t index, Py_ssize_t stop) except -1 nogil:
    """Take one step or more, and return the index of the last. Only its sums may be out of range."""
    cdef const Chain* chain = sweep.chain
    cdef double* alpha = sweep.alpha + index * chain.pitch
    cdef double* incoming = sweep.incoming + index * chain.pitch
    cdef Py_ssize_t count = 1
    if chain.K < MANY_LABELS and not is_last(sweep, index):
        count = sweep.simd.forward_steps(
            alpha, incoming, stop - index - is_last(sweep, stop - 1), sweep.factors.E, chain.pitch, chain.K,
            TINY, LARGE,
        )
    else:
        sweep.simd.multiply(alpha, alpha, incoming - chain.pitch, chain.stride)
        if not is_last(sweep, index):
            times_factors(sweep.factors, incoming, alpha, sweep.labels)
    spend(sweep.effort, count * (chain.K + 16) * chain.stride)
    return index + count - 1


cdef inline void keep_in_range(Sweep* sweep, Py_ssize_t index, const double* emissions) noexcept nogil:
    """Scale a position whose sums have drifted too far. If a column is tiny even then, set log_alpha."""
    cdef const Chain* chain = sweep.chain
    cdef double* alpha = sweep.alpha + index * chain.pitch
    cdef double* incoming = sweep.incoming + index * chain.pitch
    cdef Py_ssize_t n = chain.stride, j
    if is_last(sweep, index):
        return
    if least_incoming(sweep, index) >= TINY and sweep.simd.max_sum(incoming, chain.zeros, n) <= LARGE:
        return
    cdef double top = sweep.simd.max_sum(alpha, chain.zeros, n), scale = log(top)
    for j in range(n):
        alpha[j], incoming[j] = alpha[j] / top, incoming[j] / top
    add_term(&sweep.log_z, scale)
    if least_incoming(sweep, index) < TINY:
        sweep.has_tiny[index] = True
        fill_logs(sweep, index, emissions, scale)


cdef inline double least_incoming(const Sweep* sweep, Py_ssize_t index) noexcept nogil:
    cdef const Chain* chain = sweep.chain
    return -sweep.simd.max_difference(chain.zeros, sweep.incoming + index * chain.pitch, chain.stride)


cdef bint step_in_logs(Sweep* sweep, Py_ssize_t index, const double* emissions) except -1 nogil:
    """Take the step after a position with a tiny column. Return false if no finite score is left."""
    cdef const Chain* chain = sweep.chain
    cdef double* log_alpha = sweep.log_alpha + index * chain.pitch
    cdef double* alpha = sweep.alpha + index * chain.pitch
    cdef Py_ssize_t j
    fill_logs(sweep, index, emissions, 0)
    cdef double scale = sweep.simd.max_sum(log_alpha, chain.zeros, chain.stride)
    if scale == -INFINITY:
        return False
    for j in range(chain.stride):
        log_alpha[j] -= scale
    add_term(&sweep.log_z, scale)
    sweep.simd.exp_sum(alpha, log_alpha, chain.zeros, 0, chain.stride)
    if not is_last(sweep, index):
        times_factors(sweep.factors, sweep.incoming + index * chain.pitch, alpha, sweep.labels)
        sweep.has_tiny[index] = least_incoming(sweep, index) < TINY
    spend(sweep.effort, 16 * (chain.K + 16) * chain.stride)
    return True


cdef void fill_logs(
    const Sweep* sweep, Py_ssize_t index, const double* emissions, double scale
) noexcept nogil:
    """Work out log(alpha) - scale from the position before, without leaving log space."""
    cdef const double* offsets = offsets_at(sweep, index)
    cdef const double* incoming = sweep.incoming + (index - 1) * sweep.chain.pitch
    cdef double* log_alpha = sweep.log_alpha + index * sweep.chain.pitch
    cdef double score, top, mass
    cdef Py_ssize_t j
    for j in range(sweep.chain.stride):
        score = emissions[j] + offsets[j] - sweep.shifts[index]
        if score == -INFINITY:
            log_alpha[j] = score
        elif incoming[j] >= TINY:
            log_alpha[j] = score + log(incoming[j]) - scale
        else:
            mass = tiny_column(sweep, index - 1, j, &top)
            log_alpha[j] = score + (top + log(mass)) - scale if mass else -INFINITY


cdef double tiny_column(const Sweep* sweep, Py_ssize_t index, Py_ssize_t j, double* top) noexcept nogil:
    """Set terms[i] = alpha[i] * E[i, j] / exp(top) for the rows that j allows, and return their sum."""
    cdef const Factors* factors = sweep.factors
    cdef const double* log_alpha = sweep.log_alpha + index * sweep.chain.pitch
    cdef double* terms = sweep.terms
    cdef double largest = -INFINITY, mass = 0
    cdef Py_ssize_t i
    for i in range(factors.lowest[j], factors.highest[j]):
        terms[i] = log_alpha[i] + (sweep.chain.A[i * sweep.chain.pitch + j] - factors.offsets[j])
        largest = max(largest, terms[i])
    for i in range(factors.lowest[j], factors.highest[j]):
        terms[i] = exp(terms[i] - largest) if terms[i] - largest > -50 else 0  # Less is lost in rounding.
        mass += terms[i]
    top[0] = largest
    return mass


cdef inline void add_term(Sum* sum, double term) noexcept nogil:
    """Add a term by Knuth's two-sum, which keeps what rounding drops, so that errors do not pile up."""
    cdef double total = sum.total + term, kept = total - sum.total
    sum.error += (sum.total - (total - kept)) + (term - kept)
    sum.total = total


# The backward pass

cdef int backward(const Sweep* sweep, Py_ssize_t low, Py_ssize_t stop, double* counts) except -1 nogil:
    """Fill in the marginals and ratios from index `low` up to `stop`, whose marginals are given."""
    cdef const Chain* chain = sweep.chain
    cdef Py_ssize_t start, at
    while stop > low:
        start = stop
        while chain.K < MANY_LABELS and start > low and not sweep.has_tiny[start - 1]:
            start -= 1
        if start < stop:
            at = start * chain.pitch
            sweep.simd.backward_steps(
                sweep.marginals + at, sweep.incoming + at, sweep.alpha + at, stop - start,
                sweep.factors.columns, chain.pitch, chain.K,
            )
        else:
            start -= 1
            step_back(sweep, start, counts)
        spend(sweep.effort, (16 if sweep.has_tiny[start] else stop - start) * (chain.K + 16) * chain.stride)
        stop = start
    return 0


cdef void step_back(const Sweep* sweep, Py_ssize_t index, double* counts) noexcept nogil:
    cdef Py_ssize_t n = sweep.chain.stride, pitch = sweep.chain.pitch
    cdef double* marginals = sweep.marginals + index * pitch
    cdef double* incoming = sweep.incoming + index * pitch
    if sweep.has_tiny[index]:
        share_tiny_columns(sweep, index, sweep.row, counts)
    sweep.simd.divide(incoming, marginals + pitch, incoming, n)
    cdef double* beta = marginals  # It is turned into the marginals in place.
    factors_times(sweep.factors, beta, incoming, sweep.labels)
    sweep.simd.multiply(marginals, beta, sweep.alpha + index * pitch, n)
    if sweep.has_tiny[index]:
        sweep.simd.add_row(marginals, sweep.row, n)


cdef void share_tiny_columns(
    const Sweep* sweep, Py_ssize_t index, double* shares, double* counts
) noexcept nogil:
    """Share out each tiny column's probability among its predecessors, in log space.

    The column's incoming sum becomes infinite, so that its ratio is 0 and the plain formulas leave it out.
    """
    cdef const double* following = sweep.marginals + (index + 1) * sweep.chain.pitch
    cdef double* incoming = sweep.incoming + index * sweep.chain.pitch
    cdef double top, mass, share
    cdef Py_ssize_t i, j
    memset(shares, 0, sweep.chain.stride * sizeof(double))
    for j in range(sweep.chain.K):
        if incoming[j] >= TINY:
            continue
        incoming[j] = INFINITY
        if following[j] > 0:
            mass = tiny_column(sweep, index, j, &top)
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


cdef void write_shares(
    const Sweep* sweep, Py_ssize_t low, Py_ssize_t steps, const PathChunks* chunks
) noexcept nogil:
    """Write the block's shares in the probabilities of the path's chunks.

    By the Markov property, a chunk's probability is the product of its marginals, times a factor for each
    step. Inside the chunk, that is p(i, j) / (p(i) p(j)). At an edge, it is the chance that the chunk goes no
    further, given the label there.
    """
    cdef Py_ssize_t pitch = sweep.chain.pitch, K = sweep.chain.K, index, i, j, other
    cdef const int32_t* path = chunks.path + sweep.first
    cdef const double* E = sweep.factors.E
    cdef const double* alpha
    cdef const double* ratios
    cdef double* shares = chunks.shares + sweep.first
    cdef double before, after, onwards, inwards
    for index in range(low, sweep.count):
        shares[index] = sweep.marginals[index * pitch + path[index]]
    for index in range(low, steps):
        i, j, onwards, inwards = path[index], path[index + 1], 0, 0
        if chunks.leads[i] < 0 and chunks.follows[j] < 0:
            continue
        alpha, ratios = sweep.alpha + index * pitch, sweep.incoming + index * pitch
        before = max(sweep.marginals[index * pitch + i], TINY)
        after = max(sweep.marginals[(index + 1) * pitch + j], TINY)
        if chunks.leads[i] == chunks.follows[j]:
            shares[index] *= alpha[i] * E[i * pitch + j] * ratios[j] / (before * after)
            continue
        for other in range(K):
            if chunks.leads[i] == chunks.follows[other]:
                onwards += alpha[i] * E[i * pitch + other] * ratios[other]
            if chunks.leads[other] == chunks.follows[j]:
                inwards += alpha[other] * E[other * pitch + j] * ratios[j]
        shares[index] *= 1 - onwards / before
        shares[index + 1] *= 1 - inwards / after


cdef int add_counts(const Sweep* sweep, Py_ssize_t steps, double* counts) except -1 nogil:
    """Add the expected counts of the block's transitions, but for those into tiny columns."""
    cdef const Factors* factors = sweep.factors
    cdef const Chain* chain = sweep.chain
    cdef const double* alpha = sweep.alpha
    cdef const double* ratios = sweep.incoming
    cdef Py_ssize_t i, count
    if factors.E:
        for i in range(chain.K):
            sweep.simd.add_counts(
                counts + i * chain.stride, factors.E + i * chain.pitch, alpha + i, ratios, chain.pitch,
                steps, chain.stride,
            )
            spend(sweep.effort, steps * chain.stride)
        return 0
    for i in range(0, steps, 16):  # The rows of so many steps stay in cache.
        count = min(steps - i, 16)
        sweep.simd.add_tile_counts(
            counts, chain.stride, factors.base, alpha + i * chain.pitch, ratios + i * chain.pitch,
            &factors.excess, chain.pitch, count,
        )
        spend(sweep.effort, 16 * count * factors.n_pairs)
    return 0


cdef int draw_block(const Sweep* sweep, Samples out) except -1 nogil:
    """Extend each path back through the block: label i precedes j in proportion to alpha[i] * E[i, j]."""
    cdef const Factors* factors = sweep.factors
    cdef Py_ssize_t K = sweep.chain.K, pitch = sweep.chain.pitch, sample, index, at, j
    cdef const double* alpha
    cdef double top
    for sample in range(out.count):
        for index in range(sweep.count - 1, -1, -1):
            at, alpha = sample * sweep.T + sweep.first + index, sweep.alpha + index * pitch
            spend(sweep.effort, 32 * K)
            if is_last(sweep, index):
                out.paths[at] = draw(alpha, 0, K, out.uniforms[at])
                continue
            j = out.paths[at + 1]
            if sweep.incoming[index * pitch + j] >= TINY:
                sweep.simd.multiply(sweep.terms, alpha, factors.columns + j * pitch, sweep.chain.stride)
            else:
                tiny_column(sweep, index, j, &top)
            out.paths[at] = draw(sweep.terms, factors.lowest[j], factors.highest[j], out.uniforms[at])
    return 0


cdef inline int32_t draw(const double* odds, Py_ssize_t low, Py_ssize_t high, double uniform) noexcept nogil:
    """Draw an index from `low` to `high`, in proportion to its odds. One with odds of 0 is never drawn."""
    cdef double total = 0, running = 0
    cdef Py_ssize_t i, chosen = low
    for i in range(low, high):
        total += odds[i]
    cdef double target = uniform * total
    for i in range(low, high - 1):
        running += odds[i]
        chosen += (running <= target) & (running < total)
    return chosen


# exp(A), and its products with a row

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
        if factors.E != NULL and K >= MANY_LABELS and factors.chain.n_narrow and not factors.chain.mutable:
            self.find_rectangle()

    cdef int find_rectangle(self) except -1:
        """Bound the cells of the wide columns and list the other cells, if that halves the work of a step."""
        cdef Factors* factors = &self.factors
        cdef Py_ssize_t K = factors.chain.K, p, j
        allowed = np.isfinite(self.transitions.tables()[0])
        rows, columns = np.nonzero(allowed & (np.asarray(<double[:K]>factors.chain.wide) == 0))
        top, bottom = rows.min(initial=K) & ~3, stride_for(rows.max(initial=0) + 1)
        left, right = columns.min(initial=K) & ~3, stride_for(columns.max(initial=0) + 1)
        allowed[top:bottom, left:right] = False
        if not len(rows) or (bottom - top) * (right - left) + CELLS_PER_PAIR * allowed.sum() > K * K // 2:
            return 0
        factors.rectangle_rows = Interval(top, bottom - top)
        factors.rectangle_columns = Interval(left, right - left)
        self.list_pairs(allowed)
        for p in range(factors.n_pairs):
            j = factors.pairs[p].row * factors.chain.pitch + factors.pairs[p].column
            set_excess(factors.pairs + p, factors.E[j])
        for j in range(factors.chain.stride):
            factors.base[j] = factors.offsets[j] == -INFINITY
        return 0

    cdef int list_pairs(self, mask) except -1:
        i, j = map(np.ascontiguousarray, np.nonzero(mask))
        cdef const Py_ssize_t[::1] rows = i, columns = j
        cdef Factors* factors = &self.factors
        cdef Py_ssize_t p
        self.excess, self.excess_columns = TiledMatrix(i, j, 0), TiledMatrix(j, i, 0)
        factors.excess, factors.excess_columns = self.excess.tiles, self.excess_columns.tiles
        factors.base = self.pool.doubles(factors.chain.stride)
        factors.pairs, factors.n_pairs = <Pair*>self.pool.take(len(i), sizeof(Pair)), len(i)
        for p in range(factors.n_pairs):
            factors.pairs[p].row, factors.pairs[p].column = rows[p], columns[p]
            factors.pairs[p].cells[0] = factors.excess.cells + self.excess.places[p]
            factors.pairs[p].cells[1] = factors.excess_columns.cells + self.excess_columns.places[p]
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
    for band in range(0, n, 4):  # Four rows go at a time, so that reading down them stays in cache.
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
        set_excess(pair, exp(chain.A[pair.row * chain.pitch + j] - factors.offsets[j]) - factors.base[j])


cdef inline void set_excess(const Pair* pair, double excess) noexcept nogil:
    pair.cells[0][0] = pair.cells[1][0] = excess


cdef void times_factors(const Factors* factors, double* out, const double* x, int32_t* labels) noexcept nogil:
    """Set out = x @ E for x >= 0, with `labels` as scratch. Listed pairs give 0 for an inaccurate sum."""
    cdef Py_ssize_t n = factors.chain.stride, j
    cdef double total
    if factors.rectangle_rows.count:
        memcpy(out, factors.base, n * sizeof(double))
        times_rectangle(factors.chain, out, x, factors.E, factors.rectangle_rows, factors.rectangle_columns)
        kernels().add_product(out, x, &factors.excess, 1, 0)
    elif factors.E:
        times_table(factors.chain, out, x, factors.E, labels)
    else:
        total = sum_of(x, n)
        for j in range(n):
            out[j] = total * factors.base[j]
        kernels().add_product(out, x, &factors.excess, 1, 0)
        total *= CANCELLED
        for j in range(n):
            out[j] = out[j] if out[j] >= total * factors.base[j] else 0


cdef void factors_times(const Factors* factors, double* out, const double* x, int32_t* labels) noexcept nogil:
    """Set out = E @ x for x >= 0, with `labels` as scratch."""
    cdef Py_ssize_t n = factors.chain.stride, i
    cdef double total
    if factors.rectangle_rows.count:
        memset(out, 0, n * sizeof(double))
        times_rectangle(
            factors.chain, out, x, factors.columns, factors.rectangle_columns, factors.rectangle_rows
        )
        kernels().add_product(out, x, &factors.excess_columns, 1, 0)
    elif factors.E:
        times_table(factors.chain, out, x, factors.columns, labels)
    else:
        kernels().multiply(out, x, factors.base, n)
        total = sum_of(out, n)
        for i in range(n):
            out[i] = total
        kernels().add_product(out, x, &factors.excess_columns, 1, 0)
        for i in range(n):
            out[i] = out[i] if out[i] > 0 else 0  # Rounding may have left it just below.


cdef inline void times_rectangle(
    const Chain* chain, double* out, const double* x, const double* table, Interval rows, Interval columns
) noexcept nogil:
    """Set out[columns] = x[rows] @ table[rows, columns]."""
    kernels().vector_matrix(
        out + columns.first, x + rows.first, table + rows.first * chain.pitch + columns.first, chain.pitch,
        min(rows.count, chain.K - rows.first), columns.count,
    )


cdef inline double sum_of(const double* row, Py_ssize_t n) noexcept nogil:
    """Add up a row in four running sums, so that each addition need not wait for the last."""
    cdef double a = 0, b = 0, c = 0, d = 0
    cdef Py_ssize_t j
    for j in range(0, n, 4):
        a, b, c, d = a + row[j], b + row[j + 1], c + row[j + 2], d + row[j + 3]
    return (a + b) + (c + d)


cdef inline void times_table(
    const Chain* chain, double* out, const double* x, const double* table, int32_t* labels
) noexcept nogil:
    """Set out = x @ table, and pass over the rows where x is 0, as most are where few labels are allowed."""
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
