// Thresholds that depend on the data: the largest of a series' distances, or a percentile of them.
//
// Partitioning all pairs at a pivot takes five vector instructions and stores nothing. A search by
// interpolation between partitions closes in on the percentile. As soon as the candidates are few
// enough, they are kept in a list, and the search goes on there.
#pragma once

#include "bracket.h"

// Rounding must not split a tie at a threshold. backends/interface.py has the same constants.
constexpr double TIE_SHARE = 0x1p-18;
constexpr double WIDE_TIE_SHARE = 0x1p-22;
constexpr double WIDE_SCALE = 0x1p-24;

struct Partition {
  Index count = 0;           // of the distances that are at most the pivot
  float below = 0;           // the largest of those
  float above = float(INF);  // the smallest of the others

  void merge(const Partition& other) {
    count += other.count;
    below = maximum(below, other.below);
    above = minimum(above, other.above);
  }
};

// Measures each distance's bits from just past the pivot. Those at or under the pivot wrap around,
// which sets their top bit and makes the nearest of them the largest offset of all.
class PartitionCounter {
 public:
  explicit PartitionCounter(float pivot) : past_pivot(to_bits(pivot) + 1) {}

  void add(Floats distances) {
    const Bits offsets = Bits(distances) - past_pivot;
    counts += offsets >> 31;
    largest = maximum(largest, offsets);
    smallest = minimum(smallest, offsets);
  }

  Partition result() const {
    const std::uint32_t largest_offset = reduce_max(largest);
    const std::uint32_t smallest_offset = reduce_min(smallest);
    Partition partition;
    // Lanes count up to 2^31 each, so their halves are summed apart.
    partition.count = (Index(reduce_sum(counts >> 16)) << 16) + reduce_sum(counts & 0xffff);
    if (largest_offset >> 31) {
      partition.below = from_bits(largest_offset + past_pivot);
    }
    if (!(smallest_offset >> 31)) {
      partition.above = from_bits(smallest_offset + past_pivot);
    }
    return partition;
  }

 private:
  const std::uint32_t past_pivot;
  Bits counts = {};
  Bits largest = {};
  Bits smallest = ~Bits{};
};

// A thread takes every `parts`-th strip, which evens out the work.
KERNEL static Partition partition_pairs(const Pairs& pairs, Index part, int parts, float pivot) {
  Partition partition;
  dispatch_metric(pairs.config, [&](auto metric) {
    for (Index strip = part; strip < pairs.strips(); strip += parts) {
      PartitionCounter counter(pivot);
      pairs.for_each_row<decltype(metric)>(strip, [&](Floats values) { counter.add(values); });
      partition.merge(counter.result());
    }
  });
  return partition;
}

// These three write a list, and return its end. They may write a vector past it.
KERNEL static float* list_all_pairs(const Pairs& pairs, float* list) {
  dispatch_metric(pairs.config, [&](auto metric) {
    for (Index strip = 0; strip < pairs.strips(); ++strip) {
      pairs.for_each_row<decltype(metric)>(strip, [&](Floats values) {
        store(list, values);
        list += LANES<float>;
      });
    }
  });
  return list;
}

KERNEL static float* list_pairs_between(const Pairs& pairs, Index part, int parts, float low,
                                        float high, float* list) {
  dispatch_metric(pairs.config, [&](auto metric) {
    for (Index strip = part; strip < pairs.strips(); strip += parts) {
      pairs.for_each_row<decltype(metric)>(strip, [&](Floats values) {
        list += store_between(list, values, broadcast(low), broadcast(high));
      });
    }
  });
  return list;
}

KERNEL static float* keep_between(float* list, const float* end, float low, float high) {
  float* kept_end = list;
  for (const float* next = list; next < end; next += LANES<float>) {
    kept_end += store_between(kept_end, load(next), broadcast(low), broadcast(high));
  }
  return kept_end;
}

