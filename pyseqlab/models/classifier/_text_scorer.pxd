cdef inline void add_floor(
    double* scores, const double* floor, Py_ssize_t K, Py_ssize_t count
) noexcept nogil:
    """Add `floor` for each of a text's `count` features but the bias."""
    cdef Py_ssize_t k
    for k in range(K):
        scores[k] += (count - 1) * floor[k]
