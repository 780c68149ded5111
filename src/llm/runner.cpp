#include "llm/runner.h"

#include <algorithm>

#include "llm/format/layout.h"

namespace ganglion::llm {
namespace {

static_assert(SessionOptions::kMaxBatch <= kMaxInputTokens);

SessionOptions settle(const Model& model, SessionOptions options) {
  options.context = std::min({options.context, model.shape().max_context, kMaxCacheTokens});
  options.cache_tokens =
      round_up(std::clamp(options.cache_tokens, options.context, kMaxCacheTokens), kPageTokens);
  return options;
}

KvCache cache_for(const Model& model, const SessionOptions& options) {
  const size_t all = model.shape().layers;
  return {model.shape(), options.adapter ? options.adapter->layers().value_or(all) : all,
          options.has_byte_cache, model.weights().kernels()};
}

}  // namespace

Runner::Runner(std::shared_ptr<const Model> shared, ThreadPool& pool, SessionOptions settled)
    : model(std::move(shared)),
      options(std::move(settled)),
      cache(cache_for(*model, options)),
      tree(options.cache_tokens / kPageTokens,
           [this](Block from, Block to) { cache.copy(from, to); }),
      transformer(*model, options.adapter.get(), cache, workspace, pool, options.batch),
      head(model->shape(), model->weights(), workspace, pool, options.uses_shortlist) {}

size_t Runner::memory_needed(const Model& model, const SessionOptions& options) {
  return settle(model, options).cache_tokens / kPageTokens *
             cache_for(model, options).block_bytes() +
         Workspace::bytes_needed(model.shape(), options.batch);
}

Result<std::unique_ptr<Runner>> Runner::create(std::shared_ptr<const Model> model, ThreadPool& pool,
                                               const SessionOptions& options) {
  if (options.context == 0) return invalid("the context must hold at least one token");
  if (options.batch == 0 || options.batch > SessionOptions::kMaxBatch) {
    return invalid("a batch must be 1 to {} tokens", SessionOptions::kMaxBatch);
  }
  if (options.adapter) GANGLION_TRY(options.adapter->fits(*model));
  const SessionOptions settled = settle(*model, options);
  std::unique_ptr<Runner> runner(new Runner(std::move(model), pool, settled));
  GANGLION_TRY(runner->cache.reserve(settled.cache_tokens / kPageTokens)
                   .within(fmt::format("a cache of {} tokens", settled.cache_tokens)));
  GANGLION_TRY(runner->workspace.reserve(runner->model->shape(), settled.batch));
  GANGLION_TRY(runner->transformer.reserve(settled.context));
  return runner;
}

Status Runner::check_tokens(std::span<const Token> tokens) const {
  for (const Token token : tokens) {
    if (token < 0 || static_cast<size_t>(token) >= model->shape().vocabulary) {
      return invalid("token {} is not in the vocabulary of {}", token, model->shape().vocabulary);
    }
  }
  return {};
}

Status Runner::check_prompt(std::span<const Token> prompt) const {
  if (prompt.empty()) return invalid("the prompt is empty");
  if (prompt.size() > options.context) {
    return invalid("the prompt has {} tokens and the context holds {}", prompt.size(),
                   options.context);
  }
  return check_tokens(prompt);
}

void Runner::warm_up(bool with_head) {
  if (with_head) head.packed();
  transformer.pack_weights();
}

size_t next_batch_size(size_t pending, size_t most) {
  return divide_up(pending, divide_up(pending, most));
}

}  // namespace ganglion::llm
