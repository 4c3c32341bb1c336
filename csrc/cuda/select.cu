// Thresholds that depend on the data: the largest of a series' distances, or a percentile of them.
//
// Both work on a pair's "measure": its distance, or under L2 the square of it. Non-negative floats order as their
// bits do, so a percentile is a radix select. Measures are recomputed on each pass and never stored.
//
// Compiled at run time, with NORM (0 for L1, 1 for L2, 2 for L-infinity) and DIMENSION (1 to 4, or 0 for any).

typedef long long Index;
constexpr int BITS = 11, BINS = 1 << BITS, FINALISTS = 256;
constexpr int TILE_STATES = 256, TILE_GAPS = 256;

struct Job {
  const float* samples;   // (series, length), at unit scale
  const double* surveys;  // (series, 3), of which the last is the series' own length
  float* measures;        // (series,): the answers, which start at zero
  Index* searches;        // (series, BINS + 2) for long series: a histogram, a prefix and a rank, which start at zero
  Index series, length, dimension, delay;
  Index split;  // in a cross plot, the sample at which the columns' series begins
  double percentage;

  __device__ Index reach() const { return (dimension - 1) * delay; }
  __device__ Index state_count(Index index) const { return Index(surveys[3 * index + 2]) - split - reach(); }

  // The percentile's rank among the distinct pairs, or -1 if it falls on the diagonal. Of a series' own sorted
  // distances, the first `count` are the diagonal's zeros and the rest come in twos.
  __device__ Index rank(Index count) const {
    const Index position = Index(percentage * (double(split ? split - reach() : count) * double(count) - 1) / 100);
    if (split) return min(position, (split - reach()) * count - 1);
    return position < count ? -1 : min((position - count) / 2, count * (count - 1) / 2 - 1);
  }
};

// A small state is held in registers. A large one is read from memory each time.
#if DIMENSION
struct alignas(DIMENSION > 2 ? 16 : 4 * DIMENSION) State {
  float x[DIMENSION];

  __device__ static State at(const float* first, Index delay) {
    State state;
    for (int k = 0; k < DIMENSION; ++k) state.x[k] = first[k * delay];
    return state;
  }
  __device__ float component(int k, Index) const { return x[k]; }
};
#else
struct State {
  const float* x;

  __device__ static State at(const float* first, Index) { return {first}; }
  __device__ float component(int k, Index delay) const { return x[k * delay]; }
};
#endif

__device__ unsigned measure_bits(const State& a, const State& b, const Job& job) {
  float measure = 0;
  for (int k = 0; k < (DIMENSION ? DIMENSION : int(job.dimension)); ++k) {
    const float gap = a.component(k, job.delay) - b.component(k, job.delay);
    measure = NORM == 0 ? measure + fabsf(gap) : NORM == 1 ? measure + gap * gap : fmaxf(measure, fabsf(gap));
  }
  return __float_as_uint(measure);
}

// Pairing state i with the next count / 2 around a ring visits each pair once, with equal work for each thread.
// This visits the gaps in (nearest, farthest]. state_at must take positions up to one and a half times round.
template <class Position, class StateAt, class Visit>
__device__ void for_each_partner(const Job& job, StateAt state_at, Position count, Position i, Position nearest,
                                 Position farthest, Visit visit) {
  if (i >= count) return;
  const State a = state_at(i);
  const Position reach = min(farthest, (count - 1) / 2 + (count % 2 == 0 && i < count / 2));
#pragma unroll 4
  for (Position gap = nearest + 1; gap <= reach; ++gap) visit(measure_bits(a, state_at(i + gap), job));
}

// The answer's leading bits are `prefix`. Its last `unknown` bits are still to be found, BITS at a time.
struct Search {
  unsigned prefix;
  int unknown;

  __device__ int shift() const { return max(unknown - BITS, 0); }
  __device__ bool admits(unsigned bits) const { return bits >> unknown == prefix; }
  __device__ int digit(unsigned bits) const { return (bits >> shift()) & ((1 << (unknown - shift())) - 1); }
  __device__ Search then(int digit) const { return {prefix << (unknown - shift()) | digit, shift()}; }
};

template <class Count>
struct Bin {
  int digit;
  Count rank, population;
};

// The bin that holds `rank`, by a block-wide prefix sum. Every thread gets the answer.
template <class Count>
__device__ Bin<Count> find_bin(const Count* histogram, Count rank) {
  __shared__ Count warp_totals[32];
  __shared__ Bin<Count> found;
  const int thread = threadIdx.x, share = BINS / blockDim.x;
  Count mine = 0;
  for (int k = 0; k < share; ++k)
    mine += histogram[thread * share + ((k + thread) & (share - 1))];  // spreads the banks
  Count through = mine;
  for (int step = 1; step < 32; step *= 2) {
    const Count earlier = __shfl_up_sync(~0u, through, step);
    if (thread % 32 >= step) through += earlier;
  }
  if (thread % 32 == 31) warp_totals[thread / 32] = through;
  __syncthreads();
  Count before = through - mine;
  for (int warp = 0; warp < thread / 32; ++warp) before += warp_totals[warp];
  if (before <= rank && rank < before + mine) {
    int digit = thread * share;
    while (before + histogram[digit] <= rank) before += histogram[digit++];
    found = {digit, rank - before, histogram[digit]};
  }
  __syncthreads();
  return found;
}

template <class Count>
__device__ void clear(Count* histogram) {
  for (int digit = threadIdx.x; digit < BINS; digit += blockDim.x) histogram[digit] = 0;
  __syncthreads();
}

// ---- A short series: one block does the whole select, with the states in shared memory.

