// Thresholds that depend on the data: the largest of a series' distances, or a percentile of them.
//
// Both work on reduced distances: the distance itself, or under L2 its square. Non-negative floats
// order as their bits do, so those bits serve as keys, and a percentile is a radix select. Keys are
// recomputed on each pass and never stored.

#include "states.cuh"

using Key = unsigned;

constexpr int WARP_SIZE = 32;
constexpr unsigned FULL_MASK = ~0u;

constexpr int KEY_BITS = 31;  // the sign bit is always 0
constexpr int RADIX_BITS = 11;
constexpr int BINS = 1 << RADIX_BITS;

// What the passes over a long series hand on to each other. It starts as zeros.
struct Workspace {
  Index histogram[BINS];
  Index prefix;  // the answer's leading bits
  Index rank;    // the answer's rank among the keys with that prefix
};

// Mirrors SelectParams in fusiongaf/imaging/backends/cuda/select.py.
struct SelectParams {
  const float* samples;      // (series_count, length), at unit scale
  const SeriesStats* stats;  // (series_count,)
  float* results;            // (series_count,) reduced distances, which start as zeros
  Workspace* workspaces;     // (series_count,), for count_digits and choose_digit only
  Index series_count;
  Index length;
  Index dimension;
  Index delay;
  Index split;  // in a cross plot, the sample at which the columns' series begins; otherwise 0
  double percentage;
  int unknown_bits;  // before this pass of count_digits and choose_digit

  // Samples from a state's first component to its last.
  __device__ Index embedding_span() const { return (dimension - 1) * delay; }

  // A series' own number of states. In a cross plot, that of the columns' series.
  __device__ Index state_count(Index series) const {
    return Index(stats[series].length) - split - embedding_span();
  }

  // The percentile's rank among the distinct pairs, or -1 if it falls on the diagonal.
  __device__ Index percentile_rank(Index columns) const {
    const Index rows = split ? split - embedding_span() : columns;
    const Index rank = Index(percentage * (double(rows) * double(columns) - 1) / 100);
    if (split) return min(rank, rows * columns - 1);

    // Sorted, a series' own distances start with the diagonal's zeros. The rest come in twos.
    if (rank < columns) return -1;
    const Index pairs = columns * (columns - 1) / 2;
    return min((rank - columns) / 2, pairs - 1);
  }
};

// ---- Pairs of states

__device__ Key distance_key(const State& a, const State& b, const SelectParams& params) {
  return __float_as_uint(reduced_distance(a, b, params.dimension, params.delay));
}

// Visits the keys of state i and the states that follow it by a lag in (lag_begin, lag_end].
//
// The states stand in a ring, and each is paired with the next count / 2. That reaches every pair
// once, with equal work for each thread. So state_at must take positions up to 1.5 * count.
template <class Int, class StateAt, class Visit>
__device__ void for_each_lag(const SelectParams& params, StateAt state_at, Int count, Int i,
                             Int lag_begin, Int lag_end, Visit visit) {
  if (i >= count) return;
  const State state = state_at(i);
  // In an even ring, two opposite states would both reach their pair. The first one takes it.
  const bool takes_opposite = count % 2 == 0 && i < count / 2;
  const Int last_lag = min(lag_end, (count - 1) / 2 + takes_opposite);
#pragma unroll 4
  for (Int lag = lag_begin + 1; lag <= last_lag; ++lag) {
    visit(distance_key(state, state_at(i + lag), params));
  }
}

// ---- The steps of a radix select

// What is known of the answer: its leading bits. Each pass finds up to RADIX_BITS more.
struct Prefix {
  Key bits;
  int unknown_bits;

  __device__ int next_unknown_bits() const { return max(unknown_bits - RADIX_BITS, 0); }
  __device__ int digit_bits() const { return unknown_bits - next_unknown_bits(); }
  __device__ bool matches(Key key) const { return key >> unknown_bits == bits; }

  __device__ int next_digit(Key key) const {
    return (key >> next_unknown_bits()) & ((1 << digit_bits()) - 1);
  }
  __device__ Prefix append(int digit) const {
    return {bits << digit_bits() | digit, next_unknown_bits()};
  }
};

template <class Count>
struct Bin {
  int digit;
  Count rank;  // of the answer, among this bin's keys
  Count size;
};

