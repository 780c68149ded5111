#include "models/shrink/passages.h"

#include <algorithm>

#include "base/text.h"
#include "llm/text/utf8.h"

namespace ganglion::models {
namespace {

constexpr size_t kMinPassageBytes = 8;
constexpr size_t kMaxPassageBytes = 1600;
constexpr size_t kMaxLeadIn = 2;

// At most `limit`, which is inside the text.
size_t best_cut(std::string_view text, size_t limit) {
  for (const std::string_view gap : {"\n\n", "\n", " "}) {
    const size_t found = text.substr(0, limit).rfind(gap);
    if (found != std::string_view::npos && found >= limit / 2) return found + gap.size();
  }
  while (limit > 1 && (text[limit] & 0xc0) == 0x80) --limit;  // Not inside a character.
  return limit;
}

}  // namespace

Status check_sample(std::string_view text) {
  if (trimmed(text).empty()) return invalid("it holds no text");
  if (text.find('\0') != std::string_view::npos || llm::valid_utf8(text) != text)
    return invalid("it is not UTF-8 text");
  return {};
}

std::vector<std::string_view> split_passages(std::string_view text, const llm::Shape& shape) {
  // A token holds at least one byte.
  const size_t limit =
      std::clamp(shape.max_context, kMinPassageBytes, kMaxPassageBytes) - kMaxLeadIn;
  std::vector<std::string_view> passages;
  while (!text.empty()) {
    passages.push_back(text.substr(0, text.size() > limit ? best_cut(text, limit) : limit));
    text.remove_prefix(passages.back().size());
  }
  return passages;
}

Result<EncodedPassage> encode_passage(const llm::Tokenizer& tokenizer, std::string_view passage) {
  EncodedPassage encoded{tokenizer.encode_prompt("\n")};
  encoded.lead_in = encoded.tokens.size();
  if (encoded.lead_in == 0) return invalid("the model's vocabulary cannot spell a line break");
  const std::vector<llm::Token> text = tokenizer.encode(passage, llm::Specials::kParse);
  encoded.tokens.insert(encoded.tokens.end(), text.begin(), text.end());
  return encoded;
}

}  // namespace ganglion::models
