// The line table: all that an image's rows and columns need to know of a series.
//
// A line is a row or a column. The table has 3 + 2m entries, each with one number for each line.
#pragma once

#include "config.h"

// A line's interpolation weight and its two states, or a vector of lines' from a multiple of LANES.
template <class Real>
struct LineStates {
  Real* start;

  Real* weight() const { return start; }
  Real* state(Index component, bool late) const {
    return start + (1 + 2 * component + late) * LANES<Real>;
  }
};

// The cosines and the sines come first. The rest is stored a vector of lines at a time, so that one
// address and constant offsets reach all of a line's states.
template <class Real>
struct LineTable {
  Real* entries;
  Index lines;
  Index dimension;
  Index first_column;  // 0, but in a cross plot, whose columns have lines of their own

  // How a distance becomes a pixel:
  bool interpolates = true;  // false if each line is one state
  bool is_binary = false;
  Real threshold = 0;  // as a reduced distance
  Real gain = 1;       // NaN for an invalid series

  Real* cos() const { return entries; }
  Real* sin() const { return entries + lines; }

  // `first_line` is a multiple of LANES.
  LineStates<Real> vector_at(Index first_line) const {
    return {entries + 2 * lines + first_line * (1 + 2 * dimension)};
  }

  LineStates<Real> operator[](std::size_t line) const {
    const Index lane = line % LANES<Real>;
    return {vector_at(line - lane).start + lane};
  }

  static Index entry_count(const KernelConfig& config) { return 3 + 2 * config.dimension; }
};

template <class Real>
struct Angles {
  Vector<Real> cos;
  Vector<Real> sin;
};
