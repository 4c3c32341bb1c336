// Just enough of CUDA to run csrc/cuda on a CPU. Each thread of a block is a coroutine that yields at barriers.
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <memory>
#include <vector>

#define __device__
#define __global__
#define __shared__ static
using std::max;
using std::min;

static struct {
  unsigned x;
} threadIdx, blockIdx, blockDim, gridDim;
static ucontext_t scheduler, fibers[1024];
static bool finished[1024];
static std::function<void()> body;

static void __syncthreads() { swapcontext(&fibers[threadIdx.x], &scheduler); }

// The kernels shuffle only where the whole block does, so a block-wide barrier stands in for the warp's.
template <class T>
T __shfl_up_sync(unsigned, T value, unsigned step) {
  static T lanes[1024];
  lanes[threadIdx.x] = value;
  __syncthreads();
  if (threadIdx.x % 32 >= step) value = lanes[threadIdx.x - step];
  __syncthreads();
  return value;
}

template <class T>
T atomicAdd(T* at, T value) {
  return (*at += value) - value;
}
static void atomicMax(unsigned* at, unsigned value) { *at = max(*at, value); }
static unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
static float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }

// Threads run upwards in one block and downwards in the next, so that a missing barrier shows either way.
static void run_grid(unsigned blocks, unsigned threads, std::function<void()> kernel) {
  constexpr int STACK = 1 << 15;
  static char stacks[1024][STACK];
  gridDim.x = blocks, blockDim.x = threads, body = kernel;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    for (unsigned thread = 0; thread < threads; ++thread) {
      getcontext(&fibers[thread]);
      fibers[thread].uc_stack.ss_sp = stacks[thread], fibers[thread].uc_stack.ss_size = STACK;
      fibers[thread].uc_link = &scheduler;
      makecontext(&fibers[thread], [] { body(), finished[threadIdx.x] = true; }, 0);
      finished[thread] = false;
    }
    while (std::count(finished, finished + threads, false))
      for (unsigned turn = 0; turn < threads; ++turn) {
        threadIdx.x = blockIdx.x % 2 ? threads - 1 - turn : turn;
        if (!finished[threadIdx.x]) swapcontext(&scheduler, &fibers[threadIdx.x]);
      }
  }
}

template <class Job, class... Ints>
void launch(void (*kernel)(Job, Ints...), unsigned blocks, unsigned threads, const void* job, unsigned job_size,
            int argument) {
  if (job_size != sizeof(Job)) __builtin_trap();
  run_grid(blocks, threads, [=] { kernel(*static_cast<const Job*>(job), Ints(argument)...); });
}
