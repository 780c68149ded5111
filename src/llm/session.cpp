#include "llm/session.h"

#include <algorithm>
#include <numeric>

#include "llm/runner.h"

namespace ganglion::llm {

Session::Session(std::unique_ptr<Runner> runner) : runner_(std::move(runner)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Result<Session> Session::create(std::shared_ptr<const Model> model, ThreadPool& pool,
                                const SessionOptions& options) {
  GANGLION_ASSIGN(auto runner, Runner::create(std::move(model), pool, options));
  return Session(std::move(runner));
}

void Session::warm_up(bool with_head) { runner_->warm_up(with_head); }
size_t Session::context() const { return runner_->options.context; }
const Model& Session::model() const { return *runner_->model; }

void Session::reset() {
  runner_->tree.release(path_);
  runner_->tree.forget();
}

// Finds the prompt's prefix in the cache, up to the first token whose output is wanted.
Status Session::begin(std::span<const Token> prompt, size_t first_wanted) {
  GANGLION_TRY(runner_->check_prompt(prompt));
  PrefixTree& tree = runner_->tree;
  tree.release(path_);
  tree.attach(path_, prompt.first(std::min(first_wanted, prompt.size() - 1)));
  reused_ = path_.length;
  (void)tree.reserve(path_, prompt.size());  // The only path always has room for a context.
  return {};
}

// Runs the next batch, and returns how many of its tokens were wanted.
size_t Session::advance(std::span<const Token> prompt, size_t first_wanted, Observer* observer) {
  const size_t start = path_.length;
  const size_t end = start + next_batch_size(prompt.size() - start, runner_->options.batch);
  const Run run{prompt.subspan(start, end - start), start, path_.blocks,
                end - std::clamp(first_wanted, start, end)};
  runner_->transformer.forward({&run, 1}, observer);
  runner_->tree.commit(path_, run.tokens);
  return run.wanted;
}

Result<std::span<const float>> Session::logits(std::span<const Token> prompt) {
  GANGLION_TRY(scan(prompt, prompt.size() - 1, [](size_t, std::span<const float>) {}));
  return runner_->head.logits(0);
}

Result<std::vector<float>> Session::score(std::span<const Token> prompt,
                                          std::span<const Token> options) {
  GANGLION_TRY(runner_->check_tokens(options));
  GANGLION_TRY(begin(prompt, prompt.size() - 1));
  while (path_.length < prompt.size()) advance(prompt, prompt.size() - 1);
  std::vector<float> scores(options.size());
  runner_->head.score(0, options, scores.data());
  GANGLION_TRY(check_finite(scores));
  return scores;
}

Status Session::observe(std::span<const Token> prompt, Observer& observer) {
  GANGLION_TRY(begin(prompt, 0));
  while (path_.length < prompt.size()) advance(prompt, 0, &observer);
  return {};
}

Status Session::scan(std::span<const Token> prompt, size_t first,
                     const std::function<void(size_t, std::span<const float>)>& visit) {
  GANGLION_TRY(begin(prompt, first));
  Head& head = runner_->head;
  std::array<size_t, Workspace::kMaxLogitRows> rows{};
  while (path_.length < prompt.size()) {
    const size_t wanted = advance(prompt, first);
    for (size_t start = 0; start < wanted; start += rows.size()) {
      const size_t count = std::min(rows.size(), wanted - start);
      std::iota(rows.begin(), rows.end(), start);
      head.compute_logits(std::span(rows).first(count));
      for (size_t index = 0; index < count; ++index) {
        GANGLION_TRY(check_finite(head.logits(index)));
        visit(path_.length - wanted + rows[index], head.logits(index));
      }
    }
  }
  return {};
}

}  // namespace ganglion::llm
