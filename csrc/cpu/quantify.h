// Recurrence quantification, with no plot in memory.
//
// A scan walks down one column or one diagonal of the plot, and packs its points into bits. A line
// lies within one scan, so scans need nothing of each other, and threads share them freely.
#pragma once

#include "lines.h"
#include "threshold.h"

// backends/native.py declares the same structure.
struct LineConfig {
  Index theiler;
  Index min_diagonal;
  Index min_vertical;
};

// Scan number s compares state i of `along` with state s + slope * i of `across`.
struct Scans {
  const float* along;
  const float* across;
  Index along_count;
  Index across_count;
  Index slope;  // 0 down a column, and 1 down a diagonal
  Index first;
  Index weight;  // 2 if the other triangle holds the same lines

  Index length(Index scan) const {
    const Index remaining = maximum<Index>(across_count - scan, 0);
    return slope == 0 && remaining > 0 ? along_count : minimum(along_count, remaining);
  }
};

// Neighbouring scans are made together, and share their loads of `along`.
constexpr int GROUP = 4;

// Writes `word_count` words for each scan of a group, `stride` apart. They may run past its end.
template <class M, int SLOPE>
KERNEL void compare_group(const Scans& scans, Index first_scan, const KernelConfig& config,
                          float threshold, Index word_count, Index stride, Word* words) {
  const Index dimension = M::dimension(config.dimension);
  const Index delay = config.time_delay;
  const float* const along = scans.along;
  const float* const across = scans.across + first_scan;

  const auto across_component = [&](int scan, Index i, Index k) {
    const float* sample = across + scan + k * delay;
    return SLOPE == 0 ? broadcast(*sample) : load(sample + i);
  };

  for (Index word = 0; word < word_count; ++word) {
    Word bits[GROUP] = {};
#pragma GCC unroll 4
    for (int bit = 0; bit < WORD_BITS; bit += LANES<float>) {
      const Index i = word * WORD_BITS + bit;
      Floats reduced[GROUP];
      const Floats first_component = load_once(along + i);
      for (int scan = 0; scan < GROUP; ++scan) {
        reduced[scan] = M::start(first_component - across_component(scan, i, 0));
      }
      for (Index k = 1; k < dimension; ++k) {
        const Floats component = load_once(along + i + k * delay);
        for (int scan = 0; scan < GROUP; ++scan) {
          reduced[scan] = M::extend(reduced[scan], component - across_component(scan, i, k));
        }
      }
      for (int scan = 0; scan < GROUP; ++scan) {
        bits[scan] |= Word(mask_at_most(reduced[scan], broadcast(threshold))) << bit;
      }
    }
    for (int scan = 0; scan < GROUP; ++scan) {
      words[scan * stride + word] = bits[scan];
    }
  }
}

// One thread's work on a plot. It keeps its memory from one plot to the next.
class Scanner {
 public:
  // Counts the lines of every `parts`-th group of scans, which evens out the work.
  void scan(const Scans& scans, const KernelConfig& config, float threshold, Index part,
            Index parts, Index* histogram) {
    const auto compare = dispatch_metric(config, [&](auto metric) {
      using M = decltype(metric);
      return scans.slope == 0 ? compare_group<M, 0> : compare_group<M, 1>;
    });
    const Index group_words = GROUP * (scans.along_count / WORD_BITS + 1);
    storage.resize(maximum<std::size_t>(storage.size(), 1 + BATCH_WORDS + group_words));
    Word* const words = storage.data() + 1;
    Index filled = 0;
    counter.start(histogram, scans.weight);

    for (Index first = scans.first + part * GROUP; first < scans.across_count;
         first += parts * GROUP) {
      // The scans lie end to end, with at least one zero after each.
      const Index longest = scans.length(first);
      const Index stride = longest / WORD_BITS + 1;
      compare(scans, first, config, threshold, ceil_div(longest, WORD_BITS), stride,
              words + filled);
      for (int scan = 0; scan < GROUP; ++scan) {
        clear_from(scans.length(first + scan), words + filled, stride);
        filled += stride;
      }
      if (filled >= BATCH_WORDS) {
        counter.count(words, std::exchange(filled, 0));
        check_for_interrupt(maximum(scans.along_count, scans.across_count));
      }
    }
    counter.count(words, filled);
    counter.finish(scans.along_count);
  }

