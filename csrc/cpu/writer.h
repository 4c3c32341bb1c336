// Writing rows of an image, in the output's type and memory format.
//
// The angular fields take two instructions a vector, so they are computed on their way out.
#pragma once

#include "pixels.h"
#include "recurrence.h"
#include "taps.h"

// What an image is made of: the fields of one series or, channels-last, those of several.
template <class Real>
struct ImageLayout {
  Axis<Real> columns;
  Index series_count;
  Index field_count;
  Index plane_size;
  Index gasf_plane;
  Index gadf_plane;
  Index rp_plane;
  Index plot_row_stride;
  Index plot_stride;  // from one series' recurrence plot to the next one's
  Real* planes;       // if channels-last, room for a row of each plane and a tile's height more
};

// A few consecutive rows of an image.
template <class Real>
struct ImageRows {
  const LineTable<Real>* tables;  // one for each series
  Index top;                      // the first row's line
  Index count;
  Real* plot;            // the first row of the first series' recurrence plot
  Index stored_until;    // the column at which the plot's rows are still to be computed
  char* out;             // where the first row goes
  Index prefetch_bytes;  // from a pixel to one that is written about a band later
};

// Each writer first copies its arguments. Copies stay in registers, since no store can change them.
template <class Real>
using RowWriter = void (*)(const ImageLayout<Real>& layout, const ImageRows<Real>& rows);

// One series' fields along one row.
template <class Real, class PlotRow>
class FieldRow {
 public:
  FieldRow(const LineTable<Real>& table, Index row, Real* plot_row, Index stored_until)
      : cos(table.cos()),
        sin(table.sin()),
        plot(table, row, plot_row, stored_until),
        row{broadcast(cos[row]), broadcast(sin[row])} {}

  Angles<Real> angles(Index line) const { return {load_once(cos + line), load_once(sin + line)}; }

  Vector<Real> gasf(Angles<Real> columns) const {
    return multiply_add(row.cos, columns.cos, -(row.sin * columns.sin));
  }

  Vector<Real> gadf(Angles<Real> columns) const {
    return multiply_add(row.sin, columns.cos, -(row.cos * columns.sin));
  }

  Vector<Real> recurrence(Index line) const { return plot[line]; }

 private:
  const Real* const cos;
  const Real* const sin;
  const PlotRow plot;
  const Angles<Real> row;
};

// Calls visit(line, column) for each vector of a row, from left to right. The first begins at the
// first pixel. The second overlaps it, so that it and all the others are aligned in the table.
template <class Real, class Visit>
inline void for_each_vector(const Axis<Real> columns, Visit visit) {
  visit(columns.padding, 0);
  for (Index line = LANES<Real>; line < columns.lines; line += LANES<Real>) {
    visit(line, line - columns.padding);
  }
}

// Calls visit(plane, field) for each field that was asked for. field(row, line) gives its values.
template <class Real, class Visit>
inline void for_each_field(const ImageLayout<Real>& layout, Visit visit) {
  if (layout.gasf_plane >= 0) {
    visit(layout.gasf_plane, [](auto& row, Index line) { return row.gasf(row.angles(line)); });
  }
  if (layout.gadf_plane >= 0) {
    visit(layout.gadf_plane, [](auto& row, Index line) { return row.gadf(row.angles(line)); });
  }
  if (layout.rp_plane >= 0) {
    visit(layout.rp_plane, [](auto& row, Index line) { return row.recurrence(line); });
  }
}

// Calls visit(fields, line, pixel) for each vector of the first series' rows. `pixel` counts from
// the start of the first row.
template <class PlotRow, class Real, class Visit>
inline void for_each_vector(const ImageLayout<Real>& layout, const ImageRows<Real>& rows,
                            Visit visit) {
  const LineTable<Real> table = rows.tables[0];
  for (Index row = 0; row < rows.count; ++row) {
    Real* plot_row = rows.plot + row * layout.plot_row_stride;
    const FieldRow<Real, PlotRow> fields(table, rows.top + row, plot_row, rows.stored_until);
    for_each_vector(layout.columns, [&](Index line, Index column) {
      visit(fields, line, row * layout.columns.size + column);
    });
  }
}

