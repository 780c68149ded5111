#pragma once

#include "llm/grammar/grammar.h"

namespace ganglion::llm {

// The rules of JSON itself. The only white space is one space after each comma and colon, so a
// model cannot pad for ever. Strings are valid UTF-8, and numbers fit a double.
struct JsonSyntax {
  using Rule = Grammar::Rule;

  explicit JsonSyntax(Grammar& target);

  Rule string_of(size_t least, std::optional<size_t> most);
  // `open`, the items with commas between, and `close`.
  Rule list_of(char open, Rule item, size_t least, std::optional<size_t> most, char close);
  Rule map_of(Rule member_value);

  Grammar& grammar;
  Rule comma = 0;
  Rule character = 0;
  Rule string = 0;
  Rule natural = 0;
  Rule integer = 0;
  Rule unsigned_number = 0;
  Rule number = 0;
  Rule boolean = 0;
  Rule null = 0;
  Rule value = 0;
};

}  // namespace ganglion::llm
