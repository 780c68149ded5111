#pragma once

#include <deque>
#include <span>
#include <vector>

#include "llm/session.h"

namespace ganglion::llm {

// Guesses the next tokens, so that the model can check several in one step. A guess never changes
// what is generated. Keep one between generations, and it also guesses from their answers.
class Drafter {
 public:
  static constexpr size_t kMaxRememberedTokens = 1 << 15;

  // `smaller` guesses where no earlier text matches. It may be null, and must outlive this.
  explicit Drafter(Session* smaller = nullptr) : smaller_(smaller) {}

  // Fails unless the smaller model has the same tokens as `model`.
  Status suits(const Model& model) const;
  // Lets the smaller model read the prompt, so that its first guess costs no more than others.
  void read_prompt(std::span<const Token> prompt);
  // Up to `most` tokens; none if it has no guess.
  std::vector<Token> draft(std::span<const Token> sequence, size_t most);
  void remember(std::span<const Token> answer);
  size_t forgotten() const { return forgotten_; }

 private:
  Session* smaller_;
  std::deque<std::vector<Token>> answers_;
  size_t remembered_tokens_ = 0;
  size_t forgotten_ = 0;
};

}  // namespace ganglion::llm
