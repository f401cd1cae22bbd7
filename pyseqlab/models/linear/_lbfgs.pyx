"""The optimiser OWL-QN (Andrew and Gao, 2007), which without an L1 penalty is L-BFGS.

It minimises f(w) + c1 * |w - w0|_1 + sum(c2 * (w - w0)^2), over variables x such that w = w0 + scale * x.
Each iteration moves against a direction d, and halves its step until the objective has fallen enough:

    p = the pseudo-gradient: the slope of the objective, penalties included, on its steepest side
    d = H p, where H is the inverse curvature that the last few steps s and changes of gradient y showed
    x' = x - step * d, but 0 wherever a penalised variable would change its sign

Variables that stay at 0 are left out of what H learns, and only their part of d must agree in sign with p.
Both take fewer iterations than the paper's rules.

The direction is a sum of multiples of p, s and y, and the two-loop recursion needs only their dot products to
find those (Chen, Wang and Zhou, 2014). So an iteration sweeps over the vectors just twice. Threads share a
sweep by blocks, whose sums are added in order, so that no bit depends on the number of threads.
"""

cimport cython
from libc.math cimport copysign, fabs

from math import fsum

import numpy as np

cdef enum:
    MEMORY = 6      # The curvature is estimated from this many steps.
    SLOPE = 12      # The basis has s and y in the rows 2 * i and 2 * i + 1, and then p.
    BLOCK = 2048    # This many variables go together, and stay in cache meanwhile.
    LANES = 16      # A sum has this many lanes, so that it can use vectors and keep its order of additions.

cdef double ENOUGH = 1e-4   # A step must gain this share of what the slope promises (Armijo's condition).
cdef double SHORTEST_STEP = 1e-9
cdef Py_ssize_t FEWEST_SHARED = 32  # A thread takes at least this many blocks.


