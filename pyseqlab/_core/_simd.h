/* Vector row primitives: the package's only C. _simd.pxd says what each one does.
 *
 * Each primitive is written once, in the last part of this file, in terms of a type `vec` of LANES doubles.
 * The middle part defines `vec` and its operations for one CPU target after another, and includes this file
 * again each time. No primitive adds across lanes, so every target gives the same bits. */

#ifndef PYSEQLAB_SIMD_H
#define PYSEQLAB_SIMD_H

#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* ---- What every module sees ---- */

typedef struct {
    double *delta;
    int32_t *leaders;
    const double *B, *A, *row_min, *row_max;
    ptrdiff_t count, K, pitch, row_stride;
} Steps;

typedef struct {
    ptrdiff_t index, offset;
} RowSource;

typedef struct {
    char *const *blocks;
    RowSource out;
    const RowSource *sources;
    const int32_t *positions;
    ptrdiff_t n_sources, n_positions;
} RowSums;

typedef struct {
    const int32_t *columns, *starts, *rows;
    double *cells;
    ptrdiff_t n_columns;
} Tiles;

typedef struct {
    const char *name;
    void (*add_row)(double *, const double *, ptrdiff_t);
    void (*add_scaled)(double *, const double *, double, ptrdiff_t);
    void (*add_to_rows)(double **, const double *, ptrdiff_t, const double *, ptrdiff_t);
    void (*sum_rows)(double *, const double **, ptrdiff_t, ptrdiff_t);
    void (*sum_scaled_rows)(double *, const double **, const double *, ptrdiff_t, ptrdiff_t);
    void (*sum_double_blocks)(const RowSums *, ptrdiff_t);
    void (*sum_short_blocks)(const RowSums *, ptrdiff_t);
    void (*scale_shorts)(double *, const int16_t *, double, ptrdiff_t);
    void (*add_product)(double *, const double *, const Tiles *, ptrdiff_t, ptrdiff_t);
    void (*add_tile_counts)(double *, ptrdiff_t, const double *, const double *, const double *, const Tiles *,
                            ptrdiff_t, ptrdiff_t);
    int (*copy_scores)(double *, const void *, int, ptrdiff_t);
    ptrdiff_t (*argmax)(const double *, ptrdiff_t);
    double (*max_sum)(const double *, const double *, ptrdiff_t);
    double (*max_difference)(const double *, const double *, ptrdiff_t);
    ptrdiff_t (*find)(const double *, const double *, double, ptrdiff_t);
    ptrdiff_t (*select)(int32_t *, const double *, const double *, double, double, ptrdiff_t);
    void (*max_plus)(double *, double *, const double *, const double *, const double *, const double *,
                     ptrdiff_t, const int32_t *, ptrdiff_t, ptrdiff_t);
    ptrdiff_t (*max_plus_steps)(const Steps *);
    void (*max_plus_band)(double *, const double *, const double *, const double *, const int32_t *,
                          ptrdiff_t, ptrdiff_t);
    int (*max_plus_narrow)(double *, int32_t *, const double *, ptrdiff_t, ptrdiff_t, const double *,
                           ptrdiff_t, ptrdiff_t);
    void (*exp_sum)(double *, const double *, const double *, double, ptrdiff_t);
    double (*multiply)(double *, const double *, const double *, ptrdiff_t);
    void (*divide)(double *, const double *, const double *, ptrdiff_t);
    void (*copy_capped)(double *, const double *, double, ptrdiff_t);
    void (*vector_matrix)(double *, const double *, const double *, ptrdiff_t, ptrdiff_t, ptrdiff_t);
    ptrdiff_t (*forward_steps)(double *, double *, ptrdiff_t, const double *, ptrdiff_t, ptrdiff_t, double,
                               double);
    void (*backward_steps)(double *, double *, const double *, ptrdiff_t, const double *, ptrdiff_t,
                           ptrdiff_t);
    void (*add_counts)(double *, const double *, const double *, const double *, ptrdiff_t, ptrdiff_t,
                       ptrdiff_t);
} Kernels;

enum { BAND_TILE = 32, FEW_LABELS = 28 };

/* With PYSEQLAB_AS_MSVC, MinGW takes MSVC's branches, so that they can be tested from Linux. */
#if (defined(__GNUC__) || defined(__clang__)) && !defined(PYSEQLAB_AS_MSVC)
#define SIMD_INLINE static inline __attribute__((always_inline))
/* Without the empty statement, GCC finds that a function which only prefetches does nothing, and drops it. */
SIMD_INLINE void simd_prefetch(const void *address) {
    __builtin_prefetch(address);
    __asm__ volatile("");
}
#define simd_lowest_bit(bits) __builtin_ctzll(bits)
#else
#include <intrin.h>
#ifdef PYSEQLAB_AS_MSVC /* MinGW's own definition says `extern`. */
#undef __forceinline
#define __forceinline inline __attribute__((always_inline))
#endif
#define SIMD_INLINE static __forceinline
#ifdef _M_ARM64
#define simd_prefetch(address) __prefetch(address)
#else
#define simd_prefetch(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#endif
SIMD_INLINE int simd_lowest_bit(uint64_t bits) {
    unsigned long index;
    if (_BitScanForward(&index, (unsigned long)bits)) return (int)index;
    _BitScanForward(&index, (unsigned long)(bits >> 32));
    return (int)index + 32;
}
#endif

/* Tell AddressSanitizer which bytes of an allocation are in use. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define SIMD_SANITIZED 1
#define simd_forbid __asan_poison_memory_region
#define simd_permit __asan_unpoison_memory_region
#else
#define SIMD_SANITIZED 0
#define simd_forbid(start, size) ((void)0)
#define simd_permit(start, size) ((void)0)
#endif

#ifdef PYSEQLAB_SIMD_TARGETS /* Defined by _simd.pyx, the one module that chooses the target. */

/* ---- Loops ---- */

/* Rows are a multiple of 4 long, so with 8 lanes one may end in half a vector. */
#define IS_HALF(left) (LANES == 8 && (left) < 8)

