#include "llm/text/jinja/lexer.h"

#include <algorithm>

#include "base/text.h"
#include "base/text_cursor.h"
#include "llm/text/jinja/value.h"

namespace ganglion::llm::jinja {
namespace {

class Lexer : TextCursor {
 public:
  explicit Lexer(std::string_view source) : TextCursor(source) {
    if (rest_.ends_with('\n')) rest_.remove_suffix(1);
  }

  std::vector<Lexeme> run() {
    while (!rest_.empty()) {
      read_text();
      if (!rest_.empty()) read_tag();
    }
    lexemes_.push_back({Lexeme::Kind::kEnd, "the end"});
    return std::move(lexemes_);
  }

 private:
  void read_text() {
    size_t end = rest_.find('{');
    while (end != std::string_view::npos && rest_.substr(end + 1, 1).find_first_of("{%#") != 0)
      end = rest_.find('{', end + 1);
    std::string_view text = take(end);
    const std::string_view sign = rest_.size() > 2 ? rest_.substr(2, 1) : "";
    if (sign == "-") {
      text = text.substr(0, text.find_last_not_of(kSpace) + 1);
    } else if (!rest_.empty() && rest_[1] != '{' && sign != "+") {
      const size_t kept = text.find_last_not_of(" \t") + 1;
      if (kept == 0 ? at_line_start_ : text[kept - 1] == '\n') text = text.substr(0, kept);
    }
    if (!text.empty()) lexemes_.push_back({Lexeme::Kind::kText, std::string(text)});
  }

  void read_tag() {
    const std::string opening(take(2));
    const std::string closing{opening[1] == '{' ? '}' : opening[1], '}'};
    if (!accept("-")) accept("+");
    bool strips = false;
    if (opening == "{#") {
      strips = take(rest_.find(closing)).ends_with('-');
      if (!accept(closing)) throw Error("a comment is not closed");
    } else {
      lexemes_.push_back({Lexeme::Kind::kWord, opening});
      for (skip_space(); !(strips = accept("-" + closing)) && !accept(closing); skip_space()) {
        if (rest_.empty()) throw Error(opening + " is not closed");
        read_lexeme();
      }
      lexemes_.push_back({Lexeme::Kind::kWord, closing});
    }
    if (strips) skip_space();
    at_line_start_ = opening != "{{" && accept("\n");
  }

  void read_lexeme() {
    const char first = rest_[0];
    if (first == '\'' || first == '"') return read_string();
    size_t length = std::find_if_not(rest_.begin(), rest_.end(),
                                     is_digit(first) ? is_digit : is_name_character) -
                    rest_.begin();
    if (length == 0)
      length = rest_.substr(1, 1) == "=" &&
                       std::string_view("=!<>").find(first) != std::string_view::npos
                   ? 2
                   : 1;
    lexemes_.push_back(
        {is_digit(first) ? Lexeme::Kind::kNumber : Lexeme::Kind::kWord, std::string(take(length))});
  }

  void read_string() {
    constexpr std::string_view kLetters = "nrt\\'\"";
    constexpr std::string_view kMeanings = "\n\r\t\\'\"";
    const std::string_view quote = take(1);
    std::string text;
    while (!accept(quote)) {
      const bool escaped = accept("\\");
      if (rest_.empty()) throw Error("a string is not closed");
      const char c = take(1)[0];
      if (escaped && kLetters.find(c) == std::string_view::npos)
        throw Error(std::string("the escape \\") + c + " is not supported");
      text += escaped ? kMeanings[kLetters.find(c)] : c;
    }
    lexemes_.push_back({Lexeme::Kind::kString, std::move(text)});
  }

  std::vector<Lexeme> lexemes_;
  bool at_line_start_ = true;
};

}  // namespace

bool is_name_character(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

std::vector<Lexeme> lex(std::string_view source) { return Lexer(source).run(); }

}  // namespace ganglion::llm::jinja
