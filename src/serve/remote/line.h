#pragma once

#include <atomic>
#include <functional>

#include "agent/reason/prompt.h"
#include "base/stopwatch.h"
#include "base/units.h"

namespace ganglion::remote {

// How long to wait for another machine.
class Patience {
 public:
  Patience(Seconds limit, const std::atomic<bool>& is_stopping)
      : limit_(limit), is_stopping_(is_stopping) {}

  bool has_run_out() const { return is_stopping_ || waiting_.seconds() >= limit_.count(); }
  Status failure() const {
    return ganglion::failure(Code::kNetwork, "no answer came within {} s", limit_.count());
  }

 private:
  Seconds limit_;
  const std::atomic<bool>& is_stopping_;
  Stopwatch waiting_;
};

// Puts a question to one remote model, for one thread. It returns within about a second of the end
// of its patience.
using Line = std::function<Result<agent::Belief>(const agent::Prompt&, const Patience&)>;

// Takes a question's JSON from another agent, and returns the answer's. Thread-safe.
using Advise = std::function<std::string(std::string_view)>;

}  // namespace ganglion::remote
