// The gradient of a series' images: from the pixels to the line table, and from there to the samples.
//
// A line is a row and a column at once. Folding the pixels' gradient about its diagonal leaves only the column's part,
// which adds up lane by lane. The loss's slope in a quantity is here called its pull.
#pragma once

#include "plot.h"

// The pulls on the pixels: a (samples, channels × fields, size, size) tensor.
struct Upstream {
  Index data, sample_stride, plane_stride, row_stride, column_stride;
};

// Sets `folded`, a square of `lines`, to G + sign Gᵀ with zeros around it.
template <class Real>
HOT static void fold(const Real* pulls, const Upstream upstream, Index size, Real sign, Real* folded, Index lines) {
  constexpr int LANES = LANES_OF<Real>;
  for (Index i = 0; i < size; ++i, pulls += upstream.row_stride) {
    if (upstream.column_stride == 1)
      std::copy_n(pulls, size, folded + i * lines);
    else
      for (Index j = 0; j < size; ++j) folded[i * lines + j] = pulls[j * upstream.column_stride];
    std::fill(folded + i * lines + size, folded + (i + 1) * lines, Real(0));
  }
  std::fill(folded + size * lines, folded + lines * lines, Real(0));
  for (Index top = 0; top < lines; top += LANES)
    for (Index left = top; left < lines; left += LANES) {
      Real *upper = folded + top * lines + left, *lower = folded + left * lines + top;
      Vector<Real> tile[LANES];
      for (int row = 0; row < LANES; ++row) tile[row] = load(lower + row * lines);
      transpose(tile);
      for (int row = 0; row < LANES; ++row) {
        tile[row] = load(upper + row * lines) + sign * tile[row];
        store(upper + row * lines, tile[row]);
      }
      transpose(tile);
      for (int row = 0; row < LANES; ++row) store(lower + row * lines, sign * tile[row]);
    }
}

// For a field whose pixel is first[i] cos[j] - second[i] sin[j].
template <class Real>
HOT static void pull_angles(const Real* folded, Index size, const Real* first, const Real* second,
                            const Table<Real> pull) {
  for (Index left = 0; left < pull.pitch; left += LANES_OF<Real>) {
    Vector<Real> cos = load(pull.cos() + left), sin = load(pull.sin() + left);
    for (Index i = 0; i < size; ++i) {
      const Vector<Real> pixels = load(folded + i * pull.pitch + left);
      cos += pixels * first[i], sin -= pixels * second[i];
    }
    store(pull.cos() + left, cos), store(pull.sin() + left, sin);
  }
}

// It leaves out the plot's gain and the column's own weights. A distance of zero has no slope.
template <class Real>
HOT static void pull_states(const Real* folded, const Request& request, const Table<Real> table,
                            const Table<Real> pull) {
  const Vector<Real> zero = {};
  with_norm(request, [&](auto metric) {
    constexpr int CORNERS = 4;
    constexpr Norm NORM = decltype(metric)::NORM;
    const Index dimension = request.dimension;
    for (Index i = 0; i < request.size; ++i)
      for (Index left = 0; left < table.pitch; left += LANES_OF<Real>) {
        const Corners<Real> corners = {table, i, left};
        Vector<Real> distances[CORNERS], shares[CORNERS];
        corners.template shade<false>(metric, dimension, distances);
        for (int corner = 0; corner < CORNERS; ++corner) {
          const Real weight = corner / 2 ? table.weight()[i] : 1 - table.weight()[i];
          const Vector<Real> share = load(folded + i * table.pitch + left) * weight;
          shares[corner] = distances[corner] > 0 ? (NORM == L2 ? share / distances[corner] : share) : zero;
        }
        for (Index k = 0; k < dimension; ++k) {
          Vector<Real> sums[2] = {load(pull.state(k, false) + left), load(pull.state(k, true) + left)};
          for (int corner = 0; corner < CORNERS; ++corner) {
            const Vector<Real> gap = corners.gap(k, corner), share = shares[corner];
            Vector<Real> part = NORM == L2 ? share * gap : gap > 0 ? share : gap < 0 ? -share : zero;
            if (NORM == LINF) {  // The first of the widest components takes it all.
              part = magnitude(gap) == distances[corner] ? part : zero;
              shares[corner] = magnitude(gap) == distances[corner] ? zero : share;
            }
            sums[corner % 2] -= part;
          }
          store(pull.state(k, false) + left, sums[0]), store(pull.state(k, true) + left, sums[1]);
        }
      }
  });
}

