"""OWL-QN (Andrew and Gao, 2007): L-BFGS for a smooth function plus an L1 penalty.

Each iteration moves from x against a direction d, and halves its step until the objective has fallen enough:

    p = the pseudo-gradient: the slope of the objective, penalty included, on its steepest side
    d = H p, where H is the inverse curvature that the last few steps showed (the two-loop recursion)
    x' = x - step * d, but 0 wherever a penalised variable would change its sign

Variables that stay at 0 are left out of what H learns, and only their part of d must agree in sign with p.
Both take fewer iterations than the paper's rules. Without a penalty this is plain L-BFGS.
"""

from libc.math cimport copysign, fabs

from collections import deque

import numpy as np

cdef enum:
    MEMORY = 6  # steps
    LANES = 8   # of a sum, which lets the compiler use vectors without changing the order of additions

cdef double ENOUGH = 1e-4   # of the fall that the slope promises (Armijo's condition)
cdef double SHORTEST_STEP = 1e-9


def minimise(evaluate, x, l1, double first_step):
    """Minimise f(x) + sum(l1 * |x|), where `evaluate(x, gradient)` returns f(x) and sets its gradient.

    After each evaluation it yields the best (objective, x) so far; that x is overwritten later. It ends when
    no step gains anything. The variables should be scaled so that f is about equally curved in each.
    """
    gradient, trial, trial_gradient, slope = (np.empty_like(x) for _ in range(4))
    direction, history, scale = np.empty(len(x), np.float32), deque(maxlen=MEMORY), first_step
    value = evaluate(x, gradient) + penalty(x, l1)
    yield value, x
    while pseudo_gradient(x, gradient, l1, slope, direction):
        apply_inverse_curvature(direction, history, scale)
        step = 1.0
        while True:
            promised = move(x, direction, step, slope, l1, trial)
            trial_value = evaluate(trial, trial_gradient) + penalty(trial, l1)
            if trial_value < value + ENOUGH * min(promised, 0):
                break
            yield value, x
            step /= 2
            if step < SHORTEST_STEP:
                return
        # Single precision is enough for the history, and halves the memory that each iteration reads.
        s, y = history.popleft()[:2] if len(history) == MEMORY else np.empty((2, len(x)), np.float32)
        differences(x, trial, gradient, trial_gradient, s, y)
        if (curvature := dot(s, y)) > 0:
            history.append((s, y, curvature))
            scale = curvature / dot(y, y)
        x, trial, gradient, trial_gradient, value = trial, x, trial_gradient, gradient, trial_value
        yield value, x


cdef apply_inverse_curvature(float[::1] direction, history, double scale):
    """The two-loop recursion, in place. `scale` is the inverse curvature where the history says nothing."""
    shares = []
    for s, y, curvature in reversed(history):
        shares.append(dot(s, direction) / curvature)
        combine(direction, 1, y, -shares[len(shares) - 1])
    combine(direction, scale, direction, 0)
    for (s, y, curvature), share in zip(history, reversed(shares)):
        combine(direction, 1, s, share - dot(y, direction) / curvature)


cdef bint pseudo_gradient(
    const double[::1] x, const double[::1] gradient, const double[::1] l1, double[::1] slope, float[::1] copy
) noexcept:
    """Set `slope` and its copy, and say whether it is anywhere other than 0."""
    cdef Py_ssize_t i
    cdef double excess, g
    cdef bint any_slope = False
    for i in range(x.shape[0]):
        g = gradient[i]
        excess = fabs(g) - l1[i]
        excess = copysign(0.5 * (excess + fabs(excess)), g)     # what the penalty leaves of g, at x = 0
        g = excess + (x[i] != 0) * (g + copysign(l1[i], x[i]) - excess)
        slope[i], copy[i] = g, g
        any_slope |= g != 0
    return any_slope


cdef double move(
    const double[::1] x, const float[::1] direction, double step, const double[::1] slope,
    const double[::1] l1, double[::1] moved,
) noexcept:
    """Set `moved`, and return the change in the objective that the slope promises."""
    cdef Py_ssize_t i
    cdef double promised = 0, new, side
    for i in range(x.shape[0]):
        new, side = x[i] - step * direction[i], x[i] - (x[i] == 0) * slope[i]
        moved[i] = new * ((new * side > 0) | (l1[i] == 0))
        promised += slope[i] * (moved[i] - x[i])
    return promised


cdef void differences(
    const double[::1] x, const double[::1] new_x, const double[::1] gradient, const double[::1] new_gradient,
    float[::1] s, float[::1] y,
) noexcept:
    cdef Py_ssize_t i
    for i in range(x.shape[0]):
        s[i], y[i] = new_x[i] - x[i], (new_gradient[i] - gradient[i]) * (new_x[i] != x[i])


cdef double penalty(const double[::1] x, const double[::1] l1) noexcept:
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(x.shape[0]):
        total += l1[i] * fabs(x[i])
    return total


cdef double dot(const float[::1] a, const float[::1] b) noexcept:
    """Unlike BLAS's, its bits do not depend on the CPU or on the number of threads."""
    cdef double sums[LANES]
    cdef Py_ssize_t i, lane, whole = a.shape[0] // LANES
    cdef double total = 0
    for lane in range(LANES):
        sums[lane] = 0
    for i in range(whole):
        for lane in range(LANES):
            sums[lane] += a[i * LANES + lane] * b[i * LANES + lane]
    for i in range(whole * LANES, a.shape[0]):
        total += a[i] * b[i]
    for lane in range(LANES):
        total += sums[lane]
    return total


cdef void combine(float[::1] a, float a_times, const float[::1] b, float b_times) noexcept:
    """a = a_times * a + b_times * b"""
    cdef Py_ssize_t i
    for i in range(a.shape[0]):
        a[i] = a_times * a[i] + b_times * b[i]
