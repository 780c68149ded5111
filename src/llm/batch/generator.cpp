#include "llm/batch/generator.h"

#include "llm/draft/drafter.h"
#include "llm/grammar/constraint.h"

namespace ganglion::llm {
namespace {

// Rows scored alone must first be packed, so beyond this share the whole head is faster.
constexpr size_t kFewRowsDivisor = 64;

TokenOdds odds_of(Token token, std::span<const float> logits, size_t alternatives) {
  if (logits.empty()) return {token};
  const float total = log_sum_exp(logits);
  TokenOdds odds{token, logits[token] - total};
  std::vector<Token> ranked;
  find_likeliest(logits, std::min(alternatives, logits.size()), ranked);
  for (const Token other : ranked) odds.likeliest.emplace_back(other, logits[other] - total);
  return odds;
}

}  // namespace

Generator::Generator(std::vector<Token> prompt, const Generate& work, const Model& model,
                     size_t context)
    : model_(model),
      tokenizer_(model.tokenizer()),
      options_(work.options),
      emit_(work.emit),
      constraint_(options_.trigger.empty() ? options_.constraint : nullptr),
      sampler_(options_.sampler),
      tokens_(std::move(prompt)),
      settled_(tokens_.size()),
      limit_(std::min(options_.max_tokens, context + 1 - settled_)),
      stops_(options_.stops) {
  tokens_.reserve(settled_ + limit_);
}

Status Generator::check() const {
  GANGLION_TRY(options_.sampler.check());
  if (options_.drafter != nullptr) GANGLION_TRY(options_.drafter->suits(model_));
  if (constraint_ == nullptr || tokens_to_close(state_) <= limit_) return {};
  return invalid("the shortest value of the schema takes {} tokens, and there is room for {}",
                 tokens_to_close(state_), limit_);
}

void Generator::start() {
  watch_ = {};
  if (limit_ == 0) stop_ = StopReason::kMaxTokens;
  take_forced();
  if (!stop_ && options_.drafter != nullptr) options_.drafter->read_prompt(tokens_);
}

StopReason Generator::out_of_room() const {
  return limit_ < options_.max_tokens ? StopReason::kContextFull : StopReason::kMaxTokens;
}

size_t Generator::tokens_to_close(Automaton::State state) const {
  return tokenizer_.encode(options_.constraint->automaton().completion(state)).size();
}

bool Generator::has_few_choices() {
  return constraint_ != nullptr && !options_.see_odds &&
         constraint_->allowed(state_).size() <= tokenizer_.size() / kFewRowsDivisor;
}

void Generator::emit(const std::string& text) {
  if (stop_ == StopReason::kCancelled) return;
  if (stops_.has_stopped()) stop_ = StopReason::kStopText;
  if (!text.empty() && emit_ && !emit_(text)) stop_ = StopReason::kCancelled;
}

void Generator::append(Token token, std::span<const float> logits) {
  if (settled_ < tokens_.size() && tokens_[settled_] == token) {
    ++accepted_;
  } else {
    if (guessed_ > 0) wrong_from_ = std::min(wrong_from_, settled_);
    tokens_.resize(settled_);
    tokens_.push_back(token);
  }
  ++settled_;
  ++result_.tokens;
  if (options_.see_odds) options_.see_odds(odds_of(token, logits, options_.alternatives));
}

void Generator::close(StopReason reason) {
  const std::string text = constraint_->automaton().completion(state_);
  for (const Token token : tokenizer_.encode(text)) append(token);
  stop_ = reason;
  emit(stops_.push(characters_.push(text)));
}

// A token that would leave no room to close the value gives way to the shortest ending.
void Generator::take_token(Token token, std::span<const float> logits) {
  if (tokenizer_.ends_generation(token)) {
    stop_ = StopReason::kEndOfText;
    return;
  }
  if (constraint_ == nullptr) return take_free(token, logits);
  const Automaton::State next = constraint_->automaton().step(state_, tokenizer_.piece(token));
  if (result_.tokens + 1 + tokens_to_close(next) > limit_) return close(out_of_room());
  state_ = next;
  append(token, logits);
  if (result_.tokens == limit_) stop_ = out_of_room();
  emit(stops_.push(characters_.push(tokenizer_.piece(token))));
  // Only a limit of the automaton, or a gap in the vocabulary, ends a value before it is whole.
  if ((!stop_ || stop_ == out_of_room()) && constraint_->allowed(state_).empty())
    close(StopReason::kEndOfText);
}

// The token that completes the trigger loses whatever follows it that the constraint forbids.
void Generator::take_free(Token token, std::span<const float> logits) {
  std::string_view piece = tokenizer_.piece(token);
  size_t start = std::string::npos;
  if (options_.constraint != nullptr) {
    before_trigger_.erase(
        0, before_trigger_.size() - std::min(before_trigger_.size(), options_.trigger.size()));
    start = (before_trigger_ += piece).find(options_.trigger);
  }
  std::vector<Token> respelled;
  if (start != std::string::npos) {
    const std::string_view beyond =
        std::string_view(before_trigger_).substr(start + options_.trigger.size());
    state_ = options_.constraint->automaton().step(Automaton::kStart, beyond);
    if (state_ == Automaton::kDead) {
      state_ = Automaton::kStart;
      piece.remove_suffix(beyond.size());
      respelled = tokenizer_.encode(piece);
    }
    if (result_.tokens + std::max<size_t>(respelled.size(), 1) + tokens_to_close(state_) > limit_) {
      stop_ = out_of_room();
      return;
    }
    constraint_ = options_.constraint;
  }
  if (respelled.empty()) append(token, logits);
  for (const Token part : respelled) append(part);
  if (result_.tokens == limit_) stop_ = out_of_room();
  emit(stops_.push(characters_.push(piece)));
}

void Generator::take_forced() {
  if (constraint_ == nullptr || stop_) return;
  if (constraint_->allowed(state_).empty()) return close(StopReason::kEndOfText);
  for (const Token token : constraint_->forced(state_)) {
    if (stop_) return;
    take_token(token);
    ++result_.forced;
  }
}

Result<Token> Generator::pick(const TokenOutput& output) {
  if (constraint_ == nullptr) return sampler_.pick(output.logits, settled());
  const bool scores_alone = has_few_choices();
  const std::span<const Token> allowed = constraint_->allowed(state_);
  scores_.resize(allowed.size());
  if (scores_alone) {
    output.head.score(output.row, allowed, scores_.data());
    GANGLION_TRY(check_finite(scores_));
  } else {
    for (size_t i = 0; i < allowed.size(); ++i) scores_[i] = output.logits[allowed[i]];
  }
  return sampler_.pick(scores_, settled(), allowed);
}

Status Generator::take(const TokenOutput& output) {
  // Not needed after a wrong guess, nor where forced text has already settled the next token.
  if (stop_ || output.position != first_wanted() || output.position >= wrong_from_) return {};
  const bool starts_step = accepted_ == 0;
  GANGLION_ASSIGN(const Token token, pick(output));
  take_token(token, output.logits);
  take_forced();
  if (std::exchange(is_prefilled_, true)) {
    result_.decode_steps += starts_step ? 1 : 0;
  } else {
    result_.prefill_seconds = watch_.seconds();
    result_.tokens_at_prefill = result_.tokens;
  }
  return {};
}

void Generator::guess(size_t most) {
  step_watch_ = {};
  if (options_.drafter == nullptr || !is_prefilled_) return;
  most = std::min(
      {most, options_.guesses.value_or(budget_.tokens_to_guess()), limit_ - result_.tokens - 1});
  if (most == 0) return;
  for (const Token token : options_.drafter->draft(tokens_, most)) tokens_.push_back(token);
  guessed_ = tokens_.size() - settled_;
}

void Generator::settle() {
  if (is_prefilled_ && result_.decode_steps > 0)
    budget_.record(guessed_, accepted_, step_watch_.seconds());
  result_.guessed += std::exchange(guessed_, 0);
  result_.accepted += std::exchange(accepted_, 0);
  wrong_from_ = SIZE_MAX;
  tokens_.resize(settled_);
}

Outcome Generator::finish() {
  const std::string rest = stops_.push(characters_.finish());
  emit(rest + stops_.finish());
  result_.stop = *stop_;
  if (is_prefilled_) result_.decode_seconds = watch_.seconds() - result_.prefill_seconds;
  if (options_.drafter != nullptr) options_.drafter->remember(settled().last(result_.tokens));
  return {.generation = result_};
}

}  // namespace ganglion::llm
