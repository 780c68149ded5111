#pragma once

#include <string_view>

#include "llm/text/jinja/value.h"

namespace ganglion::models::go {

// A tree of Go's text/template language.
struct Node {
  enum class Kind : uint8_t {
    // Statements. Any expression is also a statement, which prints it.
    kBlock,
    kIf,  // These three have the children: subject, body, otherwise.
    kWith,
    kRange,
    kBreak,
    kContinue,
    // Expressions.
    kDeclare,  // These two give `names` the value of their child.
    kAssign,
    kLiteral,
    kVariable,  // names[0] is ".", "$" or "$name".
    kField,     // names[0] of the child.
    kCall,      // names[0] with the children.
  };

  Kind kind = Kind::kBlock;
  std::vector<std::string> names;
  std::vector<Node> children;
  llm::jinja::Value literal;
};

// Throws jinja::Error. The tree's depth is bounded.
Node parse(std::string_view source);

}  // namespace ganglion::models::go
