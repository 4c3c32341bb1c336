// The recurrence plot, in bands of 8 x 8 tiles.
//
// A pixel costs four square roots, which take longer than writing all three fields. So only the tiles on and above
// the diagonal are computed, and the band's output is fetched into the cache meanwhile.
#pragma once

#include <type_traits>

#include "table.h"

template <bool BINARY, bool BLENDS, Norm NORM, int DIMENSION>
inline void recurrence_tile(Metric<NORM, DIMENSION>, const Table& table, Index dimension, Index top, Index left,
                            Floats (&tile)[LANES]) {
  constexpr int CORNERS = BLENDS ? 4 : 1;
  const Floats across = load(table.weight() + left);
#pragma GCC unroll 8
  for (int row = 0; row < LANES; ++row) {
    // Corner 2i + j compares the row's early (i = 0) or late state with the columns' early (j = 0) or late ones.
    const auto gap = [&](Index k, int corner) {
      return table.state(k, corner / 2)[top + row] - load(table.state(k, corner % 2) + left);
    };
    Floats at[CORNERS];
    for (int corner = 0; corner < CORNERS; ++corner) at[corner] = first_term<NORM>(gap(0, corner));
    for (Index k = 1; k < (DIMENSION ? DIMENSION : dimension); ++k)
      for (int corner = 0; corner < CORNERS; ++corner) at[corner] = add_term<NORM>(at[corner], gap(k, corner));
    for (Floats& measure : at) {
      if (BINARY)
        measure = measure <= table.limit ? Floats{} + 1 : Floats{};
      else if (NORM == L2)
        measure = root(measure);
    }
    if constexpr (BLENDS)
      at[0] = blend(blend(at[0], at[1], across), blend(at[2], at[3], across), table.weight()[top + row]);
    tile[row] = at[0] * table.gain;
  }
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

// Fills eight rows at `band`. With `mirror`, the whole plot lies around them: the tiles left of the diagonal are
// already there, and those under it are left for later bands. The pixels are the same either way, bit for bit.
HOT static void recurrence_band(const Table table, const Request& request, Index top, bool mirror,
                                float* __restrict band, Index pitch, const Upcoming upcoming) {
  const Index first = mirror ? top : 0, dimension = request.dimension, lines = table.pitch - table.first_column;
  const Index share = 64 * (1 + unsigned(upcoming.bytes / 64) / unsigned((lines - first) / LANES));
  const auto sweep = [&](auto binary, auto blends) {
    with_metric(request, [&](auto metric) {
      for (Index left = first, fetched = 0; left < lines; left += LANES, fetched += share) {
        upcoming.fetch(fetched, fetched + share);
        Floats tile[LANES];
        const auto put = [&](float* corner) {
          for (int row = 0; row < LANES; ++row) store(corner + row * pitch, tile[row]);
        };
        const Index column = table.first_column + left;
        recurrence_tile<decltype(binary)::value, decltype(blends)::value>(
            metric, table, dimension, smaller(top, column), larger(top, column), tile);
        if (column >= top) put(band + left);
        if (mirror ? column > top : column < top) {
          transpose(tile);
          put(mirror ? band + (left - top) * pitch + top : band + left);
        }
      }
    });
  };
  const std::true_type yes;
  const std::false_type no;
  if (request.binary())
    table.blends ? sweep(yes, yes) : sweep(yes, no);
  else
    table.blends ? sweep(no, yes) : sweep(no, no);
}
