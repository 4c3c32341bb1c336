// Reading series, and bringing them to unit scale.
#pragma once

#include <cmath>
#include <limits>

#include "parallel.h"

constexpr double INF = std::numeric_limits<double>::infinity();

struct Series {
  const char* data;
  bool is_float64;  // otherwise float32
  Index length;
  Index stride;
  bool has_valid_length;
  const double* data_range;  // low and high, or null

  // Returns visit(samples), with the samples in their own type.
  template <class Visit>
  auto dispatch(Visit visit) const {
    if (is_float64) {
      return visit(reinterpret_cast<const double*>(data));
    }
    return visit(reinterpret_cast<const float*>(data));
  }
};

// A tensor of shape (batch_size, channels, length). backends/native.py declares the same structure.
struct Batch {
  const char* data;
  Index element_bytes;
  Index batch_size;
  Index channels;
  Index length;
  Index batch_stride;
  Index channel_stride;
  Index time_stride;
  const Index* lengths;  // (batch_size,), or null
  Index min_length;
  const double* data_ranges;  // (data_range_count, 2), which the series take in turn; or null
  Index data_range_count;

  Index series_count() const { return batch_size * channels; }

  Series operator[](Index index) const {
    const Index item = index / channels;
    const Index channel = index % channels;
    Series series;
    series.data = data + (item * batch_stride + channel * channel_stride) * element_bytes;
    series.is_float64 = element_bytes == 8;
    series.stride = time_stride;
    series.has_valid_length = !lengths || (min_length <= lengths[item] && lengths[item] <= length);
    series.length = lengths && series.has_valid_length ? lengths[item] : length;
    series.data_range = data_ranges ? data_ranges + 2 * (index % data_range_count) : nullptr;
    return series;
  }
};

struct Range {
  double low = INF;
  double high = -INF;  // infinite if any sample is not finite

  void merge(Range other) {
    low = minimum(low, other.low);
    high = maximum(high, other.high);
  }
};

template <class Sample>
KERNEL Range minmax(const Sample* samples, Index stride, Index begin, Index end) {
  if (stride != 1 || end - begin < LANES<Sample>) {
    Range range;
    for (Index t = begin; t < end; ++t) {
      const double sample = samples[t * stride];
      range.merge({sample, std::isfinite(sample) ? sample : INF});
    }
    return range;
  }
  // Starting from the last vector covers the samples that the loop leaves over.
  Vector<Sample> low = load(samples + end - LANES<Sample>);
  Vector<Sample> high = low;
  Vector<Sample> zero_if_finite = low * 0;
  for (Index t = begin; t + LANES<Sample> < end; t += LANES<Sample>) {
    const Vector<Sample> next = load(samples + t);
    low = minimum(low, next);
    high = maximum(high, next);
    zero_if_finite += next * 0;
  }
  return {reduce_min(low), reduce_sum(zero_if_finite) == 0 ? reduce_max(high) : INF};
}

// Samples are clamped, multiplied by a power of two and shifted by a round number. None of that
// rounds, so ties stay ties. The results lie within about ±1, so their squares neither overflow nor
// lose the detail of a series with a large offset.
struct Scaling {
  bool is_valid;  // false if a sample, the length or the data range is bad
  double low = 0;
  double high = 0;
  double scale = 0;  // stays 0 for a constant or invalid series
  double origin = 0;
  double span = 0;  // high - low, after scaling

  Scaling(const Series& series, int threads) {
    const int parts = useful_threads(series.length / 4.0, threads);
    Range range = parallel_reduce<Range>(series.length, parts, [&](Index begin, Index end) {
      return series.dispatch([&](auto x) { return minmax(x, series.stride, begin, end); });
    });
    is_valid = series.has_valid_length && range.high < INF;
    if (series.data_range) {
      range = {series.data_range[0], series.data_range[1]};
      is_valid &= -INF < range.low && range.low < range.high && range.high < INF;
    }
    if (!is_valid) {
      return;
    }
    low = range.low;
    high = range.high;
    if (low == high) {
      return;
    }
    const double half_range = maximum(high / 2 - low / 2, 0x1p-1000);
    scale = std::ldexp(0.25, -std::ilogb(half_range));
    span = high * scale - low * scale;
    origin = std::trunc(scaled(0) * 256) / 256;
  }

  bool is_constant() const { return scale == 0; }

  // These two turn NaN into `low`.
  double clamped(double sample) const { return minimum(maximum(sample, low), high); }
  Doubles clamped(Doubles samples) const {
    return minimum(maximum(samples, broadcast(low)), broadcast(high));
  }

  double scaled(double sample) const { return clamped(sample) * scale; }
};
