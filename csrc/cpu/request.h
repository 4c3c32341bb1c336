// What to paint, and how two states are compared.
#pragma once

#include "simd.h"

enum Norm { L1, L2, LINF };
enum Rule { RAW, NORMALIZED, FIXED, POINT, DISTANCE };
enum Pixel { FLOAT32, BFLOAT16, FLOAT16 };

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
};

// A "measure" is the distance, or under L2 its square: it orders pairs as the distance does, with no root.
template <Norm NORM>
inline Floats first_term(Floats gap) {
  return NORM == L2 ? gap * gap : magnitude(gap);
}

template <Norm NORM>
inline Floats add_term(Floats measure, Floats gap) {
  return NORM == LINF ? larger(measure, magnitude(gap)) : measure + first_term<NORM>(gap);
}

// The usual dimensions are unrolled; 0 stands for the rest.
template <Norm NORM_, int DIMENSION_>
struct Metric {
  static constexpr Norm NORM = NORM_;
  static constexpr int DIMENSION = DIMENSION_;
};

template <class Visit>
inline auto with_metric(const Request& request, Visit visit) {
  if (request.dimension == 1) return visit(Metric<LINF, 1>());
  if (request.norm == L1) return visit(Metric<L1, 0>());
  if (request.norm == LINF) return visit(Metric<LINF, 0>());
  return request.dimension == 3 ? visit(Metric<L2, 3>()) : visit(Metric<L2, 0>());
}
