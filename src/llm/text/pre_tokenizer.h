#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace ganglion::llm {

// How one family of models cuts text into the words that BPE then works on.
struct SplitRules {
  std::string_view name;     // The value of tokenizer.ggml.pre.
  std::string_view pattern;  // As tokenizer.json spells it.
  bool isolates_digits;      // Each digit is cut out before the pattern applies.
  bool composes;             // Text is normalised to NFC.
  bool prefers_whole_words;  // A word that is in the vocabulary skips the merges.

  bool operator==(const SplitRules&) const = default;
};

// The pattern that a Hugging Face ByteLevel step applies by itself.
constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// The name of the known family with these rules, whose own `name` is ignored.
std::optional<std::string_view> family_with(SplitRules rules);

// Immutable and thread-safe.
class PreTokenizer {
 public:
  static Result<PreTokenizer> named(std::string_view name);

  const SplitRules& rules() const { return *rules_; }
  // Valid UTF-8 in the family's normal form.
  std::string normalize(std::string_view text) const;
  // Consecutive views that cover `normalized`, which must come from normalize().
  std::vector<std::string_view> split(std::string_view normalized) const;

 private:
  struct Patterns;

  const SplitRules* rules_ = nullptr;
  std::shared_ptr<const Patterns> patterns_;
};

}  // namespace ganglion::llm
