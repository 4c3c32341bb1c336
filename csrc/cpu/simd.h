// Vectors of any width, in the vector extensions that GCC and Clang share.
//
// setup.py builds the kernel once for each instruction set, and sets VECTOR_BYTES to 16, 32 or 64.
#pragma once

#include <cstdint>
#include <new>
#include <utility>

// A function that holds inner loops. All that it calls is inlined into it.
#define KERNEL __attribute__((flatten, noinline))

using Index = std::int64_t;

template <class Element, int COUNT>
struct VectorOf {
  typedef Element Type __attribute__((vector_size(COUNT * sizeof(Element))));
};

template <class Element>
constexpr int LANES = VECTOR_BYTES / sizeof(Element);

template <class Element, int COUNT = LANES<Element>>
using Vector = typename VectorOf<Element, COUNT>::Type;

using Floats = Vector<float>;
using Doubles = Vector<double>;
using Ints = Vector<std::int32_t>;
using Bits = Vector<std::uint32_t>;
using Halves = Vector<std::uint16_t, LANES<float>>;

template <class Values>
constexpr int LANES_IN = sizeof(Values) / sizeof(Values{}[0]);

inline Index ceil_div(Index count, Index step) { return (count + step - 1) / step; }

inline Index round_up(Index count, Index step) { return ceil_div(count, step) * step; }

// ---- Memory

// GCC would split a memcpy of a vector in two. This is one unaligned load or store.
template <class Value>
struct __attribute__((packed, may_alias)) Unaligned {
  Value value;
};

template <class Value>
inline Value load_as(const void* from) {
  return static_cast<const Unaligned<Value>*>(from)->value;
}

template <class Value>
inline void store_as(void* to, Value value) {
  static_cast<Unaligned<Value>*>(to)->value = value;
}

inline Floats load(const float* from) { return load_as<Floats>(from); }
inline Doubles load(const double* from) { return load_as<Doubles>(from); }
inline void store(float* to, Floats values) { store_as(to, values); }
inline void store(double* to, Doubles values) { store_as(to, values); }

constexpr int CACHE_LINE_BYTES = 64;

// The address need not be valid.
inline void prefetch(const void* start, Index bytes) {
  __builtin_prefetch(static_cast<const char*>(start) + bytes);
}

// Uninitialized memory that starts on a cache line. One vector past its end may be read or written.
template <class Element>
class Buffer {
 public:
  explicit Buffer(Index count) : elements(new (CACHE_LINE) Element[count + LANES<Element>]) {}
  Buffer(const Buffer&) = delete;
  ~Buffer() { operator delete[](elements, CACHE_LINE); }

  Element* data() const { return elements; }

 private:
  static constexpr std::align_val_t CACHE_LINE{CACHE_LINE_BYTES};
  Element* const elements;
};

// ---- Arithmetic

template <class Element>
inline Vector<Element> broadcast(Element value) {
  return value - Vector<Element>{};
}

// These two take numbers or vectors. If either argument is NaN, they give the second.
template <class Value>
inline Value maximum(Value a, Value b) {
  return a > b ? a : b;
}

template <class Value>
inline Value minimum(Value a, Value b) {
  return a < b ? a : b;
}

inline Floats absolute(Floats values) { return Floats(Bits(values) & 0x7fffffff); }
inline Doubles absolute(Doubles values) { return maximum(values, -values); }

// 0, 1, 2, ...
inline Ints lane_numbers() {
  Ints numbers;
  for (int lane = 0; lane < LANES<float>; ++lane) {
    numbers[lane] = lane;
  }
  return numbers;
}

// ---- Moving lanes

template <class Pattern, class Values, int... LANE>
inline Values shuffle_lanes(Values a, Values b, std::integer_sequence<int, LANE...>) {
  constexpr int COUNT = sizeof...(LANE);
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pattern::source(LANE, COUNT)...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){Pattern::source(LANE, COUNT)...});
#endif
}

// Each lane takes lane `Pattern::source(lane, lanes)` of `a` followed by `b`.
template <class Pattern, class Values>
inline Values shuffle(Values a, Values b) {
  return shuffle_lanes<Pattern>(a, b, std::make_integer_sequence<int, LANES_IN<Values>>());
}

template <int DISTANCE>
struct SwapLanes {
  static constexpr int source(int lane, int) { return lane ^ DISTANCE; }
};

// Combines all lanes into one number, in as many steps as it takes to halve them.
template <class Values, class Combine, int DISTANCE = LANES_IN<Values> / 2>
inline auto reduce_lanes(Values values, Combine combine) {
  if constexpr (DISTANCE == 0) {
    return values[0];
  } else {
    const Values swapped = shuffle<SwapLanes<DISTANCE>>(values, values);
    return reduce_lanes<Values, Combine, DISTANCE / 2>(combine(values, swapped), combine);
  }
}

template <class Values>
inline auto reduce_min(Values values) {
  return reduce_lanes(values, [](Values a, Values b) { return minimum(a, b); });
}

template <class Values>
inline auto reduce_max(Values values) {
  return reduce_lanes(values, [](Values a, Values b) { return maximum(a, b); });
}

template <class Values>
inline auto reduce_sum(Values values) {
  return reduce_lanes(values, [](Values a, Values b) { return a + b; });
}

// The even (PARITY 0) or odd (PARITY 1) blocks of BLOCK lanes, from each vector in turn.
template <int BLOCK, int PARITY>
struct AlternateBlocks {
  static constexpr int source(int lane, int lanes) {
    const int within_vector = (lane & ~BLOCK) + PARITY * BLOCK;
    return lane & BLOCK ? lanes + within_vector : within_vector;
  }
};

// Transposes a square tile. Each step swaps the off-diagonal quarters of blocks half as wide.
template <class Values, int COUNT, int BLOCK = COUNT / 2>
inline void transpose(Values (&tile)[COUNT]) {
  if constexpr (BLOCK > 0) {
#pragma GCC unroll 16
    for (int row = 0; row < COUNT; ++row) {
      if ((row & BLOCK) == 0) {
        const Values upper = tile[row];
        const Values lower = tile[row + BLOCK];
        tile[row] = shuffle<AlternateBlocks<BLOCK, 0>>(upper, lower);
        tile[row + BLOCK] = shuffle<AlternateBlocks<BLOCK, 1>>(upper, lower);
      }
    }
    transpose<Values, COUNT, BLOCK / 2>(tile);
  }
}

// Loads a square tile whose rows lie `stride` apart, and transposes it.
template <class Real>
inline void load_transposed(const Real* from, Index stride, Vector<Real> (&tile)[LANES<Real>]) {
#pragma GCC unroll 16
  for (int row = 0; row < LANES<Real>; ++row) {
    tile[row] = load(from + row * stride);
  }
  transpose(tile);
}

template <class Real>
KERNEL void copy_transposed(const Real* from, Index from_stride, Real* to, Index to_stride) {
  Vector<Real> tile[LANES<Real>];
  load_transposed(from, from_stride, tile);
#pragma GCC unroll 16
  for (int row = 0; row < LANES<Real>; ++row) {
    store(to + row * to_stride, tile[row]);
  }
}
