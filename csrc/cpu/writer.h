// Writing rows of an image, in the output's type and memory format.
//
// The angular fields take two instructions a vector, so they are computed on their way out.
#pragma once

#include "pixels.h"
#include "recurrence.h"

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

template <class Real>
using RowWriter = void (*)(const ImageLayout<Real>& layout, const ImageRows<Real>& rows);

template <class Real>
struct FieldValues {
  Vector<Real> gasf;
  Vector<Real> gadf;
  Vector<Real> recurrence;
};

// One series' fields along one row.
template <class Real, class PlotRow>
struct FieldRow {
  const Real* cos;
  const Real* sin;
  const PlotRow plot;
  Vector<Real> row_cos;
  Vector<Real> row_sin;

  FieldRow(const LineTable<Real>& table, Index row, Real* plot_row, Index stored_until)
      : cos(table.cos()),
        sin(table.sin()),
        plot(table, row, plot_row, stored_until),
        row_cos(broadcast(cos[row])),
        row_sin(broadcast(sin[row])) {}

  FieldValues<Real> operator[](Index line) const {
    const Vector<Real> column_cos = load(cos + line);
    const Vector<Real> column_sin = load(sin + line);
    FieldValues<Real> values;
    values.gasf = multiply_add(row_cos, column_cos, -(row_sin * column_sin));
    values.gadf = multiply_add(row_sin, column_cos, -(row_cos * column_sin));
    values.recurrence = plot[line];
    return values;
  }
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

// Calls write(plane, values) for each field that was asked for.
template <class Real, class Write>
inline void for_each_field(const ImageLayout<Real>& layout, FieldValues<Real> values, Write write) {
  if (layout.gasf_plane >= 0) {
    write(layout.gasf_plane, values.gasf);
  }
  if (layout.gadf_plane >= 0) {
    write(layout.gadf_plane, values.gadf);
  }
  if (layout.rp_plane >= 0) {
    write(layout.rp_plane, values.recurrence);
  }
}

// Calls visit(row, fields) for each row of the first series.
template <class PlotRow, class Real, class Visit>
inline void for_each_row(const ImageLayout<Real>& layout, const ImageRows<Real> rows, Visit visit) {
  const LineTable<Real> table = rows.tables[0];
  for (Index row = 0; row < rows.count; ++row) {
    Real* plot_row = rows.plot + row * layout.plot_row_stride;
    visit(row, FieldRow<Real, PlotRow>(table, rows.top + row, plot_row, rows.stored_until));
  }
}

// The cases that are compiled apart, so that the inner loops need not test for them.
enum class RowKind {
  USUAL,   // the three fields in their usual order
  ANY,     // any fields
  NARROW,  // any fields, in rows shorter than a vector
};

template <class Real, class Pixel, class PlotRow, RowKind KIND>
KERNEL void write_contiguous(const ImageLayout<Real>& shared_layout, const ImageRows<Real>& rows) {
  ImageLayout<Real> layout = shared_layout;
  if (KIND == RowKind::USUAL) {
    layout.gasf_plane = 0;
    layout.gadf_plane = 1;
    layout.rp_plane = 2;
  }
  const Index prefetch_bytes = rows.prefetch_bytes;
  Pixel* out = reinterpret_cast<Pixel*>(rows.out);
  for_each_row<PlotRow>(layout, rows, [&](Index row, const auto& fields) {
    Pixel* row_start = out + row * layout.columns.size;
    for_each_vector(layout.columns, [&](Index line, Index column) {
      for_each_field(layout, fields[line], [&](Index plane, Vector<Real> values) {
        Pixel* to = row_start + plane * layout.plane_size + column;
        if (KIND == RowKind::NARROW) {
          store_first(to, values, layout.columns.size);
        } else {
          prefetch(to, prefetch_bytes);
          store(to, values);
        }
      });
    });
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

template <int PART, class Real>
inline Vector<Real> interleave(const FieldValues<Real>& values) {
  const Vector<Real> angular = shuffle<InterleaveFirstTwo<PART>>(values.gasf, values.gadf);
  return shuffle<InterleaveThird<PART>>(angular, values.recurrence);
}

// Channels-last, for one series with the three fields in their usual order.
template <class Real, class Pixel, class PlotRow>
KERNEL void write_three_channels(const ImageLayout<Real>& shared_layout,
                                 const ImageRows<Real>& rows) {
  const ImageLayout<Real> layout = shared_layout;
  const Index prefetch_bytes = rows.prefetch_bytes;
  Pixel* out = reinterpret_cast<Pixel*>(rows.out);
  for_each_row<PlotRow>(layout, rows, [&](Index row, const auto& fields) {
    for_each_vector(layout.columns, [&](Index line, Index column) {
      const FieldValues<Real> values = fields[line];
      Pixel* to = out + 3 * (row * layout.columns.size + column);
      for (std::size_t byte = 0; byte < 3 * LANES<Real> * sizeof(Pixel); byte += CACHE_LINE_BYTES) {
        prefetch(to, prefetch_bytes + byte);
      }
      store(to, interleave<0>(values));
      store(to + LANES<Real>, interleave<1>(values));
      store(to + 2 * LANES<Real>, interleave<2>(values));
    });
  });
}

// Fills `layout.planes` with one row of each plane.
template <class Real>
inline void stage_planes(const ImageLayout<Real>& layout, const ImageRows<Real>& rows, Index row) {
  const Index lines = layout.columns.lines;
  for (Index series = 0; series < layout.series_count; ++series) {
    Real* plot = rows.plot + series * layout.plot_stride + row * layout.plot_row_stride;
    const FieldRow<Real, StoredRow<Real>> fields(rows.tables[series], rows.top + row, plot, lines);
    Real* planes = layout.planes + series * layout.field_count * lines;
    for (Index line = 0; line < lines; line += LANES<Real>) {
      for_each_field(layout, fields[line], [&](Index plane, Vector<Real> values) {
        store(planes + plane * lines + line, values);
      });
    }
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

template <class Real, class Pixel>
KERNEL void write_channels_last(const ImageLayout<Real>& shared_layout,
                                const ImageRows<Real>& shared_rows) {
  const ImageLayout<Real> layout = shared_layout;
  const ImageRows<Real> rows = shared_rows;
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
      return write_contiguous<Real, Pixel, StoredRow<Real>, RowKind::NARROW>;
    }
    if (!has_usual_fields(config)) {
      return write_contiguous<Real, Pixel, PlotRow, RowKind::ANY>;
    }
    if (config.channels_last) {
      return write_three_channels<Real, Pixel, PlotRow>;
    }
    return write_contiguous<Real, Pixel, PlotRow, RowKind::USUAL>;
  });
}
