// The operations that an instruction set may have a quicker form of, for any CPU and any width.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstring>

#include "simd.h"

namespace generic {

// How many of a pixel's four square roots come from `estimate_inverse_root`.
constexpr int NEWTON_ROOTS = 0;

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

// Good to 11 bits or more, and finite at 0.
inline Floats estimate_inverse_root(Floats x) {
  return 1 / square_root(maximum(x, broadcast(FLT_MIN)));
}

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

// The only NaNs here are quiet ones with no payload, which the carry cannot change.
inline Halves to_bfloat16(Floats x) {
  const Bits is_odd = Bits(x) >> 16 & 1;
  return __builtin_convertvector((Bits(x) + 0x7fff + is_odd) >> 16, Halves);
}

// A bit for each lane in which a <= b.
inline std::uint32_t mask_at_most(Floats a, Floats b) {
  return reduce_sum(Bits(a <= b) & (broadcast(1u) << Bits(lane_numbers())));
}

// Stores the lanes in [low, high] side by side, and counts them. It may write a whole vector.
inline int store_between(float* to, Floats values, Floats low, Floats high) {
  const Ints between = (low <= values) & (values <= high);
  int count = 0;
  for (int lane = 0; lane < LANES<float>; ++lane) {
    to[count] = values[lane];
    count += between[lane] & 1;
  }
  return count;
}

// Stores a vector's first few bytes. A store for each set bit of the count is quicker than memcpy.
template <class Values>
inline void store_bytes(void* to, Values values, int bytes) {
  int offset = 0;
#pragma GCC unroll 8
  for (int size = sizeof(values) / 2; size >= 2; size /= 2) {
    if (bytes & size) {
      std::memcpy(static_cast<char*>(to) + offset, reinterpret_cast<char*>(&values) + offset, size);
      offset += size;
    }
  }
}

// The samples at a vector of times, of which the first is the earliest and the last the latest.
inline Floats gather(const float* samples, const Index* times) {
  Floats gathered;
#pragma GCC unroll 16
  for (int lane = 0; lane < LANES<float>; ++lane) {
    gathered[lane] = samples[times[lane]];
  }
  return gathered;
}

// For a loaded vector that is used twice. On x86, GCC would otherwise load it for each use.
template <class Values>
inline Values keep_in_register(Values values) {
  return values;
}

}  // namespace generic
