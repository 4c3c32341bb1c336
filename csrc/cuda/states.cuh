// The states of a series at unit scale, and the distances between them.
//
// NVRTC compiles the files that include this one at run time, with two macros:
//   NORM       0 for L1, 1 for L2, 2 for L-infinity
//   DIMENSION  the embedding's dimension, 1 to 4; or 0, to read it from the parameters

using Index = long long;

constexpr int NORM_L1 = 0;
constexpr int NORM_L2 = 1;

// One row of what minmax_kernel writes.
struct SeriesStats {
  double negated_low;
  double high;
  double length;
};

#if DIMENSION
// A small state is held in registers, and aligned so that one instruction reads it.
struct alignas(DIMENSION > 2 ? 16 : 4 * DIMENSION) State {
  float components[DIMENSION];

  __device__ static State load(const float* first, Index delay) {
    State state;
    for (int k = 0; k < DIMENSION; ++k) {
      state.components[k] = first[k * delay];
    }
    return state;
  }
  __device__ float component(int k, Index) const { return components[k]; }
};
#else
// A large state is read from memory each time.
struct State {
  const float* first;

  __device__ static State load(const float* first, Index) { return {first}; }
  __device__ float component(int k, Index delay) const { return first[k * delay]; }
};
#endif

// The distance itself or, under L2, its square.
__device__ float reduced_distance(const State& a, const State& b, Index run_time_dimension,
                                  Index delay) {
  const int dimension = DIMENSION ? DIMENSION : int(run_time_dimension);
  float distance = 0;
  for (int k = 0; k < dimension; ++k) {
    const float difference = a.component(k, delay) - b.component(k, delay);
    if constexpr (NORM == NORM_L1) {
      distance += fabsf(difference);
    } else if constexpr (NORM == NORM_L2) {
      distance += difference * difference;
    } else {
      distance = fmaxf(distance, fabsf(difference));
    }
  }
  return distance;
}