// Contiguous, for any fields: one plane after another. NARROW rows are shorter than a vector.
template <class Real, class Pixel, class PlotRow, bool NARROW>
KERNEL void write_planes(const ImageLayout<Real>& image_layout, const ImageRows<Real>& image_rows) {
  const ImageLayout<Real> layout = image_layout;
  const ImageRows<Real> rows = image_rows;
  for_each_field(layout, [&](Index plane, auto field) {
    Pixel* out = reinterpret_cast<Pixel*>(rows.out) + plane * layout.plane_size;
    for_each_vector<PlotRow>(layout, rows, [&](auto& fields, Index line, Index pixel) {
      if (NARROW) {
        store_first(out + pixel, field(fields, line), layout.columns.size);
      } else {
        prefetch(out + pixel, rows.prefetch_bytes);
        store(out + pixel, field(fields, line));
      }
    });
  });
}

// Contiguous, for the three fields in their usual order: all of them in one pass.
template <class Real, class Pixel, class PlotRow>
KERNEL void write_three_planes(const ImageLayout<Real>& image_layout,
                               const ImageRows<Real>& image_rows) {
  const ImageLayout<Real> layout = image_layout;
  const ImageRows<Real> rows = image_rows;
  Pixel* out = reinterpret_cast<Pixel*>(rows.out);
  for_each_vector<PlotRow>(layout, rows, [&](auto& fields, Index line, Index pixel) {
    const Angles<Real> angles = fields.angles(line);
    const Vector<Real> values[] = {fields.gasf(angles), fields.gadf(angles),
                                   fields.recurrence(line)};
    for (int plane = 0; plane < 3; ++plane) {
      Pixel* to = out + plane * layout.plane_size + pixel;
      prefetch(to, rows.prefetch_bytes);
      store(to, values[plane]);
    }
  });
}

// Vector PART of three vectors' lanes, taken in turn. The first shuffle places the first two
// vectors' lanes, and the second adds the third's.
template <int PART>
struct InterleaveFirstTwo {
  static constexpr int source(int lane, int lanes) {
    const int position = PART * lanes + lane;
    return position % 3 == 1 ? lanes + position / 3 : position / 3;
  }
};

template <int PART>
struct InterleaveThird {
  static constexpr int source(int lane, int lanes) {
    const int position = PART * lanes + lane;
    return position % 3 == 2 ? lanes + position / 3 : lane;
  }
};

template <int PART, class Values>
inline Values interleave(Values first, Values second, Values third) {
  return shuffle<InterleaveThird<PART>>(shuffle<InterleaveFirstTwo<PART>>(first, second), third);
}

// Channels-last, for one series with the three fields in their usual order.
template <class Real, class Pixel, class PlotRow>
KERNEL void write_three_channels(const ImageLayout<Real>& image_layout,
                                 const ImageRows<Real>& image_rows) {
  const ImageLayout<Real> layout = image_layout;
  const ImageRows<Real> rows = image_rows;
  constexpr int BYTES_PER_STEP = 3 * LANES<Real> * sizeof(Pixel);
  for_each_vector<PlotRow>(layout, rows, [&](auto& fields, Index line, Index pixel) {
    const Angles<Real> angles = fields.angles(line);
    const Vector<Real> gasf = fields.gasf(angles);
    const Vector<Real> gadf = fields.gadf(angles);
    const Vector<Real> recurrence = fields.recurrence(line);
    Pixel* to = reinterpret_cast<Pixel*>(rows.out) + 3 * pixel;
    for (int byte = 0; byte < BYTES_PER_STEP; byte += CACHE_LINE_BYTES) {
      prefetch(to, rows.prefetch_bytes + byte);
    }
    store(to, interleave<0>(gasf, gadf, recurrence));
    store(to + LANES<Real>, interleave<1>(gasf, gadf, recurrence));
    store(to + 2 * LANES<Real>, interleave<2>(gasf, gadf, recurrence));
  });
}

