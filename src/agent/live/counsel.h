#pragma once

#include "agent/reason/prompt.h"
#include "base/units.h"

namespace ganglion::agent::live {

// Whether the question is what a note or a comment means.
inline bool reads_an_operator(Matter matter) {
  return matter != Matter::kEvidence && matter != Matter::kCause;
}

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
    std::string remote;  // Who gave `belief`; empty for the local model.
    Belief own;          // Beside a remote's: the local model's, if it gave one.
  };

  virtual ~Counsel() = default;

  virtual State state() const = 0;
  // Fails rather than wait long.
  virtual Result<Answer> ask(const Prompt& prompt) = 0;
  // How long ask() would take now, by recent answers and the questions that wait.
  virtual Seconds expected(const Prompt& /*prompt*/) const { return {}; }
};

}  // namespace ganglion::agent::live
