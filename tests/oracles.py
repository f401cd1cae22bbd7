"""Slow, plain versions of the decoder's queries, and a way to run them on every CPU target."""

import itertools
import math
from fractions import Fraction

import numpy as np

from pyseqlab._simd import cpu_target, cpu_targets, set_cpu_target


def every_target():
    """Switch to each CPU target in turn."""
    before = cpu_target()
    try:
        for name in cpu_targets():
            set_cpu_target(name)
            yield name
    finally:
        set_cpu_target(before)


def terms_of(A, B, path, start, end):
    terms = [start[path[0]], B[0, path[0]]]
    for t in range(1, len(path)):
        terms += [A[path[t - 1], path[t]], B[t, path[t]]]
    return [float(term) for term in [*terms, end[path[-1]]]]


class Enumeration:
    """Every allowed path, best first, with ties in the documented order."""

    def __init__(self, A, B, start, end):
        T, K = B.shape
        paths = (path[::-1] for path in itertools.product(range(K), repeat=T))
        terms = {path: terms_of(A, B, path, start, end) for path in paths}
        self.scores = {p: list(itertools.accumulate(x))[-1] for p, x in terms.items() if -math.inf not in x}
        self.paths = sorted(self.scores, key=lambda path: -self.scores[path])
        self.marginals, self.counts = np.zeros((T, K)), np.zeros((K, K))
        if not self.paths:
            return
        exact = {path: sum(map(Fraction, terms[path])) for path in self.paths}
        top = max(exact.values())
        weights = {path: math.exp(max(score - top, -1000)) for path, score in exact.items()}
        total = math.fsum(weights.values())
        self.log_partition = float(top) + math.log(total)
        for path, weight in weights.items():
            self.marginals[range(T), path] += weight / total
            for pair in itertools.pairwise(path):
                self.counts[pair] += weight / total


def plain_viterbi(A, B, start=0.0, end=0.0):
    """The textbook recursion, with a full table of back-pointers."""
    delta, pointers = start + B[0], []
    for row in B[1:]:
        sums = delta[:, None] + A
        pointers.append(sums.argmax(axis=0))
        delta = sums.max(axis=0) + row
    path = [int((delta + end).argmax())]
    for row in reversed(pointers):
        path.append(int(row[path[-1]]))
    return path[::-1], (delta + end).max()


def plain_forward_backward(A, B, start=0.0, end=0.0):
    """log Z and the marginals, in log space throughout."""
    alpha, beta, log_partition = np.zeros(B.shape), np.zeros(B.shape), Fraction(0)
    for t, row in enumerate(B):
        alpha[t] = row + (np.logaddexp.reduce(alpha[t - 1][:, None] + A, axis=0) if t else start)
        log_partition += Fraction(alpha[t].max())
        alpha[t] -= alpha[t].max()
    beta[-1] = end
    for t in reversed(range(len(B) - 1)):
        beta[t] = np.logaddexp.reduce(A + B[t + 1] + beta[t + 1], axis=1)
        beta[t] -= beta[t].max()
    both = alpha + beta
    totals = np.logaddexp.reduce(both, axis=1, keepdims=True)
    return log_partition + totals[-1, 0], np.exp(both - totals)
