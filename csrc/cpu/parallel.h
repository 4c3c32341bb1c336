// Sharing a range of work between threads.
#pragma once

#include <algorithm>
#include <exception>
#include <vector>

#include "interrupt.h"
#include "simd.h"

// Work is counted in pixels, or what takes as long. Less than this is not worth waking a thread.
constexpr double GRAIN_SIZE = 1 << 15;

inline int useful_threads(double work, int threads) {
  return int(std::clamp(work / GRAIN_SIZE, 1.0, double(threads)));
}

// Calls work(part, begin, end) on `parts` even slices of [0, count), a thread for each.
template <class Work>
void parallel_for(Index count, int parts, Work work) {
  if (parts == 1) {
    work(0, Index(0), count);
    return;
  }
  std::exception_ptr failure;
  InterruptWatcher* const watcher = InterruptWatcher::current;
#pragma omp parallel for num_threads(parts) schedule(static, 1)
  for (int part = 0; part < parts; ++part) {
    InterruptWatcher::current = watcher;
    try {
      work(part, count * part / parts, count * (part + 1) / parts);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
}

// Merges the results of work(begin, end) on the same slices.
template <class Result, class Work>
Result parallel_reduce(Index count, int parts, Work work) {
  if (parts == 1) {
    return work(Index(0), count);
  }
  std::vector<Result> results(parts);
  parallel_for(count, parts,
               [&](int part, Index begin, Index end) { results[part] = work(begin, end); });
  Result total;
  for (const Result& result : results) {
    total.merge(result);
  }
  return total;
}

inline int threads_across_items(Index count, double work_per_item, int threads) {
  return int(minimum<Index>(useful_threads(count * work_per_item, threads), count));
}

// Calls work(begin, end, threads_per_item). Many items are shared out among the threads. A few
// large ones are taken in turn, each with all the threads.
template <class Work>
void parallel_items(Index count, double work_per_item, int threads, Work work) {
  const int across = threads_across_items(count, work_per_item, threads);
  const int within = useful_threads(work_per_item / 4, threads);
  if (count < 4 * threads && within >= across) {
    work(Index(0), count, threads);
  } else {
    parallel_for(count, across, [&](int, Index begin, Index end) { work(begin, end, 1); });
  }
}