@cython.final
cdef class Minimiser:
    """Improves `weights` in place. `scale` should make f about equally curved in each x; 0 fixes a weight."""

    cdef const double[::1] w0, scale, c2
    cdef double c1
    cdef double[::1] weights, x, trial, new_gradient, gradient
    cdef float[:, ::1] basis    # Single precision is enough here, and halves the memory that a sweep reads.
    cdef double[:, ::1] sums    # Each block has a row of the sums that a sweep makes.
    cdef object threads, parts

    def __cinit__(self, weights, w0, scale, double c1, c2, threads):
        self.weights, self.w0, self.scale, self.c1, self.c2 = weights, w0, scale, c1, c2
        self.x = np.divide(weights - w0, scale, out=np.zeros_like(scale), where=scale > 0)
        self.trial, self.new_gradient, self.gradient = (np.zeros(len(weights)) for _ in range(3))
        self.basis = np.zeros((SLOPE + 1, len(weights)), np.float32)
        n_blocks = len(weights) // BLOCK + 1
        n_parts = max(1, min(threads.count, n_blocks // FEWEST_SHARED))
        self.sums, self.threads = np.zeros((n_blocks, 2 * (SLOPE + 1))), threads
        self.parts = [(n_blocks * i // n_parts, n_blocks * (i + 1) // n_parts) for i in range(n_parts)]

    def steps(self, evaluate, double first_step):
        """Yield the least objective so far after each `evaluate(w, gradient)`, until no step gains anything.

        That call returns f(w), and adds its gradient to a vector of zeros.
        """
        history, value, inverse_curvature = [], np.inf, first_step
        products, direction, step = np.zeros((SLOPE + 1, SLOPE + 1)), np.zeros(SLOPE + 1), 1.0
        while step >= SHORTEST_STEP:
            penalty, promised = self.sweep(self.move, direction * step)[:2]
            trial_value = evaluate(self.weights.base, self.new_gradient.base) + float(penalty)
            if value < np.inf and not trial_value < value + ENOUGH * min(promised, 0):
                step /= 2
                np.add(np.multiply(self.scale, self.x, out=self.weights.base), self.w0, out=self.weights.base)
                yield value
                continue
            s = history.pop(0) if len(history) == MEMORY else min({*range(0, SLOPE, 2)} - {*history})
            found = self.sweep(self.accept, s)
            products[s + 1], products[SLOPE] = found[:SLOPE + 1], found[SLOPE + 1:]
            products[:, s + 1], products[:, SLOPE] = found[:SLOPE + 1], found[SLOPE + 1:]
            if value < np.inf and products[s, s + 1] > 0:
                history.append(s)
                inverse_curvature = products[s, s + 1] / products[s + 1, s + 1]
            self.x, self.trial, value, step = self.trial, self.x, trial_value, 1.0
            yield value
            if not products[SLOPE, SLOPE]:
                return
            direction = two_loops(products.tolist(), history, inverse_curvature)

    cdef sweep(self, work, argument):
        self.threads.map(lambda part: work(*part, argument), self.parts)
        return np.add.reduce(self.sums)

    def move(self, Py_ssize_t first_block, Py_ssize_t stop_block, const double[::1] multiples):
        """Set the trial and its weights, and sum its penalties and the change that the slope promises."""
        cdef float change[BLOCK]
        cdef Py_ssize_t block, first, count, i, j, r
        cdef double x, new, slope, distance, penalty, promised
        cdef const float* row
        cdef float multiple
        with nogil:
            for block in range(first_block, stop_block):
                first, penalty, promised = block * BLOCK, 0, 0
                count = min(self.x.shape[0] - first, <Py_ssize_t>BLOCK)
                for j in range(count):
                    change[j] = 0
                for r in range(SLOPE + 1 if count else 0):
                    row, multiple = &self.basis[r, first], multiples[r]
                    for j in range(count if multiple else 0):
                        change[j] += multiple * row[j]
                for j in range(count):
                    i = first + j
                    x, slope = self.x[i], self.basis[<int>SLOPE, i]
                    new = x - change[j]
                    new *= (new * (x - (x == 0) * slope) > 0) | (self.c1 == 0)
                    distance = self.scale[i] * new
                    self.trial[i], self.weights[i], self.new_gradient[i] = new, self.w0[i] + distance, 0
                    penalty += fabs(distance) * (self.c1 + self.c2[i] * fabs(distance))
                    promised += slope * (new - x)
                self.sums[block, 0], self.sums[block, 1] = penalty, promised

    def accept(self, Py_ssize_t first_block, Py_ssize_t stop_block, Py_ssize_t s):
        """Set the trial's p, and its s and y from row `s` on. Sum the products of y and p with each row."""
        cdef Py_ssize_t block, first, count, i, r
        cdef double x, g, l1, excess
        cdef const float* row
        with nogil:
            for block in range(first_block, stop_block):
                first = block * BLOCK
                count = min(self.x.shape[0] - first, <Py_ssize_t>BLOCK)
                for i in range(first, first + count):
                    x, l1 = self.trial[i], self.c1 * self.scale[i]
                    g = self.scale[i] * (self.new_gradient[i] + 2 * self.c2[i] * self.scale[i] * x)
                    self.basis[s, i] = x - self.x[i]
                    self.basis[s + 1, i] = (g - self.gradient[i]) * (x != self.x[i])
                    self.gradient[i], excess = g, fabs(g) - l1
                    excess = copysign(0.5 * (excess + fabs(excess)), g)  # At x = 0 the penalty leaves this.
                    self.basis[<int>SLOPE, i] = excess + (x != 0) * (g + copysign(l1, x) - excess)
                for r in range(SLOPE + 1 if count else 0):
                    row = &self.basis[r, first]
                    self.sums[block, r] = dot(row, &self.basis[s + 1, first], count)
                    self.sums[block, SLOPE + 1 + r] = dot(row, &self.basis[<int>SLOPE, first], count)


cdef two_loops(list products, list history, double inverse_curvature):
    """Return the multiple of each row of the basis in H p, given the rows' products with each y and p."""
    multiples, shares = {SLOPE: 1.0}, {}
    for s in reversed(history):
        shares[s] = fsum([amount * products[s][r] for r, amount in multiples.items()]) / products[s][s + 1]
        multiples[s + 1] = -shares[s]
    multiples = {r: amount * inverse_curvature for r, amount in multiples.items()}
    for s in history:
        share = fsum([amount * products[s + 1][r] for r, amount in multiples.items()]) / products[s][s + 1]
        multiples[s] = shares[s] - share
    return np.array([multiples.get(r, 0.0) for r in range(SLOPE + 1)])


cdef inline double dot(const float* a, const float* b, Py_ssize_t count) noexcept nogil:
    """Return the dot product. Unlike BLAS's, its bits do not depend on the CPU or the number of threads."""
    cdef float sums[LANES]
    cdef Py_ssize_t i, lane, whole = count // LANES
    cdef double total = 0
    for lane in range(LANES):
        sums[lane] = 0
    for i in range(whole):
        for lane in range(LANES):
            sums[lane] += a[i * LANES + lane] * b[i * LANES + lane]
    for i in range(whole * LANES, count):
        total += a[i] * b[i]
    for lane in range(LANES):
        total += sums[lane]
    return total
