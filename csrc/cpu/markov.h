// The Markov transition field, H M Hᵀ: H holds each window's share of each bin, and M the chances of each step.
#pragma once

#include <numeric>

#include "request.h"
#include "series.h"

enum Strategy { QUANTILE, UNIFORM, NORMAL };

struct Binning {
  Index bins;
  int strategy;
  Index edges;  // for NORMAL, the address of bins - 1 doubles
};

// A sample that ties with an edge must fall where NumPy puts it, so no product may be fused into the sum after it.
inline double rounded(double x) {
  volatile double stored = x;
  return stored;
}

// Calls visit(first, count, values) on blocks of the clamped samples.
template <class Visit>
inline void in_blocks(const Series& series, const Frame frame, Visit visit) {
  double values[256];
  series.typed([&](auto x) {
    for (Index first = 0; first < series.length; first += 256) {
      const int count = int(smaller<Index>(256, series.length - first));
      for (int t = 0; t < count; ++t) values[t] = frame.clamped(x[(first + t) * series.stride]);
      visit(first, count, values);
    }
  });
}

// Puts the samples of the given ranks where a sort would. It is a counting sort that skips all the other buckets.
HOT static void sort_some(const Series& series, const Frame frame, const std::vector<Index>& ranks,
                          std::vector<Index>& starts, std::vector<Index>& places, double* sorted) {
  const Index count = smaller<Index>(series.length, 1 << 12);
  const double low = frame.low * frame.scale, gain = frame.span > 0 ? double(count - 1) / frame.span : 0;
  const auto each = [&](auto visit) {
    in_blocks(series, frame, [&](Index, int count, const double* values) {
      int buckets[256];
      for (int t = 0; t < count; ++t) buckets[t] = int((values[t] * frame.scale - low) * gain);
      for (int t = 0; t < count; ++t) visit(buckets[t], values[t]);
    });
  };
  starts.assign(count + 1, 0), places.assign(count, -1);
  each([&](int bucket, double) { ++starts[bucket + 1]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (const Index rank : ranks) {
    const Index bucket = std::upper_bound(starts.begin(), starts.end(), rank) - starts.begin() - 1;
    places[bucket] = starts[bucket];
  }
  each([&](int bucket, double value) {
    if (places[bucket] >= 0) sorted[places[bucket]++] = value;
  });
  for (Index bucket = 0; bucket < count; ++bucket)
    if (places[bucket] > starts[bucket] + 1) std::sort(sorted + starts[bucket], sorted + places[bucket]);
}

class Edges {
  const Buffer<double> sorted;
  std::vector<Index> ranks, starts, places;

  void at_quantiles(const Series& series, const Frame& frame, Index bins) {
    const auto position = [&](Index k) { return rounded(double(series.length - 1) * (k * (100.0 / bins) / 100)); };
    ranks.clear();
    for (Index k = 1; k < bins; ++k)
      ranks.insert(ranks.end(), {Index(position(k)), smaller(Index(position(k)) + 1, series.length - 1)});
    sort_some(series, frame, ranks, starts, places, sorted);
    // pyts merges edges within 1e-8. That is scaled down for series so small that it would merge them all.
    const double close = smaller((frame.high - frame.low) * 1e-4, 1e-8);
    for (Index k = 1; k < bins; ++k) {
      const double early = sorted[ranks[2 * k - 2]], late = sorted[ranks[2 * k - 1]],
                   weight = position(k) - double(ranks[2 * k - 2]);
      const double edge =
          weight < 0.5 ? early + rounded((late - early) * weight) : late - rounded((late - early) * (1 - weight));
      if (!values.empty() && edge - values.back() <= close) values.pop_back();
      values.push_back(edge);
    }
  }

 public:
  std::vector<double> values;

  explicit Edges(Index longest) : sorted(longest) {}

  void place(const Series& series, const Frame& frame, const Binning& binning) {
    values.clear();
    if (binning.strategy == QUANTILE) return at_quantiles(series, frame, binning.bins);
    for (Index k = 1; k < binning.bins; ++k)
      values.push_back(binning.strategy == NORMAL ? reinterpret_cast<const double*>(binning.edges)[k - 1]
                                                  : frame.low + rounded(k * ((frame.high - frame.low) / binning.bins)));
  }
};

// Counts the steps from bin to bin, (bins, bins), and each window's samples in each bin, (size, bins).
HOT static void tally(const Series& series, const Frame frame, const std::vector<double>& edges, Index bins, Index size,
                      Index* steps, Index* members) {
  Index window = 0, end = window_start(1, size, series.length), last = -1;
  in_blocks(series, frame, [&](Index first, int count, const double* values) {
    Index codes[256] = {};
    if (edges.size() > 64)
      for (int t = 0; t < count; ++t)
        codes[t] = std::lower_bound(edges.begin(), edges.end(), values[t]) - edges.begin();
    else
      for (const double edge : edges)
        for (int t = 0; t < count; ++t) codes[t] += edge < values[t];
    for (int t = 0; t < count; last = codes[t++]) {
      if (first + t == end) end = window_start(++window + 1, size, series.length);
      ++members[window * bins + codes[t]];
      if (last >= 0) ++steps[last * bins + codes[t]];
    }
  });
}

// Row k of `sums` becomes the mean of the rows of `terms`, each taken counts[k][its number] times. Most counts are 0.
template <class Real, class Out>
inline void mix(const Index* counts, Index rows, Index bins, const Real* terms, Index pitch, Real* sum, Out* sums,
                Index width) {
  for (Index k = 0; k < rows; ++k, counts += bins) {
    const Real unit = 1 / Real(larger<Index>(std::accumulate(counts, counts + bins, Index(0)), 1));
    for (Index j = 0; j < pitch; j += LANES_OF<Real>) store(sum + j, Vector<Real>{});
    for (Index bin = 0; bin < bins; ++bin)
      if (const Real share = Real(counts[bin]) * unit)
        for (Index j = 0; j < pitch; j += LANES_OF<Real>)
          store(sum + j, load(sum + j) + share * load(terms + bin * pitch + j));
    write_row(sums + k * width, width, [&](Index j) { return load(sum + j); });
  }
}

// `scratch` has room for 2 bins + 1 rows of whole vectors.
template <class Real>
HOT static void write_markov(const Index* steps, const Index* members, Index bins, const Request& request, bool bad,
                             Real* scratch, char* image) {
  const Index size = request.size, pitch = whole_vectors(size);
  Real *shares = scratch, *reached = shares + bins * pitch, *sum = reached + bins * pitch;
  std::fill_n(shares, bins * pitch, Real(0));
  for (Index j = 0; j < size; ++j) {
    const Index* counts = members + j * bins;
    const Real unit = 1 / Real(std::accumulate(counts, counts + bins, Index(0)));
    for (Index bin = 0; bin < bins; ++bin) shares[bin * pitch + j] = Real(counts[bin]) * unit;
  }
  mix(steps, bins, bins, shares, pitch, sum, reached, pitch);
  if (bad) std::fill_n(reached, bins * pitch, Real(NAN));
  with_pixels<Real>(request, image, [&](auto* out) { mix(members, size, bins, reached, pitch, sum, out, size); });
}

template <class Real>
inline void paint_markov(const Batch& batch, const Request& request, const Binning& binning, char* out, int threads) {
  const Index count = batch.samples * batch.channels, size = request.size, bins = binning.bins;
  const double work = double(size) * double(size) + 8.0 * double(batch.length);
  in_parts(count, int(smaller<Index>(threads_for(double(count) * work, threads), count)),
           [&](int, Index first, Index last) {
             const Buffer<Real> scratch((2 * bins + 1) * whole_vectors(size));
             std::vector<Index> steps, members;
             Edges edges(batch.length);
             for (Index index = first; index < last; ++index) {
               const Series series = batch[index];
               const Frame frame(series, 1);
               edges.place(series, frame, binning);
               steps.assign(bins * bins, 0), members.assign(size * bins, 0);
               tally(series, frame, edges.values, bins, size, steps.data(), members.data());
               write_markov<Real>(steps.data(), members.data(), bins, request, frame.bad, scratch,
                                  out + index * size * size * request.pixel_bytes());
             }
           });
}
