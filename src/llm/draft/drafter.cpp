#include "llm/draft/drafter.h"

#include <algorithm>

#include "llm/logits.h"

namespace ganglion::llm {
namespace {

constexpr size_t kShortestMatch = 2;
constexpr size_t kLongestMatch = 8;

struct Match {
  size_t length = kShortestMatch - 1;
  std::span<const Token> continuation;
};

// Finds where `text` last had the longest run of the tokens that `sequence` ends in.
void improve(Match& best, std::span<const Token> text, std::span<const Token> sequence) {
  for (size_t next = text.size(); next-- > 1 && best.length < kLongestMatch;) {
    const size_t reach = std::min({kLongestMatch, next, sequence.size()});
    size_t length = 0;
    while (length < reach && text[next - 1 - length] == sequence[sequence.size() - 1 - length])
      ++length;
    if (length > best.length) best = {length, text.subspan(next)};
  }
}

}  // namespace

Status Drafter::suits(const Model& model) const {
  if (smaller_ == nullptr) return {};
  const Tokenizer& theirs = smaller_->model().tokenizer();
  // The sizes of one family pad their vocabularies differently.
  const size_t size = std::max(theirs.size(), model.tokenizer().size());
  for (Token token = 0; static_cast<size_t>(token) < size; ++token) {
    if (theirs.piece(token) != model.tokenizer().piece(token)) {
      return invalid("the draft model has another vocabulary: token {} differs", token);
    }
  }
  return {};
}

void Drafter::read_prompt(std::span<const Token> prompt) {
  // A prompt that it cannot read only means no guesses from it.
  if (smaller_ != nullptr) (void)smaller_->score(prompt, {});
}

std::vector<Token> Drafter::draft(std::span<const Token> sequence, size_t most) {
  Match best;
  improve(best, sequence, sequence);
  for (const std::vector<Token>& answer : answers_) improve(best, answer, sequence);
  if (!best.continuation.empty() || smaller_ == nullptr) {
    const auto guess = best.continuation.first(std::min(most, best.continuation.size()));
    return {guess.begin(), guess.end()};
  }
  std::vector<Token> longer(sequence.begin(), sequence.end());
  while (longer.size() < sequence.size() + most) {
    const auto logits = smaller_->logits(longer);
    if (!logits.ok()) break;  // Its context may be the shorter.
    const Token token = likeliest(*logits);
    if (smaller_->model().tokenizer().piece(token).empty()) break;
    longer.push_back(token);
  }
  return {longer.begin() + std::ssize(sequence), longer.end()};
}

void Drafter::remember(std::span<const Token> answer) {
  if (answer.size() <= kShortestMatch) return;
  answers_.emplace_front(answer.begin(), answer.end());
  remembered_tokens_ += answer.size();
  for (; remembered_tokens_ > kMaxRememberedTokens; ++forgotten_) {
    remembered_tokens_ -= answers_.back().size();
    answers_.pop_back();
  }
}

}  // namespace ganglion::llm
