#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/units.h"

namespace ganglion::agent::live {

// A thread that calls `beat` once each `period`, until this is destroyed.
class Pulse {
 public:
  Pulse(const std::string& name, Seconds period, std::function<void()> beat)
      : thread_([this, name, period, beat = std::move(beat)] {
          pthread_setname_np(pthread_self(), name.substr(0, 15).c_str());
          for (bool is_stopping = false; !is_stopping;) {
            const auto next = std::chrono::steady_clock::now() +
                              std::chrono::duration_cast<std::chrono::nanoseconds>(period);
            beat();
            std::unique_lock lock(mutex_);
            is_stopping = wake_.wait_until(lock, next, [this] { return is_stopping_; });
          }
        }) {}

  ~Pulse() {
    {
      const std::lock_guard lock(mutex_);
      is_stopping_ = true;
    }
    wake_.notify_one();
    thread_.join();
  }

 private:
  std::mutex mutex_;
  std::condition_variable wake_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace ganglion::agent::live
