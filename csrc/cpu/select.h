// Thresholds that depend on the data: the largest of a series' distances, or a percentile of them.
//
// The one primitive splits all pairs at a pivot, which takes five vector instructions and no scattered stores.
// Interpolating between splits finds a percentile in about ten. Non-negative floats order as their bits do.
#pragma once

#include "request.h"
#include "series.h"

// How many measures are at most the pivot, and the nearest one on each side of it.
struct Split {
  Index count = 0;
  float under = 0, over = float(INF);

  void add(const Split& other) {
    count += other.count, under = larger(under, other.under), over = smaller(over, other.over);
  }
};

class Splitter {
  typedef std::uint32_t Bits __attribute__((vector_size(sizeof(Ints))));
  const std::uint32_t start;
  // Counted from just past the pivot, what lies under it wraps around to the top.
  Bits counts = {}, highest = {}, lowest = ~Bits{};

 public:
  explicit Splitter(float pivot) : start(load<std::uint32_t>(&pivot) + 1) {}

  void operator()(Floats measures) {
    const Bits offset = Bits(measures) - start;
    counts += offset >> 31, highest = larger(highest, offset), lowest = smaller(lowest, offset);
  }

  Split result() const {
    Split split;
    const Floats under = Floats(highest + start), over = Floats(lowest + start);
    for (int lane = 0; lane < LANES; ++lane)
      split.add({counts[lane], highest[lane] >> 31 ? under[lane] : 0, lowest[lane] >> 31 ? float(INF) : over[lane]});
    return split;
  }
};

// The distinct pairs of states, diagonal by diagonal: above the main one or, in a cross plot, all of them.
struct Pairs {
  const float* x;
  Index rows, columns, split, dimension, delay;

  Index count() const { return split ? rows * columns : rows * (rows - 1) / 2; }
  Index diagonals() const { return split ? rows + columns - 1 : rows - 1; }

  // Calls visit(i, measures), eight at a time, and gives the diagonal's length. Spare lanes hold infinity.
  template <Norm NORM, int DIMENSION, class Visit>
  Index along(Metric<NORM, DIMENSION>, Index diagonal, Visit visit) const {
    const Index gap = columns - 1 - diagonal, row = larger<Index>(-gap, 0), column = larger<Index>(gap, 0);
    const Index length = smaller(rows - row, columns - column);
    const float *a = x + row, *b = x + split + column;
    const auto measure = [&](Index i) {
      Floats sum = first_term<NORM>(load(a + i) - load(b + i));
      for (Index k = 1; k < (DIMENSION ? DIMENSION : dimension); ++k)
        sum = add_term<NORM>(sum, load(a + i + k * delay) - load(b + i + k * delay));
      return sum;
    };
    Index i = 0;
    for (; i + LANES <= length; i += LANES) visit(i, measure(i));
    visit(i, Ints{0, 1, 2, 3, 4, 5, 6, 7} < int(length - i) ? measure(i) : Floats{} + float(INF));
    return length;
  }
};

// A short series' measures are worth keeping between splits.
HOT static void list_measures(const Pairs pairs, const Request& request, float* measures) {
  with_metric(request, [&](auto metric) {
    for (Index diagonal = 0; diagonal < pairs.diagonals(); ++diagonal)
      measures += pairs.along(metric, diagonal, [&](Index i, Floats vector) { store(measures + i, vector); });
  });
  store(measures, Floats{} + float(INF));
}

HOT static Split split_listed(const float* measures, Index pairs, float pivot) {
  Splitter splitter(pivot);
#pragma GCC unroll 4
  for (Index i = 0; i < pairs; i += LANES) splitter(load(measures + i));
  return splitter.result();
}

