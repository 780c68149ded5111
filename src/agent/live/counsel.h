#pragma once

#include "agent/reason/prompt.h"

namespace ganglion::agent::live {

// A decision model that may be loading, slow or missing. Thread-safe.
class Counsel {
 public:
  enum class Phase : uint8_t { kLoading, kReady, kFailed };
  struct State {
    Phase phase = Phase::kLoading;
    std::string failure;
  };
  struct Answer {
    Belief belief;
    bool is_cached = false;
  };

  virtual ~Counsel() = default;

  virtual State state() const = 0;
  // Fails rather than wait long.
  virtual Result<Answer> ask(const Prompt& prompt) = 0;
};

}  // namespace ganglion::agent::live
