#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "agent/live/outside.h"
#include "serve/remote/line.h"
#include "serve/schedule/lru_cache.h"

namespace ganglion::remote {

using News = agent::live::Outside::News;
using Tell = std::function<void(News)>;

// One remote model, with a thread that puts its questions. That thread also checks on it, so that
// no decision waits to learn that it is still down. Thread-safe.
class RemoteModel {
 public:
  RemoteModel(std::string name, Line line, Seconds check_every, ByteSize cache, Tell tell);
  ~RemoteModel();

  const std::string& name() const { return name_; }
  bool is_up() const;
  // How long ask() would take now. Empty while it is down, or late with an answer.
  std::optional<Seconds> expected(const agent::Prompt& prompt) const;
  // An answer that comes after `limit` is kept for the next time.
  Result<agent::live::Counsel::Answer> ask(const agent::Prompt& prompt, Seconds limit);
  JsonObject describe(std::vector<std::string>& problems) const;

 private:
  struct Question {
    agent::Prompt prompt;
    std::optional<Result<agent::Belief>> answer;
    bool is_abandoned = false;
  };

  void work();
  void check(std::unique_lock<std::mutex>& lock);
  Result<agent::Belief> put(const agent::Prompt& prompt, std::unique_lock<std::mutex>& lock);
  void set_health(const Status& status);
  void count(const char* outcome, uint64_t& tally);

  const std::string name_;
  Line line_;
  const Seconds check_every_;
  Tell tell_;
  serve::LruCache<const agent::Belief> cache_;
  std::atomic<bool> is_stopping_{false};
  mutable std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  std::optional<Status> health_;                   // Empty until the first check has ended.
  std::deque<std::shared_ptr<Question>> waiting_;  // At most one for each thread that asks.
  std::shared_ptr<Question> running_;
  double last_seconds_ = 0;
  double pace_ = 0;  // Seconds for one question of late.
  size_t checks_ = 0;
  uint64_t answered_ = 0;
  uint64_t late_ = 0;
  uint64_t failed_ = 0;
  std::thread thread_;
};

}  // namespace ganglion::remote
