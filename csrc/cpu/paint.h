// Writing images from their line tables, a band of rows at a time, and sharing them between threads.
#pragma once

#include "plot.h"

// Writes rows [top, bottom) of one series' fields. `out` is row `top` of the first plane.
template <class Real, class Out>
inline void write_fields(const Table<Real> table, const Request request, Index top, Index bottom, const Real* band,
                         Index pitch, Out* out, Index plane, Index count) {
  const Real *cos = table.cos(), *sin = table.sin();
  for (Index i = top; i < bottom; ++i, out += count, band += pitch) {
    const Real c = cos[i], s = sin[i];
    if (request.gasf >= 0)
      write_row(out + request.gasf * plane, count, [&](Index j) { return c * load(cos + j) - s * load(sin + j); });
    if (request.gadf >= 0)
      write_row(out + request.gadf * plane, count, [&](Index j) { return s * load(cos + j) - c * load(sin + j); });
    if (request.rp >= 0) write_row(out + request.rp * plane, count, [&](Index j) { return load(band + j); });
  }
}

// Channels-last: turns three rows, `pitch` apart, into one row of pixels.
inline void weave_three(const float* rows, Index pitch, float* woven) {
  for (Index left = 0; left < pitch; left += LANES, woven += 3 * LANES) {
    const Floats a = load(rows + left), b = load(rows + pitch + left), c = load(rows + 2 * pitch + left);
    store(woven, SHUFFLE(SHUFFLE(a, b, 0, 8, 0, 1, 9, 0, 2, 10), c, 0, 1, 8, 3, 4, 9, 6, 7));
    store(woven + LANES, SHUFFLE(SHUFFLE(a, b, 0, 3, 11, 0, 4, 12, 0, 5), c, 10, 1, 2, 11, 4, 5, 12, 7));
    store(woven + 2 * LANES, SHUFFLE(SHUFFLE(a, b, 13, 0, 6, 14, 0, 7, 15, 0), c, 0, 13, 2, 3, 14, 5, 6, 15));
  }
}

// The same for any number. A store may run past its pixel's channels, so the blocks go in an order in which later
// stores mend that.
template <class Real>
inline void weave(const Real* rows, Index planes, Index pitch, Real* woven) {
  constexpr int LANES = LANES_OF<Real>;
  if constexpr (LANES == 8)
    if (planes == 3) return weave_three(rows, pitch, woven);
  for (Index left = 0; left < pitch; left += LANES)
    for (Index first = (planes - 1) / LANES * LANES; first >= 0; first -= LANES) {
      Vector<Real> block[LANES];
      for (int k = 0; k < LANES; ++k) block[k] = load(rows + smaller(first + k, planes - 1) * pitch + left);
      transpose(block);
      for (int k = 0; k < LANES; ++k) store(woven + (left + k) * planes + first, block[k]);
    }
}

// One thread's means of painting an image: the fields of one series or, channels-last, of `group` series.
template <class Real>
struct Easel {
  static constexpr int LANES = LANES_OF<Real>;
  static constexpr Index LARGEST_MIRROR = (1 << 20) / sizeof(Real);  // what a core's cache holds

  const Request request;
  const Index group, lines, pitch, planes;
  const bool mirror;
  const Index plot_size;
  const Buffer<Real> plots, rows, woven;

  Easel(const Request& request, Index group, bool whole_images)
      : request(request),
        group(group),
        lines(whole_vectors(request.width)),
        pitch(lines | LANES),  // an odd number of vectors, so that a tile's rows fall in different cache sets
        planes(group * request.fields),
        mirror(whole_images && !request.split && group * lines * lines <= LARGEST_MIRROR),
        plot_size((mirror ? lines : LANES) * pitch),
        plots(group * plot_size),
        rows(request.channels_last ? planes * lines : 0),
        woven(request.channels_last ? planes * lines + LANES : 0) {}

  Real* band(Index member, Index top) const { return plots + member * plot_size + (mirror ? top * pitch : 0); }
};

