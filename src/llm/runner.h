#pragma once

#include "llm/session.h"
#include "llm/transformer/head.h"
#include "llm/transformer/transformer.h"

namespace ganglion::llm {

// What a Session and a Batcher both consist of: a model with a cache and room for one batch.
class Runner {
 public:
  static size_t memory_needed(const Model& model, const SessionOptions& options);
  static Result<std::unique_ptr<Runner>> create(std::shared_ptr<const Model> model,
                                                ThreadPool& pool, const SessionOptions& options);

  Status check_tokens(std::span<const Token> tokens) const;
  Status check_prompt(std::span<const Token> prompt) const;
  void warm_up(bool with_head);

  const std::shared_ptr<const Model> model;
  const SessionOptions options;  // With the context and the cache's size settled.
  KvCache cache;
  Workspace workspace;
  PrefixTree tree;
  Transformer transformer;
  Head head;

 private:
  Runner(std::shared_ptr<const Model> shared, ThreadPool& pool, SessionOptions settled);
};

// How many of `pending` tokens to run next. Batches are equal, as a short last one would cost a
// whole pass over the weights for little.
size_t next_batch_size(size_t pending, size_t most);

}  // namespace ganglion::llm
