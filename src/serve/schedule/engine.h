#pragma once

#include "llm/batch/batcher.h"
#include "llm/draft/drafter.h"
#include "llm/grammar/constraint.h"
#include "models/catalog.h"
#include "serve/schedule/lru_cache.h"
#include "serve/schedule/settings.h"
#include "serve/service.h"

namespace ganglion::serve {

// One set of weights in memory, which serves every name that stands for them.
struct Engine {
  // Reads the model and works out what running it would take, but allocates none of that. The cache
  // of prefixes shrinks if `room` calls for it.
  static Result<std::unique_ptr<Engine>> open(const models::Card& card, size_t context,
                                              const ServiceSettings& settings, uint64_t room);
  Status start(llm::ThreadPool& threads);

  // Whether a request that asks for this context can use it. A pinned model is never loaded again.
  bool holds(size_t context) const {
    return is_pinned || options.context >= std::min(context, model->shape().max_context);
  }

  // These do not change after open().
  std::string weights_stamp;
  std::shared_ptr<const llm::Model> model;
  Result<llm::ChatTemplate> chat_template{Status()};
  llm::SessionOptions options;
  uint64_t bytes = 0;
  bool embeds_mean = false;
  bool embeds_end = false;  // An input ends with the end-of-text token.
  std::unique_ptr<LruCache<llm::Constraint>> constraints;  // Only inference may use their masks.

  // These belong to the inference thread.
  std::unique_ptr<llm::Batcher> batcher;
  llm::Drafter drafter;
  llm::Batcher::Counters reported;
  uint64_t last_step = 0;

  // These are guarded by the scheduler's mutex.
  models::Card card;  // The last to use it.
  size_t users = 0;
  Seconds keep_alive{};
  Clock::time_point last_used;
  bool is_pinned = false;
  bool is_dismissed = false;  // A client has asked to unload it.
};

}  // namespace ganglion::serve