/* Run `statement` on each vector of a row, from column `from`. `left` tells `get` and `put` about a half. */
#define EACH_COLUMN(j, from, n, statement)                                            \
    {                                                                                 \
        ptrdiff_t j = from;                                                           \
        for (; j + LANES <= (n); j += LANES) { enum { left = LANES }; statement; }    \
        if (LANES == 8 && j < (n)) { enum { left = 4 }; statement; }                  \
    }

/* Run `call` on columns [j, j + WIDTH) until n are done. WIDTH is a constant, so that a tile's running
 * results live in registers. The last two tiles share what is left: a narrow one would wait on latency. */
#define EACH_TILE(j, n, call)                                                         \
    for (ptrdiff_t j = 0, width; j < (n); j += width) {                               \
        width = (n) - j;                                                              \
        if (width > TILE) width = width < 2 * TILE ? (width / 2 + 7) & ~7 : TILE;     \
        switch (width >> 2) {                                                         \
            FOUR_TILES(0, call) FOUR_TILES(4, call) FOUR_TILES(8, call) FOUR_TILES(12, call) \
        }                                                                             \
    }
#define FOUR_TILES(k, call) \
    ONE_TILE(k + 1, call) ONE_TILE(k + 2, call) ONE_TILE(k + 3, call) ONE_TILE(k + 4, call)
#define ONE_TILE(k, call) case k: { enum { WIDTH = 4 * (k) }; if (WIDTH <= TILE) call; } break;

/* Run `call`, with copies for the smallest K, in which the compiler can unroll every loop. */
#define WITH_SMALL_K(K, call) \
    if (K == 2) { call; } else if (K == 3) { call; } else if (K == 4) { call; } else { call; }

/* Within a tile, these loop over its vectors, and read and write vector v of a row. */
#define EACH_VECTOR(v) for (int v = 0; v < (width + LANES - 1) / LANES; v++)
#define GET(row, v) get((row) + (v) * LANES, width - (v) * LANES)
#define PUT(row, v, value) put((row) + (v) * LANES, value, width - (v) * LANES)

/* Hide how a pointer was made, or GCC gives each vector of a tile its own index register, and spills. */
#if defined(__GNUC__) && !defined(PYSEQLAB_AS_MSVC)
#define SEAL(pointer) __asm__("" : "+r"(pointer))
#define UNROLLED _Pragma("GCC unroll 28")
#else
#define SEAL(pointer)
#define UNROLLED
#endif

/* ---- Targets ----
 *
 * OP(name) names loadu, storeu, set1, add, sub, mul, div and max, where max(NaN, b) is b, as on x86.
 * at_least gives a bit for each lane where a >= b; largest is the maximum across lanes; lane copies one lane
 * to all; exponent shifts each lane's bits left by 52. With 8 lanes, load_half repeats four doubles and
 * store_half stores the low four. TILE is as many columns as the registers hold.
 * SHORTS(name) names a vec of eight int16, and its zero, plus and store, which can take just `half`.
 * MANY_SHORTS(name) names the same for a vec of as many as suit the target. */

/* Plain C serves CPUs not named below. It has AVX-512's 8 lanes, so any machine can test that logic. */
typedef struct { double at[8]; } Octet;
#define LANEWISE(name, parameters, value)                 \
    static inline Octet portable_##name parameters {      \
        Octet result;                                     \
        for (int i = 0; i < 8; i++) result.at[i] = value; \
        return result;                                    \
    }
static inline double portable_shift(double x) {
    uint64_t bits;
    memcpy(&bits, &x, 8);
    bits <<= 52;
    memcpy(&x, &bits, 8);
    return x;
}
LANEWISE(loadu, (const double *p), p[i])
LANEWISE(load_half, (const double *p), p[i & 3])
LANEWISE(set1, (double x), x)
LANEWISE(add, (Octet a, Octet b), a.at[i] + b.at[i])
LANEWISE(sub, (Octet a, Octet b), a.at[i] - b.at[i])
LANEWISE(mul, (Octet a, Octet b), a.at[i] * b.at[i])
LANEWISE(div, (Octet a, Octet b), a.at[i] / b.at[i])
LANEWISE(max, (Octet a, Octet b), a.at[i] > b.at[i] ? a.at[i] : b.at[i])
LANEWISE(exponent, (Octet a), portable_shift(a.at[i]))
static inline void portable_storeu(double *p, Octet a) { memcpy(p, a.at, 64); }
static inline void portable_store_half(double *p, Octet a) { memcpy(p, a.at, 32); }
static inline int portable_at_least(Octet a, Octet b) {
    int bits = 0;
    for (int i = 0; i < 8; i++) bits |= (a.at[i] >= b.at[i]) << i;
    return bits;
}
static inline double portable_largest(Octet a) {
    for (int i = 1; i < 8; i++) a.at[0] = a.at[i] > a.at[0] ? a.at[i] : a.at[0];
    return a.at[0];
}
typedef struct { int16_t at[8]; } portable_shorts_vec;
static inline portable_shorts_vec portable_shorts_zero(void) { return (portable_shorts_vec){{0}}; }
static inline portable_shorts_vec portable_shorts_plus(portable_shorts_vec a, const int16_t *p, int half) {
    for (int i = 0; i < (half ? 4 : 8); i++) a.at[i] = (int16_t)(a.at[i] + p[i]);
    return a;
}
static inline void portable_shorts_store(int16_t *p, portable_shorts_vec a, int half) {
    memcpy(p, a.at, half ? 8 : 16);
}
#define SHORTS(name) portable_shorts_##name
#define MANY_SHORTS SHORTS
#define NAMED(name) name##_portable
#define TARGET_NAME "portable"
#define TARGET
#define LANES 8
#define TILE 16
#define vec Octet
#define OP(name) portable_##name
#define load_half portable_load_half
#define store_half portable_store_half
#define at_least portable_at_least
#define largest portable_largest
#define lane(a, i) portable_set1((a).at[i])
#define exponent portable_exponent
#include "_simd.h"
#undef SHORTS
#define SHORTS(name) shorts_##name

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define SIMD_BASELINE
#include <immintrin.h>
SIMD_INLINE double largest_of_2(__m128d a) { return _mm_cvtsd_f64(_mm_max_sd(a, _mm_unpackhi_pd(a, a))); }
typedef __m128i shorts_vec;
SIMD_INLINE __m128i shorts_zero(void) { return _mm_setzero_si128(); }
SIMD_INLINE __m128i shorts_plus(__m128i a, const int16_t *p, int half) {
    return _mm_add_epi16(a, half ? _mm_loadl_epi64((const __m128i *)p) : _mm_loadu_si128((const __m128i *)p));
}
SIMD_INLINE void shorts_store(int16_t *p, __m128i a, int half) {
    if (half) _mm_storel_epi64((__m128i *)p, a);
    else _mm_storeu_si128((__m128i *)p, a);
}
#define vec __m128d
#define OP(name) _mm_##name##_pd
#define at_least(a, b) _mm_movemask_pd(_mm_cmpge_pd(a, b))
#define largest largest_of_2
#define lane(a, i) ((i) ? _mm_unpackhi_pd(a, a) : _mm_unpacklo_pd(a, a))
#define exponent(a) _mm_castsi128_pd(_mm_slli_epi64(_mm_castpd_si128(a), 52))

