#pragma once

#include "models/catalog.h"
#include "serve/schedule/settings.h"
#include "serve/service.h"

namespace ganglion::serve {

struct LoadedModel {
  models::Card card;
  uint64_t bytes = 0;
  size_t context = 0;
  Clock::time_point expiry;  // kNoDeadline if it stays.
};

// The service itself: a queue, a cache of answers, a pool of models, and the threads that run them.
// Destroying it refuses what is unfinished as busy.
class Scheduler : public Service {
 public:
  // Returns once the preloaded models are ready. The first of them is the default model. `catalog`
  // must outlive the scheduler.
  static Result<std::unique_ptr<Scheduler>> start(const ServiceSettings& settings,
                                                  models::Catalog& catalog);

  virtual std::vector<LoadedModel> loaded() const = 0;
  // From here on, new work is refused as busy. Returns whether the rest finished by `deadline`.
  virtual bool drain(Clock::time_point deadline) = 0;
  // Refuses as busy what is unfinished, too.
  virtual void abandon() = 0;
  virtual bool is_draining() const = 0;
};

}  // namespace ganglion::serve
