#pragma once

#include "serve/schedule/engine.h"
#include "serve/schedule/reply_reader.h"

namespace ganglion::serve {

// A request as tasks for a Batcher, and the answer that they fill.
struct Plan {
  // Templates, tokenizes and compiles, which can take long but touches nothing that inference does.
  // `request` has been completed.
  static Result<Plan> make(const Request& request, const models::ModelCard& card, Engine& engine,
                           bool speculates);

  // These three belong to the inference thread.
  void take(const Request& request, size_t task, llm::Outcome outcome);
  // After the last outcome.
  void conclude(const Request& request, const llm::Tokenizer& tokenizer);
  // Its masks have grown, so the cache must weigh it again.
  void return_constraint(Engine& engine);

  std::vector<llm::Task> tasks;  // Without priorities or callbacks.
  std::shared_ptr<llm::Constraint> constraint;
  std::string constraint_key;
  ReplyReader reader;
  Answer answer;
};

// Roughly what it takes to keep.
size_t bytes_of(const Answer& answer);

}  // namespace ganglion::serve