#elif defined(__aarch64__) || defined(_M_ARM64)
#define SIMD_BASELINE
#include <arm_neon.h>
#define neon_loadu vld1q_f64
#define neon_storeu vst1q_f64
#define neon_set1 vdupq_n_f64
#define neon_add vaddq_f64
#define neon_sub vsubq_f64
#define neon_mul vmulq_f64
#define neon_div vdivq_f64
#define neon_max vmaxnmq_f64
SIMD_INLINE int neon_bits(uint64x2_t mask) {
    return (int)((vgetq_lane_u64(mask, 0) & 1) | (vgetq_lane_u64(mask, 1) & 2));
}
typedef int16x8_t shorts_vec;
SIMD_INLINE int16x8_t shorts_zero(void) { return vdupq_n_s16(0); }
SIMD_INLINE int16x8_t shorts_plus(int16x8_t a, const int16_t *p, int half) {
    return vaddq_s16(a, half ? vcombine_s16(vld1_s16(p), vdup_n_s16(0)) : vld1q_s16(p));
}
SIMD_INLINE void shorts_store(int16_t *p, int16x8_t a, int half) {
    if (half) vst1_s16(p, vget_low_s16(a));
    else vst1q_s16(p, a);
}
#define vec float64x2_t
#define OP(name) neon_##name
#define at_least(a, b) neon_bits(vcgeq_f64(a, b))
#define largest vmaxnmvq_f64
#define lane(a, i) ((i) ? vdupq_laneq_f64(a, 1) : vdupq_laneq_f64(a, 0))
#define exponent(a) vreinterpretq_f64_u64(vshlq_n_u64(vreinterpretq_u64_f64(a), 52))
#endif

#ifdef SIMD_BASELINE /* SSE2 or NEON, which every x86-64 or arm64 CPU has. */
#define NAMED(name) name##_baseline
#define TARGET_NAME "baseline"
#define TARGET
#define LANES 2
#define TILE 24
#include "_simd.h"
#endif

/* MSVC cannot compile one function for another target, and MinGW misaligns wide vectors on the stack. */
#if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32)
#define SIMD_AVX
#undef MANY_SHORTS
#define MANY_SHORTS(name) sixteen_##name
#define sixteen_vec __m256i
#define sixteen_zero _mm256_setzero_si256
#define sixteen_plus(a, p, half) _mm256_add_epi16(a, _mm256_loadu_si256((const __m256i *)(p)))
#define sixteen_store(p, a, half) _mm256_storeu_si256((__m256i *)(p), a)
#define NAMED(name) name##_avx2
#define TARGET_NAME "avx2"
#define TARGET __attribute__((target("avx2,bmi,bmi2")))
#define LANES 4
#define TILE 56
#define vec __m256d
#define OP(name) _mm256_##name##_pd
#define at_least(a, b) _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_GE_OQ))
#define largest(a) largest_of_2(_mm_max_pd(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1)))
#define exponent(a) _mm256_castsi256_pd(_mm256_slli_epi64(_mm256_castpd_si256(a), 52))
#include "_simd.h"

#define NAMED(name) name##_avx512
#define TARGET_NAME "avx512"
#define TARGET __attribute__((target("avx512f,avx2,bmi,bmi2")))
#define QUARTETS(name) name##_avx2 /* These primitives are fastest on four doubles at a time. */
#define LANES 8
#define TILE 64
#define vec __m512d
#define OP(name) _mm512_##name##_pd
#define load_half(p) _mm512_broadcast_f64x4(_mm256_loadu_pd(p))
#define store_half(p, a) _mm256_storeu_pd(p, _mm512_castpd512_pd256(a))
#define at_least(a, b) _mm512_cmp_pd_mask(a, b, _CMP_GE_OQ)
#define largest _mm512_reduce_max_pd
#define exponent(a) _mm512_castsi512_pd(_mm512_slli_epi64(_mm512_castpd_si512(a), 52))
#include "_simd.h"
#endif

/* List the targets that this CPU runs, fastest last. */
static int simd_targets(const Kernels **found) {
    int count = 0;
    found[count++] = &kernels_portable;
#ifdef SIMD_BASELINE
    found[count++] = &kernels_baseline;
#endif
#ifdef SIMD_AVX
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
        found[count++] = &kernels_avx2;
        if (__builtin_cpu_supports("avx512f")) found[count++] = &kernels_avx512;
    }
#endif
    return count;
}

#endif /* PYSEQLAB_SIMD_TARGETS */

#elif defined(LANES)

/* ---- The primitives, for the target just defined ---- */

#define splat OP(set1)
#define add OP(add)
#define sub OP(sub)
#define mul OP(mul)
#define larger OP(max) /* The running maximum goes second, so that a NaN counts as -inf. */
#if LANES == 8
#define get(p, left) (IS_HALF(left) ? load_half(p) : OP(loadu)(p))
#define put(p, a, left) (IS_HALF(left) ? store_half(p, a) : OP(storeu)(p, a))
#else
#define get(p, left) OP(loadu)(p)
#define put(p, a, left) OP(storeu)(p, a)
#endif
#define PRIMITIVE TARGET static
#define HELPER TARGET SIMD_INLINE

