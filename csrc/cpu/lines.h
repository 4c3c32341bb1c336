// The lines of a recurrence plot: from a string of bits to a histogram of the lengths of its runs.
//
// Most words hold no line, and in noise most lines are single points. So those are counted a word
// at a time, and only the ends of longer lines are ever listed.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "simd.h"

using Word = std::uint64_t;
constexpr int WORD_BITS = 64;

// What the measures need of the diagonal or the vertical lines. backends/interface.py has the same.
struct LineStatistics {
  double points = 0;
  double line_points = 0;  // this and the next two count only lines of the minimum length or more
  double lines = 0;
  double entropy = 0;
  double longest = 0;
};

// `histogram[length]` is the number of lines of that length.
inline LineStatistics summarize(const Index* histogram, Index max_length, Index min_length) {
  LineStatistics statistics;
  double sum_count_log_count = 0;
  int kinds = 0;
  for (Index length = 1; length <= max_length; ++length) {
    if (histogram[length] == 0) {
      continue;
    }
    const double count = double(histogram[length]);
    statistics.points += count * double(length);
    statistics.longest = double(length);
    if (length >= min_length) {
      statistics.line_points += count * double(length);
      statistics.lines += count;
      sum_count_log_count += count * std::log(count);
      ++kinds;
    }
  }
  if (kinds > 1) {
    statistics.entropy = std::log(statistics.lines) - sum_count_log_count / statistics.lines;
  }
  return statistics;
}

// One thread's count of the runs of ones in a string of bits, which it is given piece by piece.
class LineCounter {
 public:
  // Every line counts `weight` times in `histogram`, which threads may share.
  void start(Index* new_histogram, Index new_weight) {
    histogram = new_histogram;
    weight = new_weight;
  }

  // The string must end with a zero bit. The word before it must be readable, and be zero.
  void count(const Word* words, Index word_count) {
    Index* edges_end = edges;
    for (Index first = 0; first < word_count; first += BLOCK_WORDS) {
      edges_end = list_edges(words, first, minimum(first + BLOCK_WORDS, word_count), edges_end);
      const Index edge_count = edges_end - edges;
      count_lines(edge_count / 2);
      // A line that runs into the next block keeps its first edge.
      edges[0] = edges[edge_count / 2 * 2];
      edges_end = edges + edge_count % 2;
    }
  }

  // Moves this thread's counts into the histogram.
  void finish(Index max_length) {
    for (Index length = 2; length <= minimum(max_length, LONGEST_SHORT_LINE); ++length) {
      if (short_lines[length] > 0) {
        add(length, short_lines[length]);
        short_lines[length] = 0;
      }
    }
    add(1, single_points);
    single_points = 0;
  }

 private:
  static constexpr Index BLOCK_WORDS = 64;
  // Longer lines are so few that they can go straight to the shared histogram. So a thread's own
  // memory does not grow with the series.
  static constexpr Index LONGEST_SHORT_LINE = 1024;
  static constexpr int USUAL_EDGES = 4;

  // Lists the second point of each line of two or more, and the point just past its end.
  KERNEL Index* list_edges(const Word* words, Index begin, Index end, Index* list) {
    Word edge_bits[BLOCK_WORDS];
    for (Index k = begin; k < end; ++k) {
      const Word one_back = words[k] << 1 | words[k - 1] >> (WORD_BITS - 1);
      const Word two_back = words[k] << 2 | words[k - 1] >> (WORD_BITS - 2);
      edge_bits[k - begin] = one_back & (words[k] ^ two_back);
    }

    Index points = 0;
    Word has_edges = 0;
    for (Index k = end - 1; k >= begin; --k) {
      points += __builtin_popcountll(words[k]);
      has_edges = 2 * has_edges + (edge_bits[k - begin] != 0);
    }
    single_points += points;  // `add` takes the longer lines' points off again

    for (; has_edges != 0; has_edges &= has_edges - 1) {
      const int k = __builtin_ctzll(has_edges);
      const Index position = (begin + k) * WORD_BITS;
      Word bits = edge_bits[k];
      Index* next = list;
      list += __builtin_popcountll(bits);
      // Writing a few too many is quicker than a branch for each that cannot be predicted.
      do {
#pragma GCC unroll 4
        for (int edge = 0; edge < USUAL_EDGES; ++edge) {
          *next++ = position + __builtin_ctzll(bits | Word(1) << (WORD_BITS - 1));
          bits &= bits - 1;
        }
      } while (bits != 0);
    }
    return list;
  }

  KERNEL void count_lines(Index line_count) {
    for (Index line = 0; line < line_count; ++line) {
      const Index length = edges[2 * line + 1] - edges[2 * line] + 1;
      if (length <= LONGEST_SHORT_LINE) {
        ++short_lines[length];
      } else {
        add(length, 1);
      }
    }
  }

  void add(Index length, Index lines) {
    __atomic_fetch_add(histogram + length, weight * lines, __ATOMIC_RELAXED);
    single_points -= length * lines;
  }

  Index* histogram = nullptr;
  Index weight = 1;
  Index single_points = 0;
  Index short_lines[LONGEST_SHORT_LINE + 1] = {};
  Index edges[1 + BLOCK_WORDS * WORD_BITS + USUAL_EDGES] = {};
};
