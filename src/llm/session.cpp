#include "llm/session.h"

#include <algorithm>
#include <cmath>

#include "llm/transformer/transformer.h"

namespace ganglion::llm {
namespace {

static_assert(SessionOptions::kMaxBatch <= kMaxInputTokens);

Status check_finite(std::span<const float> logits) {
  if (std::all_of(logits.begin(), logits.end(), [](float logit) { return std::isfinite(logit); }))
    return {};
  return invalid("the model computed a value that is not a number; its weights are corrupt");
}

}  // namespace

Session::Session() = default;
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Result<Session> Session::create(std::shared_ptr<const Model> model, ThreadPool& pool,
                                SessionOptions options) {
  if (options.context == 0) return invalid("the context must hold at least one token");
  if (options.batch == 0 || options.batch > SessionOptions::kMaxBatch) {
    return invalid("a batch must be 1 to {} tokens", SessionOptions::kMaxBatch);
  }
  if (options.adapter) GANGLION_TRY(options.adapter->fits(*model));
  options.context = std::min(options.context, model->shape().max_context);
  Session session;
  session.transformer_ = std::make_unique<Transformer>(*model, options.adapter.get(), pool);
  GANGLION_TRY(session.transformer_->reserve(options.context, options.batch)
                   .within(fmt::format("a context of {} tokens", options.context)));
  session.cached_.reserve(options.context);
  session.model_ = std::move(model);
  session.options_ = std::move(options);
  return session;
}

void Session::warm_up(bool with_head) { transformer_->pack_weights(with_head); }

Status Session::check_tokens(std::span<const Token> tokens) const {
  for (const Token token : tokens) {
    if (token < 0 || static_cast<size_t>(token) >= model_->shape().vocabulary) {
      return invalid("token {} is not in the vocabulary of {}", token, model_->shape().vocabulary);
    }
  }
  return {};
}

// Cuts the cache back to what it shares with `prompt`. The last token always runs again, since
// its output is not kept.
Status Session::rewind(std::span<const Token> prompt, size_t max_reused) {
  if (prompt.empty()) return invalid("the prompt is empty");
  if (prompt.size() > context()) {
    return invalid("the prompt has {} tokens and the context holds {}", prompt.size(), context());
  }
  GANGLION_TRY(check_tokens(prompt));
  const auto shared =
      std::mismatch(cached_.begin(), cached_.end(), prompt.begin(), prompt.end() - 1);
  reused_ = std::min<size_t>(shared.first - cached_.begin(), max_reused);
  cached_.resize(reused_);
  return {};
}

// The next tokens to run, which are counted as cached from here on.
std::span<const Token> Session::next_batch(std::span<const Token> prompt) {
  const auto rest = prompt.subspan(cached_.size());
  // Equal batches: a short last one would cost a whole pass over the weights for little.
  const size_t batches = (rest.size() + options_.batch - 1) / options_.batch;
  const auto batch = rest.first((rest.size() + batches - 1) / batches);
  cached_.insert(cached_.end(), batch.begin(), batch.end());
  return batch;
}

// Runs what is not cached, and returns the last token's index in the last batch.
Result<size_t> Session::advance(std::span<const Token> prompt) {
  GANGLION_TRY(rewind(prompt, prompt.size()));
  for (;;) {
    const size_t position = cached_.size();
    const auto batch = next_batch(prompt);
    const bool last = cached_.size() == prompt.size();
    transformer_->forward(batch, position, last ? 1 : 0);
    if (last) return batch.size() - 1;
  }
}

Result<std::span<const float>> Session::logits(std::span<const Token> prompt) {
  GANGLION_ASSIGN(const size_t last, advance(prompt));
  transformer_->compute_logits(last, 1);
  GANGLION_TRY(check_finite(transformer_->logits(0)));
  return transformer_->logits(0);
}

Result<std::vector<float>> Session::score(std::span<const Token> prompt,
                                          std::span<const Token> options) {
  GANGLION_TRY(check_tokens(options));
  GANGLION_ASSIGN(const size_t last, advance(prompt));
  std::vector<float> scores(options.size());
  transformer_->score(last, options, scores.data());
  GANGLION_TRY(check_finite(scores));
  return scores;
}

Status Session::observe(std::span<const Token> prompt, Observer& observer) {
  GANGLION_TRY(rewind(prompt, 0));
  while (cached_.size() < prompt.size()) {
    const size_t position = cached_.size();
    const auto batch = next_batch(prompt);
    transformer_->forward(batch, position, batch.size(), &observer);
  }
  return {};
}

Status Session::scan(std::span<const Token> prompt, size_t first,
                     const std::function<void(size_t, std::span<const float>)>& visit) {
  GANGLION_TRY(rewind(prompt, first));
  while (cached_.size() < prompt.size()) {
    const size_t position = cached_.size();
    const auto batch = next_batch(prompt);
    const size_t skipped = std::clamp(first, position, cached_.size()) - position;
    transformer_->forward(batch, position, batch.size() - skipped);
    for (size_t start = skipped; start < batch.size(); start += Transformer::kMaxLogitRows) {
      const size_t count = std::min(Transformer::kMaxLogitRows, batch.size() - start);
      transformer_->compute_logits(start, count);
      for (size_t row = 0; row < count; ++row) {
        GANGLION_TRY(check_finite(transformer_->logits(row)));
        visit(position + start + row, transformer_->logits(row));
      }
    }
  }
  return {};
}

}  // namespace ganglion::llm
