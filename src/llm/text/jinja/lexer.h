#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ganglion::llm::jinja {

struct Lexeme {
  // Names, operators and the tags' delimiters are all kWord. A string is already unescaped.
  enum class Kind : uint8_t { kText, kWord, kString, kNumber, kEnd };

  Kind kind;
  std::string text;
};

// Applies trim_blocks and lstrip_blocks, as transformers does. Ends with a kEnd. Throws Error.
std::vector<Lexeme> lex(std::string_view source);

bool is_name_character(char c);

}  // namespace ganglion::llm::jinja
