/* Vector row primitives: the package's only C. _simd.pxd says what each one does.
 *
 * Each primitive is written once, in the second half of this file, in terms of a type `vec` of LANES doubles
 * and a dozen operations on it. The first half defines those for one CPU target after another, and includes
 * this file again each time. */

#ifndef PYSEQLAB_SIMD_H
#define PYSEQLAB_SIMD_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const char *name;
    void (*add_row)(double *, const double *, ptrdiff_t);
    void (*add_scaled)(double *, const double *, double, ptrdiff_t);
    void (*sum_rows)(double *, const double **, ptrdiff_t, ptrdiff_t);
    void (*sum_scaled_rows)(double *, const double **, const double *, ptrdiff_t, ptrdiff_t);
    ptrdiff_t (*argmax)(const double *, ptrdiff_t);
    ptrdiff_t (*argmax_sum)(const double *, const double *, ptrdiff_t);
    ptrdiff_t (*select)(int32_t *, const double *, const double *, double, ptrdiff_t);
    void (*max_plus)(double *, const double *, const double *, const double *, ptrdiff_t, const int32_t *,
                     ptrdiff_t, ptrdiff_t);
} Kernels;

#if defined(__GNUC__) || defined(__clang__)
#define SIMD_INLINE static inline __attribute__((always_inline))
#define simd_prefetch(address) __builtin_prefetch(address)
#define simd_lowest_bit(bits) __builtin_ctzll(bits)
#else
#include <intrin.h>
#define SIMD_INLINE static __forceinline
#ifdef _M_X64
#define simd_prefetch(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define simd_prefetch(address) __prefetch(address)
#endif
SIMD_INLINE int simd_lowest_bit(uint64_t bits) {
    unsigned long index;
    _BitScanForward64(&index, bits);
    return (int)index;
}
#endif

#ifdef PYSEQLAB_SIMD_TARGETS /* Defined by _simd.pyx, the one module that chooses the target. */

#define EACH_VECTOR(v, width) for (int v = 0; v * LANES < (width); v++)

/* Run `call` on columns [j, j + WIDTH) until n are done. WIDTH is a constant, so that a tile's running
 * results live in registers. The last two tiles share what is left: a narrow one would wait on latency. */
#define TILE_CASE(width, call) \
    case width / 4: { enum { WIDTH = width }; if (width <= TILE) call; } break;
#define EACH_TILE(n, call)                                                                            \
    for (ptrdiff_t j = 0, width; j < (n); j += width) {                                               \
        width = (n) - j;                                                                              \
        if (width > TILE) width = width < 2 * TILE ? (width / 2 + 7) & ~7 : TILE;                     \
        switch (width >> 2) {                                                                         \
            TILE_CASE(4, call) TILE_CASE(8, call) TILE_CASE(12, call) TILE_CASE(16, call)             \
            TILE_CASE(20, call) TILE_CASE(24, call) TILE_CASE(28, call) TILE_CASE(32, call)           \
            TILE_CASE(36, call) TILE_CASE(40, call) TILE_CASE(44, call) TILE_CASE(48, call)           \
            TILE_CASE(52, call) TILE_CASE(56, call) TILE_CASE(60, call) TILE_CASE(64, call)           \
        }                                                                                             \
    }

#include <immintrin.h>
#define NAMED(name) name##_baseline
#define TARGET_NAME "baseline"
#define TARGET
#define LANES 2
#define TILE 24
#define vec __m128d
#define OP(name) _mm_##name##_pd
#define at_least(a, b) _mm_movemask_pd(_mm_cmpge_pd(a, b))
#define largest(a) _mm_cvtsd_f64(_mm_max_sd(a, _mm_unpackhi_pd(a, a)))
#include "_simd.h"

#define NAMED(name) name##_avx2
#define TARGET_NAME "avx2"
#define TARGET __attribute__((target("avx2")))
#define LANES 4
#define TILE 48
#define vec __m256d
#define OP(name) _mm256_##name##_pd
#define at_least(a, b) _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_GE_OQ))
TARGET SIMD_INLINE double largest_of_4(vec a) {
    __m128d b = _mm_max_pd(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1));
    return _mm_cvtsd_f64(_mm_max_sd(b, _mm_unpackhi_pd(b, b)));
}
#define largest(a) largest_of_4(a)
#include "_simd.h"

static int simd_targets(const Kernels **found) {
    int count = 0;
    found[count++] = &kernels_baseline;
    if (__builtin_cpu_supports("avx2")) found[count++] = &kernels_avx2;
    return count;
}

#endif /* PYSEQLAB_SIMD_TARGETS */

#elif defined(LANES) /* The primitives, for the target just defined. */

