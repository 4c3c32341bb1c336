// Series to images: the order in which rows are computed, and how threads share them.
//
// A recurrence plot costs more to compute than all three fields cost to write, and it is symmetric.
// So only the square tiles on and above its diagonal are computed, and the others are transposed
// from them.
#pragma once

#include "table_builder.h"
#include "writer.h"

// One thread's scratch memory, and its walk down an image in bands of one tile's height.
template <class Real>
class Renderer {
 public:
  static constexpr int TILE = LANES<Real>;

  // A thread that renders `whole_images` can keep their plots, if its cache holds them.
  Renderer(const KernelConfig& config, Index series_count, Index tables_per_series,
           bool whole_images)
      : config(config),
        rows(config.height),
        columns(config.width),
        series_count(series_count),
        tables_per_series(tables_per_series),
        row_stride(columns.lines | TILE),
        keeps_plots(whole_images && !config.is_cross() &&
                    series_count * columns.lines * columns.lines * sizeof(Real) <= CACHE_BYTES),
        plot_stride((keeps_plots ? rows.lines : TILE) * row_stride),
        plots(series_count * plot_stride),
        planes(config.channels_last ? (series_count * config.field_count + TILE) * columns.lines
                                    : 0),
        layout{.columns = columns,
               .series_count = series_count,
               .field_count = config.field_count,
               .plane_size = config.height * config.width,
               .gasf_plane = config.gasf_plane,
               .gadf_plane = config.gadf_plane,
               .rp_plane = config.rp_plane,
               .plot_row_stride = row_stride,
               .plot_stride = plot_stride,
               .planes = planes.data()} {}

  void render(const LineTable<Real>* image_tables, Index first_band, Index end_band, char* out) {
    tables = image_tables;
    compute_block = choose_plot_kernel(config, plot_tables(0));
    computes_while_writing = config.has_recurrence() && tables_per_series == 1 &&
                             !needs_staging<Real>(config, series_count) &&
                             ComputedRow<Real>::supports(config, tables[0]);
    if (computes_while_writing) {
      write_rows = choose_row_writer<Real, ComputedRow<Real>>(config, series_count);
    } else {
      write_rows = choose_row_writer<Real, StoredRow<Real>>(config, series_count);
    }
    // A single difference is quicker to compute than to transpose, and is exactly symmetric.
    const bool is_cheap = !tables[0].interpolates && config.dimension * tables_per_series == 1;
    const bool uses_symmetry = config.has_recurrence() && !config.is_cross() && !is_cheap;

    for (Index top = first_band * TILE; top < end_band * TILE; top += TILE) {
      if (!uses_symmetry) {
        render_band(top, 0, plots.data(), out);
      } else if (keeps_plots) {
        render_band(top, top, plots.data() + top * row_stride, out);
        transpose_into_later_bands(top);
      } else {
        compute_left_of_diagonal(top, plots.data());
        render_band(top, top, plots.data(), out);
      }
    }
  }

 private:
  static constexpr Index CACHE_BYTES = 1 << 20;

  PlotTables<Real> plot_tables(Index series) const {
    return {tables + series * tables_per_series, tables_per_series};
  }

  // Computes a band's recurrence plots from column `left` on, and writes its rows.
  void render_band(Index top, Index left, Real* band, char* out) {
    const Index first_row = maximum(top, rows.padding);
    const Index row_count = top + TILE - first_row;
    Real* plot = band + (first_row - top) * row_stride;
    // A writer's first vector is not aligned in the table, so the first tile must be ready for it.
    const Index stored_until = computes_while_writing ? maximum<Index>(left, TILE) : columns.lines;
    if (config.has_recurrence() && left < stored_until) {
      const Index first_column = tables[0].first_column;
      for (Index series = 0; series < series_count; ++series) {
        const PlotBlock<Real> block = {.top = first_row,
                                       .row_count = row_count,
                                       .left = first_column + left,
                                       .right = first_column + stored_until,
                                       .pixels = plot + series * plot_stride + left,
                                       .row_stride = row_stride};
        compute_block(plot_tables(series), block);
      }
    }
    const Index values_per_pixel = config.channels_last ? series_count * config.field_count : 1;
    const Index row_bytes = columns.size * values_per_pixel * config.pixel_bytes();
    // After its last band, a plane goes on in the next image.
    Index prefetch_rows = TILE;
    if (top + TILE == rows.lines && !config.channels_last) {
      prefetch_rows += (config.field_count - 1) * rows.size;
    }
    const ImageRows<Real> image_rows = {.tables = tables,
                                        .top = first_row,
                                        .count = row_count,
                                        .plot = plot,
                                        .stored_until = stored_until,
                                        .out = out + (first_row - rows.padding) * row_bytes,
                                        .prefetch_bytes = prefetch_rows * row_bytes};
    write_rows(layout, image_rows);
  }

