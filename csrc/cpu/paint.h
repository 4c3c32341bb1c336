// Painting from line tables, in bands of eight rows.
//
// A recurrence pixel costs four square roots, which take longer than writing it. So the plot is computed in
// 8 x 8 tiles on and above the diagonal and mirrored, while the band's output is being fetched into the cache.
#pragma once

#include "table.h"

template <Norm NORM, int DIMENSION, bool BINARY, bool BLENDS>
inline void recurrence_tile(const Table& table, Index dimension, Index top, Index left, Floats (&tile)[LANES]) {
  const auto shade = [&](Floats measure) {
    if (BINARY) return measure <= table.limit ? Floats{} + 1 : Floats{};
    return NORM == L2 ? root(measure) : measure;
  };
  const Floats across = load(table.weight() + left);
#pragma GCC unroll 8
  for (int row = 0; row < LANES; ++row) {
    Floats corner[2][2] = {};  // [the row's early or late state][the column's]
    for (Index k = 0; k < (DIMENSION ? DIMENSION : dimension); ++k) {
      const float mine[] = {table.early(k)[top + row], table.late(k)[top + row]};
      const Floats theirs[] = {load(table.early(k) + left), load(table.late(k) + left)};
      for (int i = 0; i <= BLENDS; ++i)
        for (int j = 0; j <= BLENDS; ++j)
          corner[i][j] = k ? add_term<NORM>(corner[i][j], mine[i] - theirs[j]) : first_term<NORM>(mine[i] - theirs[j]);
    }
    Floats pixel = shade(corner[0][0]);
    if (BLENDS) {
      const Floats below = shade(corner[1][0]);
      const Floats upper = pixel + (shade(corner[0][1]) - pixel) * across;
      const Floats lower = below + (shade(corner[1][1]) - below) * across;
      pixel = upper + (lower - upper) * table.weight()[top + row];
    }
    tile[row] = pixel * table.gain;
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
HOT static void recurrence_band(const Table table, const Request& request, Index top, bool mirror, float* __restrict band,
                                Index pitch, const Upcoming upcoming) {
  const Index first = mirror ? top : 0, dimension = request.dimension;
  const Index share = ceil_div(upcoming.bytes, 64 * (table.pitch - first) / LANES) * 64;
  with_metric(request, [&](auto NORM, auto DIMENSION) {
    with_flag(request.binary(), [&](auto BINARY) {
      with_flag(table.blends, [&](auto BLENDS) {
        for (Index left = first, fetched = 0; left < table.pitch; left += LANES, fetched += share) {
          upcoming.fetch(fetched, fetched + share);
          Floats tile[LANES];
          const auto put = [&](float* corner) {
            for (int row = 0; row < LANES; ++row) store(corner + row * pitch, tile[row]);
          };
          recurrence_tile<decltype(NORM)::value, decltype(DIMENSION)::value, decltype(BINARY)::value, decltype(BLENDS)::value>(
              table, dimension, smaller(top, left), larger(top, left), tile);
          if (left >= top) put(band + left);
          if (left < top || (mirror && left > top)) {
            transpose(tile);
            put(mirror ? band + (left - top) * pitch + top : band + left);
          }
        }
      });
    });
  });
}

// Writes `count` pixels from vector_at(column). The last vector overlaps the one before, so nothing spills over.
template <class Out, class VectorAt>
inline void write_row(Out* to, Index count, VectorAt vector_at) {
  if (count < LANES) {
    Out spare[LANES];
    store(spare, vector_at(0));
    std::copy_n(spare, count, to);
    return;
  }
#pragma GCC unroll 4
  for (Index column = 0; column < count - LANES; column += LANES) store(to + column, vector_at(column));
  store(to + count - LANES, vector_at(count - LANES));
}

// Writes rows [top, bottom) of one series' fields. `out` is row `top` of the first plane.
template <class Out>
inline void write_fields(const Table table, const Request request, Index top, Index bottom, const float* band, Index pitch,
                         Out* out, Index plane, Index count) {
  const float *cos = table.cos(), *sin = table.sin();
  for (Index i = top; i < bottom; ++i, out += count, band += pitch) {
    const float c = cos[i], s = sin[i];
    if (request.gasf >= 0) write_row(out + request.gasf * plane, count, [&](Index j) { return c * load(cos + j) - s * load(sin + j); });
    if (request.gadf >= 0) write_row(out + request.gadf * plane, count, [&](Index j) { return s * load(cos + j) - c * load(sin + j); });
    if (request.rp >= 0) write_row(out + request.rp * plane, count, [&](Index j) { return load(band + j); });
  }
}

// Channels-last: turns `planes` rows, `pitch` apart, into one row of pixels. A store may run past its pixel's
// channels, so the blocks go in an order in which later stores mend that.
inline void weave(const float* rows, Index planes, Index pitch, float* woven) {
  for (Index left = 0; left < pitch; left += LANES)
    for (Index first = whole_vectors(planes) - LANES; first >= 0; first -= LANES) {
      Floats block[LANES];
      for (int k = 0; k < LANES; ++k) block[k] = load(rows + smaller(first + k, planes - 1) * pitch + left);
      transpose(block);
      for (int k = 0; k < LANES; ++k) store(woven + (left + k) * planes + first, block[k]);
    }
}

// One thread's means of painting an image: the fields of one series or, channels-last, of `group` series.
struct Easel {
  static constexpr Index LARGEST_MIRROR = 1 << 18;  // floats: what a core's cache holds

  const Request request;
  const Index group, lines, pitch, planes, pixel_bytes;
  const bool mirror;
  const Index plot_size;
  const Buffer plots, rows, woven;

  Easel(const Request& request, Index group, bool whole_images)
      : request(request), group(group), lines(whole_vectors(request.size)),
        pitch(lines | LANES),  // an odd number of vectors, so that a tile's rows fall in different cache sets
        planes(group * request.fields), pixel_bytes(request.pixel == FLOAT32 ? 4 : 2),
        mirror(whole_images && group * lines * lines <= LARGEST_MIRROR), plot_size((mirror ? lines : LANES) * pitch),
        plots(group * plot_size), rows(request.channels_last ? planes * lines : 0),
        woven(request.channels_last ? planes * lines + LANES : 0) {}

  float* band(Index member, Index top) const { return plots + member * plot_size + (mirror ? top * pitch : 0); }
};

HOT static void write_band(const Easel& easel, const Table* tables, Index top, Index bottom, char* image) {
  const Request& request = easel.request;
  const Index size = request.size, lines = easel.lines, planes = easel.planes, pitch = easel.pitch;
  const auto write = [&](auto* out) {
    if (!request.channels_last)
      return write_fields(tables[0], request, top, bottom, easel.band(0, top), pitch, out + top * size, size * size, size);
    float *rows = easel.rows, *woven = easel.woven;
    for (Index i = top; i < bottom; ++i) {
      for (Index member = 0; member < easel.group; ++member)
        write_fields(tables[member], request, i, i + 1, easel.band(member, top) + (i - top) * pitch, pitch,
                     rows + member * request.fields * lines, lines, lines);
      weave(rows, planes, lines, woven);
      write_row(out + i * size * planes, size * planes, [&](Index j) { return load(woven + j); });
    }
  };
  if (request.pixel == FLOAT32) write(reinterpret_cast<float*>(image));
  else if (request.pixel == BFLOAT16) write(reinterpret_cast<BFloat16*>(image));
  else write(reinterpret_cast<Float16*>(image));
}

inline void paint_bands(const Easel& easel, const Table* tables, Index first, Index last, char* image) {
  const Request& request = easel.request;
  const Index row_bytes = request.size * easel.pixel_bytes;
  for (Index top = first * LANES; top < last * LANES; top += LANES) {
    const Index bottom = smaller(top + LANES, request.size), bytes = (bottom - top) * row_bytes;
    for (Index member = 0; request.rp >= 0 && member < easel.group; ++member) {
      const Upcoming upcoming = request.channels_last
          ? Upcoming{image + top * row_bytes * easel.planes + member * request.fields * bytes, request.fields, bytes, bytes}
          : Upcoming{image + top * row_bytes, request.fields, request.size * row_bytes, bytes};
      recurrence_band(tables[member], request, top, easel.mirror, easel.band(member, top), easel.pitch, upcoming);
    }
    write_band(easel, tables, top, bottom, image);
  }
}

inline void paint(const Batch& angular, const Batch& embedded, const Request& request, char* out, int threads) {
  const Index group = request.channels_last ? angular.channels : 1, images = angular.samples * angular.channels / group;
  const Index lines = whole_vectors(request.size), table_size = Table::entry_count(request) * lines;
  const double pixels = double(group * lines) * double(lines + request.dimension * lines / 8), length = double(embedded.length);
  const double reading = double(group) * (request.rule >= POINT ? length * length / 2 : length / 4);
  across_or_within(images, pixels + reading, threads, [&](Index first, Index last, int threads) {
    const Buffer entries(group * table_size);
    std::vector<Table> tables;
    for (Index member = 0; member < group; ++member) tables.push_back({entries + member * table_size, lines});
    Tabulator tabulator;
    const int parts = threads_for(pixels / 2, threads);
    const Easel easel(request, group, parts == 1);
    for (Index index = first; index < last; ++index) {
      for (Index member = 0, series = index * group; member < group; ++member, ++series)
        tabulator.fill(angular[series], embedded[series], request, tables[member], threads);
      char* image = out + index * easel.planes * request.size * request.size * easel.pixel_bytes;
      in_parts(lines / LANES, parts, [&](int part, Index first_band, Index last_band) {
        if (part == 0) paint_bands(easel, tables.data(), first_band, last_band, image);
        else paint_bands(Easel(request, group, false), tables.data(), first_band, last_band, image);
      });
    }
  });
}
