// Histograms of the lengths of a recurrence plot's lines, with no plot in memory.
//
// A thread scans one column or one diagonal, and counts its runs of ones. So that one long series
// fills the device, scans are cut into segments. A line belongs to the segment in which it starts:
// a thread ignores a line that it joins midway, and follows its last one past the segment's end.

#include "states.cuh"

constexpr int TILE_SCANS = 128;  // one to a thread
constexpr int TILE_STEPS = 256;

// Mirrors LinesParams in fusiongaf/imaging/backends/cuda/lines.py.
struct LinesParams {
  const float* samples;            // (series_count, length), at unit scale
  const SeriesStats* stats;        // (series_count,)
  const float* thresholds;         // (series_count,) reduced distances; NaN for a bad series
  unsigned long long* histograms;  // (series_count, 2, max_rows + 1), which start as zeros
  Index series_count;
  Index length;
  Index dimension;
  Index delay;
  Index split;  // in a cross plot, the sample at which the columns' series begins; otherwise 0
  Index theiler;
  Index max_rows;
  Index first_scan;
  Index scan_count;
};

// One series' plot.
struct Plot {
  const LinesParams& params;
  const float* samples;
  Index rows;
  Index columns;
  float threshold;

  __device__ Plot(const LinesParams& params, Index series)
      : params(params),
        samples(params.samples + series * params.length),
        threshold(params.thresholds[series]) {
    const Index span = (params.dimension - 1) * params.delay;
    columns = Index(params.stats[series].length) - params.split - span;
    rows = params.split ? params.split - span : columns;
  }

  // Outside the plot these give the nearest state.
  __device__ State row_state(Index row) const {
    return State::load(samples + min(row, rows - 1), params.delay);
  }
  __device__ State column_state(Index column) const {
    return State::load(samples + params.split + max(min(column, columns - 1), 0LL), params.delay);
  }

  __device__ bool recurs(const State& a, const State& b) const {
    return reduced_distance(a, b, params.dimension, params.delay) <= threshold;
  }
  __device__ bool is_one(Index row, Index column) const {
    const bool is_inside = 0 <= row && row < rows && 0 <= column && column < columns;
    return is_inside && recurs(row_state(row), column_state(column));
  }
};

// What a block keeps in shared memory for one tile.
struct Tile {
  State row_states[TILE_STEPS];
  State column_states[TILE_SCANS + TILE_STEPS];
  int histogram[TILE_STEPS + 1];  // of the lines that end within the tile
};

// Scan s visits the point (row, s + SLOPE * row) of each row. This thread takes the rows from
// `top`.
template <int SLOPE>
__device__ void scan_segment(const Plot& plot, Index scan, Index top, Tile& tile,
                             unsigned long long* histogram, int weight) {
  const Index first_row = max(top, SLOPE ? -scan : 0);
  const Index rows_inside = SLOPE ? plot.columns - scan : (scan < plot.columns ? plot.rows : 0);
  const Index end_row = min(min(top + TILE_STEPS, plot.rows), rows_inside);
  if (first_row >= end_row) return;

  // A line that began in an earlier segment starts so far below zero that it stays negative.
  const bool joins_line = plot.is_one(first_row - 1, scan + SLOPE * (first_row - 1));
  int run = joins_line ? -2 * TILE_STEPS : 0;
  int single_points = 0;  // the commonest lines, which would queue at one bin
  const State* column_states = tile.column_states + threadIdx.x;
  const State own_column = column_states[0];
  const int end_step = int(end_row - top);
#pragma unroll 4
  for (int step = int(first_row - top); step < end_step; ++step) {
    const bool is_one =
        plot.recurs(tile.row_states[step], SLOPE ? column_states[step] : own_column);
    const int ended = is_one ? 0 : run;
    run = is_one ? run + 1 : 0;
    single_points += ended == 1;
    if (ended > 1) atomicAdd(&tile.histogram[ended], 1);
  }
  atomicAdd(&tile.histogram[1], single_points);

  if (run <= 0) return;
  Index length = run;
  for (Index row = end_row; plot.is_one(row, scan + SLOPE * row); ++row) {
    ++length;
  }
  atomicAdd(histogram + length, (unsigned long long)weight);
}

template <int SLOPE>
__device__ void count_lines(const LinesParams& params) {
  __shared__ Tile tile;
  const int thread = threadIdx.x;
  const Index tiles_down = (params.max_rows + TILE_STEPS - 1) / TILE_STEPS;
  const Index tiles_across = (params.scan_count + TILE_SCANS - 1) / TILE_SCANS;
  const Index tiles_per_series = tiles_down * tiles_across;
  // A series' own plot is symmetric, so only its upper diagonals are scanned, and count twice. Its
  // main diagonal is one line, which reaches the end of its segment.
  const int weight = SLOPE && !params.split ? 2 : 1;

  for (Index index = blockIdx.x; index < params.series_count * tiles_per_series;
       index += gridDim.x) {
    const Index series = index / tiles_per_series;
    const Index top = index / tiles_across % tiles_down * TILE_STEPS;
    const Index first_scan = params.first_scan + index % tiles_across * TILE_SCANS;
    const Index left = first_scan + SLOPE * top;
    const int width = TILE_SCANS + SLOPE * TILE_STEPS;
    const Plot plot(params, series);
    if (top >= plot.rows || left >= plot.columns || left + width <= 0) continue;

    for (int k = thread; k < TILE_STEPS; k += TILE_SCANS) {
      tile.row_states[k] = plot.row_state(top + k);
      tile.histogram[k + 1] = 0;
    }
    for (int k = thread; k < width; k += TILE_SCANS) {
      tile.column_states[k] = plot.column_state(left + k);
    }
    __syncthreads();

    // The diagonal lines' histogram comes first.
    unsigned long long* histogram =
        params.histograms + (2 * series + 1 - SLOPE) * (params.max_rows + 1);
    const Index scan = first_scan + thread;
    if (!SLOPE || max(scan, -scan) >= params.theiler) {
      scan_segment<SLOPE>(plot, scan, top, tile, histogram, scan == 0 ? 1 : weight);
    }
    __syncthreads();

    for (int length = thread + 1; length <= TILE_STEPS; length += TILE_SCANS) {
      const unsigned long long lines = tile.histogram[length];
      if (lines) atomicAdd(histogram + length, lines * weight);
    }
  }
}

extern "C" __global__ void count_vertical_lines(const LinesParams params) {
  count_lines<0>(params);
}

extern "C" __global__ void count_diagonal_lines(const LinesParams params) {
  count_lines<1>(params);
}
