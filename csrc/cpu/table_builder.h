// Filling a line table from a series.
#pragma once

#include "table.h"
#include "taps.h"
#include "threshold.h"

// Reads a vector of samples at given times, as `sample * scale - origin`, rounded once.
template <class Real, class Sample>
struct SampleReader {
  const Sample* samples;
  Index stride;
  const Scaling& scaling;

  Vector<Real> read(const Index* times, Index delay, double origin) const {
    const Sample* delayed = samples + delay * stride;
    Vector<Real> values;
    for (int first = 0; first < LANES<Real>; first += LANES<double>) {
      Vector<Sample, LANES<double>> gathered;
#pragma GCC unroll 8
      for (int lane = 0; lane < LANES<double>; ++lane) {
        gathered[lane] = delayed[times[first + lane] * stride];
      }
      const Doubles clamped = scaling.clamped(__builtin_convertvector(gathered, Doubles));
      const Doubles shifted = clamped * scaling.scale - origin;
#pragma GCC unroll 8
      for (int lane = 0; lane < LANES<double>; ++lane) {
        values[first + lane] = Real(shifted[lane]);
      }
    }
    return values;
  }
};

// The same for the usual series, whose scale and origins are exact in float32.
struct Float32Reader {
  const float* samples;
  const Scaling& scaling;

  static bool supports(const Series& series, const Scaling& scaling) {
    const bool is_plain = !series.is_float64 && series.stride == 1 && !series.data_range;
    return is_plain && 0x1p-100 < scaling.scale && scaling.scale < 0x1p100;
  }

  Floats read(const Index* times, Index delay, double origin) const {
    return gather(samples + delay, times) * float(scaling.scale) - float(origin);
  }
};

template <class Real, class Visit>
inline void dispatch_reader(const Series& series, const Scaling& scaling, Visit visit) {
  if constexpr (std::is_same_v<Real, float>) {
    if (Float32Reader::supports(series, scaling)) {
      visit(Float32Reader{reinterpret_cast<const float*>(series.data), scaling});
      return;
    }
  }
  series.dispatch([&](auto samples) {
    using Sample = std::decay_t<decltype(*samples)>;
    visit(SampleReader<Real, Sample>{samples, series.stride, scaling});
  });
}

template <class Real, class Reader>
KERNEL void fill_angles(const Reader& reader, const Taps<Real>& taps, const KernelConfig& config,
                        const LineTable<Real>& table) {
  // 1 - cos² cancels near the extremes. (1 + cos)(1 - cos), each measured from its end, does not.
  const Scaling& scaling = reader.scaling;
  const double scaled_low = scaling.low * scaling.scale;
  const double scaled_high = scaling.high * scaling.scale;
  const double sample_width = config.sample_high - config.sample_low;
  const Real slope = Real(scaling.is_constant() ? 0 : sample_width / scaling.span);
  const double largest_cos = scaling.is_constant() ? config.sample_low : config.sample_high;
  const Real least_plus = Real(scaling.is_valid ? 1 + config.sample_low : NAN);
  const Real least_minus = Real(1 - largest_cos);

  const auto angles_at = [&](const Index* times) {
    const Vector<Real> from_low = reader.read(times, 0, scaled_low);
    const Vector<Real> from_high = reader.read(times, 0, scaled_high);
    const Vector<Real> one_plus_cos = least_plus + from_low * slope;
    const Vector<Real> one_minus_cos = least_minus - from_high * slope;
    const Vector<Real> cos = (one_plus_cos - one_minus_cos) / 2;
    return Angles<Real>{cos, square_root(one_plus_cos * one_minus_cos)};
  };

  for (Index line = 0; line < table.lines; line += LANES<Real>) {
    const Angles<Real> early = angles_at(&taps.early[line]);
    const Angles<Real> late = angles_at(&taps.late[line]);
    const Vector<Real> weight = load(&taps.weight[line]);
    store(table.cos() + line, interpolate(early.cos, late.cos, weight));
    store(table.sin() + line, interpolate(early.sin, late.sin, weight));
  }
}

template <class Real, class Reader>
KERNEL void fill_states(const Reader& reader, const Taps<Real>& taps, Index time_delay,
                        const LineTable<Real>& table) {
  const double origin = reader.scaling.origin;
  for (Index line = 0; line < table.lines; line += LANES<Real>) {
    const LineStates<Real> lines = table.vector_at(line);
    store(lines.weight(), load(&taps.weight[line]));
    for (const bool late : {false, true}) {
      const Index* times = late ? &taps.late[line] : &taps.early[line];
      for (Index k = 0; k < table.dimension; ++k) {
        store(lines.state(k, late), reader.read(times, k * time_delay, origin));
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
      dispatch_reader<Real>(for_angles, scaling,
                            [&](auto reader) { fill_angles(reader, angle_taps, config, table); });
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
    dispatch_reader<Real>(series, scaling, [&](auto reader) {
      fill_states(reader, state_taps, config.time_delay, table);
    });
    table.interpolates = state_taps.interpolates;
    table.is_binary = config.is_binary();
    table.gain = Real(gain(scaling, config));
    if (config.is_binary()) {
      table.threshold = Real(threshold_finder.reduced_threshold(series, scaling, config, threads));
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

  ThresholdFinder threshold_finder;
};
