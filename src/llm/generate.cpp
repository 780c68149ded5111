#include "llm/generate.h"

#include "base/stopwatch.h"
#include "llm/draft/draft_budget.h"
#include "llm/draft/drafter.h"
#include "llm/grammar/constraint.h"
#include "llm/text/utf8.h"

namespace ganglion::llm {
namespace {

// Rows scored alone must first be packed, so beyond this share the whole head is faster.
constexpr size_t kFewRowsDivisor = 64;

class Generator {
 public:
  Generator(Session& session, std::span<const Token> prompt, const GenerateOptions& options,
            const std::function<bool(std::string_view)>& emit)
      : session_(session),
        tokenizer_(session.model().tokenizer()),
        options_(options),
        constraint_(options.constraint),
        emit_(emit),
        sampler_(options.sampler),
        sequence_(prompt.begin(), prompt.end()),
        limit_(std::min(options.max_tokens, session.context() + 1 - prompt.size())) {}

  Result<Generation> run() {
    if (constraint_ != nullptr && tokens_to_close(state_) > limit_) {
      return invalid("the shortest value of the schema takes {} tokens, and there is room for {}",
                     tokens_to_close(state_), limit_);
    }
    if (limit_ == 0) stop_ = StopReason::kMaxTokens;
    for (bool is_first = true; take_forced(), !stop_; is_first = false) {
      const Stopwatch watch;
      if (is_first && options_.drafter != nullptr) options_.drafter->read_prompt(sequence_);
      GANGLION_TRY(step(is_first));
      (is_first ? result_.prefill_seconds : result_.decode_seconds) += watch.seconds();
      if (is_first) result_.tokens_at_prefill = result_.tokens;
      result_.decode_steps += is_first ? 0 : 1;
    }
    result_.stop = *stop_;
    if (const std::string text = stream_.finish(); !text.empty() && stop_ != StopReason::kCancelled)
      emit_(text);
    if (options_.drafter != nullptr)
      options_.drafter->remember(std::span(sequence_).last(result_.tokens));
    return result_;
  }

 private:
  StopReason out_of_room() const {
    return limit_ < options_.max_tokens ? StopReason::kContextFull : StopReason::kMaxTokens;
  }

  size_t tokens_to_close(Automaton::State state) {
    return tokenizer_.encode(constraint_->automaton().completion(state)).size();
  }

  void show(std::string_view bytes) {
    if (const std::string text = stream_.push(bytes); !text.empty() && !emit_(text))
      stop_ = StopReason::kCancelled;
  }

  void close(StopReason reason) {
    const std::string text = constraint_->automaton().completion(state_);
    for (const Token token : tokenizer_.encode(text)) {
      sequence_.push_back(token);
      ++result_.tokens;
    }
    stop_ = reason;
    show(text);
  }

  // A token that would leave no room to close the value gives way to the shortest ending.
  void take(Token token) {
    if (tokenizer_.ends_generation(token)) {
      stop_ = StopReason::kEndOfText;
      return;
    }
    if (constraint_ != nullptr) {
      const Automaton::State next = constraint_->automaton().step(state_, tokenizer_.piece(token));
      if (result_.tokens + 1 + tokens_to_close(next) > limit_) return close(out_of_room());
      state_ = next;
    }
    sequence_.push_back(token);
    if (++result_.tokens == limit_) stop_ = out_of_room();
    if (constraint_ != nullptr && constraint_->allowed(state_).empty())
      stop_ = StopReason::kEndOfText;
    show(tokenizer_.piece(token));
    // Only a limit of the automaton, or a gap in the vocabulary, ends a value before it is whole.
    if (stop_ == StopReason::kEndOfText && !constraint_->automaton().accepts(state_))
      close(StopReason::kEndOfText);
  }

  void take_forced() {
    if (constraint_ == nullptr || stop_) return;
    if (constraint_->allowed(state_).empty()) return close(StopReason::kEndOfText);
    for (const Token token : constraint_->forced(state_)) {
      if (stop_) return;
      take(token);
      ++result_.forced;
    }
  }

  Token pick(std::span<const float> logits) {
    if (constraint_ == nullptr) return sampler_.pick(logits);
    const std::span<const Token> allowed = constraint_->allowed(state_);
    gathered_.clear();
    for (const Token token : allowed) gathered_.push_back(logits[token]);
    return allowed[sampler_.pick(gathered_)];
  }

  Status step(bool is_first) {
    if (constraint_ != nullptr) {
      const std::span<const Token> allowed = constraint_->allowed(state_);
      if (allowed.size() <= tokenizer_.size() / kFewRowsDivisor) {
        GANGLION_ASSIGN(const std::vector<float> scores, session_.score(sequence_, allowed));
        take(allowed[sampler_.pick(scores)]);
        return {};
      }
    }
    const Stopwatch watch;
    const size_t length = sequence_.size();
    const size_t most = std::min(budget_.tokens_to_guess(), limit_ - result_.tokens - 1);
    std::vector<Token> guessed = sequence_;
    if (options_.drafter != nullptr && most > 0) {
      for (const Token token : options_.drafter->draft(sequence_, most)) guessed.push_back(token);
    }
    size_t accepted = 0;
    bool is_on_track = true;
    GANGLION_TRY(
        session_.scan(guessed, length - 1, [&](size_t position, std::span<const float> logits) {
          if (!is_on_track) return;
          take(pick(logits));
          is_on_track =
              !stop_ && position + 1 < guessed.size() && sequence_.back() == guessed[position + 1];
          accepted += is_on_track ? 1 : 0;
          // Forced text is cut into tokens by the tokenizer, with or without a guess.
          is_on_track =
              is_on_track && (constraint_ == nullptr || constraint_->forced(state_).empty());
        }));
    result_.guessed += guessed.size() - length;
    result_.accepted += accepted;
    if (!is_first && session_.reused_tokens() + 1 == length)
      budget_.record(guessed.size() - length, accepted, watch.seconds());
    return {};
  }

  Session& session_;
  const Tokenizer& tokenizer_;
  const GenerateOptions& options_;
  Constraint* constraint_;
  const std::function<bool(std::string_view)>& emit_;
  Sampler sampler_;
  std::vector<Token> sequence_;
  size_t limit_;  // On generated tokens. The last is never run, so it needs no context.
  Automaton::State state_ = Automaton::kStart;
  DraftBudget budget_;
  Utf8Stream stream_;
  std::vector<float> gathered_;
  std::optional<StopReason> stop_;
  Generation result_;
};

}  // namespace

Result<Generation> generate(Session& session, std::span<const Token> prompt,
                            const GenerateOptions& options,
                            const std::function<bool(std::string_view)>& emit) {
  if (prompt.empty()) return invalid("the prompt is empty");
  if (prompt.size() > session.context()) {
    return invalid("the prompt has {} tokens and the context holds {}", prompt.size(),
                   session.context());
  }
  if (options.drafter != nullptr) GANGLION_TRY(options.drafter->suits(session.model()));
  return Generator(session, prompt, options, emit).run();
}

}  // namespace ganglion::llm
