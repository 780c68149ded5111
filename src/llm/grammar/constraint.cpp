#include "llm/grammar/constraint.h"

#include <algorithm>

namespace ganglion::llm {

Constraint::Constraint(Grammar grammar, const Tokenizer& tokenizer)
    : automaton_(std::move(grammar)), tokenizer_(tokenizer) {
  for (Token token = 0; static_cast<size_t>(token) < tokenizer.size(); ++token) {
    if (!tokenizer.piece(token).empty()) ordinary_.push_back(token);
  }
  for (const Token special : tokenizer.specials()) {
    ordinary_.erase(std::lower_bound(ordinary_.begin(), ordinary_.end(), special));
  }
}

std::span<const Token> Constraint::allowed(State state) {
  if (const auto known = masks_.find(state); known != masks_.end()) {
    ++hits_;
    return known->second;
  }
  ++misses_;
  if (cached_tokens_ > kMaxCachedTokens) {
    masks_.clear();
    cached_tokens_ = 0;
  }
  std::vector<Token>& mask = masks_[state];
  for (const Token token : ordinary_) {
    if (automaton_.step(state, tokenizer_.piece(token)) != Automaton::kDead) mask.push_back(token);
  }
  if (const auto end = tokenizer_.eos(); end && !mask.empty() && automaton_.accepts(state)) {
    mask.insert(std::lower_bound(mask.begin(), mask.end(), *end), *end);
  }
  cached_tokens_ += mask.capacity();
  return mask;
}

std::vector<Token> Constraint::forced(State state) {
  const std::string text = automaton_.forced_text(state);
  std::vector<Token> tokens = tokenizer_.encode(text);
  // A tokenizer may add a space or compose characters.
  if (tokens.empty() || tokenizer_.decode(tokens) != text) return {};
  if (!automaton_.accepts(automaton_.step(state, text))) tokens.pop_back();
  return tokens;
}

}  // namespace ganglion::llm
