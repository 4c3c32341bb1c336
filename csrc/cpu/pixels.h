// The output's types, and storing vectors in them. A 16-bit pixel rounds once, to nearest even.
#pragma once

#include <type_traits>

#include "config.h"
#include "instructions.h"

struct BFloat16 {
  std::uint16_t bits;
};

struct Float16 {
  std::uint16_t bits;
};

inline Floats to_pixels(Floats values, float) { return values; }
inline Doubles to_pixels(Doubles values, double) { return values; }

inline Halves to_pixels(Floats values, BFloat16) { return to_bfloat16(values); }

inline Halves to_pixels(Floats values, Float16) { return to_float16(values); }

inline void store(BFloat16* to, Floats values) { store_as(to, to_pixels(values, BFloat16{})); }
inline void store(Float16* to, Floats values) { store_as(to, to_pixels(values, Float16{})); }

// Stores the first `count` lanes: all of them if it is larger, and none if it is negative.
template <class Pixel, class Values>
inline void store_first(Pixel* to, Values values, Index count) {
  if (__builtin_expect(count >= LANES_IN<Values>, true)) {
    store(to, values);
  } else if (count > 0) {
    store_bytes(to, to_pixels(values, Pixel{}), int(count * sizeof(Pixel)));
  }
}

// Calls visit(Real{}) with the type that the arithmetic is done in.
template <class Visit>
inline void dispatch_real(const KernelConfig& config, Visit visit) {
  if (config.pixel_type == PixelType::FLOAT64) {
    visit(double{});
  } else {
    visit(float{});
  }
}

// Returns visit(Pixel{}) for the output's type.
template <class Real, class Visit>
inline auto dispatch_pixel(const KernelConfig& config, Visit visit) {
  if constexpr (std::is_same_v<Real, float>) {
    if (config.pixel_type == PixelType::BFLOAT16) {
      return visit(BFloat16{});
    }
    if (config.pixel_type == PixelType::FLOAT16) {
      return visit(Float16{});
    }
  }
  return visit(Real{});
}
