#pragma once

#include "serve/schedule/engine.h"

namespace ganglion::serve {

// The engines in memory, under one budget. It only keeps account: the scheduler loads and destroys
// them, outside the lock that it holds for these calls.
class ModelPool {
 public:
  ModelPool(uint64_t budget, size_t max_engines) : budget_(budget), max_engines_(max_engines) {}

  // Null if the weights are not loaded, or with too short a context.
  Engine* find(const models::ModelCard& card, size_t context = 0) const;
  // The most that one more engine could have.
  uint64_t room() const;
  // Fails if no eviction could make room for it.
  Status could_hold(const Engine& engine) const;
  // The next that has to go before this one fits, idle if possible. Null if it fits now.
  Engine* victim_for(const Engine& engine) const;

  // When it is due to go, if nothing uses it before then.
  static Clock::time_point expiry(const Engine& engine);
  // The one with the first expiry, or null if none will expire.
  Engine* next_to_expire() const;

  void add(std::unique_ptr<Engine> engine) { engines_.push_back(std::move(engine)); }
  std::unique_ptr<Engine> take(const Engine& engine);

  const std::vector<std::unique_ptr<Engine>>& engines() const { return engines_; }
  uint64_t used() const;
  uint64_t budget() const { return budget_; }

 private:
  uint64_t budget_;
  size_t max_engines_;
  std::vector<std::unique_ptr<Engine>> engines_;
};

}  // namespace ganglion::serve
