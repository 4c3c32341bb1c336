// Thresholds that depend on the data: the largest of a series' distances, or a percentile of them.
// Distances are recomputed on each pass and never stored. Non-negative floats order as their bits do.
#pragma once

#include <algorithm>

#include "request.h"
#include "series.h"

// Calls visit(measures) on each pair of states (i, i + gap) with gap = 1 + part (mod parts). Spare lanes hold infinity.
template <class Visit>
inline void for_each_pair(const float* x, Index count, const Request& request, int part, int parts, Visit visit) {
  with_metric(request, [&](auto NORM, auto DIMENSION) {
    const Index dimension = DIMENSION ? DIMENSION : request.dimension, delay = request.delay;
    for (Index gap = 1 + part; gap < count; gap += parts) {
      const auto measure = [&](Index i) {
        Floats sum = first_term<NORM()>(load(x + i) - load(x + i + gap));
        for (Index k = 1; k < dimension; ++k)
          sum = add_term<NORM()>(sum, load(x + i + k * delay) - load(x + i + gap + k * delay));
        return sum;
      };
      Index i = 0;
      for (; i + LANES <= count - gap; i += LANES) visit(measure(i));
      if (const int rest = int(count - gap - i))
        visit(Ints{0, 1, 2, 3, 4, 5, 6, 7} < rest ? measure(i) : Floats{} + float(INF));
    }
  });
}

inline bool any(Ints mask) {
  mask |= SHUFFLE(mask, mask, 4, 5, 6, 7, 0, 1, 2, 3);
  mask |= SHUFFLE(mask, mask, 2, 3, 0, 1, 6, 7, 4, 5);
  return load<std::uint64_t>(&mask) != 0;
}

HOT static float largest_measure(const float* x, Index count, const Request& request, int part, int parts) {
  Floats largest = {};
  for_each_pair(x, count, request, part, parts,
                [&](Floats measures) { largest = larger(largest, measures < float(INF) ? measures : Floats{}); });
  for (int lane = 1; lane < LANES; ++lane) largest[0] = larger(largest[0], largest[lane]);
  return largest[0];
}

// A radix select. The answer's leading bits are `prefix`, and its last `unknown` bits are still to be found.
struct Search {
  static constexpr int BITS = 11, BINS = 1 << BITS, FINALISTS = 1024;
  std::int32_t prefix = 0;
  int unknown = 31;

  int shift() const { return larger(unknown - BITS, 0); }
};

HOT static void count_digits(const float* x, Index count, const Request& request, int part, int parts,
                             const Search search, Index* histogram) {
  const int shift = search.shift(), mask = (1 << (search.unknown - shift)) - 1;
  for_each_pair(x, count, request, part, parts, [&](Floats measures) {
    const Ints inside = Ints(measures) >> search.unknown == search.prefix;
    if (search.unknown < 31 && !any(inside)) return;
    const Ints digits = Ints(measures) >> shift & mask;
    for (int lane = 0; lane < LANES; ++lane) histogram[digits[lane]] -= inside[lane];  // true is -1
  });
}

HOT static Index gather_finalists(const float* x, Index count, const Request& request, const Search search, float* finalists) {
  Index found = 0;
  for_each_pair(x, count, request, 0, 1, [&](Floats measures) {
    const Ints inside = Ints(measures) >> search.unknown == search.prefix;
    if (!any(inside) || found > Search::FINALISTS) return;
    for (int lane = 0; lane < LANES; ++lane) finalists[found] = measures[lane], found -= inside[lane];
  });
  return found;
}

class Selector {
  std::vector<float> states;
  std::vector<Index> histograms;

  float percentile(Index count, const Request& request, int parts) {
    // Of the count² sorted distances, the first `count` are the diagonal's zeros and the rest come in twos.
    const Index position = Index(request.level * (double(count) * double(count) - 1) / 100);
    if (position < count) return 0;
    Index rank = smaller((position - count) / 2, count * (count - 1) / 2 - 1);
    Search search;
    for (Index population = count * (count - 1) / 2; population > Search::FINALISTS || search.unknown == 31 || parts > 1;) {
      histograms.assign(parts * Search::BINS, 0);
      in_parts(parts, parts, [&](int part, Index, Index) {
        count_digits(states.data(), count, request, part, parts, search, &histograms[part * Search::BINS]);
      });
      for (Index bin = Search::BINS; bin < parts * Search::BINS; ++bin) histograms[bin % Search::BINS] += histograms[bin];
      int digit = 0;
      while (digit < Search::BINS - 1 && histograms[digit] <= rank) rank -= histograms[digit++];
      population = histograms[digit];
      search = {search.prefix << (search.unknown - search.shift()) | digit, search.shift()};
      if (search.unknown == 0) return load<float>(&search.prefix);
    }
    float finalists[Search::FINALISTS + LANES + 1];
    const Index found = gather_finalists(states.data(), count, request, search, finalists);
    std::nth_element(finalists, finalists + rank, finalists + found);
    return finalists[rank];
  }

 public:
  // The distance, in the frame's units, that "point" or "distance" sets as the threshold.
  double threshold(const Series& series, const Frame& frame, const Request& request, int threads) {
    if (frame.scale == 0) return 0;
    states.resize(series.length + LANES);
    series.typed([&](auto x) {
      for (Index t = 0; t < series.length; ++t) states[t] = frame.state(x[t * series.stride]);
    });
    const Index count = request.states(series.length);
    const int parts = threads_for(double(count) * double(count) / 4, threads);
    const auto distance = [&](double measure) { return request.norm == L2 ? std::sqrt(measure) : measure; };
    if (request.rule == POINT) return distance(percentile(count, request, parts));
    std::vector<float> largest(parts);
    in_parts(parts, parts, [&](int part, Index, Index) {
      largest[part] = largest_measure(states.data(), count, request, part, parts);
    });
    return distance(*std::max_element(largest.begin(), largest.end())) * request.level / 100;
  }
};