// The sum of `value` over the block's earlier threads. Every thread must call it.
template <class Count>
__device__ Count block_exclusive_sum(Count value) {
  __shared__ Count warp_totals[32];
  const int thread = threadIdx.x;
  const int lane = thread % WARP_SIZE;
  const int warp = thread / WARP_SIZE;

  Count inclusive = value;
  for (int step = 1; step < WARP_SIZE; step *= 2) {
    const Count earlier = __shfl_up_sync(FULL_MASK, inclusive, step);
    if (lane >= step) inclusive += earlier;
  }
  if (lane == WARP_SIZE - 1) warp_totals[warp] = inclusive;
  __syncthreads();

  Count sum = inclusive - value;
  for (int earlier_warp = 0; earlier_warp < warp; ++earlier_warp) {
    sum += warp_totals[earlier_warp];
  }
  return sum;
}

// The bin that holds the key of this rank. Every thread must call it, and gets the answer.
template <class Count>
__device__ Bin<Count> find_bin(const Count* histogram, Count rank) {
  __shared__ Bin<Count> found;
  const int thread = threadIdx.x;
  const int bins_per_thread = BINS / blockDim.x;
  const int first_bin = thread * bins_per_thread;

  Count own_keys = 0;
  for (int k = 0; k < bins_per_thread; ++k) {
    // Each thread starts at a different offset, which avoids bank conflicts.
    own_keys += histogram[first_bin + ((k + thread) & (bins_per_thread - 1))];
  }

  Count keys_before = block_exclusive_sum(own_keys);
  if (keys_before <= rank && rank < keys_before + own_keys) {
    int digit = first_bin;
    while (keys_before + histogram[digit] <= rank) {
      keys_before += histogram[digit];
      ++digit;
    }
    found = {digit, rank - keys_before, histogram[digit]};
  }
  __syncthreads();
  return found;
}

template <class Count>
__device__ void clear(Count* histogram) {
  for (int digit = threadIdx.x; digit < BINS; digit += blockDim.x) {
    histogram[digit] = 0;
  }
  __syncthreads();
}

// ---- A short series: one block does the whole select, with the states in shared memory

// Once so few keys match the prefix, ranking them directly is quicker than another pass.
constexpr int MAX_CANDIDATES = 256;

// Writes the key of this rank among a few, by counting the keys that sort before each.
__device__ void select_by_counting(const Key* keys, int count, int rank, float* result) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    int keys_before = 0;
    for (int k = 0; k < count; ++k) {
      keys_before += keys[k] < keys[i] || (keys[k] == keys[i] && k < i);
    }
    if (keys_before == rank) *result = __uint_as_float(keys[i]);
  }
}

template <int MAX_STATES>
__device__ void select_in_block(const SelectParams& params) {
  __shared__ State ring[MAX_STATES + MAX_STATES / 2];
  __shared__ int histogram[BINS];
  __shared__ int candidate_count;
  __shared__ Key candidates[MAX_CANDIDATES];

  const Index series = blockIdx.x;
  const int count = int(params.state_count(series));
  int rank = int(params.percentile_rank(count));
  if (rank < 0) return;

  const float* samples = params.samples + series * params.length;
  for (int i = threadIdx.x; i < count + count / 2; i += blockDim.x) {
    ring[i] = State::load(samples + (i < count ? i : i - count), params.delay);
  }
  if (threadIdx.x == 0) candidate_count = 0;

  const auto state_at = [&](int position) { return ring[position]; };
  const auto for_each_key = [&](auto visit) {
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
      for_each_lag(params, state_at, count, i, 0, count, visit);
    }
    __syncthreads();
  };

  Prefix prefix = {0, KEY_BITS};
  int matching_keys;
  do {
    clear(histogram);  // its barrier also publishes the ring
    for_each_key([&](Key key) {
      if (prefix.matches(key)) atomicAdd(&histogram[prefix.next_digit(key)], 1);
    });
    const Bin<int> bin = find_bin(histogram, rank);
    prefix = prefix.append(bin.digit);
    rank = bin.rank;
    matching_keys = bin.size;
  } while (matching_keys > MAX_CANDIDATES && prefix.unknown_bits > 0);

  if (prefix.unknown_bits == 0) {
    if (threadIdx.x == 0) params.results[series] = __uint_as_float(prefix.bits);
    return;
  }
  for_each_key([&](Key key) {
    if (prefix.matches(key)) candidates[atomicAdd(&candidate_count, 1)] = key;
  });
  select_by_counting(candidates, candidate_count, rank, params.results + series);
}

