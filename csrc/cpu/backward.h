// The gradient of a series' images: from the pixels to the line table, and then to the samples.
//
// A line is a row and a column at once. Adding the pixels' gradient to its transpose leaves only
// the column's part to compute, and that adds up lane by lane.
#pragma once

#include "recurrence.h"
#include "table_builder.h"

// The gradient of the images, of shape (batch_size, planes, size, size).
// backends/native.py declares the same structure.
struct ImageGradient {
  const char* data;
  Index batch_stride;
  Index plane_stride;
  Index row_stride;
  Index column_stride;
};

// Sets `sum`, a square of the table's lines, to G + sign Gᵀ. Its padding is zero.
template <class Real>
KERNEL void add_transpose(const Real* plane, const ImageGradient& strides, const Axis<Real> axis,
                          Real sign, Real* sum) {
  constexpr int TILE = LANES<Real>;
  const Index lines = axis.lines;
  std::fill_n(sum, axis.padding * lines, Real(0));
  for (Index row = 0; row < axis.size; ++row) {
    const Real* from = plane + row * strides.row_stride;
    Real* to = std::fill_n(sum + (axis.padding + row) * lines, axis.padding, Real(0));
    if (strides.column_stride == 1) {
      std::copy_n(from, axis.size, to);
    } else {
      for (Index column = 0; column < axis.size; ++column) {
        to[column] = from[column * strides.column_stride];
      }
    }
  }
  for (Index top = 0; top < lines; top += TILE) {
    for (Index left = top; left < lines; left += TILE) {
      Real* above = sum + top * lines + left;
      Real* below = sum + left * lines + top;
      Vector<Real> tile[TILE];
      load_transposed(below, lines, tile);
#pragma GCC unroll 16
      for (int row = 0; row < TILE; ++row) {
        tile[row] = load(above + row * lines) + sign * tile[row];
        store(above + row * lines, tile[row]);
      }
      transpose(tile);
#pragma GCC unroll 16
      for (int row = 0; row < TILE; ++row) {
        store(below + row * lines, sign * tile[row]);
      }
    }
  }
}

// For a field whose pixel (i, j) is cos_factor[i] cos[j] - sin_factor[i] sin[j].
template <class Real>
KERNEL void angles_backward(const Real* pixel_grad, const Axis<Real> axis, const Real* cos_factor,
                            const Real* sin_factor, const LineTable<Real> table_grad) {
  for (Index column = 0; column < axis.lines; column += LANES<Real>) {
    Vector<Real> cos_grad = load(table_grad.cos() + column);
    Vector<Real> sin_grad = load(table_grad.sin() + column);
    for (Index row = axis.padding; row < axis.lines; ++row) {
      const Vector<Real> grad = load(pixel_grad + row * axis.lines + column);
      cos_grad += grad * cos_factor[row];
      sin_grad -= grad * sin_factor[row];
    }
    store(table_grad.cos() + column, cos_grad);
    store(table_grad.sin() + column, sin_grad);
  }
}

// One component's part of a distance's gradient. Under L2, `grad` is already over the distance.
// Under L-infinity the first of the largest components takes it all, and leaves `grad` at zero.
template <class M, class Values>
inline Values component_backward(Values difference, Values distance, Values& grad) {
  const Values zero = {};
  if (M::NORM == Norm::L2) {
    return grad * difference;
  }
  const Values if_not_positive = difference < 0 ? -grad : zero;
  const Values signed_grad = difference > 0 ? grad : if_not_positive;
  if (M::NORM == Norm::L1) {
    return signed_grad;
  }
  const auto is_largest = absolute(difference) == distance;
  grad = is_largest ? zero : grad;
  return is_largest ? signed_grad : zero;
}