// A long one's are recomputed. Threads take every `parts`-th diagonal, which evens out their work.
HOT static Split split_afresh(const Pairs pairs, const Request& request, int part, int parts, float pivot) {
  Split split;
  with_metric(request, [&](auto metric) {
    for (Index diagonal = part; diagonal < pairs.diagonals();) {
      Splitter splitter(pivot);
      for (Index seen = 0; diagonal < pairs.diagonals() && seen < 1 << 30;
           diagonal += parts)  // its counts have 32 bits
        seen += pairs.along(metric, diagonal, [&](Index, Floats vector) { splitter(vector); });
      split.add(splitter.result());
    }
  });
  return split;
}

// The measure with `rank` of the `pairs` before it, by false position in its Illinois form, between 0 and `high`.
template <class SplitAt>
float order_statistic(Index rank, Index pairs, float high, bool squared, SplitAt split_at) {
  const auto bits = [](float value) { return load<std::int32_t>(&value); };
  const auto straight = [&](float measure) { return squared ? std::sqrt(double(measure)) : double(measure); };
  float low = 0;
  double short_by = rank + 0.5, past_by = pairs - short_by;
  // Measures four units in the last place apart are the same threshold, once that is widened to keep ties.
  for (int pass = 0, last_side = 0; bits(high) - bits(low) > 4; ++pass) {
    const double guess = straight(low) + (straight(high) - straight(low)) * short_by / (short_by + past_by);
    const float interpolated = float(squared ? guess * guess : guess);
    const bool halve = pass > 12 && pass % 2;  // whatever the data, this ends the search
    const std::int32_t pivot = halve ? bits(low) + (bits(high) - bits(low)) / 2
                                     : larger(bits(low), smaller(bits(interpolated), bits(high) - 1));
    const Split split = split_at(load<float>(&pivot));
    if (split.count == rank) return split.over;
    if (split.count == rank + 1) return split.under;
    const int side = split.count > rank ? 1 : -1;
    if (side == last_side) (side > 0 ? short_by : past_by) /= 2;
    if (side > 0)
      high = split.under, past_by = split.count - (rank + 0.5);
    else
      low = split.over, short_by = rank + 0.5 - split.count;
    last_side = side;
  }
  return high;
}

class Selector {
  static constexpr Index MOST_LISTED = 1 << 17;
  std::vector<float> states, measures;

 public:
  // The distance, in the frame's units, that "point" or "distance" sets as the threshold.
  double threshold(const Series& series, const Frame& frame, const Request& request, int threads) {
    states.resize(series.length + LANES);
    const Index columns = series.length - request.split - request.reach(),
                rows = request.split ? request.split - request.reach() : columns;
    const Pairs pairs = {states.data(), rows, columns, request.split, request.dimension, request.delay};
    const Index count = pairs.count(), position = Index(request.level * (double(rows) * double(columns) - 1) / 100);
    // Of a series' own sorted distances, the first `rows` are the diagonal's zeros and the rest come in twos.
    const Index rank = request.split ? position : position < rows ? -1 : (position - rows) / 2;
    if (frame.scale == 0 || (request.rule == POINT && rank < 0)) return 0;
    series.typed([&](auto x) {
      for (Index t = 0; t < series.length; ++t) states[t] = frame.state(x[t * series.stride]);
    });
    const bool listed = request.rule == POINT && count <= MOST_LISTED, squared = request.norm == L2;
    if (listed) {
      measures.resize(count + LANES);
      list_measures(pairs, request, measures.data());
    }
    const int parts = threads_for(count / 4.0, threads);
    const auto split_at = [&](float pivot) {
      if (listed) return split_listed(measures.data(), count, pivot);
      return reduce_parts<Split>(
          parts, parts, [&](Index part, Index) { return split_afresh(pairs, request, int(part), parts, pivot); });
    };
    // No two states differ by more than 1 in a component, give or take rounding.
    const float farthest = 1.001f * float(request.norm == LINF ? 1 : request.dimension);
    const double measure = request.rule == DISTANCE
                               ? split_at(farthest).under
                               : order_statistic(smaller(rank, count - 1), count, farthest, squared, split_at);
    return (squared ? std::sqrt(measure) : measure) * (request.rule == DISTANCE ? request.level / 100 : 1);
  }
};
