// Eight floats or four doubles at a time, in the vector extensions that GCC and Clang share.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <new>

// A HOT function is compiled once for each instruction set, with all that it calls inlined, and chosen at load time.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define HOT __attribute__((target_clones("arch=x86-64-v3", "default"), flatten))
#elif defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define HOT __attribute__((target_clones("avx2", "default"), flatten))
#else
#define HOT __attribute__((flatten))
#endif

using Index = std::int64_t;

template <class Real>
struct VectorOf {
  typedef Real Type __attribute__((vector_size(32)));
};
template <class Real>
using Vector = typename VectorOf<Real>::Type;
template <class Real>
constexpr int LANES_OF = 32 / sizeof(Real);

using Floats = Vector<float>;
using Doubles = Vector<double>;
constexpr int LANES = LANES_OF<float>;  // Code for either type shadows this. Tables are padded to it for both.
typedef std::int32_t Ints __attribute__((vector_size(4 * LANES)));
typedef std::uint16_t Shorts __attribute__((vector_size(2 * LANES)));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, decltype(a < b){__VA_ARGS__})
#endif

inline Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
inline Index whole_vectors(Index count) { return ceil_div(count, LANES) * LANES; }

// Unaligned, and in one instruction: GCC would split a memcpy in two.
template <class Value>
struct __attribute__((packed, may_alias)) Loose {
  Value value;
};

template <class Value>
inline Value load(const void* from) {
  return static_cast<const Loose<Value>*>(from)->value;
}
inline Floats load(const float* from) { return load<Floats>(from); }
inline Doubles load(const double* from) { return load<Doubles>(from); }

template <class Value>
inline Value larger(Value a, Value b) {
  return a > b ? a : b;
}
template <class Value>
inline Value smaller(Value a, Value b) {
  return a < b ? a : b;
}

template <class Value, class Weight>
inline Value blend(Value a, Value b, Weight weight) {
  return a + (b - a) * weight;
}

inline Floats magnitude(Floats x) { return Floats(Ints(x) & 0x7fffffff); }
inline Doubles magnitude(Doubles x) { return larger(x, -x); }

template <class Values>
inline Values root(Values x) {
  for (unsigned lane = 0; lane < sizeof(x) / sizeof(x[0]); ++lane) x[lane] = std::sqrt(x[lane]);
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

inline void transpose(Doubles (&rows)[4]) {
  Doubles pairs[4];
  for (int i = 0; i < 4; i += 2) {
    pairs[i] = SHUFFLE(rows[i], rows[i + 1], 0, 4, 2, 6);
    pairs[i + 1] = SHUFFLE(rows[i], rows[i + 1], 1, 5, 3, 7);
  }
  for (int i = 0; i < 2; ++i) {
    rows[i] = SHUFFLE(pairs[i], pairs[i + 2], 0, 1, 4, 5);
    rows[i + 2] = SHUFFLE(pairs[i], pairs[i + 2], 2, 3, 6, 7);
  }
}

// Vectors that straddle no cache line, and no zeroing: every user writes before it reads.
template <class Real>
class Buffer {
  Real* data;

 public:
  explicit Buffer(Index count) : data(new (std::align_val_t(64)) Real[count]) {}
  Buffer(const Buffer&) = delete;
  ~Buffer() { operator delete[](data, std::align_val_t(64)); }
  operator Real*() const { return data; }
};

// Storing to a narrow type rounds once, to nearest even.
struct BFloat16 {
  std::uint16_t bits;
};
struct Float16 {
  std::uint16_t bits;
};

inline void store(float* to, Floats x) { reinterpret_cast<Loose<Floats>*>(to)->value = x; }
inline void store(double* to, Doubles x) { reinterpret_cast<Loose<Doubles>*>(to)->value = x; }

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

// Writes `count` pixels from vector_at(column). The last vector overlaps the one before, so nothing spills over.
template <class Out, class VectorAt>
inline void write_row(Out* to, Index count, VectorAt vector_at) {
  constexpr int LANES = sizeof(vector_at(0)) / sizeof(vector_at(0)[0]);
  if (count < LANES) {
    Out spare[LANES];
    store(spare, vector_at(0));
    std::copy_n(spare, count, to);
    return;
  }
#pragma GCC unroll 4
  for (Index column = 0; column < count - LANES; column += LANES) store(to + column, vector_at(column));
  store(to + count - LANES, vector_at(count - LANES));
}