  void transpose_into_later_bands(Index top) {
    for (Index series = 0; series < series_count; ++series) {
      Real* plot = plots.data() + series * plot_stride;
      for (Index left = top + TILE; left < columns.lines; left += TILE) {
        const Real* above = plot + top * row_stride + left;
        Real* below = plot + left * row_stride + top;
        copy_transposed(above, row_stride, below, row_stride);
      }
    }
  }

  // Interpolation rounds differently on the two sides of the diagonal. Transposing here too gives
  // the same bits whether or not plots are kept, and so for any number of threads.
  void compute_left_of_diagonal(Index top, Real* band) {
    alignas(VECTOR_BYTES) Real tile[TILE * TILE];
    for (Index series = 0; series < series_count; ++series) {
      const PlotTables<Real> plot = plot_tables(series);
      for (Index left = 0; left < top; left += TILE) {
        compute_block(plot, {left, TILE, top, top + TILE, tile, TILE});
        copy_transposed(tile, TILE, band + series * plot_stride + left, row_stride);
      }
    }
  }

  const KernelConfig& config;
  const Axis<Real> rows;
  const Axis<Real> columns;
  const Index series_count;
  const Index tables_per_series;
  const Index row_stride;  // an odd number of vectors, so a tile's rows use different cache sets
  const bool keeps_plots;
  const Index plot_stride;
  const Buffer<Real> plots;
  const Buffer<Real> planes;
  const ImageLayout<Real> layout;

  // For the image in hand:
  const LineTable<Real>* tables = nullptr;
  PlotKernel<Real> compute_block = nullptr;
  bool computes_while_writing = false;
  RowWriter<Real> write_rows = nullptr;
};

// There is one config or, for joint plots, one for each channel, with that channel's threshold.
template <class Real>
inline void forward(const Batch& for_angles, const Batch& for_states,
                    const std::vector<KernelConfig>& configs, char* out, int threads) {
  const KernelConfig& config = configs[0];
  const Index tables_per_series = configs.size();
  const bool is_joint = tables_per_series > 1;
  const Index series_per_image = config.channels_last && !is_joint ? for_angles.channels : 1;
  const Index tables_per_image = series_per_image * tables_per_series;
  const Index image_count = for_angles.series_count() / tables_per_image;
  const Index plane_bytes = config.height * config.width * config.pixel_bytes();
  const Index image_bytes = series_per_image * config.field_count * plane_bytes;

  const Axis<Real> rows(config.height);
  const Axis<Real> columns(config.width);
  const Index first_column = config.is_cross() ? rows.lines : 0;
  const Index lines = first_column + columns.lines;
  const Index table_size = LineTable<Real>::entry_count(config) * lines;
  const Index bands = rows.lines / LANES<Real>;

  const double pixels = double(rows.size) * double(columns.lines);
  const double length = double(for_states.length);
  const double pixel_work = tables_per_image * pixels * (1 + config.dimension / 8.0);
  const double table_work =
      tables_per_image * (config.searches_threshold() ? length * length : length) / 4;

  const auto render_images = [&](Index begin, Index end, int threads_per_image) {
    const Buffer<Real> entries(tables_per_image * table_size);
    std::vector<LineTable<Real>> tables(tables_per_image);
    for (Index k = 0; k < tables_per_image; ++k) {
      tables[k] = {entries.data() + k * table_size, lines, config.dimension, first_column};
    }
    TableBuilder<Real> builder;
    const int parts = useful_threads(pixel_work / 2, threads_per_image);
    Renderer<Real> renderer(config, series_per_image, tables_per_series, parts == 1);

    for (Index image = begin; image < end; ++image) {
      for (Index k = 0; k < tables_per_image; ++k) {
        const Index index = image * tables_per_image + k;
        const KernelConfig& own_config = is_joint ? configs[k] : config;
        builder.build(for_angles[index], for_states[index], own_config, tables[k],
                      threads_per_image);
      }
      char* image_out = out + image * image_bytes;
      parallel_for(bands, parts, [&](int part, Index first_band, Index end_band) {
        if (part == 0) {
          renderer.render(tables.data(), first_band, end_band, image_out);
        } else {
          Renderer<Real> own_renderer(config, series_per_image, tables_per_series, false);
          own_renderer.render(tables.data(), first_band, end_band, image_out);
        }
      });
    }
  };
  parallel_items(image_count, pixel_work + table_work, threads, render_images);
}