PRIMITIVE void NAMED(add_row)(double *out, const double *row, ptrdiff_t n) {
    EACH_COLUMN(j, 0, n, put(out + j, add(get(out + j, left), get(row + j, left)), left))
}

PRIMITIVE void NAMED(add_scaled)(double *out, const double *row, double scale, ptrdiff_t n) {
    EACH_COLUMN(j, 0, n, put(out + j, add(get(out + j, left), mul(splat(scale), get(row + j, left))), left))
}

HELPER void NAMED(add_to_tiles)(double **rows, const double *scales, ptrdiff_t count, const double *row,
                                ptrdiff_t j, int width) {
    vec terms[TILE / LANES];
    EACH_VECTOR(v) terms[v] = GET(row + j, v);
    for (ptrdiff_t r = 0; r < count; r++) {
        double *out = rows[r] + j;
        vec scale = splat(scales[r]);
        SEAL(out);
        EACH_VECTOR(v) PUT(out, v, add(GET(out, v), mul(scale, terms[v])));
    }
}

PRIMITIVE void NAMED(add_to_rows)(double **rows, const double *scales, ptrdiff_t count, const double *row,
                                  ptrdiff_t n) {
    EACH_TILE(j, n, NAMED(add_to_tiles)(rows, scales, count, row, j, WIDTH))
}

HELPER void NAMED(sum_tile)(double *out, const double **rows, const double *scales, int scaled,
                            ptrdiff_t count, ptrdiff_t j, int width) {
    vec sum[TILE / LANES];
    EACH_VECTOR(v) sum[v] = splat(0.0);
    for (ptrdiff_t r = 0; r < count; r++) {
        const double *row = rows[r] + j;
        SEAL(row);
        EACH_VECTOR(v) sum[v] = add(sum[v], scaled ? mul(splat(scales[r]), GET(row, v)) : GET(row, v));
    }
    EACH_VECTOR(v) PUT(out + j, v, sum[v]);
}

PRIMITIVE void NAMED(sum_rows)(double *out, const double **rows, ptrdiff_t count, ptrdiff_t n) {
    EACH_TILE(j, n, NAMED(sum_tile)(out, rows, NULL, 0, count, j, WIDTH))
}

PRIMITIVE void NAMED(sum_scaled_rows)(double *out, const double **rows, const double *scales, ptrdiff_t count,
                                      ptrdiff_t n) {
    EACH_TILE(j, n, NAMED(sum_tile)(out, rows, scales, 1, count, j, WIDTH))
}

/* Point at column j of the row that `source` names, given the `blocks` of a position. */
#define SOURCE_ROW(cell, blocks, source) ((cell *)((blocks)[(source).index] + (source).offset) + j)

HELPER void NAMED(double_blocks_tile)(RowSums s, ptrdiff_t j, int width) {
    for (ptrdiff_t i = 0; i < s.n_positions; i++) {
        char *const *blocks = s.blocks + s.positions[i];
        vec sum[TILE / LANES];
        EACH_VECTOR(v) sum[v] = splat(0.0);
        for (ptrdiff_t r = 0; r < s.n_sources; r++) {
            const double *row = SOURCE_ROW(double, blocks, s.sources[r]);
            SEAL(row);
            EACH_VECTOR(v) sum[v] = add(sum[v], GET(row, v));
        }
        double *out = SOURCE_ROW(double, blocks, s.out);
        EACH_VECTOR(v) PUT(out, v, sum[v]);
    }
}

PRIMITIVE void NAMED(sum_double_blocks)(const RowSums *sums, ptrdiff_t n) {
    EACH_TILE(j, n, NAMED(double_blocks_tile)(*sums, j, WIDTH))
}

/* A short row of 16-bit integers is a line or two of cache, so vectors of eight serve every target. */
HELPER void NAMED(short_blocks_tile)(RowSums s, ptrdiff_t j, int width) {
    for (ptrdiff_t i = 0; i < s.n_positions; i++) {
        char *const *blocks = s.blocks + s.positions[i];
        SHORTS(vec) sum[TILE / 8];
        SEAL(blocks);
        for (int c = 0; c < width; c += 8) sum[c / 8] = SHORTS(zero)();
        for (ptrdiff_t r = 0; r < s.n_sources; r++) {
            const int16_t *row = SOURCE_ROW(int16_t, blocks, s.sources[r]);
            for (int c = 0; c < width; c += 8) sum[c / 8] = SHORTS(plus)(sum[c / 8], row + c, width - c < 8);
        }
        int16_t *out = SOURCE_ROW(int16_t, blocks, s.out);
        for (int c = 0; c < width; c += 8) SHORTS(store)(out + c, sum[c / 8], width - c < 8);
    }
}

/* A long row is read whole, one position at a time, and in the widest vectors until less than a tile is left. */
PRIMITIVE void NAMED(sum_short_blocks)(const RowSums *sums, ptrdiff_t n) {
    enum { EACH = sizeof(MANY_SHORTS(vec)) / 2, WIDE = 8 * EACH };
    ptrdiff_t done = n - n % WIDE;
    RowSums s = *sums;
    for (ptrdiff_t i = 0; done && i < s.n_positions; i++) {
        char *const *blocks = s.blocks + s.positions[i];
        for (ptrdiff_t j = 0; j < done; j += WIDE) {
            MANY_SHORTS(vec) sum[8];
            for (int v = 0; v < 8; v++) sum[v] = MANY_SHORTS(zero)();
            for (ptrdiff_t r = 0; r < s.n_sources; r++) {
                const int16_t *row = SOURCE_ROW(int16_t, blocks, s.sources[r]);
                SEAL(row);
                for (int v = 0; v < 8; v++) sum[v] = MANY_SHORTS(plus)(sum[v], row + v * EACH, 0);
            }
            int16_t *out = SOURCE_ROW(int16_t, blocks, s.out);
            for (int v = 0; v < 8; v++) MANY_SHORTS(store)(out + v * EACH, sum[v], 0);
        }
    }
    EACH_TILE(j, n - done, NAMED(short_blocks_tile)(*sums, done + j, WIDTH))
}

PRIMITIVE void NAMED(scale_shorts)(double *out, const int16_t *counts, double unit, ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < n; j++) out[j] = counts[j] * unit;
}

