#include "serve/http/chores.h"

namespace ganglion::serve {

Chores::Chores(size_t threads) {
  while (threads_.size() < threads) threads_.emplace_back(&Chores::work, this);
}

bool Chores::add(std::function<void()> chore) {
  const std::lock_guard lock(mutex_);
  if (is_finishing_ || waiting_.size() == kMaxWaiting) return false;
  waiting_.push_back(std::move(chore));
  wake_.notify_one();
  return true;
}

void Chores::finish() {
  {
    const std::lock_guard lock(mutex_);
    is_finishing_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void Chores::work() {
  for (std::unique_lock lock(mutex_);; lock.lock()) {
    wake_.wait(lock, [&] { return is_finishing_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    const std::function<void()> chore = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    chore();
  }
}

}  // namespace ganglion::serve