extern "C" __global__ void select_256(const SelectParams params) { select_in_block<256>(params); }
extern "C" __global__ void select_1024(const SelectParams params) { select_in_block<1024>(params); }

// ---- Any length: the pairs are cut into tiles, which the whole device shares

constexpr int TILE_ROWS = 256;     // states, one to a thread
constexpr int TILE_COLUMNS = 256;  // lags; in a cross plot, states of the columns' series

// Calls work(series, for_each_key) on each of this block's tiles.
template <class Work>
__device__ void for_each_tile(const SelectParams& params, Work work) {
  const bool is_cross = params.split != 0;
  const Index rows = (is_cross ? params.split : params.length) - params.embedding_span();
  const Index columns =
      is_cross ? params.length - params.split - params.embedding_span() : rows / 2;
  const Index tiles_down = (rows + TILE_ROWS - 1) / TILE_ROWS;
  const Index tiles_across = (columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
  const Index tiles_per_series = tiles_down * tiles_across;

  for (Index tile = blockIdx.x; tile < params.series_count * tiles_per_series; tile += gridDim.x) {
    const Index series = tile / tiles_per_series;
    const Index count = params.state_count(series);
    const Index row = tile / tiles_across % tiles_down * TILE_ROWS + threadIdx.x;
    const Index column_begin = tile % tiles_across * TILE_COLUMNS;
    const Index column_end = column_begin + TILE_COLUMNS;
    const float* samples = params.samples + series * params.length;

    const auto state_at = [&](Index position) {
      return State::load(samples + (position < count ? position : position - count), params.delay);
    };
    const auto for_each_key = [&](auto visit) {
      if (!is_cross) {
        for_each_lag(params, state_at, count, row, column_begin, column_end, visit);
      } else if (row < rows) {
        const State state = State::load(samples + row, params.delay);
        for (Index column = column_begin; column < min(column_end, count); ++column) {
          const State other = State::load(samples + params.split + column, params.delay);
          visit(distance_key(state, other, params));
        }
      }
    };
    work(series, for_each_key);
  }
}

extern "C" __global__ void find_largest(const SelectParams params) {
  for_each_tile(params, [&](Index series, auto for_each_key) {
    Key largest = 0;
    for_each_key([&](Key key) { largest = max(largest, key); });
    for (int step = 1; step < WARP_SIZE; step *= 2) {
      largest = max(largest, __shfl_up_sync(FULL_MASK, largest, step));
    }
    if (threadIdx.x % WARP_SIZE == WARP_SIZE - 1) {
      atomicMax(reinterpret_cast<Key*>(params.results + series), largest);
    }
  });
}

// The first half of a pass: a histogram of the next digit of the keys that match the prefix.
// A tile's counts fit in 32 bits, but their sums may not.
extern "C" __global__ void count_digits(const SelectParams params) {
  __shared__ int histogram[BINS];
  for_each_tile(params, [&](Index series, auto for_each_key) {
    Workspace& workspace = params.workspaces[series];
    const Prefix prefix = {Key(workspace.prefix), params.unknown_bits};
    clear(histogram);
    for_each_key([&](Key key) {
      if (prefix.matches(key)) atomicAdd(&histogram[prefix.next_digit(key)], 1);
    });
    __syncthreads();
    for (int digit = threadIdx.x; digit < BINS; digit += blockDim.x) {
      const unsigned long long keys = histogram[digit];
      if (keys) atomicAdd(reinterpret_cast<unsigned long long*>(workspace.histogram + digit), keys);
    }
  });
}

// The second half, with one block to a series: extends the prefix by the answer's digit.
extern "C" __global__ void choose_digit(const SelectParams params) {
  const Index series = blockIdx.x;
  Workspace& workspace = params.workspaces[series];
  const Index first_rank = params.percentile_rank(params.state_count(series));
  if (first_rank < 0) return;

  const Index rank = params.unknown_bits == KEY_BITS ? first_rank : workspace.rank;
  const Bin<Index> bin = find_bin(workspace.histogram, rank);
  clear(workspace.histogram);
  if (threadIdx.x > 0) return;

  const Prefix prefix = Prefix{Key(workspace.prefix), params.unknown_bits}.append(bin.digit);
  workspace.prefix = prefix.bits;
  workspace.rank = bin.rank;
  if (prefix.unknown_bits == 0) params.results[series] = __uint_as_float(prefix.bits);
}