// It leaves out the plot's gain and the columns' weights. A distance of zero has no gradient.
template <class Real, class M>
KERNEL void states_backward(const Real* pixel_grad, const Axis<Real> axis,
                            const LineTable<Real> table, const LineTable<Real> table_grad) {
  constexpr int CORNERS = 4;
  using Values = Vector<Real>;
  for (Index row = axis.padding; row < axis.lines; ++row) {
    const RowStates<Real, M> row_states(table[row]);
    const Real row_weights[2] = {1 - *table[row].weight(), *table[row].weight()};
    for (Index column = 0; column < axis.lines; column += LANES<Real>) {
      const ColumnStates<Real, M> columns(table[column]);
      const Corners<Real, M, CORNERS> corners = {row_states, columns};
      Values distances[CORNERS];
      corners.template evaluate<false>(table, distances);
      Values grads[CORNERS];
      for (int corner = 0; corner < CORNERS; ++corner) {
        Values grad = load(pixel_grad + row * axis.lines + column) * row_weights[corner / 2];
        if (M::NORM == Norm::L2) {
          grad /= distances[corner];
        }
        grads[corner] = distances[corner] > 0 ? grad : Values{};
      }
      for (Index k = 0; k < table.dimension; ++k) {
        Real* early_grad = table_grad[column].state(k, false);
        Real* late_grad = table_grad[column].state(k, true);
        Values sums[2] = {load(early_grad), load(late_grad)};
        for (int corner = 0; corner < CORNERS; ++corner) {
          const Values difference = corners.difference(k, corner);
          sums[corner % 2] -= component_backward<M>(difference, distances[corner], grads[corner]);
        }
        store(early_grad, sums[0]);
        store(late_grad, sums[1]);
      }
    }
  }
}

// Hands a table's gradient to the samples that each line read, and to the series' extremes.
template <class Real, class Sample>
class SampleGradient {
 public:
  SampleGradient(const Sample* samples, const Series& series, const Scaling& scaling,
                 const KernelConfig& config, Sample* out)
      : samples(samples), series(series), scaling(scaling), config(config), out(out) {}

  void add_angles(const Taps<Real>& taps, const LineTable<Real>& table_grad) {
    const double sample_width = config.sample_high - config.sample_low;
    for_each_tap(taps, [&](Index line, bool, Index t, double weight) {
      const double scaled = scaling.scaled(sample(t));
      const double above_low = (scaled - scaling.low * scaling.scale) / scaling.span;
      const double below_high = (scaling.high * scaling.scale - scaled) / scaling.span;
      const double one_plus_cos = 1 + config.sample_low + above_low * sample_width;
      const double one_minus_cos = 1 - config.sample_high + below_high * sample_width;
      const double cos = (one_plus_cos - one_minus_cos) / 2;
      const double sin = std::sqrt(one_plus_cos * one_minus_cos);
      const double cotangent = sin > 0 ? cos / sin : 0;
      const double cos_grad = table_grad.cos()[line] - table_grad.sin()[line] * cotangent;
      const double grad = weight * sample_width / scaling.span * cos_grad;
      add(t, grad);
      low_grad -= grad * below_high;
      high_grad -= grad * above_low;
    });
  }

  void add_states(const Taps<Real>& taps, const LineTable<Real>& table,
                  const LineTable<Real>& table_grad) {
    for (Index k = 0; k < config.dimension; ++k) {
      for_each_tap(taps, [&](Index line, bool late, Index t, double weight) {
        const double grad = weight * table.gain * *table_grad[line].state(k, late);
        add(t + k * config.time_delay, grad);
        if (config.rule == Rule::NORMALIZED) {
          // Distances are proportional to the states, so by Euler's theorem the states times their
          // gradients add up to the distances times theirs.
          const double span_grad = -grad * *table[line].state(k, late) / scaling.span;
          low_grad -= span_grad;
          high_grad += span_grad;
        }
      });
    }
  }

  // Samples that tie for an extreme share its gradient.
  void add_extremes() {
    Index low_count = 0;
    Index high_count = 0;
    for (Index t = 0; t < series.length; ++t) {
      low_count += sample(t) == scaling.low;
      high_count += sample(t) == scaling.high;
    }
    for (Index t = 0; t < series.length; ++t) {
      if (sample(t) == scaling.low) {
        add(t, low_grad / double(low_count));
      }
      if (sample(t) == scaling.high) {
        add(t, high_grad / double(high_count));
      }
    }
  }

 private:
  Sample sample(Index t) const { return samples[t * series.stride]; }

  // A sample that was clamped has no gradient.
  void add(Index t, double scaled_grad) {
    if (sample(t) == scaling.clamped(sample(t))) {
      out[t] += Sample(scaled_grad * scaling.scale);
    }
  }

