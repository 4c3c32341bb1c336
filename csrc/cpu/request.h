// What to paint, and how two states are compared.
#pragma once

#include <type_traits>

#include "simd.h"

enum Norm { L1, L2, LINF };
enum Rule { RAW, NORMALIZED, FIXED, POINT, DISTANCE };
enum Pixel { FLOAT32, BFLOAT16, FLOAT16, FLOAT64 };

struct Request {
  Index size, width;             // rows and columns, which differ only in a cross plot
  Index fields, gasf, gadf, rp;  // each field's plane, or -1
  Index dimension, delay;
  Index split;  // in a cross plot, the sample at which the columns' series begins
  int norm, rule;
  double level, floor, ceiling;
  int pixel, channels_last, corners;

  bool binary() const { return rule >= FIXED; }
  Index reach() const { return (dimension - 1) * delay; }
  Index pixel_bytes() const { return pixel == FLOAT64 ? 8 : pixel == FLOAT32 ? 4 : 2; }
};

// Calls visit(zero) in the type that the work is done in: double for double pixels, and otherwise float.
template <class Visit>
inline void with_real(const Request& request, Visit visit) {
  request.pixel == FLOAT64 ? visit(0.0) : visit(0.f);
}

// Calls visit(image) with the image as its own type of pixel.
template <class Real, class Visit>
inline void with_pixels(const Request& request, char* image, Visit visit) {
  if constexpr (std::is_same_v<Real, float>) {
    if (request.pixel == BFLOAT16) return visit(reinterpret_cast<BFloat16*>(image));
    if (request.pixel == FLOAT16) return visit(reinterpret_cast<Float16*>(image));
  }
  visit(reinterpret_cast<Real*>(image));
}

// A "measure" is the distance, or under L2 its square: it orders pairs as the distance does, with no root.
template <Norm NORM, class Values>
inline Values first_term(Values gap) {
  return NORM == L2 ? gap * gap : magnitude(gap);
}

template <Norm NORM, class Values>
inline Values add_term(Values measure, Values gap) {
  return NORM == LINF ? larger(measure, magnitude(gap)) : measure + first_term<NORM>(gap);
}

// The usual dimensions are unrolled; 0 stands for the rest.
template <Norm NORM_, int DIMENSION_>
struct Metric {
  static constexpr Norm NORM = NORM_;
  static constexpr int DIMENSION = DIMENSION_;
};

template <class Visit>
inline auto with_norm(const Request& request, Visit visit) {
  if (request.dimension == 1 || request.norm == LINF) return visit(Metric<LINF, 0>());
  return request.norm == L1 ? visit(Metric<L1, 0>()) : visit(Metric<L2, 0>());
}

template <class Visit>
inline auto with_metric(const Request& request, Visit visit) {
  if (request.dimension == 1) return visit(Metric<LINF, 1>());
  if (request.dimension == 3 && request.norm == L2) return visit(Metric<L2, 3>());
  return with_norm(request, visit);
}