 private:
  static constexpr Index BATCH_WORDS = 1024;  // short scans are counted many at a time

  static void clear_from(Index bit, Word* words, Index word_count) {
    words[bit / WORD_BITS] &= (Word(1) << bit % WORD_BITS) - 1;
    std::fill(words + bit / WORD_BITS + 1, words + word_count, 0);
  }

  std::vector<Word> storage;
  LineCounter counter;
};

// Measures one series after another, each with the same number of threads.
class Quantifier {
 public:
  Quantifier(const KernelConfig& config, const LineConfig& line_config, int threads)
      : config(config), line_config(line_config), threads(threads), scanners(threads) {}

  void measure(const Series& series, LineStatistics& diagonal, LineStatistics& vertical) {
    const Scaling scaling(series, threads);
    if (!scaling.is_valid) {
      diagonal = vertical = {NAN, NAN, NAN, NAN, NAN};
      return;
    }
    threshold = float(threshold_finder.reduced_threshold(series, scaling, config, threads));
    const Pairs pairs = pairs_builder.build(series, scaling, config);
    const Index theiler = line_config.theiler;

    const Scans columns = {.along = pairs.samples,
                           .across = pairs.samples + config.column_start,
                           .along_count = pairs.rows,
                           .across_count = pairs.columns,
                           .slope = 0,
                           .first = 0,
                           .weight = 1};
    histogram.assign(pairs.rows + 1, 0);
    add_lines(columns);
    vertical = summarize(histogram.data(), pairs.rows, line_config.min_vertical);

    Scans upper_diagonals = columns;
    upper_diagonals.slope = 1;
    upper_diagonals.first = theiler;
    histogram.assign(pairs.rows + 1, 0);
    if (config.is_cross()) {
      Scans lower_diagonals = upper_diagonals;
      std::swap(lower_diagonals.along, lower_diagonals.across);
      std::swap(lower_diagonals.along_count, lower_diagonals.across_count);
      lower_diagonals.first = maximum<Index>(theiler, 1);
      add_lines(lower_diagonals);
    } else {
      // The plot is symmetric, and its main diagonal is one line.
      upper_diagonals.first = maximum<Index>(theiler, 1);
      upper_diagonals.weight = 2;
      histogram[pairs.rows] = theiler == 0;
    }
    add_lines(upper_diagonals);
    diagonal = summarize(histogram.data(), pairs.rows, line_config.min_diagonal);
  }

 private:
  void add_lines(const Scans& scans) {
    const int parts = useful_threads(double(scans.along_count) * scans.across_count / 8, threads);
    parallel_for(parts, parts, [&](int part, Index, Index) {
      scanners[part].scan(scans, config, threshold, part, parts, histogram.data());
    });
  }

  const KernelConfig& config;
  const LineConfig& line_config;
  const int threads;
  std::vector<Scanner> scanners;
  ThresholdFinder threshold_finder;
  PairsBuilder pairs_builder;

  // For the series in hand:
  float threshold = 0;
  std::vector<Index> histogram;
};

// Writes each series' statistics: those of its diagonal lines, and then of its vertical ones.
inline void quantify(const Batch& batch, const KernelConfig& config, const LineConfig& line_config,
                     LineStatistics* out, int threads) {
  const double pairs = double(config.row_states(batch.length)) * config.column_states(batch.length);
  const double work = pairs / 8 + 4.0 * batch.length;
  parallel_items(batch.series_count(), work, threads, [&](Index begin, Index end, int threads) {
    Quantifier quantifier(config, line_config, threads);
    for (Index index = begin; index < end; ++index) {
      quantifier.measure(batch[index], out[2 * index], out[2 * index + 1]);
    }
  });
}