#ifndef QUARTETS
HELPER void NAMED(product_rows)(double *out, const double *x, Tiles M, ptrdiff_t row_stride, int count) {
    enum { width = 4 };
    for (ptrdiff_t c = 0; c < M.n_columns; c++) {
        vec sum[4][2];
        for (int t = 0; t < count; t++) EACH_VECTOR(v) sum[t][v] = splat(0.0);
        for (ptrdiff_t i = M.starts[c]; i < M.starts[c + 1]; i++)
            for (int t = 0; t < count; t++)
                EACH_VECTOR(v) sum[t][v] =
                    add(sum[t][v], mul(splat(x[t * row_stride + M.rows[i]]), GET(M.cells + 4 * i, v)));
        for (int t = 0; t < count; t++) {
            double *row = out + t * row_stride + M.columns[c];
            EACH_VECTOR(v) PUT(row, v, add(GET(row, v), sum[t][v]));
        }
    }
}

PRIMITIVE void NAMED(add_product)(double *out, const double *x, const Tiles *M, ptrdiff_t count,
                                  ptrdiff_t row_stride) {
    for (; count >= 4; count -= 4, out += 4 * row_stride, x += 4 * row_stride)
        NAMED(product_rows)(out, x, *M, row_stride, 4);
    if (count == 1) NAMED(product_rows)(out, x, *M, row_stride, 1);
    if (count == 2) NAMED(product_rows)(out, x, *M, row_stride, 2);
    if (count == 3) NAMED(product_rows)(out, x, *M, row_stride, 3);
}

PRIMITIVE void NAMED(add_tile_counts)(double *counts, ptrdiff_t n, const double *base, const double *alpha,
                                      const double *ratios, const Tiles *tiles, ptrdiff_t pitch,
                                      ptrdiff_t count) {
    enum { width = 4 };
    Tiles M = *tiles;
    for (ptrdiff_t c = 0; c < M.n_columns; c++) {
        const double *column = ratios + M.columns[c];
        for (ptrdiff_t i = M.starts[c]; i < M.starts[c + 1]; i++) {
            double *out = counts + M.rows[i] * n + M.columns[c];
            vec sum[2] = {splat(0.0), splat(0.0)};
            for (ptrdiff_t at = 0; at < count * pitch; at += pitch)
                EACH_VECTOR(v) sum[v] = add(sum[v], mul(splat(alpha[at + M.rows[i]]), GET(column + at, v)));
            EACH_VECTOR(v) {
                vec factors = add(GET(M.cells + 4 * i, v), GET(base + M.columns[c], v));
                PUT(out, v, add(GET(out, v), mul(sum[v], factors)));
            }
        }
    }
}

PRIMITIVE int NAMED(copy_scores)(double *out, const void *from, int single, ptrdiff_t n) {
    const double *doubles = single ? out : (const double *)from;
    int all = (1 << LANES) - 1, fine = all;
    ptrdiff_t j = 0;
    for (ptrdiff_t i = 0; single && i < n; i++) out[i] = ((const float *)from)[i];
    for (; j + LANES <= n; j += LANES) {
        vec scores = get(doubles + j, LANES);
        fine &= at_least(splat(DBL_MAX), scores);
        put(out + j, scores, LANES);
    }
    for (; j < n; j++) fine &= (out[j] = doubles[j]) <= DBL_MAX ? all : 0;
    return fine == all;
}
#define QUARTETS NAMED
#endif

/* Compute a[j] + sign * b[j], for a constant sign of 1, -1 or 0. */
HELPER vec NAMED(term)(const double *a, const double *b, int sign, ptrdiff_t j, int left) {
    vec x = get(a + j, left);
    return sign > 0 ? add(x, get(b + j, left)) : sign < 0 ? sub(x, get(b + j, left)) : x;
}

HELPER double NAMED(largest_term)(const double *a, const double *b, int sign, ptrdiff_t n) {
    vec top[4] = {splat(-INFINITY), splat(-INFINITY), splat(-INFINITY), splat(-INFINITY)};
    ptrdiff_t done = 0;
    for (; done + 4 * LANES <= n; done += 4 * LANES)
        for (int v = 0; v < 4; v++) top[v] = larger(NAMED(term)(a, b, sign, done + v * LANES, LANES), top[v]);
    EACH_COLUMN(j, done, n, top[0] = larger(NAMED(term)(a, b, sign, j, left), top[0]))
    top[0] = larger(larger(larger(top[1], top[2]), top[3]), top[0]);
    return largest(top[0]);
}

/* Set a bit for each of up to 64 terms that reaches the floor, so that one branch serves them all. */
HELPER uint64_t NAMED(terms_reaching)(const double *a, const double *b, int sign, double floor,
                                      ptrdiff_t from, ptrdiff_t n) {
    uint64_t bits = 0;
    ptrdiff_t count = n - from < 64 ? n - from : 64;
    EACH_COLUMN(j, 0, count,
                bits |= (uint64_t)(at_least(NAMED(term)(a, b, sign, from + j, left), splat(floor)) &
                                   (IS_HALF(left) ? 15 : -1)) << j)
    return bits;
}

HELPER ptrdiff_t NAMED(first_term)(const double *a, const double *b, int sign, double floor, ptrdiff_t n) {
    for (ptrdiff_t from = 0; from < n; from += 64) {
        uint64_t bits = NAMED(terms_reaching)(a, b, sign, floor, from, n);
        if (bits) return from + simd_lowest_bit(bits);
    }
    return 0;
}

PRIMITIVE ptrdiff_t NAMED(argmax)(const double *row, ptrdiff_t n) {
    double top = NAMED(largest_term)(row, row, 0, n & ~3);
    ptrdiff_t best = NAMED(first_term)(row, row, 0, top, n & ~3);
    for (ptrdiff_t j = n & ~3; j < n; j++)
        if (row[j] > top) top = row[best = j];
    return best;
}

PRIMITIVE double NAMED(max_sum)(const double *a, const double *b, ptrdiff_t n) {
    return NAMED(largest_term)(a, b, 1, n);
}

