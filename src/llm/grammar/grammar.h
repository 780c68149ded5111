#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace ganglion::llm {

// A context-free grammar over bytes. Build it with the methods below, then call finish().
class Grammar {
 public:
  using Rule = uint32_t;
  using Sequence = std::vector<Rule>;
  using ByteSet = std::bitset<256>;

  static constexpr size_t kMaxRules = 1 << 18;
  static constexpr size_t kMaxShortestBytes = 1 << 16;

  // One byte of `bytes`, or else one of `choices`.
  struct Definition {
    ByteSet bytes;
    std::vector<Sequence> choices;
    std::optional<std::string> shortest;  // Empty if nothing matches.
  };

  // Rules 0 to 255 are those bytes.
  Grammar();

  // Pairs of bytes, each the first and last of a range.
  Rule byte_in(std::string_view ranges);
  Rule text(std::string_view bytes);
  Rule sequence(Sequence parts) { return choice({std::move(parts)}); }
  Rule choice(std::vector<Sequence> choices);
  // With no `most`, any number from `least`.
  Rule repeat(Rule rule, size_t least, std::optional<size_t> most);
  // For a rule that refers to itself: make it with choice({}) first.
  void define(Rule rule, std::vector<Sequence> choices) {
    rules_[rule].choices = std::move(choices);
  }

  // Drops every choice that can match nothing. Fails if the root cannot match.
  Status finish(Rule root);

  size_t size() const { return rules_.size(); }
  size_t memory_bytes() const;
  Rule root() const { return root_; }
  const Definition& operator[](Rule rule) const { return rules_[rule]; }

 private:
  std::optional<std::string> shortest_of(const Sequence& parts) const;

  std::vector<Definition> rules_;
  Rule root_ = 0;
};

}  // namespace ganglion::llm
