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
    : size_(std::min(threads == 0 ? usable_cpus() : threads, kMaxThreads)), stretches_(size_) {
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
  for (size_t thread = 0; thread < size_; ++thread) {
    const auto start_of = [&](size_t index) {
      return static_cast<uint32_t>((loop.count * index + size_ - 1) / size_);
    };
    stretches_[thread].unclaimed.store({start_of(thread), start_of(thread + 1)},
                                       std::memory_order_release);
  }
  // With the worker's sequentially consistent side, one of the two sees the other.
  std::atomic_thread_fence(std::memory_order_seq_cst);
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

// A quarter of what is left, so that claims are few, and small at the end.
ThreadPool::Items ThreadPool::claim(Stretch& stretch, bool from_front) {
  for (Items left = stretch.unclaimed.load(std::memory_order_relaxed); !left.empty();) {
    const uint32_t count = std::max((left.end - left.first) / 4, 1U);
    const uint32_t cut = from_front ? left.first + count : left.end - count;
    const Items front{left.first, cut};
    const Items back{cut, left.end};
    if (stretch.unclaimed.compare_exchange_weak(left, from_front ? back : front,
                                                std::memory_order_acquire))
      return from_front ? front : back;
  }
  return {};
}

void ThreadPool::drain(size_t thread) {
  size_t finished = 0;
  for (size_t turn = 0; turn < size_; ++turn) {
    Stretch& stretch = stretches_[(thread + turn) % size_];
    for (Items items; !(items = claim(stretch, turn == 0)).empty();) {
      for (size_t item = items.first; item < items.end; ++item)
        loop_.call(loop_.context, item, thread);
      finished += items.end - items.first;
    }
  }
  if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
}

void ThreadPool::work(size_t thread) {
  const auto has_work = [&] { return !stretches_[thread].unclaimed.load().empty(); };
  for (;;) {
    if (!spin_until(has_work)) {
      std::unique_lock lock(sleep_mutex_);
      if (stopping_) return;
      ++sleepers_;
      // No predicate: even if this loop is over by the time we wake, the next is about to start.
      if (!has_work()) wake_.wait(lock);  // NOLINT(bugprone-spuriously-wake-up-functions)
      --sleepers_;
    }
    drain(thread);
  }
}

}  // namespace ganglion::llm