PRIMITIVE double NAMED(max_difference)(const double *a, const double *b, ptrdiff_t n) {
    return NAMED(largest_term)(a, b, -1, n);
}

PRIMITIVE ptrdiff_t NAMED(find)(const double *a, const double *b, double floor, ptrdiff_t n) {
    return NAMED(first_term)(a, b, 1, floor, n);
}

PRIMITIVE ptrdiff_t NAMED(select)(int32_t *out, const double *a, const double *b, double floor,
                                  double ceiling, ptrdiff_t n) {
    ptrdiff_t count = 0;
    for (ptrdiff_t from = 0; from < n; from += 64) {
        uint64_t bits = NAMED(terms_reaching)(a, b, 1, floor, from, n);
        if (ceiling < INFINITY) bits &= ~NAMED(terms_reaching)(a, b, 1, ceiling, from, n);
        for (; bits; bits &= bits - 1) out[count++] = (int32_t)(from + simd_lowest_bit(bits));
    }
    return count;
}

HELPER void NAMED(take_row)(vec *best, double score, const double *row, int width) {
    SEAL(row);
    EACH_VECTOR(v) best[v] = larger(add(splat(score), GET(row, v)), best[v]);
}

HELPER void NAMED(max_plus_tile)(double *incoming, double *next, const double *known, const double *emissions,
                                 const double *delta, const double *A, ptrdiff_t pitch, const int32_t *rows,
                                 ptrdiff_t count, int width) {
    vec best[TILE / LANES];
    EACH_VECTOR(v) best[v] = GET(known, v);
    if (rows)
        for (ptrdiff_t r = 0; r < count; r++)
            NAMED(take_row)(best, delta[rows[r]], A + rows[r] * pitch, width);
    else
        for (ptrdiff_t i = 0; i < count; i++) NAMED(take_row)(best, delta[i], A + i * pitch, width);
    EACH_VECTOR(v) {
        PUT(next, v, add(best[v], GET(emissions, v)));
        PUT(incoming, v, best[v]);
    }
}

PRIMITIVE void NAMED(max_plus)(double *incoming, double *next, const double *known, const double *emissions,
                               const double *delta, const double *A, ptrdiff_t pitch, const int32_t *rows,
                               ptrdiff_t count, ptrdiff_t n) {
    EACH_TILE(j, n, NAMED(max_plus_tile)(incoming + j, next + j, known + j, emissions + j, delta, A + j,
                                         pitch, rows, count, WIDTH))
}

/* Find the one row that must win every column, or -1 if there may be several. */
HELPER int NAMED(find_leader)(const Steps *s, int width) {
    double floor = NAMED(largest_term)(s->delta, s->row_min, 1, width);
    uint64_t rivals = NAMED(terms_reaching)(s->delta, s->row_max, 1, floor, 0, width);
    return rivals && !(rivals & (rivals - 1)) ? simd_lowest_bit(rivals) : -1;
}

/* With few vectors in a row, each maximum would wait for the last, so the rows are dealt to several. */
HELPER void NAMED(take_all_rows)(vec *incoming, const Steps *s, int width) {
    int ways = width <= 3 * LANES && LANES == 8 ? 4 : width <= 4 * LANES ? 2 : 1;
    vec best[4][FEW_LABELS / LANES + 1];
    const double *row = s->A;
    for (int way = 0; way < ways; way++) EACH_VECTOR(v) best[way][v] = splat(-INFINITY);
    UNROLLED for (int i = 0; i < width; i++, row += s->pitch)
        if (i <= width - 4 || i < s->K) NAMED(take_row)(best[i % ways], s->delta[i], row, width);
    EACH_VECTOR(v) {
        incoming[v] = ways > 1 ? larger(best[1][v], best[0][v]) : best[0][v];
        if (ways > 2) incoming[v] = larger(larger(best[3][v], best[2][v]), incoming[v]);
    }
}

HELPER ptrdiff_t NAMED(steps_tile)(Steps s, int width) {
    ptrdiff_t led = 0;
    for (ptrdiff_t t = 0; t < s.count; t++) {
        vec incoming[FEW_LABELS / LANES + 1];
        int leader = s.leaders[t] = s.row_min ? NAMED(find_leader)(&s, width) : -1;
        if (leader < 0) {
            NAMED(take_all_rows)(incoming, &s, width);
        } else {
            EACH_VECTOR(v) incoming[v] = add(splat(s.delta[leader]), GET(s.A + leader * s.pitch, v));
            led++;
        }
        EACH_VECTOR(v) PUT(s.delta + 2 * s.pitch, v, add(incoming[v], GET(s.B, v)));
        EACH_VECTOR(v) PUT(s.delta + s.pitch, v, incoming[v]);
        s.delta += 2 * s.pitch, s.B += s.row_stride;
    }
    return led;
}

PRIMITIVE ptrdiff_t NAMED(max_plus_steps)(const Steps *steps) {
    switch ((steps->K + 3) >> 2) { /* Each stride for 4 < K <= FEW_LABELS gets a copy of its own. */
        case 2: return NAMED(steps_tile)(*steps, 8);
        case 3: return NAMED(steps_tile)(*steps, 12);
        case 4: return NAMED(steps_tile)(*steps, 16);
        case 5: return NAMED(steps_tile)(*steps, 20);
        case 6: return NAMED(steps_tile)(*steps, 24);
        default: return NAMED(steps_tile)(*steps, 28);
    }
}

HELPER void NAMED(band_tile)(double *next, const double *emissions, const double *delta, const double *band,
                             const int32_t *shifts, ptrdiff_t count, int width) {
    vec best[TILE / LANES];
    EACH_VECTOR(v) best[v] = splat(-INFINITY);
    for (ptrdiff_t d = 0; d < count; d++, band += BAND_TILE) {
        const double *row = delta + shifts[d];
        SEAL(row);
        EACH_VECTOR(v) best[v] = larger(add(GET(row, v), GET(band, v)), best[v]);
    }
    EACH_VECTOR(v) PUT(next, v, add(best[v], GET(emissions, v)));
}

