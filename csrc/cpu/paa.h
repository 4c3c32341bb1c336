// Piecewise aggregate approximation: the means of consecutive windows.
#pragma once

#include "series.h"

// numpy.linspace(0, total, steps + 1), to the last bit, and rounded down.
class Spread {
 public:
  Spread(Index total, Index steps)
      : total(total), steps(steps), step(double(total) / double(maximum<Index>(steps, 1))) {}

  Index operator[](Index index) const { return index == steps ? total : Index(index * step); }

 private:
  const Index total;
  const Index steps;
  const double step;
};

// Overlapping windows are all as wide, and each shares at most its first sample with the last.
class Windows {
 public:
  Windows(Index length, Index count, bool overlapping)
      : overlapping(overlapping),
        width(ceil_div(length, count)),
        edges(length, count),
        overlaps(width * count - length, count - 1) {}

  Index begin(Index window) const {
    return overlapping ? window * width - overlaps[window] : edges[window];
  }
  Index end(Index window) const { return overlapping ? begin(window) + width : edges[window + 1]; }

 private:
  const bool overlapping;
  const Index width;
  const Spread edges;
  const Spread overlaps;
};

// The sum of `samples - origin` over [begin, end).
template <class Sample>
inline double sum_from_origin(const Sample* samples, Index stride, Index begin, Index end,
                              double origin) {
  constexpr int ACCUMULATORS = 16;
  double sum = 0;
  Index t = begin;
  if (stride == 1 && end - begin >= ACCUMULATORS) {
    double partial_sums[ACCUMULATORS] = {};
    for (; t + ACCUMULATORS <= end; t += ACCUMULATORS) {
      for (int k = 0; k < ACCUMULATORS; ++k) {
        partial_sums[k] += samples[t + k] - origin;
      }
    }
    for (const double partial_sum : partial_sums) {
      sum += partial_sum;
    }
  }
  for (; t < end; ++t) {
    sum += samples[t * stride] - origin;
  }
  return sum;
}

KERNEL static void window_means(const Series& series, double origin, const Windows windows,
                                Index first_window, Index end_window, double* means) {
  series.dispatch([&](auto samples) {
    // Short windows would spend more time on their bounds than on their sums, if those were not
    // found first, in loops of their own that the compiler can vectorise.
    constexpr Index BLOCK = 64;
    Index begins[BLOCK];
    Index ends[BLOCK];
    for (Index first = first_window; first < end_window; first += BLOCK) {
      const Index count = minimum(BLOCK, end_window - first);
      for (Index k = 0; k < count; ++k) {
        begins[k] = windows.begin(first + k);
        ends[k] = windows.end(first + k);
      }
      for (Index k = 0; k < count; ++k) {
        const double sum = sum_from_origin(samples, series.stride, begins[k], ends[k], origin);
        means[first + k] = series.has_valid_length ? sum / double(ends[k] - begins[k]) : NAN;
      }
    }
  });
}

// Writes `count` means for each series, measured from that series' origin.
inline void paa(const Batch& batch, const double* origins, Index count, bool overlapping,
                double* means, int threads) {
  const double work = batch.length / 2.0 + 4.0 * count;
  parallel_items(batch.series_count(), work, threads, [&](Index begin, Index end, int threads) {
    const int parts = useful_threads(work, threads);
    for (Index index = begin; index < end; ++index) {
      const Series series = batch[index];
      const Windows windows(series.length, count, overlapping);
      double* own_means = means + index * count;
      parallel_for(count, parts, [&](int, Index first_window, Index end_window) {
        window_means(series, origins[index], windows, first_window, end_window, own_means);
      });
    }
  });
}
