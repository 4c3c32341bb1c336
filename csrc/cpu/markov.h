// The Markov transition field, H M Hᵀ.
//
// H holds each window's share of samples in each bin, and M the probability of each transition.
#pragma once

#include <numeric>

#include "binning.h"
#include "paa.h"
#include "pixels.h"

// A matrix whose rows are padded to whole blocks of vectors.
template <class Real>
struct PaddedMatrix {
  static constexpr int BLOCK_VECTORS = 4;
  static constexpr int BLOCK_WIDTH = BLOCK_VECTORS * LANES<Real>;

  Real* data;
  Index rows;
  Index stride;

  // Writes the first `width` columns of the rows' weighted sum.
  template <class Pixel>
  void combine_rows(const Real* weights, Index weight_stride, Pixel* out, Index width) const {
    // With many rows most weights are zero, and testing for that pays.
    constexpr int MAX_DENSE_ROWS = 16;
    if (rows > MAX_DENSE_ROWS) {
      combine_rows<true>(weights, weight_stride, out, width);
    } else {
      combine_rows<false>(weights, weight_stride, out, width);
    }
  }

  template <bool SKIPS_ZEROS, class Pixel>
  void combine_rows(const Real* weights, Index weight_stride, Pixel* out, Index width) const {
    for (Index column = 0; column < width; column += BLOCK_WIDTH) {
      Vector<Real> sums[BLOCK_VECTORS] = {};
      for (Index row = 0; row < rows; ++row) {
        const Real weight = weights[row * weight_stride];
        if (SKIPS_ZEROS && weight == 0) {
          continue;
        }
        const Real* block = data + row * stride + column;
        for (int k = 0; k < BLOCK_VECTORS; ++k) {
          sums[k] = multiply_add(broadcast(weight), load(block + k * LANES<Real>), sums[k]);
        }
      }
#pragma GCC unroll 4
      for (int k = 0; k < BLOCK_VECTORS; ++k) {
        const Index first = column + k * LANES<Real>;
        store_first(out + first, sums[k], width - first);
      }
    }
  }
};

// One thread's scratch memory, and the field of one series at a time.
template <class Real>
class MarkovField {
 public:
  MarkovField(const KernelConfig& config, const Binning& binning, Index max_length)
      : config(config),
        size(config.height),
        bins(binning.bins),
        stride(round_up(size, PaddedMatrix<Real>::BLOCK_WIDTH)),
        edge_finder(binning, max_length),
        transition_counts(bins * bins),
        window_counts(bins * stride),
        inverse_widths(stride),
        probabilities(bins),
        shares(bins * stride),
        product(bins * stride) {}

  void write(const Series& series, char* image) {
    const Scaling scaling(series, 1);
    if (series.length != current_length) {
      place_windows(series.length);
    }
    count(series, scaling, edge_finder.find(series, scaling));
    multiply_transitions_by_shares();
    if (!scaling.is_valid) {
      std::fill_n(product.data(), bins * stride, Real(NAN));
    }
    dispatch_pixel<Real>(
        config, [&](auto pixel) { write_image(reinterpret_cast<decltype(pixel)*>(image)); });
  }

 private:
  void place_windows(Index length) {
    current_length = length;
    const Windows windows(length, size, config.overlapping);
    window_begins.resize(size);
    window_ends.resize(size);
    for (Index window = 0; window < size; ++window) {
      window_begins[window] = windows.begin(window);
      window_ends[window] = windows.end(window);
      inverse_widths[window] = 1 / Real(windows.end(window) - windows.begin(window));
    }
  }

  KERNEL void count(const Series& series, const Scaling& scaling,
                    const std::vector<double>& edges) {
    std::fill(transition_counts.begin(), transition_counts.end(), 0);
    std::fill(window_counts.begin(), window_counts.end(), 0);
    // Copies, since the compiler cannot tell that the counts leave these members alone.
    const Index bins = this->bins;
    const Index stride = this->stride;
    Index* const transitions = transition_counts.data();
    Index window = 0;
    Index previous = 0;
    for_each_block(series, scaling, [&](Index start, int count, const double* values) {
      alignas(VECTOR_BYTES) Index codes[BLOCK_LENGTH];
      digitize(edges, values, count, codes);
      if (start == 0) {
        --transitions[codes[0]];  // The first sample follows none, but the loop will count it.
      }
      for (Index t = 0; t < count;) {
        if (start + t == window_ends[window]) {
          ++window;
          const bool shares_sample = window_begins[window] < start + t;
          window_counts[previous * stride + window] += shares_sample;
        }
        Index* const in_window = window_counts.data() + window;
        const Index end = minimum<Index>(count, window_ends[window] - start);
        for (; t < end; ++t) {
          const Index code = codes[t];
          ++in_window[code * stride];
          ++transitions[previous * bins + code];
          previous = code;
        }
      }
    });
  }

  // Sets `shares` to Hᵀ, and `product` to M Hᵀ.
  KERNEL void multiply_transitions_by_shares() {
    for (Index bin = 0; bin < bins; ++bin) {
      const Index* counts = &window_counts[bin * stride];
      Real* row = shares.data() + bin * stride;
      for (Index window = 0; window < stride; ++window) {
        row[window] = Real(counts[window]) * inverse_widths[window];
      }
    }
    const PaddedMatrix<Real> share_rows = {shares.data(), bins, stride};
    for (Index from = 0; from < bins; ++from) {
      const Index* counts = &transition_counts[from * bins];
      const Index total = std::accumulate(counts, counts + bins, Index(0));
      const Real inverse_total = 1 / Real(maximum<Index>(total, 1));
      for (Index to = 0; to < bins; ++to) {
        probabilities[to] = Real(counts[to]) * inverse_total;
      }
      share_rows.combine_rows(probabilities.data(), 1, product.data() + from * stride, stride);
    }
  }

  template <class Pixel>
  KERNEL void write_image(Pixel* image) const {
    const PaddedMatrix<Real> product_rows = {product.data(), bins, stride};
    const Real* weights = shares.data();
    const Index width = size;
    for (Index row = 0; row < width; ++row) {
      product_rows.combine_rows(weights + row, product_rows.stride, image + row * width, width);
    }
  }

  const KernelConfig& config;
  const Index size;
  const Index bins;
  const Index stride;  // between the rows of the matrices that have a column for each window
  EdgeFinder edge_finder;
  Index current_length = 0;
  std::vector<Index> window_begins;
  std::vector<Index> window_ends;
  std::vector<Index> transition_counts;  // (bins, bins)
  std::vector<Index> window_counts;      // (bins, windows)
  std::vector<Real> inverse_widths;
  std::vector<Real> probabilities;
  const Buffer<Real> shares;   // (bins, windows)
  const Buffer<Real> product;  // (bins, windows)
};

template <class Real>
inline void markov(const Batch& batch, const KernelConfig& config, const Binning& binning,
                   char* out, int threads) {
  const Index pixels = config.height * config.width;
  const double work = double(pixels) + 8.0 * double(batch.length);
  const int parts = threads_across_items(batch.series_count(), work, threads);
  parallel_for(batch.series_count(), parts, [&](int, Index begin, Index end) {
    MarkovField<Real> field(config, binning, batch.length);
    for (Index index = begin; index < end; ++index) {
      field.write(batch[index], out + index * pixels * config.pixel_bytes());
    }
  });
}
