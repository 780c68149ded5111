#include "llm/thread_pool.h"

#include <algorithm>

#include "base/cpu_count.h"
#include "base/stopwatch.h"

namespace ganglion::llm {
namespace {

// Longer than any gap inside a step, because waking a thread costs as much as a small loop.
constexpr double kSpinSeconds = 500e-6;

void relax_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Whether `ready` came true within the spinning time.
template <typename Ready>
bool spin_until(const Ready& ready) {
  for (const Stopwatch watch; watch.seconds() < kSpinSeconds;) {
    for (int spin = 0; spin < 64; ++spin) {
      if (ready()) return true;
      relax_cpu();
    }
  }
  return false;
}

}  // namespace

ThreadPool::ThreadPool(size_t threads)
    : size_(std::min(threads == 0 ? usable_cpus() : threads, kMaxThreads)) {
  try {
    for (size_t thread = 1; thread < size_; ++thread) {
      workers_.emplace_back(&ThreadPool::work, this, thread);
    }
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const std::lock_guard lock(sleep_mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(const Loop& loop) {
  if (loop.count <= 1 || size_ == 1) {
    for (size_t item = 0; item < loop.count; ++item) loop.call(loop.context, item, 0);
    return;
  }
  const std::lock_guard turn(caller_mutex_);
  loop_ = loop;
  unfinished_.store(loop.count, std::memory_order_relaxed);
  // Sequentially consistent, like the worker's side: one of the two sees the other.
  unclaimed_ = loop.count;
  if (sleepers_ > 0) {
    const std::lock_guard lock(sleep_mutex_);
    wake_.notify_all();
  }
  drain(0);
  while (!spin_until([&] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
    // A worker lost its core in mid-item. Sleeping lets the scheduler move it to this one.
    std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
}

void ThreadPool::drain(size_t thread) {
  size_t left = unclaimed_.load(std::memory_order_relaxed);
  while (left > 0) {
    // Long runs first, which stream memory well, then short ones to finish together.
    const size_t claim = std::max<size_t>(left / (2 * size_), 1);
    if (!unclaimed_.compare_exchange_weak(left, left - claim, std::memory_order_acquire)) continue;
    const size_t first = loop_.count - left;
    for (size_t item = first; item < first + claim; ++item) loop_.call(loop_.context, item, thread);
    unfinished_.fetch_sub(claim, std::memory_order_release);
    left = unclaimed_.load(std::memory_order_relaxed);
  }
}

void ThreadPool::work(size_t thread) {
  for (;;) {
    if (!spin_until([&] { return unclaimed_.load(std::memory_order_relaxed) > 0; })) {
      std::unique_lock lock(sleep_mutex_);
      if (stopping_) return;
      ++sleepers_;
      // No predicate: even if this loop is over by the time we wake, the next is about to start.
      if (unclaimed_ == 0) wake_.wait(lock);  // NOLINT(bugprone-spuriously-wake-up-functions)
      --sleepers_;
    }
    drain(thread);
  }
}

}  // namespace ganglion::llm