// Reads up to two vectors past the end. Two counters hide the latency of each other's updates.
KERNEL static Partition partition_list(const float* list, const float* end, float pivot) {
  PartitionCounter even(pivot);
  PartitionCounter odd(pivot);
  for (; list < end; list += 2 * LANES<float>) {
    even.add(load(list));
    odd.add(load(list + LANES<float>));
  }
  Partition partition = even.result();
  partition.merge(odd.result());
  return partition;
}

// The distances among which the answer lies: listed if they are few, and otherwise recomputed.
class Candidates {
 public:
  static constexpr Index MAX_LISTED = 1 << 17;

  // `storage` is for the list. The caller keeps it from one series to the next.
  Candidates(const Pairs& pairs, int threads, std::vector<float>& storage)
      : pairs(pairs), parts(pairs.useful_parts(threads)), storage(storage), count(pairs.count()) {
    if (pairs.config.rule == Rule::POINT && pairs.padded_count() <= MAX_LISTED) {
      allocate_list(pairs.padded_count());
      set_end(list_all_pairs(pairs, list));
    }
  }

  // Its count includes the distances that were dropped as too small.
  Partition partition(float pivot) const {
    if (list) {
      Partition partition = partition_list(list, end, pivot);
      partition.count += dropped_below;
      return partition;
    }
    return parallel_reduce<Partition>(parts, parts, [&](Index part, Index) {
      return partition_pairs(pairs, part, parts, pivot);
    });
  }

  // Drops all but the `remaining` distances in [low, high], if that saves more than it costs.
  void narrow(float low, float high, Index below, Index remaining) {
    if (remaining > MAX_LISTED || 4 * remaining > count || count <= 8 * LANES<float>) {
      return;
    }
    if (list) {
      set_end(keep_between(list, end, low, high));
    } else {
      list_from_pairs(low, high, remaining);
    }
    dropped_below = below;
    count = remaining;
  }

 private:
  static constexpr int PADDING = 2 * LANES<float>;

  void allocate_list(Index capacity) {
    storage.resize(maximum<std::size_t>(storage.size(), capacity + PADDING + LANES<float>));
    const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(storage.data());
    list = reinterpret_cast<float*>(round_up(address, VECTOR_BYTES));
  }

  void set_end(float* new_end) {
    end = new_end;
    std::fill_n(end, PADDING, float(INF));
  }

  void list_from_pairs(float low, float high, Index remaining) {
    allocate_list(remaining);
    float* filled = list;
    parallel_for(parts, parts, [&](int part, Index, Index) {
      const Buffer<float> found(remaining);
      float* found_end = list_pairs_between(pairs, part, parts, low, high, found.data());
#pragma omp critical
      filled = std::copy(found.data(), found_end, filled);
    });
    set_end(filled);
  }

  const Pairs& pairs;
  const int parts;
  std::vector<float>& storage;
  Index count;
  Index dropped_below = 0;
  float* list = nullptr;
  float* end = nullptr;
};

