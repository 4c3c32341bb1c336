// Reading series: their extremes, their window means, and the frame that brings them to unit scale.
#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "parallel.h"

constexpr double INF = std::numeric_limits<double>::infinity();

struct Series {
  const char* data;
  bool wide;  // float64, else float32
  Index length, stride;
  bool valid;  // false for a bad entry of `lengths`
  const double* bounds;

  template <class Visit>
  auto typed(Visit visit) const {
    return wide ? visit(reinterpret_cast<const double*>(data)) : visit(reinterpret_cast<const float*>(data));
  }
};

// A (samples, channels, length) tensor, with optional lengths (samples) and bounds (bound_count, 2).
struct Batch {
  Index data, wide, samples, channels, length, sample_stride, channel_stride, time_stride;
  Index lengths, shortest, bounds, bound_count;

  Series operator[](Index index) const {
    const Index sample = index / channels, start = sample * sample_stride + index % channels * channel_stride;
    const Index own = lengths ? reinterpret_cast<const Index*>(lengths)[sample] : length;
    const bool valid = !lengths || (shortest <= own && own <= length);
    return {reinterpret_cast<const char*>(data) + start * (wide ? 8 : 4),
            bool(wide),
            valid ? own : length,
            time_stride,
            valid,
            bounds ? reinterpret_cast<const double*>(bounds) + 2 * (index % bound_count) : nullptr};
  }
};

struct Range {
  double low = INF, high = -INF;  // high is infinite if any sample is not finite

  void add(Range other) { low = smaller(low, other.low), high = larger(high, other.high); }
};

template <class Sample>
Range extremes(const Sample* x, Index stride, Index first, Index last) {
  constexpr int LANES = LANES_OF<Sample>;
  Range range;
  if (stride == 1 && last - first >= LANES) {
    Vector<Sample> low = load(x + first), high = low, poison = {};
    for (; first + LANES <= last; first += LANES) {
      const Vector<Sample> next = load(x + first);
      low = smaller(low, next), high = larger(high, next), poison += next * 0;
    }
    for (int lane = 0; lane < LANES; ++lane) range.add({low[lane], poison[lane] == 0 ? high[lane] : INF});
  }
  for (; first < last; ++first) {
    const double next = x[first * stride];
    range.add({next, std::isfinite(next) ? next : INF});
  }
  return range;
}

HOT static Range extremes(const Series& series, Index first, Index last) {
  return series.typed([&](auto x) { return extremes(x, series.stride, first, last); });
}

// Samples are clamped, multiplied by a power of two and shifted by a round number. None of that rounds, so ties
// stay ties, and the results lie within about ±1, so squares neither overflow nor lose an offset series' detail.
struct Frame {
  double low, high, scale = 0, origin = 0, span = 0;  // scale 0: a constant series
  bool bad;

  Frame(const Series& series, int threads) {
    Range range = reduce_parts<Range>(series.length, threads_for(series.length / 4.0, threads),
                                      [&](Index first, Index last) { return extremes(series, first, last); });
    bad = !series.valid || range.high == INF;
    if (series.bounds) {
      range = {series.bounds[0], series.bounds[1]};
      bad |= !(-INF < range.low && range.low < range.high && range.high < INF);
    }
    low = bad ? 0 : range.low, high = bad ? 0 : range.high;
    if (low == high) return;
    scale = std::ldexp(0.25, -std::ilogb(larger(high / 2 - low / 2, 0x1p-1000)));
    span = high * scale - low * scale;
    origin = std::trunc(scaled(0) * 256) / 256;
  }

  double clamped(double x) const { return smaller(larger(x, low), high); }  // NaN becomes low
  double scaled(double x) const { return clamped(x) * scale; }
  float state(double x) const { return float(scaled(x) - origin); }
};

// Where a window begins and the one before it ends: rounded down, as numpy.linspace has it.
inline Index window_start(Index window, Index count, Index length) {
  return window == count ? length : Index(window * (double(length) / double(count)));
}

HOT static void window_means(const Series& series, double origin, Index count, Index first, Index last, double* means) {
  series.typed([&](auto x) {
    for (Index window = first; window < last; ++window) {
      const Index start = window_start(window, count, series.length),
                  end = window_start(window + 1, count, series.length);
      constexpr int CHAINS = 16;
      double sum = 0;
      Index t = start;
      if (series.stride == 1 && end - start >= CHAINS) {
        double sums[CHAINS] = {};
        for (; t + CHAINS <= end; t += CHAINS)
          for (int chain = 0; chain < CHAINS; ++chain) sums[chain] += x[t + chain] - origin;
        for (double part : sums) sum += part;
      }
      for (; t < end; ++t) sum += x[t * series.stride] - origin;
      means[window] = series.valid ? sum / double(end - start) : NAN;
    }
  });
}
