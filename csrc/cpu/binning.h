// The edges of the bins that a Markov transition field sorts a series' values into.
//
// A sample that ties with an edge must fall where NumPy puts it, so edges are computed as NumPy
// computes them, operation for operation.
#pragma once

#include "series.h"

enum class Strategy : Index { QUANTILE, UNIFORM, NORMAL };

// backends/native.py declares the same structure.
struct Binning {
  Index bins;
  Strategy strategy;
  const double* normal_edges;  // bins - 1 of them, for NORMAL
};

constexpr int BLOCK_LENGTH = 256;

// Calls visit(start, count, values) on consecutive blocks of the clamped samples.
template <class Visit>
inline void for_each_block(const Series& series, const Scaling scaling, Visit visit) {
  alignas(VECTOR_BYTES) double values[BLOCK_LENGTH];
  for (Index start = 0; start < series.length; start += BLOCK_LENGTH) {
    const int count = int(minimum<Index>(BLOCK_LENGTH, series.length - start));
    series.dispatch([&](auto samples) {
      const Index stride = series.stride;
      for (int t = 0; t < count; ++t) {
        values[t] = scaling.clamped(samples[(start + t) * stride]);
      }
    });
    visit(start, count, values);
  }
}

// Finds order statistics with a bucket sort that skips the buckets in which none of them lies.
class OrderStatistics {
 public:
  explicit OrderStatistics(Index max_length) : sorted(max_length) {}

  // Returns an array in which the given ranks hold what they would after a sort.
  KERNEL const double* find(const Series& series, const Scaling& scaling,
                            const std::vector<Index>& ascending_ranks) {
    bucket_count = minimum(series.length, MAX_BUCKETS);
    counts.assign(bucket_count, 0);
    Index* const sizes = counts.data();
    for_each_sample(series, scaling, [=](int bucket, double) { ++sizes[bucket]; });

    next_places.assign(bucket_count, SKIPPED);
    wanted.clear();
    Index bucket = -1;
    Index bucket_end = 0;
    for (const Index rank : ascending_ranks) {
      if (rank < bucket_end) {
        continue;
      }
      while (bucket_end <= rank) {
        bucket_end += counts[++bucket];
      }
      next_places[bucket] = bucket_end - counts[bucket];
      wanted.push_back(bucket);
    }

    double* values = sorted.data();
    Index* const places = next_places.data();
    for_each_sample(series, scaling, [=](int bucket, double value) {
      if (places[bucket] != SKIPPED) {
        values[places[bucket]++] = value;
      }
    });
    for (const Index bucket : wanted) {
      double* end = values + next_places[bucket];
      sort(end - counts[bucket], end);
    }
    return values;
  }

 private:
  static constexpr Index MAX_BUCKETS = 1 << 12;
  static constexpr Index SKIPPED = -1;

  __attribute__((noinline)) static void sort(double* begin, double* end) { std::sort(begin, end); }

  template <class Visit>
  void for_each_sample(const Series& series, const Scaling& scaling, Visit visit) const {
    const double scale = scaling.scale;
    const double scaled_low = scaling.low * scale;
    const double buckets_per_unit = scaling.is_constant() ? 0 : (bucket_count - 1) / scaling.span;
    for_each_block(series, scaling, [&](Index, int count, const double* values) {
      int buckets[BLOCK_LENGTH];
      for (int t = 0; t < count; ++t) {
        buckets[t] = int((values[t] * scale - scaled_low) * buckets_per_unit);
      }
#pragma GCC unroll 4
      for (int t = 0; t < count; ++t) {
        visit(buckets[t], values[t]);
      }
    });
  }

  const Buffer<double> sorted;
  Index bucket_count = 0;
  std::vector<Index> counts;
  std::vector<Index> next_places;
  std::vector<Index> wanted;
};

// Holds the memory that one series can leave to the next.
class EdgeFinder {
 public:
  EdgeFinder(const Binning& binning, Index max_length)
      : binning(binning), order_statistics(max_length) {}

  const std::vector<double>& find(const Series& series, const Scaling& scaling) {
    edges.clear();
    if (binning.strategy == Strategy::QUANTILE) {
      add_quantiles(series, scaling);
    } else if (binning.strategy == Strategy::NORMAL) {
      edges.assign(binning.normal_edges, binning.normal_edges + binning.bins - 1);
    } else {
      const double bin_width = (scaling.high - scaling.low) / binning.bins;
      for (Index k = 1; k < binning.bins; ++k) {
        edges.push_back(scaling.low + k * bin_width);
      }
    }
    return edges;
  }

 private:
  void place_quantiles(Index length) {
    current_length = length;
    positions.clear();
    ranks.clear();
    for (Index k = 1; k < binning.bins; ++k) {
      const double percent = k * (100.0 / binning.bins);
      const double position = double(length - 1) * (percent / 100);
      positions.push_back(position);
      ranks.push_back(Index(position));
      ranks.push_back(minimum(Index(position) + 1, length - 1));
    }
  }

  void add_quantiles(const Series& series, const Scaling& scaling) {
    if (series.length != current_length) {
      place_quantiles(series.length);
    }
    const double* sorted = order_statistics.find(series, scaling, ranks);
    // pyts merges edges within 1e-8. That is scaled down for series so small that all would merge.
    const double merge_distance = minimum((scaling.high - scaling.low) * 1e-4, 1e-8);
    for (std::size_t k = 0; k < positions.size(); ++k) {
      const double lower = sorted[ranks[2 * k]];
      const double upper = sorted[ranks[2 * k + 1]];
      const double weight = positions[k] - double(ranks[2 * k]);
      const double gap = upper - lower;
      const double edge = weight < 0.5 ? lower + gap * weight : upper - gap * (1 - weight);
      if (!edges.empty() && edge - edges.back() <= merge_distance) {
        edges.pop_back();
      }
      edges.push_back(edge);
    }
  }

  const Binning& binning;
  OrderStatistics order_statistics;
  Index current_length = 0;
  std::vector<double> positions;
  std::vector<Index> ranks;  // the two around each position
  std::vector<double> edges;
};

// Sets each value's bin: the number of edges below it.
inline void digitize(const std::vector<double>& edges, const double* values, int count,
                     Index* bins) {
  constexpr std::size_t MAX_LINEAR_SEARCH = 64;
  if (edges.size() > MAX_LINEAR_SEARCH) {
    for (int t = 0; t < count; ++t) {
      bins[t] = std::lower_bound(edges.begin(), edges.end(), values[t]) - edges.begin();
    }
    return;
  }
  // Several vectors share each pass over the edges. A block has room for the last of them.
  constexpr int VECTORS = 4;
  for (int t = 0; t < count; t += VECTORS * LANES<double>) {
    Vector<Index> below[VECTORS] = {};
    for (const double edge : edges) {
      for (int k = 0; k < VECTORS; ++k) {
        below[k] = edge < load(values + t + k * LANES<double>) ? below[k] + 1 : below[k];
      }
    }
    for (int k = 0; k < VECTORS; ++k) {
      store_as(bins + t + k * LANES<double>, below[k]);
    }
  }
}
