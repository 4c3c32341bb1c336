// A narrow range around a percentile of a long series' distances, from one pass over its pairs.
//
// As in Floyd and Rivest's selection, a random sample gives two distances that almost surely lie on
// either side of the percentile. The few pairs between them then go into a fine histogram.
#pragma once

#include <random>

#include "pairs.h"

// Non-negative floats are in the same order as their bits.
inline std::int32_t to_bits(float value) { return load_as<std::int32_t>(&value); }
inline float from_bits(std::int32_t bits) { return load_as<float>(&bits); }

// A range of reduced distances that holds the wanted one, with exact counts of the pairs.
struct Bracket {
  float low;
  float high;
  Index count_below_low;
  Index count_up_to_high;
};

KERNEL static std::vector<float> sample_distances(const Pairs& pairs, Index vector_count) {
  std::vector<float> distances(vector_count * LANES<float>);
  std::minstd_rand random;
  const float* column_samples = pairs.samples + pairs.config.column_start;
  dispatch_norm(pairs.config, [&](auto metric) {
    for (Index first = 0; first < vector_count * LANES<float>; first += LANES<float>) {
      Index rows[LANES<float>];
      Index columns[LANES<float>];
      for (int lane = 0; lane < LANES<float>; ++lane) {
        rows[lane] = random() % std::uint32_t(pairs.rows);
        columns[lane] = random() % std::uint32_t(pairs.columns);
      }
      Floats reduced = {};
      for (Index k = 0; k < pairs.config.dimension; ++k) {
        const Index delay = k * pairs.config.time_delay;
        const Floats difference = generic::gather(pairs.samples + delay, rows) -
                                  generic::gather(column_samples + delay, columns);
        reduced = metric.extend(reduced, difference);
      }
      store(&distances[first], reduced);
    }
  });
  return distances;
}

// The distances in [low, high], in bins that each span the same number of floats.
struct DistanceHistogram {
  static constexpr int BINS = 1 << 13;

  Index count_below_low = 0;
  std::vector<Index> bins = std::vector<Index>(BINS);

  // A distance's bin is how far its bits lie past those of `low`, shifted by this.
  static int shift_for(float low, float high) {
    int shift = 0;
    while ((to_bits(high) - to_bits(low)) >> shift >= BINS) {
      ++shift;
    }
    return shift;
  }

  void merge(const DistanceHistogram& other) {
    count_below_low += other.count_below_low;
    for (int bin = 0; bin < BINS; ++bin) {
      bins[bin] += other.bins[bin];
    }
  }
};

KERNEL static DistanceHistogram count_pairs_between(const Pairs& pairs, Index part, int parts,
                                                    float low, float high) {
  constexpr int BUFFERED = 1024;
  DistanceHistogram histogram;
  const int shift = DistanceHistogram::shift_for(low, high);
  float buffer[BUFFERED + LANES<float>];
  float* end = buffer;
  const auto empty_buffer = [&] {
    for (; end > buffer; --end) {
      ++histogram.bins[(to_bits(end[-1]) - to_bits(low)) >> shift];
    }
  };
  dispatch_metric(pairs.config, [&](auto metric) {
    for (Index strip = part; strip < pairs.strips(); strip += parts) {
      Ints below_low = {};
      pairs.for_each_row<decltype(metric)>(strip, [&](Floats values) {
        below_low = values < low ? below_low + 1 : below_low;
        end += store_between(end, values, broadcast(low), broadcast(high));
        if (end >= buffer + BUFFERED) {
          empty_buffer();
        }
      });
      for (int lane = 0; lane < LANES<float>; ++lane) {
        histogram.count_below_low += below_low[lane];
      }
    }
  });
  empty_buffer();
  return histogram;
}

// Narrows a bracket of all the pairs. If the sample misleads, the bracket is wide, but still right.
inline Bracket narrow_by_sampling(const Pairs& pairs, Index rank, Bracket all, int parts) {
  constexpr double DEVIATIONS = 4;
  const Index wanted_size = std::clamp<Index>(pairs.count() / 4096, 1 << 12, 1 << 20);
  std::vector<float> sample = sample_distances(pairs, wanted_size / LANES<float>);
  const double size = double(sample.size());
  const double share = double(rank) / double(pairs.count());
  const double margin = DEVIATIONS * (std::sqrt(size * share * (1 - share)) + 1);
  const auto sample_at = [&](double position) {
    std::nth_element(sample.begin(), sample.begin() + Index(position), sample.end());
    return sample[Index(position)];
  };
  const float low = share * size < margin ? all.low : sample_at(share * size - margin);
  const float high = share * size + margin >= size ? all.high : sample_at(share * size + margin);

  const auto histogram = parallel_reduce<DistanceHistogram>(parts, parts, [&](Index part, Index) {
    return count_pairs_between(pairs, part, parts, low, high);
  });
  Index count = histogram.count_below_low;
  const int shift = DistanceHistogram::shift_for(low, high);
  for (int bin = 0; bin < DistanceHistogram::BINS && count <= rank; ++bin) {
    if (rank < count + histogram.bins[bin]) {
      const std::int32_t first = to_bits(low) + (bin << shift);
      const std::int32_t last = minimum(first + (1 << shift) - 1, to_bits(high));
      return {from_bits(first), from_bits(last), count, count + histogram.bins[bin]};
    }
    count += histogram.bins[bin];
  }
  return all;
}
