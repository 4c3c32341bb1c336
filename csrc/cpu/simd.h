// Eight floats at a time, in the vector extensions that GCC and Clang share.
#pragma once

#include <cstdint>

// A HOT function is compiled once for each instruction set, with all that it calls inlined, and chosen at load time.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define HOT __attribute__((target_clones("arch=x86-64-v3", "default"), flatten))
#elif defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define HOT __attribute__((target_clones("avx2", "default"), flatten))
#else
#define HOT __attribute__((flatten))
#endif

using Index = std::int64_t;
constexpr int LANES = 8;
typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef std::int32_t Ints __attribute__((vector_size(4 * LANES)));
typedef std::uint16_t Shorts __attribute__((vector_size(2 * LANES)));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, Ints{__VA_ARGS__})
#endif

inline Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
inline Index whole_vectors(Index count) { return ceil_div(count, LANES) * LANES; }

// Unaligned, and in one instruction: GCC would split a memcpy in two.
template <class Value>
struct __attribute__((packed, may_alias)) Loose {
  Value value;
};

template <class Value = Floats>
inline Value load(const void* from) {
  return static_cast<const Loose<Value>*>(from)->value;
}

template <class Value>
inline Value larger(Value a, Value b) {
  return a > b ? a : b;
}
template <class Value>
inline Value smaller(Value a, Value b) {
  return a < b ? a : b;
}

template <class Weight>
inline Floats blend(Floats a, Floats b, Weight weight) {
  return a + (b - a) * weight;
}

inline Floats magnitude(Floats x) { return Floats(Ints(x) & 0x7fffffff); }

inline Floats root(Floats x) {
  for (int lane = 0; lane < LANES; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
}

inline void transpose(Floats (&rows)[LANES]) {
  Floats pairs[LANES], quads[LANES];
  for (int i = 0; i < LANES; i += 2) {
    pairs[i] = SHUFFLE(rows[i], rows[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    pairs[i + 1] = SHUFFLE(rows[i], rows[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
  }
  for (int i = 0; i < LANES; i += 2) {
    const int from = i / 4 * 4 + i / 2 % 2;
    quads[i] = SHUFFLE(pairs[from], pairs[from + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    quads[i + 1] = SHUFFLE(pairs[from], pairs[from + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
  for (int i = 0; i < LANES / 2; ++i) {
    rows[i] = SHUFFLE(quads[i], quads[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    rows[i + 4] = SHUFFLE(quads[i], quads[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
  }
}

// Storing to a narrow type rounds once, to nearest even.
struct BFloat16 {
  std::uint16_t bits;
};
struct Float16 {
  std::uint16_t bits;
};

inline void store(float* to, Floats x) { reinterpret_cast<Loose<Floats>*>(to)->value = x; }

inline void store_low_halves(void* to, Ints bits) {
  static_cast<Loose<Shorts>*>(to)->value = __builtin_convertvector(bits, Shorts);
}

inline void store(BFloat16* to, Floats x) {
  const Ints bits = Ints(x);  // the only NaNs here are quiet ones with no payload, which the carry cannot spoil
  store_low_halves(to, (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

inline void store(Float16* to, Floats x) {
  const Floats size = magnitude(x);
  const Ints bits = Ints(size);
  const Ints normal = (bits - ((127 - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  const Ints subnormal = Ints(size + 0.5f);  // floats next to 0.5 lie 2^-24 apart, as subnormal halves do
  const Ints rounded = size < 0x1p-14f ? subnormal : smaller(normal, Ints{} + 0x7c00);
  store_low_halves(to, rounded | ((size != size) & 0x200) | (Ints(x) >> 16 & 0x8000));
}