// Fills `layout.planes` with one row of each plane.
template <class Real>
inline void stage_planes(const ImageLayout<Real>& layout, const ImageRows<Real>& rows, Index row) {
  const Index lines = layout.columns.lines;
  for (Index series = 0; series < layout.series_count; ++series) {
    Real* plot = rows.plot + series * layout.plot_stride + row * layout.plot_row_stride;
    const FieldRow<Real, StoredRow<Real>> fields(rows.tables[series], rows.top + row, plot, lines);
    for_each_field(layout, [&](Index plane, auto field) {
      Real* staged = layout.planes + (series * layout.field_count + plane) * lines;
      for (Index line = 0; line < lines; line += LANES<Real>) {
        store(staged + line, field(fields, line));
      }
    });
  }
}

// Transposing a tile of the staged planes gives a vector of channels for each pixel. With many
// planes, the last tile overlaps the one before it. With few, a pixel's vector runs on into the
// next pixels, which are written after it.
template <class Real, class Pixel>
inline void write_staged_row(const ImageLayout<Real>& layout, Pixel* out) {
  constexpr int TILE = LANES<Real>;
  const Index plane_count = layout.series_count * layout.field_count;
  const Index row_length = layout.columns.size * plane_count;
  const Index last_tile = maximum<Index>(plane_count - TILE, 0);
  for_each_vector(layout.columns, [&](Index line, Index column) {
    for (Index next_tile = 0; next_tile < plane_count; next_tile += TILE) {
      const Index first_plane = minimum(next_tile, last_tile);
      const Real* planes = layout.planes + first_plane * layout.columns.lines;
      Vector<Real> tile[TILE];
      load_transposed(planes + line, layout.columns.lines, tile);
      Index position = column * plane_count + first_plane;
#pragma GCC unroll 16
      for (int pixel = 0; pixel < TILE; ++pixel) {
        prefetch(out + position, row_length * sizeof(Pixel));
        store_first(out + position, tile[pixel], row_length - position);
        position += plane_count;
      }
    }
  });
}

// Channels-last, for any number of series and fields.
template <class Real, class Pixel>
KERNEL void write_channels_last(const ImageLayout<Real>& image_layout,
                                const ImageRows<Real>& image_rows) {
  const ImageLayout<Real> layout = image_layout;
  const ImageRows<Real> rows = image_rows;
  const Index row_length = layout.columns.size * layout.series_count * layout.field_count;
  for (Index row = 0; row < rows.count; ++row) {
    stage_planes(layout, rows, row);
    write_staged_row(layout, reinterpret_cast<Pixel*>(rows.out) + row * row_length);
  }
}

inline bool has_usual_fields(const KernelConfig& config) {
  return config.gasf_plane == 0 && config.gadf_plane == 1 && config.rp_plane == 2;
}

// Whether the rows go through `layout.planes`, and not straight to the output.
template <class Real>
inline bool needs_staging(const KernelConfig& config, Index series_count) {
  if (!config.channels_last || series_count * config.field_count == 1) {
    return false;
  }
  return series_count > 1 || !has_usual_fields(config) || config.width < LANES<Real>;
}

// Rows that are staged, or shorter than a vector, are always stored ones.
template <class Real, class PlotRow>
inline RowWriter<Real> choose_row_writer(const KernelConfig& config, Index series_count) {
  return dispatch_pixel<Real>(config, [&](auto pixel) -> RowWriter<Real> {
    using Pixel = decltype(pixel);
    if (needs_staging<Real>(config, series_count)) {
      return write_channels_last<Real, Pixel>;
    }
    if (config.width < LANES<Real>) {
      return write_planes<Real, Pixel, StoredRow<Real>, true>;
    }
    if (!has_usual_fields(config)) {
      return write_planes<Real, Pixel, PlotRow, false>;
    }
    if (config.channels_last) {
      return write_three_channels<Real, Pixel, PlotRow>;
    }
    return write_three_planes<Real, Pixel, PlotRow>;
  });
}
