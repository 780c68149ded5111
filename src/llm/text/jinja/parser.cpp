#include "llm/text/jinja/parser.h"

#include <algorithm>
#include <array>

#include "llm/text/jinja/lexer.h"

namespace ganglion::llm::jinja {
namespace {

using Kind = Node::Kind;

constexpr size_t kMaxNesting = 64;
constexpr size_t kMaxDigits = 9;

// From the loosest binding to the tightest.
constexpr std::array<std::array<std::string_view, 8>, 6> kOperators{
    {{"or"},
     {"and"},
     {"==", "!=", "<", ">", "<=", ">=", "in", "not"},
     {"+", "-"},
     {"~"},
     {"*", "%"}}};
constexpr size_t kComparisonLevel = 2;

void adopt(Node& parent, Node child) {
  parent.height = std::max(parent.height, child.height + 1);
  if (parent.height > kMaxNesting) throw Error("it is nested too deeply");
  parent.children.push_back(std::move(child));
}

template <typename... Children>
Node make(Kind kind, std::string name, Children... children) {
  Node node{kind, std::move(name)};
  (adopt(node, std::move(children)), ...);
  return node;
}

Node literal(Value value) { return {Kind::kLiteral, {}, {}, std::move(value)}; }

class Parser {
 public:
  explicit Parser(std::string_view source) : lexemes_(lex(source)) {}

  Node parse_all() {
    Node root = block();
    if (peek().kind != Lexeme::Kind::kEnd)
      throw Error("the statement '" + peek().text + "' is not supported here");
    return root;
  }

 private:
  // Counts one level of recursion for as long as it lives.
  struct Nesting {
    explicit Nesting(size_t& counter) : depth(counter) {
      if (++depth > kMaxNesting) throw Error("it is nested too deeply");
    }
    ~Nesting() { --depth; }
    size_t& depth;
  };

  const Lexeme& peek(size_t ahead = 0) const {
    return lexemes_[std::min(next_ + ahead, lexemes_.size() - 1)];
  }
  bool at(std::string_view word, size_t ahead = 0) const {
    return peek(ahead).kind == Lexeme::Kind::kWord && peek(ahead).text == word;
  }
  bool accept(std::string_view word) { return at(word) && ++next_ > 0; }
  [[noreturn]] void fail(const std::string& wanted) const {
    throw Error("expected " + wanted + " but found '" + peek().text.substr(0, 40) + "'");
  }
  void expect(const std::string& word) {
    if (!accept(word)) fail("'" + word + "'");
  }
  std::string name() {
    if (peek().kind != Lexeme::Kind::kWord || !is_name_character(peek().text[0])) fail("a name");
    return lexemes_[next_++].text;
  }

  // Stops at the end, or after the "{%" of a tag that does not start a statement.
  Node block() {
    const Nesting nesting(depth_);
    Node node{Kind::kBlock};
    while (peek().kind != Lexeme::Kind::kEnd) {
      if (peek().kind == Lexeme::Kind::kText) {
        adopt(node, literal({lexemes_[next_++].text}));
      } else if (accept("{{")) {
        adopt(node, expression());
        expect("}}");
      } else {
        expect("{%");
        if (!at("if") && !at("for") && !at("set")) break;
        const std::string keyword = name();
        adopt(node, keyword == "if" ? branches() : keyword == "for" ? loop() : assignment());
        expect("%}");
      }
    }
    return node;
  }

  Node body() {
    expect("%}");
    return block();
  }

  Node branches() {
    const Nesting nesting(depth_);
    Node node = make(Kind::kIf, {}, expression());
    adopt(node, body());
    if (accept("elif")) {
      adopt(node, branches());
    } else {
      adopt(node, accept("else") ? body() : Node{Kind::kBlock});
      expect("endif");
    }
    return node;
  }

  Node loop() {
    std::vector<std::string> variables{name()};
    while (accept(",")) variables.push_back(name());
    expect("in");
    Node node = make(Kind::kFor, {}, binary(0));
    adopt(node, body());
    expect("endfor");
    for (const std::string& variable : variables) adopt(node, make(Kind::kName, variable));
    return node;
  }

