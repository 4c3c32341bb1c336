// Blocks of a recurrence plot, from line tables.
#pragma once

#include "metric.h"
#include "table.h"

// The weights and states of a vector of columns or, if IS_ROW, of one row in every lane. Under an
// unrolled metric they are read once, and held in registers.
template <class Real, class M, bool IS_ROW>
class StateVectors {
 public:
  explicit StateVectors(LineStates<Real> lines) : weight(read(lines.weight())), lines(lines) {
    for (int k = 0; k < M::DIMENSION; ++k) {
      held[k][0] = read(lines.state(k, false));
      held[k][1] = read(lines.state(k, true));
    }
  }

  Vector<Real> state(Index component, bool late) const {
    return M::DIMENSION > 0 ? held[component][late] : read(lines.state(component, late));
  }

  const Vector<Real> weight;

 private:
  static Vector<Real> read(const Real* entry) {
    return IS_ROW ? broadcast(*entry) : load_once(entry);
  }

  const LineStates<Real> lines;
  Vector<Real> held[std::max(M::DIMENSION, 1)][2];
};

template <class Real, class M>
using RowStates = StateVectors<Real, M, true>;

template <class Real, class M>
using ColumnStates = StateVectors<Real, M, false>;

// A vector of pixels in one row, and the distances that each of them interpolates.
//
// Corner 2i + j compares the row's early (i = 0) or late (i = 1) state with the column's early
// (j = 0) or late (j = 1) one. Where each line is one state, CORNERS is 1.
template <class Real, class M, int CORNERS>
struct Corners {
  using Values = Vector<Real>;

  const RowStates<Real, M>& row;
  const ColumnStates<Real, M>& columns;

  Values difference(Index component, int corner) const {
    return row.state(component, corner / 2) - columns.state(component, corner % 2);
  }

  // Each corner's distance or, if BINARY, whether it is within the table's threshold.
  template <bool BINARY>
  void evaluate(const LineTable<Real>& table, Values (&corners)[CORNERS]) const {
    for (int corner = 0; corner < CORNERS; ++corner) {
      corners[corner] = M::start(difference(0, corner));
    }
    for (Index k = 1; k < M::dimension(table.dimension); ++k) {
      for (int corner = 0; corner < CORNERS; ++corner) {
        corners[corner] = M::extend(corners[corner], difference(k, corner));
      }
    }
    for (int corner = 0; corner < CORNERS; ++corner) {
      Values& value = corners[corner];
      if (BINARY) {
        value = value <= table.threshold ? broadcast(Real(1)) : Values{};
      } else if (M::NORM == Norm::L2) {
        value = corner_root(value, corner);
      }
    }
  }

  Values bilinear(const Values (&corners)[CORNERS]) const {
    if constexpr (CORNERS == 1) {
      return corners[0];
    } else {
      const Values upper = interpolate(corners[0], corners[1], columns.weight);
      const Values lower = interpolate(corners[2], corners[3], columns.weight);
      return interpolate(upper, lower, row.weight);
    }
  }
};

// A row of a plot that is already in memory.
template <class Real>
struct StoredRow {
  const Real* pixels;

  StoredRow(const LineTable<Real>&, Index, Real* pixels, Index) : pixels(pixels) {}

  Vector<Real> operator[](Index line) const { return load(pixels + line); }
};

// A row that is in memory up to line `stored_until`, and is computed and stored as it is read from
// there on. The writers' stores then overlap with the arithmetic, which saves a sixth of the time.
// Each writer is compiled again for it, so it is only for the default embedding.
template <class Real>
class ComputedRow {
 public:
  static bool supports(const KernelConfig& config, const LineTable<Real>& table) {
    return config.dimension == M::DIMENSION && config.norm == M::NORM && !config.is_cross() &&
           table.interpolates && !table.is_binary;
  }

  ComputedRow(const LineTable<Real>& table, Index row, Real* pixels, Index stored_until)
      : table(table), row(table[row]), pixels(pixels), stored_until(stored_until) {}

  Vector<Real> operator[](Index line) const {
    if (line < stored_until) {
      return load(pixels + line);
    }
    const ColumnStates<Real, M> columns(table.vector_at(line));
    const Corners<Real, M, 4> corners = {row, columns};
    Vector<Real> distances[4];
    corners.template evaluate<false>(table, distances);
    const Vector<Real> values = corners.bilinear(distances) * table.gain;
    store(pixels + line, values);
    return values;
  }