template <int MOST_STATES>
__device__ void select_in_block(const Job& job) {
  __shared__ State ring[MOST_STATES + MOST_STATES / 2];
  __shared__ int histogram[BINS], finalist_count;
  __shared__ unsigned finalists[FINALISTS];
  const int count = int(job.state_count(blockIdx.x));
  int rank = int(job.rank(count));
  if (rank < 0) return;
  const float* samples = job.samples + blockIdx.x * job.length;
  for (int i = threadIdx.x; i < count + count / 2; i += blockDim.x)
    ring[i] = State::at(samples + (i < count ? i : i - count), job.delay);
  if (threadIdx.x == 0) finalist_count = 0;
  const auto for_each_pair = [&](auto visit) {
    for (int i = threadIdx.x; i < count; i += blockDim.x)
      for_each_partner(job, [&](int at) { return ring[at]; }, count, i, 0, count, visit);
    __syncthreads();
  };

  Search search = {0, 31};
  for (int population = FINALISTS + 1; population > FINALISTS && search.unknown > 0;) {
    clear(histogram);
    for_each_pair([&](unsigned bits) {
      if (search.admits(bits)) atomicAdd(&histogram[search.digit(bits)], 1);
    });
    const Bin<int> bin = find_bin(histogram, rank);
    search = search.then(bin.digit), rank = bin.rank, population = bin.population;
  }
  if (search.unknown == 0) {
    if (threadIdx.x == 0) job.measures[blockIdx.x] = __uint_as_float(search.prefix);
    return;
  }

  for_each_pair([&](unsigned bits) {
    if (search.admits(bits)) finalists[atomicAdd(&finalist_count, 1)] = bits;
  });
  for (int i = threadIdx.x; i < finalist_count; i += blockDim.x) {
    int smaller = 0;
    for (int k = 0; k < finalist_count; ++k)
      smaller += finalists[k] < finalists[i] || (finalists[k] == finalists[i] && k < i);
    if (smaller == rank) job.measures[blockIdx.x] = __uint_as_float(finalists[i]);
  }
}

extern "C" __global__ void select_256(const Job job) { select_in_block<256>(job); }
extern "C" __global__ void select_1024(const Job job) { select_in_block<1024>(job); }

// ---- Any length: the pairs are cut into tiles, which the whole device shares. Blocks have TILE_STATES threads.

// Calls work(series, for_each_pair) on each of this block's tiles.
template <class Work>
__device__ void for_each_tile(const Job& job, Work work) {
  const Index rows = (job.split ? job.split : job.length) - job.reach();
  const Index partners = job.split ? job.length - job.split - job.reach() : rows / 2;
  const Index down = (rows + TILE_STATES - 1) / TILE_STATES, across = (partners + TILE_GAPS - 1) / TILE_GAPS;
  for (Index tile = blockIdx.x; tile < job.series * down * across; tile += gridDim.x) {
    const Index series = tile / (down * across), count = job.state_count(series);
    const Index i = tile / across % down * TILE_STATES + threadIdx.x, nearest = tile % across * TILE_GAPS;
    const float* samples = job.samples + series * job.length;
    const auto state_at = [&](Index at) { return State::at(samples + (at < count ? at : at - count), job.delay); };
    work(series, [&](auto visit) {
      if (!job.split) return for_each_partner(job, state_at, count, i, nearest, nearest + TILE_GAPS, visit);
      if (i >= rows) return;
      const State a = State::at(samples + i, job.delay);
      for (Index j = nearest; j < min(nearest + TILE_GAPS, count); ++j)
        visit(measure_bits(a, State::at(samples + job.split + j, job.delay), job));
    });
  }
}

extern "C" __global__ void find_largest(const Job job) {
  for_each_tile(job, [&](Index series, auto for_each_pair) {
    unsigned largest = 0;
    for_each_pair([&](unsigned bits) { largest = max(largest, bits); });
    for (int step = 1; step < 32; step *= 2) largest = max(largest, __shfl_up_sync(~0u, largest, step));
    if (threadIdx.x % 32 == 31) atomicMax(reinterpret_cast<unsigned*>(job.measures + series), largest);
  });
}

// One pass of the select is count_digits, then choose_digit. A tile's counts fit in 32 bits; their sums may not.
extern "C" __global__ void count_digits(const Job job, const int unknown) {
  __shared__ int histogram[BINS];
  for_each_tile(job, [&](Index series, auto for_each_pair) {
    Index* totals = job.searches + series * (BINS + 2);
    const Search search = {unsigned(totals[BINS]), unknown};
    clear(histogram);
    for_each_pair([&](unsigned bits) {
      if (search.admits(bits)) atomicAdd(&histogram[search.digit(bits)], 1);
    });
    __syncthreads();
    for (int digit = threadIdx.x; digit < BINS; digit += blockDim.x)
      if (const unsigned long long found = histogram[digit])
        atomicAdd(reinterpret_cast<unsigned long long*>(totals + digit), found);
  });
}

extern "C" __global__ void choose_digit(const Job job, const int unknown) {
  Index* totals = job.searches + Index(blockIdx.x) * (BINS + 2);
  const Index first_rank = job.rank(job.state_count(blockIdx.x));
  if (first_rank < 0) return;
  const Bin<Index> bin = find_bin(totals, unknown == 31 ? first_rank : totals[BINS + 1]);
  clear(totals);
  if (threadIdx.x > 0) return;
  const Search search = Search{unsigned(totals[BINS]), unknown}.then(bin.digit);
  totals[BINS] = search.prefix, totals[BINS + 1] = bin.rank;
  if (search.unknown == 0) job.measures[blockIdx.x] = __uint_as_float(search.prefix);
}
