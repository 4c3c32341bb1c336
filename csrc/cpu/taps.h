// Bilinear resizing: which samples each row and column of an image reads.
#pragma once

#include <vector>

#include "config.h"

// An image's rows or columns, padded to whole vectors. The padding comes first, so that the band
// of rows with the most tiles to compute is the one that has the fewest rows.
template <class Real>
struct Axis {
  Index size;
  Index lines;
  Index padding;

  explicit Axis(Index size)
      : size(size), lines(round_up(size, LANES<Real>)), padding(lines - size) {}
};

// For each line, the two neighbouring samples that bilinear resizing reads, and the later one's
// weight. In a cross plot, the columns' lines follow the rows'.
template <class Real>
class Taps {
 public:
  std::vector<Index> early;
  std::vector<Index> late;
  std::vector<Real> weight;
  bool interpolates = false;  // false if every weight is 0

  // `span` samples at the end of a series cannot start a state.
  void update(Index length, Index span, const KernelConfig& config) {
    if (length == current_length) {
      return;
    }
    current_length = length;
    interpolates = false;
    const Axis<Real> rows(config.height);
    const Axis<Real> columns(config.is_cross() ? config.width : 0);
    early.resize(rows.lines + columns.lines);
    late.resize(rows.lines + columns.lines);
    weight.resize(rows.lines + columns.lines);
    if (config.is_cross()) {
      const Index start = config.column_start;
      resample(0, start - span, rows.padding, rows.size);
      resample(start, length - start - span, rows.lines + columns.padding, columns.size);
    } else if (config.corners) {
      resample(0, length - span, rows.padding, rows.size / 2);
      split_into_corners(rows.padding, rows.size / 2);
    } else {
      resample(0, length - span, rows.padding, rows.size);
    }
  }

 private:
  // Line i lies at sample ((2i + 1) count - size) / (2 size). Whole numbers keep that exact.
  void resample(Index first_sample, Index count, Index first_line, Index size) {
    const Index denominator = 2 * size;
    const Index whole_step = count / size;
    const Index remainder_step = 2 * (count % size);
    Index whole = (count + size) / denominator - 1;
    Index remainder = (count + size) % denominator;
    for (Index line = first_line; line < first_line + size; ++line) {
      const bool is_inside = whole >= 0;
      early[line] = first_sample + (is_inside ? whole : 0);
      late[line] = minimum(early[line] + 1, first_sample + count - 1);
      weight[line] = is_inside ? Real(remainder) / Real(denominator) : 0;
      interpolates |= is_inside && remainder > 0;
      remainder += remainder_step;
      const bool carry = remainder >= denominator;
      remainder -= carry ? denominator : 0;
      whole += whole_step + carry;
    }
  }

  // Turns each of `size` lines into two, one for each of its samples.
  void split_into_corners(Index first_line, Index size) {
    for (Index line = 2 * size - 1; line >= 0; --line) {
      const Index source = first_line + line / 2;
      const Index sample = line % 2 == 0 ? early[source] : late[source];
      early[first_line + line] = sample;
      late[first_line + line] = sample;
      weight[first_line + line] = 0;
    }
    interpolates = false;
  }

  Index current_length = 0;
};
