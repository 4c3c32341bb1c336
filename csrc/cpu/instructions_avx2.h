// The operations of instructions_generic.h, with AVX2.
#pragma once

#include <immintrin.h>

#include <array>

#include "instructions_generic.h"

using generic::gather;
using generic::store_bytes;
using generic::to_bfloat16;

constexpr int NEWTON_ROOTS = 1;

inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
inline Doubles multiply_add(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }
inline Floats square_root(Floats x) { return _mm256_sqrt_ps(x); }
inline Doubles square_root(Doubles x) { return _mm256_sqrt_pd(x); }
inline Floats estimate_inverse_root(Floats x) {
  return _mm256_rsqrt_ps(_mm256_max_ps(x, broadcast(FLT_MIN)));
}
inline Halves to_float16(Floats x) { return Halves(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }

inline std::uint32_t mask_at_most(Floats a, Floats b) { return _mm256_movemask_ps(Floats(a <= b)); }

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

template <class Values>
inline Values keep_in_register(Values values) {
  asm("" : "+v"(values));
  return values;
}
