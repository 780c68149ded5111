#include "llm/batch/job.h"

#include "llm/batch/generator.h"

namespace ganglion::llm {
namespace {

// A job that reads a fixed prompt into Outcome::values.
class Reader : public Job {
 public:
  Reader(std::span<const Token> prompt, size_t first) : prompt_(prompt), next_(first) {}

  std::span<const Token> tokens() const override { return prompt_; }
  size_t first_wanted() const override { return next_; }
  bool needs_logits() override { return false; }
  Outcome finish() override { return {.values = std::move(values_)}; }

 protected:
  std::span<const Token> prompt_;
  size_t next_;
  std::vector<float> values_;
};

class Scorer final : public Reader {
 public:
  Scorer(std::span<const Token> prompt, std::span<const Token> options)
      : Reader(prompt, prompt.size() - 1), options_(options) {}

  Status take(const TokenOutput& output) override {
    ++next_;
    values_.resize(options_.size());
    output.head.score(output.row, options_, values_.data());
    return check_finite(values_);
  }

 private:
  std::span<const Token> options_;
};

class Rater final : public Reader {
 public:
  Rater(std::span<const Token> prompt, size_t first)
      : Reader(prompt.first(prompt.size() - 1), first - 1), whole_(prompt) {}

  bool needs_logits() override { return true; }
  Status take(const TokenOutput& output) override {
    values_.push_back(output.logits[whole_[++next_]] - log_sum_exp(output.logits));
    return {};
  }

 private:
  std::span<const Token> whole_;
};

class Embedder final : public Reader {
 public:
  Embedder(std::span<const Token> prompt, size_t count)
      : Reader(prompt, prompt.size() - count), share_(1 / static_cast<float>(count)) {}

  Status take(const TokenOutput& output) override {
    ++next_;
    const std::span<const float> state = output.head.state(output.row);
    values_.resize(state.size());
    for (size_t i = 0; i < state.size(); ++i) values_[i] += share_ * state[i];
    return check_finite(state);
  }

 private:
  float share_;
};

}  // namespace

Result<std::unique_ptr<Job>> Job::create(Task& task, const Runner& runner) {
  const std::span<const Token> prompt = task.prompt;
  GANGLION_TRY(runner.check_prompt(prompt));
  if (const auto* score = std::get_if<Score>(&task.work)) {
    GANGLION_TRY(runner.check_tokens(score->options));
    return {std::make_unique<Scorer>(prompt, score->options)};
  }
  if (const auto* likelihood = std::get_if<Likelihood>(&task.work)) {
    if (likelihood->first == 0 || likelihood->first > prompt.size())
      return invalid("a prompt of {} tokens cannot be rated from token {}", prompt.size(),
                     likelihood->first);
    return {std::make_unique<Rater>(prompt, likelihood->first)};
  }
  if (const auto* embed = std::get_if<Embed>(&task.work))
    return {std::make_unique<Embedder>(prompt, embed->is_mean ? prompt.size() : 1)};
  auto generator = std::make_unique<Generator>(
      std::move(task.prompt), std::get<Generate>(task.work), *runner.model, runner.options.context);
  GANGLION_TRY(generator->check());
  return {std::move(generator)};
}

}  // namespace ganglion::llm
