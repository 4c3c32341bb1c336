// All the pairs of a series' states, at full resolution.
#pragma once

#include "metric.h"
#include "series.h"

// The distinct pairs of states: those above the diagonal or, in a cross plot, all of them. They
// come in strips of columns, a vector wide. The first strip is the one that may be narrower.
struct Pairs {
  static constexpr int STRIP_WIDTH = LANES<float>;

  const float* samples;  // at unit scale, with readable memory on both sides
  const KernelConfig& config;
  Index rows;
  Index columns;

  Index count() const { return config.is_cross() ? rows * columns : rows * (rows - 1) / 2; }
  Index strips() const { return ceil_div(columns, STRIP_WIDTH); }

  int useful_parts(int threads) const { return useful_threads(count() / 4.0, threads); }

  // At least the number of lanes in all strips.
  Index padded_count() const { return count() + (rows + columns) * STRIP_WIDTH; }

  // Calls visit(reduced_distances) for each row of a strip. Lanes with no pair hold infinity.
  template <class M, class Visit>
  void for_each_row(Index strip, Visit visit) const {
    check_for_interrupt(maximum(rows, columns));
    const Index first_column = columns - (strips() - strip) * STRIP_WIDTH;
    const Index dimension = M::dimension(config.dimension);
    const Index delay = config.time_delay;
    const float* row_samples = samples;
    const float* column_samples = samples + config.column_start + first_column;
    const Floats infinity = broadcast(float(INF));

    constexpr int IN_REGISTERS = M::DIMENSION > 0 ? M::DIMENSION : 1;
    Floats components[IN_REGISTERS];
    for (int k = 0; k < IN_REGISTERS; ++k) {
      components[k] = load(column_samples + k * delay);
    }
    const int missing_columns = int(maximum<Index>(-first_column, 0));
    components[0] = lane_numbers() < missing_columns ? infinity : components[0];

    const auto distances_to = [&](Index row) {
      Floats reduced = M::start(components[0] - row_samples[row]);
      for (Index k = 1; k < dimension; ++k) {
        const Floats component =
            M::DIMENSION > 0 ? components[k] : load(column_samples + k * delay);
        reduced = M::extend(reduced, component - row_samples[row + k * delay]);
      }
      return reduced;
    };

    const Index whole_rows = config.is_cross() ? rows : maximum<Index>(first_column, 0);
    for (Index row = 0; row < whole_rows; ++row) {
      visit(distances_to(row));
    }
    if (config.is_cross()) {
      return;
    }
    for (Index row = whole_rows; row < first_column + STRIP_WIDTH - 1; ++row) {
      const int diagonal_lane = int(row - first_column);
      visit(lane_numbers() > diagonal_lane ? distances_to(row) : infinity);
    }
  }
};

// Copies a series at unit scale. It keeps its memory from one series to the next.
class PairsBuilder {
 public:
  // Samples that may be read before the series, and after it.
  static constexpr Index MARGIN = 128;

  Pairs build(const Series& series, const Scaling scaling, const KernelConfig& config) {
    storage.resize(MARGIN + series.length + MARGIN);
    float* scaled = storage.data() + MARGIN;
    series.dispatch([&](auto samples) {
      for (Index t = 0; t < series.length; ++t) {
        scaled[t] = float(scaling.scaled(samples[t * series.stride]) - scaling.origin);
      }
    });
    return {scaled, config, config.row_states(series.length), config.column_states(series.length)};
  }

 private:
  std::vector<float> storage;
};
