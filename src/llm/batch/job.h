#pragma once

#include "llm/batch/task.h"
#include "llm/runner.h"

namespace ganglion::llm {

// What the model made of one token.
struct TokenOutput {
  size_t position;
  const Head& head;
  size_t row;
  std::span<const float> logits;  // Finite. Empty unless the job needed them.
};

// The progress of one task: which tokens it needs run, and what it does with their outputs. It
// knows nothing of the cache, so it can lose its place there at any time.
class Job {
 public:
  static Result<std::unique_ptr<Job>> create(Task& task, const Runner& runner);
  virtual ~Job() = default;

  // Called once, before the rest. It may finish the job.
  virtual void start() {}
  virtual std::span<const Token> tokens() const = 0;
  // The first position whose output is still to be taken.
  virtual size_t first_wanted() const = 0;
  virtual bool needs_logits() = 0;
  // Gets the output of each token that was run, from first_wanted() on, in order.
  virtual Status take(const TokenOutput& output) = 0;
  virtual bool is_finished() const { return first_wanted() == tokens().size(); }
  virtual Outcome finish() = 0;

  // These two surround a step that runs one token of this job and nothing else. The first may add
  // up to `most` guesses to tokens(), which the second removes if they were wrong.
  virtual void guess(size_t /*most*/) {}
  virtual void settle() {}
};

}  // namespace ganglion::llm
