// What to compute. backends/native.py declares the same structure, field for field.
#pragma once

#include "simd.h"

enum class Norm : Index { L1, L2, LINF };

// How a distance becomes a pixel.
enum class Rule : Index { RAW, NORMALIZED, FIXED, POINT, DISTANCE };

enum class PixelType : Index { FLOAT32, BFLOAT16, FLOAT16, FLOAT64 };

struct KernelConfig {
  Index height;
  Index width;  // differs from the height only in a cross plot
  Index field_count;
  Index gasf_plane;  // each field's place among a series' planes, or -1
  Index gadf_plane;
  Index rp_plane;
  Index dimension;
  Index time_delay;
  Index column_start;  // in a cross plot, the sample at which the columns' series begins; else 0
  Norm norm;
  Rule rule;
  double threshold;  // a distance for FIXED, and a percentage for POINT and DISTANCE
  double sample_low;
  double sample_high;
  PixelType pixel_type;
  Index channels_last;
  Index corners;  // if true, each 2 x 2 block holds the four values that a pixel would interpolate
  Index overlapping;  // the windows of a Markov field

  bool has_angles() const { return gasf_plane >= 0 || gadf_plane >= 0; }
  bool has_recurrence() const { return rp_plane >= 0; }
  bool is_cross() const { return column_start > 0; }
  bool is_binary() const { return rule >= Rule::FIXED; }
  bool searches_threshold() const { return rule >= Rule::POINT; }

  // Samples from a state's first component to its last.
  Index embedding_span() const { return (dimension - 1) * time_delay; }

  // The states behind a plot's columns and its rows, for a series of this length.
  Index column_states(Index length) const { return length - column_start - embedding_span(); }
  Index row_states(Index length) const {
    return (is_cross() ? column_start : length) - embedding_span();
  }

  Index pixel_bytes() const {
    switch (pixel_type) {
      case PixelType::FLOAT64:
        return 8;
      case PixelType::FLOAT32:
        return 4;
      default:
        return 2;
    }
  }
};
