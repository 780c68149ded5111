#pragma once

#include "base/stopwatch.h"
#include "llm/batch/job.h"
#include "llm/draft/draft_budget.h"
#include "llm/grammar/automaton.h"
#include "llm/text/stop_filter.h"
#include "llm/text/utf8.h"

namespace ganglion::llm {

// Turns the model's outputs into a reply.
class Generator final : public Job {
 public:
  // `work` and `model` must outlive this.
  Generator(std::vector<Token> prompt, const Generate& work, const Model& model, size_t context);
  Status check() const;

  void start() override;
  std::span<const Token> tokens() const override { return tokens_; }
  size_t first_wanted() const override { return settled_ - 1; }
  bool needs_logits() override { return guessed_ > 0 || !has_few_choices(); }
  Status take(const TokenOutput& output) override;
  bool is_finished() const override { return stop_.has_value(); }
  Outcome finish() override;
  void guess(size_t most) override;
  void settle() override;

 private:
  std::span<const Token> settled() const { return std::span(tokens_).first(settled_); }
  StopReason out_of_room() const;
  size_t tokens_to_close(Automaton::State state) const;
  bool has_few_choices();
  Result<Token> pick(const TokenOutput& output);
  void append(Token token, std::span<const float> logits = {});
  void emit(const std::string& text);
  void close(StopReason reason);
  void take_token(Token token, std::span<const float> logits = {});
  void take_free(Token token, std::span<const float> logits);
  void take_forced();

  const Model& model_;
  const Tokenizer& tokenizer_;
  const GenerateOptions& options_;
  const Emit& emit_;
  Constraint* constraint_;  // Null until the trigger, if there is one.
  Sampler sampler_;
  std::vector<Token> tokens_;  // The prompt, the reply so far, and then any guesses.
  size_t settled_;             // The tokens before the guesses.
  size_t limit_;               // On generated tokens. The last is never run, so needs no context.
  Automaton::State state_ = Automaton::kStart;
  std::string before_trigger_;  // The end of the reply, while the trigger is awaited.
  Utf8Stream characters_;
  StopFilter stops_;
  std::vector<float> scores_;

  DraftBudget budget_;
  size_t guessed_ = 0;            // In this step.
  size_t accepted_ = 0;           // In this step.
  size_t wrong_from_ = SIZE_MAX;  // The position of this step's first wrong guess.
  Stopwatch step_watch_;

  Stopwatch watch_;
  bool is_prefilled_ = false;
  std::optional<StopReason> stop_;
  Generation result_;
};

}  // namespace ganglion::llm
