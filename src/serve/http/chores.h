#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace ganglion::serve {

// A few threads for work that would block the server's.
class Chores {
 public:
  static constexpr size_t kMaxWaiting = 64;

  explicit Chores(size_t threads);
  ~Chores() { finish(); }

  // False if too many wait, or after finish().
  bool add(std::function<void()> chore);
  // Returns once every chore has run.
  void finish();

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> waiting_;
  bool is_finishing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace ganglion::serve
