// Just enough of CUDA to run csrc/cuda on a CPU.
// Blocks run one after another. Each thread of a block is a coroutine that yields at barriers.
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <functional>

#define __device__
#define __global__
#define __shared__ static

using std::max;
using std::min;

static struct {
  unsigned x;
} threadIdx, blockIdx, blockDim, gridDim;

namespace emulation {

constexpr int MAX_THREADS = 1024;
constexpr int STACK_BYTES = 1 << 15;

struct Thread {
  ucontext_t context;
  bool finished;
  char stack[STACK_BYTES];
};

static Thread threads[MAX_THREADS];
static ucontext_t scheduler;
static std::function<void()> kernel_call;

static void thread_main() {
  kernel_call();
  threads[threadIdx.x].finished = true;
}

static void start(Thread& thread) {
  getcontext(&thread.context);
  thread.context.uc_stack.ss_sp = thread.stack;
  thread.context.uc_stack.ss_size = STACK_BYTES;
  thread.context.uc_link = &scheduler;
  makecontext(&thread.context, thread_main, 0);
  thread.finished = false;
}

// Threads run upwards in one block and downwards in the next, so that a missing barrier shows.
static void run_block() {
  std::for_each(threads, threads + blockDim.x, start);
  for (unsigned running = blockDim.x; running > 0;) {
    for (unsigned turn = 0; turn < blockDim.x; ++turn) {
      threadIdx.x = blockIdx.x % 2 ? blockDim.x - 1 - turn : turn;
      Thread& thread = threads[threadIdx.x];
      if (thread.finished) continue;
      swapcontext(&scheduler, &thread.context);
      running -= thread.finished;
    }
  }
}

// Returns the size of the kernel's parameters, and runs nothing if the caller's size differs.
template <class Params>
unsigned launch(void (*kernel)(Params), unsigned blocks, unsigned threads_per_block,
                const void* params, unsigned params_size) {
  if (params_size == sizeof(Params)) {
    gridDim.x = blocks;
    blockDim.x = threads_per_block;
    kernel_call = [=] { kernel(*static_cast<const Params*>(params)); };
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
      run_block();
    }
  }
  return sizeof(Params);
}

}  // namespace emulation

#define EXPORT_LAUNCHER(kernel)                                                              \
  extern "C" unsigned launch_##kernel(unsigned blocks, unsigned threads, const void* params, \
                                      unsigned params_size) {                                \
    return emulation::launch(kernel, blocks, threads, params, params_size);                  \
  }

static void __syncthreads() {
  swapcontext(&emulation::threads[threadIdx.x].context, &emulation::scheduler);
}

// The kernels shuffle only where the whole block does, so a block's barrier stands in for a warp's.
template <class T>
T __shfl_up_sync(unsigned, T value, unsigned step) {
  static T lanes[emulation::MAX_THREADS];
  lanes[threadIdx.x] = value;
  __syncthreads();
  if (threadIdx.x % 32 >= step) value = lanes[threadIdx.x - step];
  __syncthreads();
  return value;
}

template <class T>
T atomicAdd(T* address, T value) {
  const T old = *address;
  *address += value;
  return old;
}

static void atomicMax(unsigned* address, unsigned value) { *address = max(*address, value); }
static unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
static float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