PRIMITIVE void NAMED(max_plus_band)(double *next, const double *emissions, const double *delta,
                                    const double *band, const int32_t *shifts, ptrdiff_t count, ptrdiff_t n) {
    for (ptrdiff_t at = 0; at < n; at += BAND_TILE) {
        ptrdiff_t columns = n - at < BAND_TILE ? n - at : BAND_TILE;
        EACH_TILE(j, columns, NAMED(band_tile)(next + at + j, emissions + at + j, delta + at + j,
                                               band + at * count + j, shifts, count, WIDTH))
    }
}

#ifdef lane
HELPER int NAMED(narrow_steps)(double *delta, int32_t *pointers, const double *B, ptrdiff_t row_stride,
                               ptrdiff_t T, const double *A, ptrdiff_t pitch, int K) {
    /* Bit j becomes a 4 in nibble j. */
    static const uint16_t spread[16] = {0x0000, 0x0004, 0x0040, 0x0044, 0x0400, 0x0404, 0x0440, 0x0444,
                                        0x4000, 0x4004, 0x4040, 0x4044, 0x4400, 0x4404, 0x4440, 0x4444};
    int width = K <= 2 ? 2 : 4, all = (1 << LANES) - 1, fine = all;
    vec now[2], sums[4][2], best[2];
    EACH_VECTOR(v) now[v] = GET(delta, v);
    for (ptrdiff_t t = 0; t < T; t++) {
        int beaten = 15, packed = 0;
        EACH_VECTOR(v) fine &= at_least(splat(DBL_MAX), now[v]);
        for (int i = 0; i < K; i++)
            EACH_VECTOR(v) sums[i][v] = add(lane(now[i / LANES], i % LANES), GET(A + i * pitch, v));
        EACH_VECTOR(v) {
            best[v] = K == 1 ? sums[0][v] : larger(sums[0][v], sums[1][v]);
            if (K > 2) best[v] = larger(best[v], K == 3 ? sums[2][v] : larger(sums[2][v], sums[3][v]));
            now[v] = add(best[v], GET(B + t * row_stride, v));
        }
        for (int i = 0; i < K - 1; i++) {
            EACH_VECTOR(v) beaten &= ~(at_least(sums[i][v], best[v]) << v * LANES);
            packed += spread[beaten];
        }
        pointers[t] = packed;
    }
    EACH_VECTOR(v) PUT(delta, v, now[v]);
    return fine == all;
}

PRIMITIVE int NAMED(max_plus_narrow)(double *delta, int32_t *pointers, const double *B, ptrdiff_t row_stride,
                                     ptrdiff_t T, const double *A, ptrdiff_t pitch, ptrdiff_t K) {
    if (K == 1) return NAMED(narrow_steps)(delta, pointers, B, row_stride, T, A, pitch, 1);
    if (K == 2) return NAMED(narrow_steps)(delta, pointers, B, row_stride, T, A, pitch, 2);
    if (K == 3) return NAMED(narrow_steps)(delta, pointers, B, row_stride, T, A, pitch, 3);
    return NAMED(narrow_steps)(delta, pointers, B, row_stride, T, A, pitch, 4);
}
#define NARROW NAMED(max_plus_narrow)
#else /* Each step waits for a lane to be copied, which takes longer in a wide vector. */
#define NARROW max_plus_narrow_baseline
#endif

/* exp(x) = 2^k exp(r), where k = round(x / ln 2). At -709, k is -1023, whose exponent bits give 0.
 * Taylor's series to r^11 is within 1e-14, and is summed as a tree so that its terms overlap in time. */
HELPER vec NAMED(exp)(vec x) {
    vec rounder = splat(6755399441055744.0 + 1023); /* Adding 1.5 * 2^52 leaves an integer in the low bits. */
    vec clipped = larger(x, splat(-709.0));
    vec biased = add(mul(clipped, splat(1.4426950408889634)), rounder), k = sub(biased, rounder);
    vec ln2_high = splat(6.93147180369123816490e-01), ln2_low = splat(1.90821492927058770002e-10);
    vec r = sub(sub(clipped, mul(k, ln2_high)), mul(k, ln2_low));
    vec r2 = mul(r, r), r4 = mul(r2, r2);
#define TWO_TERMS(a, b) add(splat(1.0 / a), mul(r, splat(1.0 / b)))
#define FOUR_TERMS(a, b, c, d) add(TWO_TERMS(a, b), mul(r2, TWO_TERMS(c, d)))
    vec tail = add(FOUR_TERMS(24, 120, 720, 5040), mul(r4, FOUR_TERMS(40320, 362880, 3628800, 39916800)));
    return mul(add(FOUR_TERMS(1, 1, 2, 6), mul(r4, tail)), exponent(biased));
}

PRIMITIVE void NAMED(exp_sum)(double *out, const double *a, const double *b, double shift, ptrdiff_t n) {
    EACH_COLUMN(j, 0, n, put(out + j, NAMED(exp)(sub(NAMED(term)(a, b, 1, j, left), splat(shift))), left))
}

PRIMITIVE double NAMED(multiply)(double *out, const double *a, const double *b, ptrdiff_t n) {
    vec top = splat(0.0), product;
    EACH_COLUMN(j, 0, n, (product = mul(get(a + j, left), get(b + j, left)), top = larger(product, top),
                          put(out + j, product, left)))
    return largest(top);
}

PRIMITIVE void NAMED(divide)(double *out, const double *a, const double *b, ptrdiff_t n) {
    EACH_COLUMN(j, 0, n, put(out + j, OP(div)(get(a + j, left), get(b + j, left)), left))
}

PRIMITIVE void NAMED(copy_capped)(double *out, const double *row, double cap, ptrdiff_t n) {
    ptrdiff_t j = 0;
    for (; j + LANES <= n; j += LANES) /* The smaller of two is minus the larger of their negations. */
        put(out + j, sub(splat(0.0), larger(sub(splat(0.0), get(row + j, LANES)), splat(-cap))), LANES);
    for (; j < n; j++) out[j] = row[j] < cap ? row[j] : cap;
}

/* Define `sum` as a tile of x @ M, where the elements of x lie `x_stride` apart. */
#define PRODUCT(sum, x, x_stride, M, pitch, count)                                       \
    vec sum[TILE / LANES];                                                               \
    EACH_VECTOR(v) sum[v] = splat(0.0);                                                  \
    for (ptrdiff_t i = 0; i < count; i++, M += pitch) {                                  \
        SEAL(M);                                                                         \
        EACH_VECTOR(v) sum[v] = add(sum[v], mul(splat(x[i * (x_stride)]), GET(M, v)));   \
    }

