#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace ganglion::llm {

// Runs loops across threads. Each thread works through its own stretch of the items, which keeps
// its reads of memory in one stream and its claims on one cache line, and then takes from the ends
// of the others'. The caller works too and never waits for a worker to arrive, only for items
// already claimed, so a busy core slows a loop down instead of stalling it.
// Thread-safe: loops from several callers run one after another.
class ThreadPool {
 public:
  static constexpr size_t kMaxThreads = 256;

  // `threads` counts the caller. 0 means one for each CPU that affinity and cgroup limits allow.
  explicit ThreadPool(size_t threads = 0);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  size_t size() const { return size_; }

  // Calls body(item, thread) once for each item below `count` (under 2^32), with `thread` below
  // size(). The body must not throw or use this pool.
  template <typename Body>
  void for_each(size_t count, const Body& body) {
    run({count, &body, [](const void* context, size_t item, size_t thread) {
           (*static_cast<const Body*>(context))(item, thread);
         }});
  }

 private:
  struct Loop {
    size_t count = 0;
    const void* context = nullptr;
    void (*call)(const void* context, size_t item, size_t thread) = nullptr;
  };

  // The items [first, end).
  struct alignas(8) Items {
    uint32_t first = 0;
    uint32_t end = 0;

    bool empty() const { return first == end; }
  };
  struct alignas(64) Stretch {
    std::atomic<Items> unclaimed;
  };

  static Items claim(Stretch& stretch, bool from_front);
  void run(const Loop& loop);
  void drain(size_t thread);
  void work(size_t thread);
  void stop();

  // `loop_` is written only while no item is unfinished, and read only after claiming one.
  // Storing a stretch publishes it; decrementing `unfinished_` publishes the items' results.
  alignas(64) Loop loop_;
  size_t size_;
  std::vector<Stretch> stretches_;
  alignas(64) std::atomic<size_t> unfinished_{0};
  std::atomic<size_t> sleepers_{0};
  std::mutex caller_mutex_;
  std::mutex sleep_mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> workers_;
  bool stopping_ = false;  // Guarded by sleep_mutex_.
};

}  // namespace ganglion::llm
