#pragma once

#include <unordered_map>

#include "llm/grammar/automaton.h"
#include "llm/text/tokenizer.h"

namespace ganglion::llm {

// Which tokens keep a text within a grammar. Keep one between generations, for its cache of masks.
// Not thread-safe.
class Constraint {
 public:
  using State = Automaton::State;
  static constexpr size_t kMaxCachedTokens = 1 << 23;

  // `tokenizer` must outlive this.
  Constraint(Grammar grammar, const Tokenizer& tokenizer);

  Automaton& automaton() { return automaton_; }
  // Ascending. Never a special token, but for the end of text where the text is whole and could
  // still go on. Valid until the next call.
  std::span<const Token> allowed(State state);
  // Tokens that need no choice. Unless they finish the text the last is left out, since the model
  // may know a token that spans it and what follows.
  std::vector<Token> forced(State state);

  size_t memory_bytes() const {
    return automaton_.memory_bytes() + (ordinary_.capacity() + cached_tokens_) * sizeof(Token);
  }
  size_t mask_hits() const { return hits_; }
  size_t mask_misses() const { return misses_; }

 private:
  Automaton automaton_;
  const Tokenizer& tokenizer_;
  std::vector<Token> ordinary_;
  std::unordered_map<State, std::vector<Token>> masks_;
  size_t cached_tokens_ = 0;
  size_t hits_ = 0;
  size_t misses_ = 0;
};

}  // namespace ganglion::llm