  Node assignment() {
    const std::string target = name();
    const std::string member = accept(".") ? name() : "";
    expect("=");
    Node node = make(Kind::kSet, target, expression());
    if (!member.empty()) adopt(node, literal({member}));
    return node;
  }

  Node expression() {
    const Nesting nesting(depth_);
    Node value = binary(0);
    if (!accept("if")) return value;
    Node node = make(Kind::kIf, {}, binary(0), std::move(value));
    adopt(node, accept("else") ? expression() : Node());
    return node;
  }

  Node binary(size_t level) {
    if (level == kOperators.size()) return filtered();
    if (level == kComparisonLevel && accept("not")) {
      const Nesting nesting(depth_);
      return make(Kind::kOperator, "not", binary(level));
    }
    Node left = binary(level + 1);
    const auto& words = kOperators[level];
    for (size_t count = 0;
         std::any_of(words.begin(), words.end(), [&](auto word) { return at(word); }); ++count) {
      if (level == kComparisonLevel && count > 0)
        throw Error("chained comparisons are not supported");
      const bool negated = accept("not");
      if (negated && !at("in")) fail("'in'");
      const std::string word = lexemes_[next_++].text;
      left = make(Kind::kOperator, word, std::move(left), binary(level + 1));
      if (negated) left = make(Kind::kOperator, "not", std::move(left));
    }
    return left;
  }

  Node filtered() {
    Node node =
        accept("-") ? make(Kind::kOperator, "-", literal({int64_t{0}}), postfix()) : postfix();
    while (at("|") || at("is")) {
      const bool is_test = lexemes_[next_++].text == "is";
      const bool negated = is_test && accept("not");
      node = make(Kind::kCall, (is_test ? "is " : "|") + name(), std::move(node));
      if (accept("(")) elements(node, ")");
      if (negated) node = make(Kind::kOperator, "not", std::move(node));
    }
    return node;
  }

  Node postfix() {
    Node node = primary();
    for (;;) {
      if (accept(".")) {
        const std::string member = name();
        node = at("(") ? make(Kind::kCall, "." + member, std::move(node))
                       : make(Kind::kMember, {}, std::move(node), literal({member}));
        if (accept("(")) elements(node, ")");
      } else if (accept("[")) {
        node = make(Kind::kMember, {}, std::move(node), at(":") ? Node() : expression());
        if (accept(":")) {
          node.kind = Kind::kSlice;
          adopt(node, at("]") || at(":") ? Node() : expression());
          if (accept(":")) adopt(node, expression());
        }
        expect("]");
      } else {
        return node;
      }
    }
  }

  // Adds comma-separated expressions. The one keyword argument known is tojson's indent.
  void elements(Node& node, const std::string& closing) {
    while (!accept(closing)) {
      if (node.name == "|tojson" && at("indent") && at("=", 1)) next_ += 2;
      adopt(node, expression());
      if (!at(closing)) expect(",");
    }
  }

  Node primary() {
    if (peek().kind == Lexeme::Kind::kString) {
      std::string text;
      while (peek().kind == Lexeme::Kind::kString) text += lexemes_[next_++].text;
      return literal({text});
    }
    if (peek().kind == Lexeme::Kind::kNumber) {
      if (peek().text.size() > kMaxDigits) throw Error("a number is too large");
      return literal({int64_t{std::stoi(lexemes_[next_++].text)}});
    }
    if (accept("true") || accept("True")) return literal({true});
    if (accept("false") || accept("False")) return literal({false});
    if (accept("none") || accept("None")) return literal({nullptr});
    if (accept("(")) {
      Node inner = expression();
      expect(")");
      return inner;
    }
    Node node = accept("[") ? Node{Kind::kList} : make(Kind::kName, name());
    if (node.kind == Kind::kList) {
      elements(node, "]");
    } else if (node.name == "namespace" && accept("(")) {
      node.kind = Kind::kNamespace;
      while (!accept(")")) {
        adopt(node, assignment());
        if (!at(")")) expect(",");
      }
    } else if (accept("(")) {
      node.kind = Kind::kCall;
      elements(node, ")");
    }
    return node;
  }

  std::vector<Lexeme> lexemes_;
  size_t next_ = 0;
  size_t depth_ = 0;
};

}  // namespace

Node parse(std::string_view source) { return Parser(source).parse_all(); }

}  // namespace ganglion::llm::jinja