// Adds the table's pulls to the samples that each line read, and to the extremes that scaled them.
template <class Real, class Sample>
inline void pull_samples(const Series& series, const Frame& frame, const Request& request,
                         const Tabulator<Real>& tabulator, const Table<Real>& table, const Table<Real>& pull,
                         const Sample* x, Sample* out) {
  const auto each_tap = [&](const Taps<Real>& taps, auto visit) {
    for (Index line = 0; line < request.size; ++line) {
      visit(line, false, taps.early[line], 1 - double(taps.weight[line]));
      visit(line, true, taps.late[line], double(taps.weight[line]));
    }
  };
  const auto add = [&](Index t, double scaled_pull) {
    if (x[t * series.stride] == frame.clamped(x[t * series.stride])) out[t] += Sample(scaled_pull * frame.scale);
  };
  const double width = request.ceiling - request.floor;
  double on_low = 0, on_high = 0;
  if (request.gasf >= 0 || request.gadf >= 0)
    each_tap(tabulator.sample_taps, [&](Index line, bool, Index t, double weight) {
      const double at = frame.scaled(x[t * series.stride]);
      const double share = (at - frame.low * frame.scale) / frame.span,
                   rest = (frame.high * frame.scale - at) / frame.span;
      const double plus = 1 + request.floor + share * width, minus = 1 - request.ceiling + rest * width;
      const double cotangent = plus * minus > 0 ? (plus - minus) / 2 / std::sqrt(plus * minus) : 0;
      const double here = weight * width / frame.span * (pull.cos()[line] - pull.sin()[line] * cotangent);
      add(t, here), on_low -= here * rest, on_high -= here * share;
    });
  for (Index k = 0; request.rp >= 0 && k < request.dimension; ++k)
    each_tap(tabulator.state_taps, [&](Index line, bool late, Index t, double weight) {
      const double here = weight * table.gain * pull.state(k, late)[line];
      add(t + k * request.delay, here);
      // Distances grow in step with the states, so their sum's pull on the span is the states' own, times the states.
      const double on_span = request.rule == NORMALIZED ? here * table.state(k, late)[line] / frame.span : 0;
      on_low += on_span, on_high -= on_span;
    });
  if (series.bounds) return;
  Index lows = 0, highs = 0;  // Samples that tie for an extreme share its pull.
  for (Index t = 0; t < series.length; ++t)
    lows += x[t * series.stride] == frame.low, highs += x[t * series.stride] == frame.high;
  for (Index t = 0; t < series.length; ++t) {
    if (x[t * series.stride] == frame.low) add(t, on_low / double(lows));
    if (x[t * series.stride] == frame.high) add(t, on_high / double(highs));
  }
}

// `out` is contiguous, of the batch's shape and type, and holds zeros. Bad and constant series keep them.
template <class Real>
inline void pull_back(const Batch& batch, const Request& request, const Upstream& upstream, char* out, int threads) {
  const Index count = batch.samples * batch.channels, lines = whole_vectors(request.size);
  const Index table_size = Table<Real>::entry_count(request) * lines;
  const double work = double(lines * lines) * double(request.dimension) + double(batch.length);
  in_parts(count, int(smaller<Index>(threads_for(double(count) * work, threads), count)),
           [&](int, Index first, Index last) {
             const Buffer<Real> entries(2 * table_size), folded(lines * lines);
             Table<Real> table = {entries, lines, 0}, pull = {entries + table_size, lines, 0};
             Request smooth = request;  // A thresholded plot has no slope, so its threshold is not worth finding.
             if (request.binary()) smooth.rp = -1;
             Tabulator<Real> tabulator;
             for (Index index = first; index < last; ++index) {
               const Series series = batch[index];
               const Frame frame = tabulator.fill(series, series, smooth, table, 1);
               if (frame.scale == 0) continue;
               const auto folding = [&](Index field, Real sign) -> const Real* {
                 const Index plane = index % batch.channels * request.fields + field;
                 const Index start = index / batch.channels * upstream.sample_stride + plane * upstream.plane_stride;
                 fold<Real>(reinterpret_cast<const Real*>(upstream.data) + start, upstream, request.size, sign, folded,
                            lines);
                 return folded;
               };
               std::fill_n(pull.entries, table_size, Real(0));
               if (smooth.gasf >= 0)
                 pull_angles<Real>(folding(smooth.gasf, 1), request.size, table.cos(), table.sin(), pull);
               if (smooth.gadf >= 0)
                 pull_angles<Real>(folding(smooth.gadf, -1), request.size, table.sin(), table.cos(), pull);
               if (smooth.rp >= 0) pull_states<Real>(folding(smooth.rp, 1), request, table, pull);
               series.typed([&](auto x) {
                 using Sample = std::decay_t<decltype(*x)>;
                 pull_samples(series, frame, smooth, tabulator, table, pull, x,
                              reinterpret_cast<Sample*>(out) + index * batch.length);
               });
             }
           });
}
