// Stopping long work when the user presses Ctrl-C.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

struct Interrupted {};

// One for each call of the kernel. Only the calling thread may ask Python about signals. The other
// threads learn of one from a flag.
class InterruptWatcher {
 public:
  // The watcher of the call that this thread is working for.
  static inline thread_local InterruptWatcher* current = nullptr;

  explicit InterruptWatcher(std::function<bool()> has_signal) : has_signal(std::move(has_signal)) {}

  void check() {
    if (!is_interrupted && std::this_thread::get_id() == caller && Clock::now() > next_poll) {
      is_interrupted = has_signal();
      next_poll = Clock::now() + POLL_INTERVAL;
    }
    if (is_interrupted) {
      throw Interrupted();
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds POLL_INTERVAL{100};

  const std::function<bool()> has_signal;
  const std::thread::id caller = std::this_thread::get_id();
  Clock::time_point next_poll = Clock::now() + POLL_INTERVAL;
  std::atomic<bool> is_interrupted = false;
};

// For a loop over the pairs of so many states. A short series is over before anyone could wait.
inline void check_for_interrupt(std::int64_t state_count) {
  if (state_count > 8192) {
    InterruptWatcher::current->check();
  }
}
