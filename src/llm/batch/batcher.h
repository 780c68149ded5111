#pragma once

#include <memory>

#include "llm/batch/task.h"

namespace ganglion::llm {

// Runs many tasks on one model, all in the same pass over its weights. Long prompts go in chunks
// beside the others' decoding, and prompts share the cache of a common prefix. A task's result is
// the same to the bit alone, in any company, and with a warm prefix. Not thread-safe.
//
// When the cache is full, the task that ranks last gives up its place and is resumed later.
class Batcher {
 public:
  using Ticket = uint64_t;
  static constexpr size_t kMaxTasks = 64;
  static constexpr size_t kMaxRunning = 16;  // In one step.

  struct Counters {
    uint64_t steps = 0;
    uint64_t computed_tokens = 0;
    uint64_t reused_tokens = 0;
    uint64_t preemptions = 0;
    uint64_t evicted_blocks = 0;
  };

  // What create() would add to the model's file, once the cache is full. Allocates nothing.
  static size_t memory_needed(const Model& model, const SessionOptions& options);
  // `pool` must outlive this. Batchers may share one.
  static Result<std::unique_ptr<Batcher>> create(std::shared_ptr<const Model> model,
                                                 ThreadPool& pool, const SessionOptions& options);
  // Drops unfinished tasks without calling them back.
  ~Batcher();

  // Fails, without calling `done`, on a bad prompt or with kMaxTasks unfinished. Computes nothing.
  Result<Ticket> add(Task task);
  // Forgets an unfinished task, without calling `done`.
  void cancel(Ticket ticket);
  // One pass over the weights, if there is any task. Callbacks run inside it, and must not call
  // this Batcher.
  void step();

  // Repacks now the weights that the first task would otherwise wait for.
  void warm_up();
  // Empties the cache of all that no unfinished task uses.
  void forget_prefixes();
  size_t unfinished() const;
  size_t context() const;
  Counters counters() const;
  const Model& model() const;

 private:
  class State;
  explicit Batcher(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace ganglion::llm
