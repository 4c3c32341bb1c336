// The recurrence plot, in bands of square tiles, a vector wide.
//
// A pixel costs four square roots, which take longer than writing all three fields. So only the tiles on and above
// the diagonal are computed, and the band's output is fetched into the cache meanwhile.
#pragma once

#include "table.h"

// What a vector of pixels blends.
// Corner 2i + j compares the row's early (i = 0) or late state with the columns' early (j = 0) or late ones.
template <class Real>
struct Corners {
  const Table<Real>& table;
  Index row, left;

  Vector<Real> gap(Index k, int corner) const {
    return table.state(k, corner / 2)[row] - load(table.state(k, corner % 2) + left);
  }

  // Each corner's distance or, if BINARY, whether it is within the limit.
  template <bool BINARY, Norm NORM, int DIMENSION, int CORNERS>
  void shade(Metric<NORM, DIMENSION>, Index dimension, Vector<Real> (&at)[CORNERS]) const {
    for (int corner = 0; corner < CORNERS; ++corner) at[corner] = first_term<NORM>(gap(0, corner));
    for (Index k = 1; k < (DIMENSION ? DIMENSION : dimension); ++k)
      for (int corner = 0; corner < CORNERS; ++corner) at[corner] = add_term<NORM>(at[corner], gap(k, corner));
    for (Vector<Real>& measure : at) {
      if (BINARY)
        measure = measure <= table.limit ? Vector<Real>{} + 1 : Vector<Real>{};
      else if (NORM == L2)
        measure = root(measure);
    }
  }

  template <int CORNERS>
  Vector<Real> blended(const Vector<Real> (&at)[CORNERS]) const {
    if constexpr (CORNERS == 1) {
      return at[0];
    } else {
      const Vector<Real> across = load(table.weight() + left);
      return blend(blend(at[0], at[1], across), blend(at[2], at[3], across), table.weight()[row]);
    }
  }
};

// Calls visit(corners): 4, or 1 where each line is one state.
template <class Real, class Visit>
inline void with_corners(const Table<Real>& table, Visit visit) {
  table.blends ? visit(std::integral_constant<int, 4>()) : visit(std::integral_constant<int, 1>());
}

// Output that is about to be written: `planes` runs of `bytes`, `stride` bytes apart.
struct Upcoming {
  const char* start;
  Index planes, stride, bytes;

  void fetch(Index from, Index to) const {
    for (Index plane = 0; plane < planes; ++plane)
      for (Index at = from; at < smaller(to, bytes); at += 64) __builtin_prefetch(start + plane * stride + at, 1);
  }
};

// A vector's width of rows, from `top`. With `mirror`, the whole plot lies around them: the tiles left of the diagonal
// are already there, and those under it are left for later bands. The pixels are the same either way, bit for bit.
template <class Real>
struct Band {
  static constexpr int LANES = LANES_OF<Real>;
  Real* pixels;
  Index pitch, top;
  bool mirror;
  Upcoming upcoming;

  // Takes the tiles from compute(top, left, tile).
  template <class Compute>
  void fill(const Table<Real>& table, Compute compute) const {
    const Index first = mirror ? top : 0, lines = table.pitch - table.first_column;
    const Index share = 64 * (1 + unsigned(upcoming.bytes / 64) / unsigned((lines - first) / LANES));
    for (Index left = first, fetched = 0; left < lines; left += LANES, fetched += share) {
      upcoming.fetch(fetched, fetched + share);
      Vector<Real> tile[LANES];
      const auto put = [&](Real* corner) {
        for (int row = 0; row < LANES; ++row) store(corner + row * pitch, tile[row]);
      };
      const Index column = table.first_column + left;
      compute(smaller(top, column), larger(top, column), tile);
      if (column >= top) put(pixels + left);
      if (mirror ? column > top : column < top) {
        transpose(tile);
        put(mirror ? pixels + (left - top) * pitch + top : pixels + left);
      }
    }
  }
};

template <class Real>
HOT static void recurrence_band(const Table<Real> table, const Request& request, const Band<Real> band) {
  const Index dimension = request.dimension;
  const auto sweep = [&](auto binary) {
    with_corners(table, [&](auto count) {
      with_metric(request, [&](auto metric) {
        band.fill(table, [&](Index top, Index left, auto& tile) {
#pragma GCC unroll 2
          for (int row = 0; row < LANES_OF<Real>; ++row) {
            const Corners<Real> corners = {table, top + row, left};
            Vector<Real> at[decltype(count)::value];
            corners.template shade<decltype(binary)::value>(metric, dimension, at);
            tile[row] = corners.blended(at) * table.gain;
          }
        });
      });
    });
  };
  request.binary() ? sweep(std::true_type()) : sweep(std::false_type());
}

// The joint plot: each corner is a product over the channels, which have a table and a rule each.
template <class Real>
HOT static void joint_band(const Table<Real>* tables, const std::vector<Request>& factors, const Band<Real> band) {
  const Request& request = factors[0];
  with_corners(tables[0], [&](auto count) {
    with_norm(request, [&](auto metric) {
      constexpr int LANES = LANES_OF<Real>, CORNERS = decltype(count)::value;
      band.fill(tables[0], [&](Index top, Index left, auto& tile) {
        Vector<Real> products[LANES][CORNERS], at[CORNERS];
        for (auto& row : products) std::fill_n(row, CORNERS, Vector<Real>{} + 1);
        for (size_t channel = 0; channel < factors.size(); ++channel) {
          const Table<Real> table = tables[channel];
          const bool binary = factors[channel].binary();
#pragma GCC unroll 1
          for (int row = 0; row < LANES; ++row) {
            const Corners<Real> corners = {table, top + row, left};
            binary ? corners.template shade<true>(metric, request.dimension, at)
                   : corners.template shade<false>(metric, request.dimension, at);
            for (int corner = 0; corner < CORNERS; ++corner) products[row][corner] *= at[corner] * table.gain;
          }
        }
        for (int row = 0; row < LANES; ++row)
          tile[row] = Corners<Real>{tables[0], top + row, left}.blended(products[row]);
      });
    });
  });
}
