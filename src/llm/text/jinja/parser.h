#pragma once

#include <string_view>

#include "llm/text/jinja/value.h"

namespace ganglion::llm::jinja {

struct Node {
  enum class Kind : uint8_t {
    // Statements. Any expression is also a statement, which prints it.
    kBlock,
    kFor,  // children: sequence, body, then one kName for each loop variable.
    kSet,  // name = children[0], or with a second child, that member of name.
    kIf,   // children: condition, then, otherwise. Also the expression `a if b else c`.
    // Expressions.
    kLiteral,
    kName,
    kList,
    kNamespace,  // children: a kSet for each member.
    kMember,     // children: object, key.
    kSlice,      // children: object, start, end, and perhaps a step.
    kOperator,   // `name` between two children; "not" has one.
    kCall,       // A function, or a filter ("|name"), test ("is name") or method (".name") whose
                 // first child is its subject.
  };

  Kind kind = Kind::kLiteral;
  std::string name;
  std::vector<Node> children;
  Value literal;
  size_t height = 0;  // Bounded, so that walking or destroying a tree cannot overflow the stack.
};

// Throws Error.
Node parse(std::string_view source);

}  // namespace ganglion::llm::jinja