  template <class Visit>
  void for_each_tap(const Taps<Real>& taps, Visit visit) const {
    const Axis<Real> axis(config.height);
    for (Index line = axis.padding; line < axis.lines; ++line) {
      visit(line, false, taps.early[line], 1 - double(taps.weight[line]));
      visit(line, true, taps.late[line], double(taps.weight[line]));
    }
  }

  const Sample* samples;
  const Series& series;
  const Scaling& scaling;
  const KernelConfig& config;
  Sample* out;
  double low_grad = 0;
  double high_grad = 0;
};

// One thread's scratch memory, and the backward pass of one series at a time.
template <class Real>
class SeriesBackward {
 public:
  SeriesBackward(const KernelConfig& config, const ImageGradient& image_grad)
      : config(config),
        image_grad(image_grad),
        axis(config.height),
        table_size(LineTable<Real>::entry_count(config) * axis.lines),
        entries(2 * table_size),
        pixel_grad(axis.lines * axis.lines),
        table{entries.data(), axis.lines, config.dimension, 0},
        table_grad{entries.data() + table_size, axis.lines, config.dimension, 0} {}

  // `planes` is the gradient of the series' first field.
  template <class Sample>
  void run(const Sample* samples, const Series& series, const Real* planes, Sample* out) {
    const Scaling scaling = builder.build(series, series, config, table, 1);
    if (scaling.is_constant()) {
      return;
    }
    pixels_to_table(planes);
    SampleGradient<Real, Sample> sample_grad(samples, series, scaling, config, out);
    if (config.has_angles()) {
      sample_grad.add_angles(builder.angle_taps, table_grad);
    }
    if (config.has_recurrence()) {
      sample_grad.add_states(builder.state_taps, table, table_grad);
    }
    if (!series.data_range) {
      sample_grad.add_extremes();
    }
  }

 private:
  void pixels_to_table(const Real* planes) {
    Real* grad = pixel_grad.data();
    const auto load_plane = [&](Index plane, Real sign) {
      add_transpose(planes + plane * image_grad.plane_stride, image_grad, axis, sign, grad);
    };
    std::fill_n(table_grad.entries, table_size, Real(0));
    if (config.gasf_plane >= 0) {
      load_plane(config.gasf_plane, 1);
      angles_backward(grad, axis, table.cos(), table.sin(), table_grad);
    }
    if (config.gadf_plane >= 0) {
      load_plane(config.gadf_plane, -1);
      angles_backward(grad, axis, table.sin(), table.cos(), table_grad);
    }
    if (config.has_recurrence()) {
      load_plane(config.rp_plane, 1);
      dispatch_norm(config, [&](auto metric) {
        states_backward<Real, decltype(metric)>(grad, axis, table, table_grad);
      });
    }
  }

  const KernelConfig& config;
  const ImageGradient& image_grad;
  const Axis<Real> axis;
  const Index table_size;
  const Buffer<Real> entries;
  const Buffer<Real> pixel_grad;
  LineTable<Real> table;
  const LineTable<Real> table_grad;
  TableBuilder<Real> builder;
};

// `out` is contiguous, has the batch's shape and type, and holds zeros. Invalid and constant series
// keep them.
template <class Real>
inline void backward(const Batch& batch, KernelConfig config, const ImageGradient& image_grad,
                     char* out, int threads) {
  if (config.is_binary()) {
    config.rp_plane = -1;  // a thresholded plot has no gradient
  }
  const double pixels = double(config.height) * double(config.width);
  const double work = pixels * double(config.dimension) + double(batch.length);
  const int parts = threads_across_items(batch.series_count(), work, threads);
  parallel_for(batch.series_count(), parts, [&](int, Index begin, Index end) {
    SeriesBackward<Real> series_backward(config, image_grad);
    for (Index index = begin; index < end; ++index) {
      const Series series = batch[index];
      const Index item = index / batch.channels;
      const Index first_plane = index % batch.channels * config.field_count;
      const Real* planes = reinterpret_cast<const Real*>(image_grad.data) +
                           item * image_grad.batch_stride + first_plane * image_grad.plane_stride;
      series.dispatch([&](auto samples) {
        using Sample = std::decay_t<decltype(*samples)>;
        Sample* own_out = reinterpret_cast<Sample*>(out) + index * batch.length;
        series_backward.run(samples, series, planes, own_out);
      });
    }
  });
}