template <class Real>
HOT static void write_band(const Easel<Real>& easel, const Table<Real>* tables, Index top, Index bottom, char* image) {
  const Request& request = easel.request;
  const Index width = request.width, lines = easel.lines, planes = easel.planes, pitch = easel.pitch;
  with_pixels<Real>(request, image, [&](auto* out) {
    if (!request.channels_last)
      return write_fields(tables[0], request, top, bottom, easel.band(0, top), pitch, out + top * width,
                          request.size * width, width);
    Real *rows = easel.rows, *woven = easel.woven;
    for (Index i = top; i < bottom; ++i) {
      for (Index member = 0; member < easel.group; ++member)
        write_fields(tables[member], request, i, i + 1, easel.band(member, top) + (i - top) * pitch, pitch,
                     rows + member * request.fields * lines, lines, lines);
      weave(rows, planes, lines, woven);
      write_row(out + i * width * planes, width * planes, [&](Index j) { return load(woven + j); });
    }
  });
}

template <class Real>
inline void paint_bands(const Easel<Real>& easel, const Table<Real>* tables, const std::vector<Request>& factors,
                        Index first, Index last, char* image) {
  constexpr int LANES = LANES_OF<Real>;
  const Request& request = easel.request;
  const Index row_bytes = request.width * request.pixel_bytes();
  for (Index top = first * LANES; top < last * LANES; top += LANES) {
    const Index bottom = smaller(top + LANES, request.size), bytes = (bottom - top) * row_bytes;
    for (Index member = 0; request.rp >= 0 && member < easel.group; ++member) {
      const Upcoming upcoming =
          request.channels_last ? Upcoming{image + top * row_bytes * easel.planes + member * request.fields * bytes,
                                           request.fields, bytes, bytes}
                                : Upcoming{image + top * row_bytes, request.fields, request.size * row_bytes, bytes};
      const Band<Real> band = {easel.band(member, top), easel.pitch, top, easel.mirror, upcoming};
      factors.empty() ? recurrence_band(tables[member], request, band) : joint_band(tables, factors, band);
    }
    write_band(easel, tables, top, bottom, image);
  }
}

// Given `factors`, one for each channel, it paints each sample's joint plot.
template <class Real>
inline void paint(const Batch& angular, const Batch& embedded, const Request& request,
                  const std::vector<Request>& factors, char* out, int threads) {
  const Index group = request.channels_last ? angular.channels : 1,
              members = factors.empty() ? group : angular.channels;
  const Index rows = whole_vectors(request.size), columns = whole_vectors(request.width),
              first_column = request.split ? rows : 0;
  const Index lines = first_column + columns, table_size = Table<Real>::entry_count(request) * lines;
  const double pixels = double(members * rows) * double(columns + request.dimension * columns / 8),
               length = double(embedded.length);
  const double reading = double(members) * (request.rule >= POINT ? length * length / 4 : length / 4);
  const Index images = angular.samples * angular.channels / members;
  across_or_within(images, pixels + reading, threads, [&](Index first, Index last, int threads) {
    const Buffer<Real> entries(members * table_size);
    std::vector<Table<Real>> tables;
    for (Index member = 0; member < members; ++member)
      tables.push_back({entries + member * table_size, lines, first_column});
    Tabulator<Real> tabulator;
    const int parts = threads_for(pixels / 2, threads);
    const Easel<Real> easel(request, group, parts == 1);
    for (Index index = first; index < last; ++index) {
      for (Index member = 0, series = index * members; member < members; ++member, ++series)
        tabulator.fill(angular[series], embedded[series], factors.empty() ? request : factors[member], tables[member],
                       threads);
      char* image = out + index * easel.planes * request.size * request.width * request.pixel_bytes();
      in_parts(ceil_div(request.size, LANES_OF<Real>), parts, [&](int part, Index first_band, Index last_band) {
        if (part == 0)
          paint_bands(easel, tables.data(), factors, first_band, last_band, image);
        else
          paint_bands(Easel<Real>(request, group, false), tables.data(), factors, first_band, last_band, image);
      });
    }
  });
}
