// Sharing a range of work between threads.
#pragma once

#include <exception>
#include <vector>

#include "simd.h"

// About 20 microseconds of work, in samples or pixels: less than this is not worth waking a thread for.
constexpr Index GRAIN = 1 << 15;

inline int threads_for(double work, int threads) { return int(larger(1.0, smaller(work / GRAIN, double(threads)))); }

// Calls work(part, first, last) on `parts` even slices of [0, count), a thread for each.
template <class Work>
void in_parts(Index count, int parts, Work work) {
  if (parts == 1) return work(0, Index(0), count);
  std::exception_ptr failure;
#pragma omp parallel for num_threads(parts) schedule(static, 1)
  for (int part = 0; part < parts; ++part) {
    try {
      work(part, count * part / parts, count * (part + 1) / parts);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

// Adds up work(first, last) over the same slices.
template <class Result, class Work>
Result reduce_parts(Index count, int parts, Work work) {
  if (parts == 1) return work(Index(0), count);
  std::vector<Result> results(parts);
  in_parts(count, parts, [&](int part, Index first, Index last) { results[part] = work(first, last); });
  Result total;
  for (const Result& result : results) total.add(result);
  return total;
}

// Calls work(first, last, inner_threads). Many items get a thread each; a few large ones get all threads in turn.
template <class Work>
void across_or_within(Index count, double work_each, int threads, Work work) {
  const int across = int(smaller<Index>(threads_for(count * work_each, threads), count));
  if (count < 4 * threads && threads_for(work_each / 4, threads) >= across) return work(Index(0), count, threads);
  in_parts(count, across, [&](int, Index first, Index last) { work(first, last, 1); });
}
