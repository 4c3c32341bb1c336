// The line table: all that an image's rows and columns need to know of a series.
//
// A line is a row or a column. The table has 3 + 2m entries, each with one number for each line.
#pragma once

#include "threshold.h"

// Rounding must not split a tie at a threshold. backends/interface.py has the same constants.
constexpr double TIE_SHARE = 0x1p-18;
constexpr double WIDE_TIE_SHARE = 0x1p-22;
constexpr double WIDE_SCALE = 0x1p-24;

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

// The samples at a vector of times, clamped and scaled.
template <class Sample>
inline Doubles gather_scaled(const Sample* samples, Index stride, const Index* times,
                             const Scaling& scaling) {
  Vector<Sample, LANES<double>> gathered;
#pragma GCC unroll 8
  for (int lane = 0; lane < LANES<double>; ++lane) {
    gathered[lane] = samples[times[lane] * stride];
  }
  return scaling.clamped(__builtin_convertvector(gathered, Doubles)) * scaling.scale;
}

template <class Real>
inline void store_rounded(Real* to, Doubles values) {
  using Rounded = Vector<Real, LANES<double>>;
  store_as(to, __builtin_convertvector(values, Rounded));
}

template <class Real, class Sample>
KERNEL void fill_angles(const Sample* samples, Index stride, const Scaling scaling,
                        const Taps<Real>& taps, const KernelConfig& config,
                        const LineTable<Real> table) {
  // 1 - cos² cancels near the extremes. (1 + cos)(1 - cos), each measured from its end, does not.
  const double scaled_low = scaling.low * scaling.scale;
  const double scaled_high = scaling.high * scaling.scale;
  const double sample_width = config.sample_high - config.sample_low;
  const Doubles slope = broadcast(scaling.is_constant() ? 0 : sample_width / scaling.span);
  const double top = scaling.is_constant() ? config.sample_low : config.sample_high;
  const Doubles least_plus = broadcast(scaling.is_valid ? 1 + config.sample_low : NAN);
  const Doubles least_minus = broadcast(1 - top);

  struct Angles {
    Doubles cos;
    Doubles sin;
  };
  const auto angles_at = [&](const Index* times) {
    const Doubles scaled = gather_scaled(samples, stride, times, scaling);
    const Doubles one_plus_cos = multiply_add(scaled - scaled_low, slope, least_plus);
    const Doubles one_minus_cos = multiply_add(scaled_high - scaled, slope, least_minus);
    return Angles{(one_plus_cos - one_minus_cos) / 2, square_root(one_plus_cos * one_minus_cos)};
  };

  using Weights = Vector<Real, LANES<double>>;
  for (Index line = 0; line < table.lines; line += LANES<double>) {
    const Angles early = angles_at(&taps.early[line]);
    const Angles late = angles_at(&taps.late[line]);
    const Doubles weight = __builtin_convertvector(load_as<Weights>(&taps.weight[line]), Doubles);
    store_rounded(table.cos() + line, interpolate(early.cos, late.cos, weight));
    store_rounded(table.sin() + line, interpolate(early.sin, late.sin, weight));
  }
}

template <class Real, class Sample>
KERNEL void fill_states(const Sample* samples, Index stride, const Scaling scaling,
                        const Taps<Real>& taps, const KernelConfig& config,
                        const LineTable<Real> table) {
  for (Index line = 0; line < table.lines; line += LANES<Real>) {
    store(table[line].weight(), load(&taps.weight[line]));
  }
  const Index component_stride = config.time_delay * stride;
  for (const bool late : {false, true}) {
    const Index* times = late ? taps.late.data() : taps.early.data();
    for (Index line = 0; line < table.lines; line += LANES<double>) {
      Index offsets[LANES<double>];
      for (int lane = 0; lane < LANES<double>; ++lane) {
        offsets[lane] = times[line + lane] * stride;
      }
      for (Index k = 0; k < table.dimension; ++k) {
        const Doubles scaled = gather_scaled(samples + k * component_stride, 1, offsets, scaling);
        store_rounded(table[line].state(k, late), scaled - scaling.origin);
      }
    }
  }
}

// Fills tables, and keeps what one series can leave to the next.
template <class Real>
class TableBuilder {
 public:
  Taps<Real> angle_taps;
  Taps<Real> state_taps;

  // The two series differ only after PAA, which shortens them to different lengths.
  Scaling build(const Series& for_angles, const Series& for_states, const KernelConfig& config,
                LineTable<Real>& table, int threads) {
    const Scaling scaling(for_angles, threads);
    if (config.has_angles()) {
      angle_taps.update(for_angles.length, 0, config);
      for_angles.dispatch([&](auto samples) {
        fill_angles(samples, for_angles.stride, scaling, angle_taps, config, table);
      });
    }
    if (config.has_recurrence()) {
      const bool is_shared = for_states.data == for_angles.data;
      const Scaling state_scaling = is_shared ? scaling : Scaling(for_states, threads);
      build_recurrence(for_states, state_scaling, config, table, threads);
    }
    return scaling;
  }

 private:
  void build_recurrence(const Series& series, const Scaling& scaling, const KernelConfig& config,
                        LineTable<Real>& table, int threads) {
    state_taps.update(series.length, config.embedding_span(), config);
    series.dispatch([&](auto samples) {
      fill_states(samples, series.stride, scaling, state_taps, config, table);
    });
    table.interpolates = state_taps.interpolates;
    table.is_binary = config.is_binary();
    table.gain = Real(gain(scaling, config));
    if (config.is_binary()) {
      table.threshold = Real(reduced_threshold(series, scaling, config, threads));
    }
  }

  static double gain(const Scaling& scaling, const KernelConfig& config) {
    if (!scaling.is_valid) {
      return NAN;
    }
    if (config.is_binary()) {
      return 1;
    }
    if (scaling.is_constant()) {
      return 0;
    }
    if (config.rule == Rule::RAW) {
      return 1 / scaling.scale;
    }
    // The largest distance that two states could have.
    switch (config.norm) {
      case Norm::L1:
        return 1 / (scaling.span * double(config.dimension));
      case Norm::L2:
        return 1 / (scaling.span * std::sqrt(double(config.dimension)));
      default:
        return 1 / scaling.span;
    }
  }

  double reduced_threshold(const Series& series, const Scaling& scaling, const KernelConfig& config,
                           int threads) {
    double threshold = config.threshold * scaling.scale;
    if (config.searches_threshold()) {
      threshold = threshold_finder.find(series, scaling, config, threads);
    }
    threshold *= 1 + TIE_SHARE;
    if (series.is_float64 && scaling.scale <= WIDE_SCALE) {
      threshold += WIDE_TIE_SHARE;
    }
    return config.norm == Norm::L2 ? threshold * threshold : threshold;
  }

  ThresholdFinder threshold_finder;
};
