// The line table: all that an image's rows and columns need to know of a series, in 3 + 2m numbers a line.
#pragma once

#include "request.h"
#include "select.h"
#include "series.h"

// Rounding must not split a tie at a threshold. These equal their namesakes in backends/interface.py.
constexpr double TIE_SHARE = 0x1p-18, WIDE_TIE_SHARE = 0x1p-22, WIDE_SCALE = 0x1p-24;

// The two samples that each line blends, and the later one's weight. Whole numbers keep them exact.
template <class Real>
class Taps {
  Index fitted = 0;

  void append(Index first, Index count, Index lines, bool corners) {
    const Index size = lines >> corners;
    for (Index line = 0; line < whole_vectors(lines); ++line) {
      const Index position = larger<Index>((2 * smaller(line >> corners, size - 1) + 1) * count - size, 0);
      const Index before = first + position / (2 * size), after = smaller(before + 1, first + count - 1);
      early.push_back(corners && line % 2 ? after : before), late.push_back(after);
      weight.push_back(corners ? 0 : Real(position % (2 * size)) / Real(2 * size));
      blends |= weight.back() != 0;
    }
  }

 public:
  std::vector<Index> early, late;
  std::vector<Real> weight;
  bool blends = false;

  void fit(Index length, Index reach, const Request& request) {
    if (length == fitted) return;
    fitted = length, blends = false, early.clear(), late.clear(), weight.clear();
    append(0, (request.split ? request.split : length) - reach, request.size, request.corners);
    if (request.split) append(request.split, length - request.split - reach, request.width, false);
  }
};

// Rows and columns share their lines. Only in a cross plot do the columns have their own, after the rows'.
template <class Real>
struct Table {
  Real* entries;
  Index pitch, first_column;
  Real gain = 1, limit = 0;
  bool blends = true;  // false when each line is one state

  Real* cos() const { return entries; }
  Real* sin() const { return entries + pitch; }
  Real* weight() const { return entries + 2 * pitch; }
  Real* state(Index component, bool late) const { return entries + (3 + 2 * component + late) * pitch; }
  static Index entry_count(const Request& request) { return 3 + 2 * request.dimension; }
};

// A vector of a series' samples, clamped and scaled, less `origin`.
template <class Real, class Sample>
inline Vector<Real> gather(const Sample* x, Index stride, const Index* at, const Frame& frame, double origin) {
  const Doubles low = Doubles{} + frame.low, high = Doubles{} + frame.high;
  Vector<Real> result;
  for (int half = 0; half < LANES_OF<Real>; half += 4, at += 4) {
    const Doubles raw = {double(x[at[0] * stride]), double(x[at[1] * stride]), double(x[at[2] * stride]),
                         double(x[at[3] * stride])};
    const Doubles scaled = smaller(larger(raw, low), high) * frame.scale - origin;
    for (int lane = 0; lane < 4; ++lane) result[half + lane] = Real(scaled[lane]);
  }
  return result;
}

template <class Real>
HOT static void tabulate_angles(const Series& series, const Frame frame, const Taps<Real>& taps, const Request& request,
                                const Table<Real> table) {
  const Real width = Real(request.ceiling - request.floor), under = Real(1 + request.floor),
             over = Real(1 - request.ceiling);
  series.typed([&](auto x) {
    struct Polar {
      Vector<Real> cos, sin;
    };
    const auto polar = [&](const Index* at) {
      // 1 - cos² cancels near the extremes; (1 + cos)(1 - cos), each measured from its own end, does not.
      const auto above = gather<Real>(x, series.stride, at, frame, frame.low * frame.scale);
      const auto below = Real(frame.span == 0) - gather<Real>(x, series.stride, at, frame, frame.high * frame.scale);
      const auto share = above / (above + below), rest = below / (above + below);
      const auto plus = under + share * width, minus = over + rest * width;
      return Polar{(plus - minus) / 2 + Real(frame.bad ? NAN : 0), root(plus * minus)};
    };
    for (Index line = 0; line < table.pitch; line += LANES_OF<Real>) {
      const Polar early = polar(&taps.early[line]), late = polar(&taps.late[line]);
      const auto weight = load(&taps.weight[line]);
      store(table.cos() + line, blend(early.cos, late.cos, weight));
      store(table.sin() + line, blend(early.sin, late.sin, weight));
    }
  });
}

template <class Real>
HOT static void tabulate_states(const Series& series, const Frame frame, const Taps<Real>& taps, const Request& request,
                                const Table<Real> table) {
  std::copy(taps.weight.begin(), taps.weight.end(), table.weight());
  series.typed([&](auto x) {
    for (Index k = 0; k < request.dimension; ++k, x += request.delay * series.stride)
      for (Index line = 0; line < table.pitch; line += LANES_OF<Real>) {
        store(table.state(k, false) + line, gather<Real>(x, series.stride, &taps.early[line], frame, frame.origin));
        store(table.state(k, true) + line, gather<Real>(x, series.stride, &taps.late[line], frame, frame.origin));
      }
  });
}

// Fills tables, and keeps what one series can leave to the next.
template <class Real>
class Tabulator {
  Selector selector;

  void fill_recurrence(const Series& series, const Frame& frame, const Request& request, Table<Real>& table,
                       int threads) {
    state_taps.fit(series.length, request.reach(), request);
    tabulate_states(series, frame, state_taps, request, table);
    table.blends = state_taps.blends;
    if (request.binary()) {
      double limit =
          request.rule == FIXED ? request.level * frame.scale : selector.threshold(series, frame, request, threads);
      limit = limit * (1 + TIE_SHARE) + (series.wide && frame.scale <= WIDE_SCALE ? WIDE_TIE_SHARE : 0);
      table.limit = Real(request.norm == L2 ? limit * limit : limit);
      table.gain = 1;
    } else {
      const double m = double(request.dimension), diameter = request.norm == L1   ? m
                                                             : request.norm == L2 ? std::sqrt(m)
                                                                                  : 1;
      table.gain = frame.scale == 0 ? 0 : Real(1 / (request.rule == RAW ? frame.scale : frame.span * diameter));
    }
    if (frame.bad) table.gain = NAN;
  }

 public:
  Taps<Real> sample_taps, state_taps;

  Frame fill(const Series& angular, const Series& embedded, const Request& request, Table<Real>& table, int threads) {
    const Frame frame(angular, threads);
    if (request.gasf >= 0 || request.gadf >= 0) {
      sample_taps.fit(angular.length, 0, request);
      tabulate_angles(angular, frame, sample_taps, request, table);
    }
    if (request.rp >= 0)
      fill_recurrence(embedded, embedded.data == angular.data ? frame : Frame(embedded, threads), request, table,
                      threads);
    return frame;
  }
};
