// The few operations that vector extensions cannot spell, for each instruction set.
//
// The kernel is built with -ffp-contract=off, so products are fused with sums only where
// `multiply_add` says so. The same formula then gives the same bits wherever it is inlined.
#pragma once

#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "simd.h"

#if defined(__AVX512F__) && VECTOR_BYTES == 64
#include <immintrin.h>
#define HAS_AVX512
#define NEWTON_ROOTS 2

inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
inline Doubles multiply_add(Doubles a, Doubles b, Doubles c) { return _mm512_fmadd_pd(a, b, c); }
inline Floats square_root(Floats x) { return _mm512_sqrt_ps(x); }
inline Doubles square_root(Doubles x) { return _mm512_sqrt_pd(x); }
inline Floats estimate_inverse_root(Floats x) { return _mm512_rsqrt14_ps(x); }
inline Halves to_float16(Floats x) { return Halves(_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }

inline Halves to_bfloat16(Floats x) {
#if __has_include(<avx512bf16intrin.h>)
  // Not every CPU with AVX-512 has this instruction. One test is simpler than another build.
  if (__builtin_cpu_supports("avx512bf16")) {
    Halves rounded;
    asm volatile("vcvtneps2bf16 %1, %0" : "=v"(rounded) : "v"(x));
    return rounded;
  }
#endif
  const __mmask16 is_odd = _mm512_test_epi32_mask(__m512i(x), _mm512_set1_epi32(1 << 16));
  const __m512i tie_down = __m512i(Bits(x) + 0x7fff);
  const __m512i rounded = _mm512_mask_add_epi32(tie_down, is_odd, tie_down, _mm512_set1_epi32(1));
  const Halves high_halves = {1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31};
  const __m512i sources = _mm512_castsi256_si512(__m256i(high_halves));
  return Halves(_mm512_castsi512_si256(_mm512_permutexvar_epi16(sources, rounded)));
}

// Stores the lanes in [low, high] side by side, and counts them. It may write a whole vector.
inline int store_between(float* to, Floats values, Floats low, Floats high) {
  const __mmask16 not_below = _mm512_cmp_ps_mask(values, low, _CMP_GE_OQ);
  const __mmask16 between = _mm512_mask_cmp_ps_mask(not_below, values, high, _CMP_LE_OQ);
  store(to, _mm512_mask_compress_ps(values, between, values));
  return __builtin_popcount(between);
}

#elif defined(__AVX2__) && VECTOR_BYTES == 32
#include <immintrin.h>
#define NEWTON_ROOTS 1

inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
inline Doubles multiply_add(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }
inline Floats square_root(Floats x) { return _mm256_sqrt_ps(x); }
inline Doubles square_root(Doubles x) { return _mm256_sqrt_pd(x); }
inline Floats estimate_inverse_root(Floats x) { return _mm256_rsqrt_ps(x); }
inline Halves to_float16(Floats x) { return Halves(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }

// For each 8-bit mask, the numbers of its set bits, four bits apart.
constexpr std::array<std::uint32_t, 256> SET_LANES = [] {
  std::array<std::uint32_t, 256> table{};
  for (int mask = 0; mask < 256; ++mask) {
    for (int lane = 7; lane >= 0; --lane) {
      if (mask >> lane & 1) {
        table[mask] = table[mask] << 4 | lane;
      }
    }
  }
  return table;
}();

inline int store_between(float* to, Floats values, Floats low, Floats high) {
  const int between = _mm256_movemask_ps(Floats((low <= values) & (values <= high)));
  const Bits sources = broadcast(SET_LANES[between]) >> Bits(4 * lane_numbers());
  store(to, _mm256_permutevar8x32_ps(values, __m256i(sources)));
  return __builtin_popcount(between);
}

#else
#define NEWTON_ROOTS 0

template <class Values>
inline Values multiply_add(Values a, Values b, Values c) {
  return a * b + c;
}

template <class Values>
inline Values square_root(Values x) {
  for (int lane = 0; lane < LANES_IN<Values>; ++lane) {
    x[lane] = std::sqrt(x[lane]);
  }
  return x;
}

inline Floats estimate_inverse_root(Floats x) { return 1 / square_root(x); }

inline Halves to_float16(Floats values) {
  const Floats size = absolute(values);
  const Ints bits = Ints(size);
  const Ints is_odd = bits >> 13 & 1;
  const Ints normal = (bits - ((127 - 15) << 23) + 0xfff + is_odd) >> 13;
  const Ints infinity = broadcast(0x7c00);
  // Floats next to 0.5 lie 2^-24 apart, as subnormal float16 values do.
  const Ints subnormal = Ints(size + 0.5f);
  const Ints rounded = size < 0x1p-14f ? subnormal : minimum(normal, infinity);
  const Ints nan_bit = (size != size) & 0x200;
  const Ints sign = Ints(values) >> 16 & 0x8000;
  return __builtin_convertvector(rounded | nan_bit | sign, Halves);
}

inline int store_between(float* to, Floats values, Floats low, Floats high) {
  const Ints between = (low <= values) & (values <= high);
  int count = 0;
  for (int lane = 0; lane < LANES<float>; ++lane) {
    to[count] = values[lane];
    count += between[lane] & 1;
  }
  return count;
}

#endif

#ifndef HAS_AVX512
// The only NaNs here are quiet ones with no payload, which the carry cannot change.
inline Halves to_bfloat16(Floats x) {
  const Bits is_odd = Bits(x) >> 16 & 1;
  return __builtin_convertvector((Bits(x) + 0x7fff + is_odd) >> 16, Halves);
}
#endif

// Stores a vector's first few bytes.
template <class Values>
inline void store_bytes(void* to, Values values, int bytes) {
#ifdef HAS_AVX512
  const std::uint64_t mask = (std::uint64_t(1) << bytes) - 1;
  if constexpr (sizeof(values) == 64) {
    _mm512_mask_storeu_epi8(to, mask, __m512i(values));
  } else {
    _mm256_mask_storeu_epi8(to, __mmask32(mask), __m256i(values));
  }
#else
  // Each set bit of the count is one store of a fixed size, which a call to memcpy is slower than.
  int offset = 0;
#pragma GCC unroll 8
  for (int size = sizeof(values) / 2; size >= 2; size /= 2) {
    if (bytes & size) {
      std::memcpy(static_cast<char*>(to) + offset, reinterpret_cast<char*>(&values) + offset, size);
      offset += size;
    }
  }
#endif
}

// A pixel's four square roots would keep the divider busy for longer than all else takes. So
// NEWTON_ROOTS of them come from an estimate and one Newton step, which is good to 3e-7 or better.
template <class Values>
inline Values corner_root(Values x, int corner) {
  if constexpr (NEWTON_ROOTS > 0 && std::is_same_v<Values, Floats>) {
    if (corner >= 4 - NEWTON_ROOTS) {
      const Values inverse = estimate_inverse_root(maximum(x, broadcast(0x1p-126f)));
      const Values estimate = x * inverse;
      const Values residual = multiply_add(-estimate, estimate, x);
      // Lowering the exponent halves it without a multiplier, and those are all busy.
      const Values half_inverse = Values(Bits(inverse) - (1 << 23));
      return multiply_add(residual, half_inverse, estimate);
    }
  }
  return square_root(x);
}

template <class Values>
inline Values interpolate(Values start, Values end, Values weight) {
  return multiply_add(end - start, weight, start);
}