HELPER void NAMED(product_tile)(double *out, const double *x, const double *M, ptrdiff_t pitch,
                                ptrdiff_t count, int width) {
    PRODUCT(sum, x, 1, M, pitch, count)
    EACH_VECTOR(v) PUT(out, v, sum[v]);
}

PRIMITIVE void NAMED(vector_matrix)(double *out, const double *x, const double *M, ptrdiff_t pitch,
                                    ptrdiff_t count, ptrdiff_t n) {
    EACH_TILE(j, n, NAMED(product_tile)(out + j, x, M + j, pitch, count, WIDTH))
}

/* The result has a bit for each lane that is within range in every vector. */
HELPER int NAMED(forward_tile)(double *incoming, const double *alpha, const double *E, ptrdiff_t pitch,
                               ptrdiff_t K, double low, double high, int width) {
    int within = -1;
    vec top = splat(0.0);
    PRODUCT(sum, alpha, 1, E, pitch, K)
    EACH_VECTOR(v) {
        PUT(incoming, v, sum[v]);
        within &= at_least(sum[v], splat(low));
        top = larger(sum[v], top);
    }
    return within & at_least(splat(high), top);
}

HELPER ptrdiff_t NAMED(forward_positions)(double *alpha, double *incoming, ptrdiff_t count, const double *E,
                                          ptrdiff_t pitch, ptrdiff_t K, double low, double high) {
    ptrdiff_t n = (K + 3) & ~3, t = 0;
    int all = (1 << LANES) - 1, within = all;
    for (; t < count && within == all; t++, alpha += pitch, incoming += pitch) {
        const double *before = incoming - pitch;
        EACH_COLUMN(j, 0, n, put(alpha + j, mul(get(alpha + j, left), get(before + j, left)), left))
        EACH_TILE(j, n, within &= NAMED(forward_tile)(incoming + j, alpha, E + j, pitch, K, low, high, WIDTH))
    }
    return t;
}

PRIMITIVE ptrdiff_t NAMED(forward_steps)(double *alpha, double *incoming, ptrdiff_t count, const double *E,
                                         ptrdiff_t pitch, ptrdiff_t K, double low, double high) {
    WITH_SMALL_K(K, return NAMED(forward_positions)(alpha, incoming, count, E, pitch, K, low, high))
}

HELPER void NAMED(backward_tile)(double *marginals, const double *alpha, const double *ratios,
                                 const double *columns, ptrdiff_t pitch, ptrdiff_t K, int width) {
    PRODUCT(beta, ratios, 1, columns, pitch, K)
    EACH_VECTOR(v) PUT(marginals, v, mul(beta[v], GET(alpha, v)));
}

HELPER void NAMED(backward_positions)(double *marginals, double *incoming, const double *alpha,
                                      ptrdiff_t count, const double *columns, ptrdiff_t pitch, ptrdiff_t K) {
    ptrdiff_t n = (K + 3) & ~3;
    /* The divisions come first, so that no step waits for one. */
    for (double *row = incoming; row < incoming + count * pitch; row += pitch)
        EACH_COLUMN(j, 0, n, put(row + j, OP(div)(splat(1.0), get(row + j, left)), left))
    for (ptrdiff_t at = (count - 1) * pitch; at >= 0; at -= pitch) {
        double *ratios = incoming + at, *out = marginals + at;
        EACH_COLUMN(j, 0, n, put(ratios + j, mul(get(ratios + j, left), get(out + pitch + j, left)), left))
        EACH_TILE(j, n, NAMED(backward_tile)(out + j, alpha + at + j, ratios, columns + j, pitch, K, WIDTH))
    }
}

PRIMITIVE void NAMED(backward_steps)(double *marginals, double *incoming, const double *alpha,
                                     ptrdiff_t count, const double *columns, ptrdiff_t pitch, ptrdiff_t K) {
    WITH_SMALL_K(K, NAMED(backward_positions)(marginals, incoming, alpha, count, columns, pitch, K))
}

HELPER void NAMED(counts_tile)(double *counts, const double *factors, const double *alpha,
                               const double *ratios, ptrdiff_t pitch, ptrdiff_t count, int width) {
    PRODUCT(sum, alpha, pitch, ratios, pitch, count)
    EACH_VECTOR(v) PUT(counts, v, add(GET(counts, v), mul(sum[v], GET(factors, v))));
}

PRIMITIVE void NAMED(add_counts)(double *counts, const double *factors, const double *alpha,
                                 const double *ratios, ptrdiff_t pitch, ptrdiff_t count, ptrdiff_t n) {
    EACH_TILE(j, n, NAMED(counts_tile)(counts + j, factors + j, alpha, ratios + j, pitch, count, WIDTH))
}

static const Kernels NAMED(kernels) = {
    TARGET_NAME,
    NAMED(add_row), NAMED(add_scaled), NAMED(add_to_rows), NAMED(sum_rows), NAMED(sum_scaled_rows),
    NAMED(sum_double_blocks), NAMED(sum_short_blocks), NAMED(scale_shorts),
    QUARTETS(add_product), QUARTETS(add_tile_counts),
    QUARTETS(copy_scores), NAMED(argmax), NAMED(max_sum), NAMED(max_difference), NAMED(find), NAMED(select),
    NAMED(max_plus), NAMED(max_plus_steps), NAMED(max_plus_band), NARROW,
    NAMED(exp_sum), NAMED(multiply), NAMED(divide), NAMED(copy_capped), NAMED(vector_matrix),
    NAMED(forward_steps), NAMED(backward_steps), NAMED(add_counts),
};

#undef NAMED
#undef NARROW
#undef QUARTETS
#undef TARGET_NAME
#undef TARGET
#undef LANES
#undef TILE
#undef vec
#undef OP
#undef load_half
#undef store_half
#undef at_least
#undef largest
#undef lane
#undef exponent
#undef splat
#undef add
#undef sub
#undef mul
#undef larger
#undef get
#undef put

#endif