// The reduced distance of the given rank. The search is regula falsi in its Illinois form, on the
// number of distances up to a pivot.
inline float select_rank(Candidates& candidates, Index rank, Bracket bracket, bool is_squared) {
  constexpr int INTERPOLATED_STEPS = 12;
  // Thresholds this many floats apart are the same, once they are widened to keep ties.
  constexpr int TOLERANCE = 4;
  const auto distance = [&](double reduced) { return is_squared ? std::sqrt(reduced) : reduced; };

  auto [low, high, count_below_low, count_up_to_high] = bracket;
  const double target = rank + 0.5;
  double low_error = target - count_below_low;
  double high_error = count_up_to_high - target;
  int last_moved = 0;  // -1 for the low end, and 1 for the high end
  for (int step = 0; to_bits(high) - to_bits(low) > TOLERANCE; ++step) {
    candidates.narrow(low, high, count_below_low, count_up_to_high - count_below_low);
    const double weight = low_error / (low_error + high_error);
    const double guess = distance(low) + (distance(high) - distance(low)) * weight;
    std::int32_t pivot = to_bits(float(is_squared ? guess * guess : guess));
    if (step > INTERPOLATED_STEPS && step % 2 == 1) {
      // Bisection ends the search, whatever the data.
      pivot = to_bits(low) + (to_bits(high) - to_bits(low)) / 2;
    }
    pivot = std::clamp(pivot, to_bits(low), to_bits(high) - 1);

    const Partition partition = candidates.partition(from_bits(pivot));
    if (partition.count == rank) {
      return partition.above;
    }
    if (partition.count == rank + 1) {
      return partition.below;
    }
    if (partition.count > rank) {
      high = partition.below;
      count_up_to_high = partition.count;
      high_error = partition.count - target;
      low_error /= last_moved == 1 ? 2 : 1;
      last_moved = 1;
    } else {
      low = partition.above;
      count_below_low = partition.count;
      low_error = target - partition.count;
      high_error /= last_moved == -1 ? 2 : 1;
      last_moved = -1;
    }
  }
  return high;
}

// Holds the memory that one series can leave to the next.
class ThresholdFinder {
 public:
  // The largest reduced distance that recurs, at unit scale.
  double reduced_threshold(const Series& series, const Scaling& scaling, const KernelConfig& config,
                           int threads) {
    double threshold = config.threshold * scaling.scale;
    if (config.searches_threshold()) {
      threshold = find(series, scaling, config, threads);
    }
    threshold *= 1 + TIE_SHARE;
    if (series.is_float64 && scaling.scale <= WIDE_SCALE) {
      threshold += WIDE_TIE_SHARE;
    }
    return config.norm == Norm::L2 ? threshold * threshold : threshold;
  }

 private:
  static constexpr Index MIN_PAIRS_FOR_SAMPLING = 1 << 21;

  // The distance, at unit scale, that "point" or "distance" sets as the threshold.
  double find(const Series& series, const Scaling& scaling, const KernelConfig& config,
              int threads) {
    if (scaling.is_constant()) {
      return 0;
    }
    const Pairs pairs = pairs_builder.build(series, scaling, config);
    const Index rank = percentile_rank(pairs);
    if (config.rule == Rule::POINT && rank < 0) {
      return 0;
    }

    // No two states differ by more than 1 in a component, but for rounding.
    const float upper_bound = 1.001f * float(config.norm == Norm::LINF ? 1 : config.dimension);
    const bool is_squared = config.norm == Norm::L2;
    Candidates candidates(pairs, threads, list_storage);
    if (config.rule == Rule::DISTANCE) {
      const double largest = candidates.partition(upper_bound).below;
      return (is_squared ? std::sqrt(largest) : largest) * (config.threshold / 100);
    }
    Bracket bracket = {0, upper_bound, 0, pairs.count()};
    if (pairs.count() >= MIN_PAIRS_FOR_SAMPLING) {
      bracket = narrow_by_sampling(pairs, rank, bracket, pairs.useful_parts(threads));
    }
    const double selected = select_rank(candidates, rank, bracket, is_squared);
    return is_squared ? std::sqrt(selected) : selected;
  }

  // The percentile's rank among the distinct pairs, or -1 if it falls on the diagonal.
  static Index percentile_rank(const Pairs& pairs) {
    const double last_position = double(pairs.rows) * double(pairs.columns) - 1;
    const Index position = Index(pairs.config.threshold * last_position / 100);
    if (pairs.config.is_cross()) {
      return minimum(position, pairs.count() - 1);
    }
    // Sorted, a series' own distances begin with the diagonal's zeros. The rest come in twos.
    if (position < pairs.rows) {
      return -1;
    }
    return minimum((position - pairs.rows) / 2, pairs.count() - 1);
  }

  PairsBuilder pairs_builder;
  std::vector<float> list_storage;
};
