// The operations of instructions_generic.h, with AVX-512.
#pragma once

#include <immintrin.h>

#include "instructions_generic.h"

constexpr int NEWTON_ROOTS = 2;

inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
inline Doubles multiply_add(Doubles a, Doubles b, Doubles c) { return _mm512_fmadd_pd(a, b, c); }
inline Floats square_root(Floats x) { return _mm512_sqrt_ps(x); }
inline Doubles square_root(Doubles x) { return _mm512_sqrt_pd(x); }
inline Floats estimate_inverse_root(Floats x) {
  return _mm512_rsqrt14_ps(_mm512_max_ps(x, broadcast(FLT_MIN)));
}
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
  return generic::to_bfloat16(x);
}

inline std::uint32_t mask_at_most(Floats a, Floats b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

inline int store_between(float* to, Floats values, Floats low, Floats high) {
  const __mmask16 not_below = _mm512_cmp_ps_mask(values, low, _CMP_GE_OQ);
  const __mmask16 between = _mm512_mask_cmp_ps_mask(not_below, values, high, _CMP_LE_OQ);
  store(to, _mm512_mask_compress_ps(values, between, values));
  return __builtin_popcount(between);
}

template <class Values>
inline void store_bytes(void* to, Values values, int bytes) {
  const std::uint64_t mask = (std::uint64_t(1) << bytes) - 1;
  if constexpr (sizeof(values) == 64) {
    _mm512_mask_storeu_epi8(to, mask, __m512i(values));
  } else {
    _mm256_mask_storeu_epi8(to, __mmask32(mask), __m256i(values));
  }
}

// Where the samples lie close together, a few permutations are quicker than a load for each.
inline Floats gather(const float* samples, const Index* times) {
  constexpr int WINDOW = 2 * LANES<float>;
  const Index first = times[0];
  const Index span = times[LANES<float> - 1] + 1 - first;
  if (span > 4 * WINDOW) {
    return generic::gather(samples, times);
  }
  using WideIndices = Vector<Index, LANES<float>>;
  const Ints offsets = __builtin_convertvector(load_as<WideIndices>(times), Ints) - int(first);
  Floats gathered = {};
  for (int start = 0; start < span; start += WINDOW) {
    const std::uint32_t readable = span - start >= WINDOW ? ~0u : (1u << (span - start)) - 1;
    const float* window = samples + first + start;
    const Floats lower = _mm512_maskz_loadu_ps(__mmask16(readable), window);
    const Floats upper = _mm512_maskz_loadu_ps(__mmask16(readable >> 16), window + LANES<float>);
    const Floats picked = _mm512_permutex2var_ps(lower, __m512i(offsets), upper);
    gathered = offsets >= start ? picked : gathered;
  }
  return gathered;
}

template <class Values>
inline Values keep_in_register(Values values) {
  asm("" : "+v"(values));
  return values;
}