#define load OP(loadu)
#define store OP(storeu)
#define splat OP(set1)
#define add OP(add)
#define mul OP(mul)
#define larger OP(max)

TARGET static void NAMED(add_row)(double *out, const double *row, ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < n; j += LANES) store(out + j, add(load(out + j), load(row + j)));
}

TARGET static void NAMED(add_scaled)(double *out, const double *row, double scale, ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < n; j += LANES) store(out + j, add(load(out + j), mul(splat(scale), load(row + j))));
}

TARGET SIMD_INLINE void NAMED(sum_tile)(double *out, const double **rows, const double *scales, int scaled,
                                        ptrdiff_t count, ptrdiff_t j, int width) {
    vec sum[TILE / LANES];
    EACH_VECTOR(v, width) sum[v] = splat(0.0);
    for (ptrdiff_t r = 0; r < count; r++) EACH_VECTOR(v, width) {
        vec term = load(rows[r] + j + v * LANES);
        sum[v] = add(sum[v], scaled ? mul(splat(scales[r]), term) : term);
    }
    EACH_VECTOR(v, width) store(out + j + v * LANES, sum[v]);
}

TARGET static void NAMED(sum_rows)(double *out, const double **rows, ptrdiff_t count, ptrdiff_t n) {
    EACH_TILE(n, NAMED(sum_tile)(out, rows, NULL, 0, count, j, WIDTH))
}

TARGET static void NAMED(sum_scaled_rows)(double *out, const double **rows, const double *scales,
                                          ptrdiff_t count, ptrdiff_t n) {
    EACH_TILE(n, NAMED(sum_tile)(out, rows, scales, 1, count, j, WIDTH))
}

TARGET static ptrdiff_t NAMED(argmax)(const double *row, ptrdiff_t n) {
    ptrdiff_t best = 0;
    double top = -INFINITY;
    for (ptrdiff_t j = 0; j < n; j++) if (row[j] > top) top = row[best = j];
    return best;
}

TARGET static ptrdiff_t NAMED(argmax_sum)(const double *a, const double *b, ptrdiff_t n) {
    vec top = splat(-INFINITY);
    for (ptrdiff_t j = 0; j < n; j += LANES) top = larger(add(load(a + j), load(b + j)), top);
    top = splat(largest(top));
    for (ptrdiff_t j = 0; j < n; j += LANES) {
        int bits = at_least(add(load(a + j), load(b + j)), top);
        if (bits) return j + simd_lowest_bit(bits);
    }
    return 0;
}

TARGET static ptrdiff_t NAMED(select)(int32_t *out, const double *a, const double *b, double floor, ptrdiff_t n) {
    ptrdiff_t count = 0;
    for (ptrdiff_t j = 0; j < n; j += LANES)
        for (int bits = at_least(add(load(a + j), load(b + j)), splat(floor)); bits; bits &= bits - 1)
            out[count++] = (int32_t)(j + simd_lowest_bit(bits));
    return count;
}

TARGET SIMD_INLINE void NAMED(max_plus_tile)(double *out, const double *extra, const double *delta,
                                             const double *A, ptrdiff_t pitch, const int32_t *rows,
                                             ptrdiff_t count, int width) {
    vec best[TILE / LANES];
    EACH_VECTOR(v, width) best[v] = splat(-INFINITY);
    for (ptrdiff_t r = 0; r < count; r++) {
        const double *row = A + rows[r] * pitch;
        vec score = splat(delta[rows[r]]);
        EACH_VECTOR(v, width) best[v] = larger(add(score, load(row + v * LANES)), best[v]);
    }
    EACH_VECTOR(v, width) store(out + v * LANES, add(best[v], load(extra + v * LANES)));
}

TARGET static void NAMED(max_plus)(double *out, const double *extra, const double *delta, const double *A,
                                   ptrdiff_t pitch, const int32_t *rows, ptrdiff_t count, ptrdiff_t n) {
    EACH_TILE(n, NAMED(max_plus_tile)(out + j, extra + j, delta, A + j, pitch, rows, count, WIDTH))
}

static const Kernels NAMED(kernels) = {
    TARGET_NAME, NAMED(add_row), NAMED(add_scaled), NAMED(sum_rows), NAMED(sum_scaled_rows),
    NAMED(argmax), NAMED(argmax_sum), NAMED(select), NAMED(max_plus),
};

#undef NAMED
#undef TARGET_NAME
#undef TARGET
#undef LANES
#undef TILE
#undef vec
#undef OP
#undef at_least
#undef largest
#undef load
#undef store
#undef splat
#undef add
#undef mul
#undef larger

#endif
