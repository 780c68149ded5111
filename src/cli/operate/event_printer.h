#pragma once

#include <fcntl.h>

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "base/atomic_file.h"
#include "base/metrics.h"

namespace ganglion::cli {

// Writes lines to standard output from a thread of its own, so that a stalled reader stalls no
// decision. Beyond a bound the oldest are dropped and counted; the audit trail has them all.
class EventPrinter {
 public:
  EventPrinter() {
    std::thread([queue = queue_] {
      const Descriptor out(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
      for (std::unique_lock lock(queue->mutex); !queue->is_closed || !queue->lines.empty();) {
        if (queue->lines.empty()) {
          queue->changed.wait(lock);
          continue;
        }
        const std::string line = std::move(queue->lines.front());
        queue->lines.pop_front();
        lock.unlock();
        (void)write_all(out, {reinterpret_cast<const uint8_t*>(line.data()), line.size()}, "");
        lock.lock();
      }
      const std::lock_guard lock(queue->mutex);
      queue->is_done = true;
      queue->changed.notify_all();
    }).detach();
  }

  // Gives what is left two seconds to go.
  ~EventPrinter() {
    std::unique_lock lock(queue_->mutex);
    queue_->is_closed = true;
    queue_->changed.notify_all();
    queue_->changed.wait_for(lock, std::chrono::seconds(2), [&] { return queue_->is_done; });
  }

  void print(std::string line) {
    constexpr size_t kMaxLines = 4096;
    const std::lock_guard lock(queue_->mutex);
    if (queue_->lines.size() == kMaxLines) {
      queue_->lines.pop_front();
      dropped_.add();
    }
    queue_->lines.push_back(std::move(line += '\n'));
    queue_->changed.notify_all();
  }

 private:
  struct Queue {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<std::string> lines;
    bool is_closed = false;
    bool is_done = false;
  };

  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
  Counter dropped_{"ganglion_agent_events_dropped_total", "Events that were not printed in time"};
};

}  // namespace ganglion::cli