 private:
  using M = Metric<Norm::L2, 3>;

  const LineTable<Real> table;
  const RowStates<Real, M> row;
  Real* const pixels;
  const Index stored_until;
};

// The tables behind one plot: one or, in a joint plot, one for each channel.
template <class Real>
struct PlotTables {
  const LineTable<Real>* tables;
  Index count;
};

// A rectangle of a plot, in lines. Its rows lie within one vector of lines, and its columns are
// whole vectors.
template <class Real>
struct PlotBlock {
  Index top;
  Index row_count;
  Index left;
  Index right;
  Real* pixels;  // where its top left corner goes
  Index row_stride;
};

template <class Real>
using PlotKernel = void (*)(PlotTables<Real> plot, const PlotBlock<Real>& block);

template <class Real, class M, int CORNERS, bool BINARY>
KERNEL void recurrence_block(PlotTables<Real> plot, const PlotBlock<Real>& block) {
  // Copies stay in registers, since no store can change them.
  const LineTable<Real> table = plot.tables[0];
  const auto [top, row_count, left, right, pixels, row_stride] = block;
  const LineStates<Real> top_row = table[top];
  for (Index column = 0; column < right - left; column += LANES<Real>) {
    const ColumnStates<Real, M> columns(table.vector_at(left + column));
    for (Index row = 0; row < row_count; ++row) {
      const RowStates<Real, M> row_states({top_row.start + row});
      const Corners<Real, M, CORNERS> corners = {row_states, columns};
      Vector<Real> values[CORNERS];
      corners.template evaluate<BINARY>(table, values);
      store(pixels + row * row_stride + column, corners.bilinear(values) * table.gain);
    }
  }
}

// The product over the channels comes before the interpolation.
template <class Real, class M, int CORNERS>
inline Vector<Real> joint_pixels(PlotTables<Real> plot, Index row, Index column) {
  Vector<Real> products[CORNERS];
  for (Vector<Real>& product : products) {
    product = broadcast(Real(1));
  }
  const Index row_offset = plot.tables[0][row].start - plot.tables[0].entries;
  const Index column_offset = plot.tables[0].vector_at(column).start - plot.tables[0].entries;
  for (Index channel = 0;; ++channel) {
    const LineTable<Real>& table = plot.tables[channel];
    const ColumnStates<Real, M> columns({table.entries + column_offset});
    const RowStates<Real, M> row_states({table.entries + row_offset});
    const Corners<Real, M, CORNERS> corners = {row_states, columns};
    Vector<Real> values[CORNERS];
    if (table.is_binary) {
      corners.template evaluate<true>(table, values);
    } else {
      corners.template evaluate<false>(table, values);
    }
    for (int corner = 0; corner < CORNERS; ++corner) {
      products[corner] *= values[corner] * table.gain;
    }
    if (channel == plot.count - 1) {
      return corners.bilinear(products);  // all channels have the same weights
    }
  }
}

template <class Real, class M, int CORNERS>
KERNEL void joint_recurrence_block(PlotTables<Real> plot, const PlotBlock<Real>& block) {
  const auto [top, row_count, left, right, pixels, row_stride] = block;
  for (Index row = 0; row < row_count; ++row) {
    for (Index column = 0; column < right - left; column += LANES<Real>) {
      const Vector<Real> values = joint_pixels<Real, M, CORNERS>(plot, top + row, left + column);
      store(pixels + row * row_stride + column, values);
    }
  }
}

template <class Real, class M, int CORNERS>
inline PlotKernel<Real> choose_plot_kernel(PlotTables<Real> plot) {
  if (plot.count > 1) {
    return joint_recurrence_block<Real, M, CORNERS>;
  }
  if (plot.tables[0].is_binary) {
    return recurrence_block<Real, M, CORNERS, true>;
  }
  return recurrence_block<Real, M, CORNERS, false>;
}

template <class Real>
inline PlotKernel<Real> choose_plot_kernel(const KernelConfig& config, PlotTables<Real> plot) {
  return dispatch_metric(config, [&](auto metric) {
    using M = decltype(metric);
    if (plot.tables[0].interpolates) {
      return choose_plot_kernel<Real, M, 4>(plot);
    }
    return choose_plot_kernel<Real, M, 1>(plot);
  });
}
