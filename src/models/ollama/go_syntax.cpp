#include "models/ollama/go_syntax.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/text_cursor.h"
#include "models/ollama/go_functions.h"

namespace ganglion::models::go {
namespace {

using Kind = Node::Kind;
using llm::jinja::Error;
using llm::jinja::Value;

constexpr size_t kMaxNesting = 64;

Node literal(Value value) { return {Kind::kLiteral, {}, {}, std::move(value)}; }

Node around(Kind kind, std::vector<std::string> names, Node child) {
  Node node{kind, std::move(names)};
  node.children.push_back(std::move(child));
  return node;
}

size_t deeper(size_t depth) {
  if (depth >= kMaxNesting) throw Error("it is nested too deeply");
  return depth + 1;
}

class Parser : TextCursor {
 public:
  explicit Parser(std::string_view source) : TextCursor(source) {}

  Node parse_all() {
    Node root = block(0);
    if (!closer_.empty()) throw Error("unexpected {{" + closer_ + "}}");
    return root;
  }

 private:
  std::string_view peek_word() const {
    const auto is_word = [](char c) {
      return std::isalnum(static_cast<uint8_t>(c)) != 0 || c == '_';
    };
    return {rest_.begin(), std::find_if_not(rest_.begin(), rest_.end(), is_word)};
  }
  std::string word() { return std::string(take(peek_word().size())); }
  bool accept_word(std::string_view text) {
    skip_space();
    return peek_word() == text && accept(text);
  }
  [[noreturn]] void fail(const std::string& wanted) const {
    throw Error("expected " + wanted + " at '" + std::string(rest_.substr(0, 20)) + "'");
  }

  void close_action() {
    skip_space();
    if (accept("-}}")) return skip_space();
    if (!accept("}}")) fail("}}");
  }

  // Stops at the end of the source, or after the word "else" or "end", which it puts in closer_.
  Node block(size_t depth) {
    Node node;
    for (;;) {
      std::string_view text = take(rest_.find("{{"));
      const bool has_action = accept("{{");
      if (rest_.size() > 1 && rest_[0] == '-' && kSpace.find(rest_[1]) != std::string_view::npos) {
        take(1);
        text = text.substr(0, text.find_last_not_of(kSpace) + 1);
      }
      if (!text.empty()) node.children.push_back(literal({std::string(text)}));
      closer_ = accept_word("end") ? "end" : accept_word("else") ? "else" : "";
      if (!has_action || !closer_.empty()) return node;
      if (accept("/*")) {
        take(rest_.find("*/"));
        if (!accept("*/")) fail("*/");
      } else {
        node.children.push_back(statement(depth));
      }
      close_action();
    }
  }

  Node statement(size_t depth) {
    if (accept_word("if")) return branches(Kind::kIf, deeper(depth));
    if (accept_word("with")) return branches(Kind::kWith, deeper(depth));
    if (accept_word("range")) return branches(Kind::kRange, deeper(depth));
    if (accept_word("break")) return {Kind::kBreak};
    if (accept_word("continue")) return {Kind::kContinue};
    return assignment(depth);
  }

  Node branches(Kind kind, size_t depth) {
    Node node = around(kind, {}, assignment(depth));
    close_action();
    node.children.push_back(block(depth));
    if (closer_ != "else") {
      node.children.emplace_back();
    } else if (skip_space(); peek_word() == "if" || peek_word() == "with") {
      node.children.push_back(statement(depth));
    } else {
      close_action();
      node.children.push_back(block(depth));
    }
    if (closer_ != "end") fail("{{end}}");
    return node;
  }

  Node assignment(size_t depth) {
    const std::string_view start = rest_;
    std::vector<std::string> names;
    do {
      skip_space();
      if (!accept("$")) break;
      names.push_back("$" + word());
      skip_space();
      if (accept(":=")) return around(Kind::kDeclare, std::move(names), pipeline(depth));
      if (accept("=")) return around(Kind::kAssign, std::move(names), pipeline(depth));
    } while (names.size() < 2 && accept(","));
    rest_ = start;
    return pipeline(depth);
  }

  Node pipeline(size_t depth) {
    Node node = command(depth);
    while (accept("|")) {
      Node next = command(depth = deeper(depth));
      if (next.kind != Kind::kCall) fail("a function after '|'");
      next.children.push_back(std::move(node));
      node = std::move(next);
    }
    return node;
  }

  Node command(size_t depth) {
    skip_space();
    const bool starts_with_name = !peek_word().empty();
    Node node = operand(depth);
    for (skip_space(); !rest_.empty() && rest_.substr(0, 1).find_first_of("|)}") != 0 &&
                       !rest_.starts_with("-}}");
         skip_space()) {
      if (node.kind != Kind::kCall || !starts_with_name) fail("the end of the action");
      node.children.push_back(operand(depth));
    }
    return node;
  }

  Node operand(size_t depth) {
    Node node{Kind::kVariable, {"."}};
    if (accept("(")) {
      node = pipeline(deeper(depth));
      if (!accept(")")) fail("')'");
    } else if (accept("$")) {
      node.names = {"$" + word()};
    } else if (!rest_.starts_with('.')) {
      return constant_or_function();
    }
    while (accept(".") && !peek_word().empty()) {
      depth = deeper(depth);
      node = around(Kind::kField, {word()}, std::move(node));
    }
    return node;
  }

  Node constant_or_function() {
    if (accept("\"")) return literal({quoted()});
    if (accept("`")) {
      std::string text(take(rest_.find('`')));
      if (!accept("`")) fail("a closing `");
      return literal({std::move(text)});
    }
    int32_t number = 0;
    if (const auto read = std::from_chars(rest_.begin(), rest_.end(), number);
        read.ec == std::errc()) {
      take(read.ptr - rest_.begin());
      return literal({int64_t{number}});
    }
    std::string name = word();
    if (name == "true" || name == "false") return literal({name == "true"});
    if (name == "nil") return literal({nullptr});
    if (name.empty()) fail("a value");
    if (!is_function(name)) throw Error("function \"" + name.substr(0, 40) + "\" is not supported");
    return {Kind::kCall, {std::move(name)}};
  }

  std::string quoted() {
    std::string text;
    while (!accept("\"")) {
      const bool is_escaped = accept("\\");
      if (rest_.empty()) fail("a closing quote");
      const size_t escape = std::string_view("nrt\\\"").find(rest_.front());
      if (is_escaped && escape == std::string_view::npos) fail("a known escape");
      text += is_escaped ? "\n\r\t\\\""[escape] : rest_.front();
      take(1);
    }
    return text;
  }

  std::string closer_;
};

}  // namespace

Node parse(std::string_view source) { return Parser(source).parse_all(); }

}  // namespace ganglion::models::go
