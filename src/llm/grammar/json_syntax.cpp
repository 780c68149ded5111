#include "llm/grammar/json_syntax.h"

namespace ganglion::llm {
namespace {

constexpr size_t kMaxDigits = 15;

Grammar::Rule string_character(Grammar& g) {
  const auto tail = g.byte_in("\x80\xbf");
  const auto hex = g.byte_in("09afAF");
  // An escaped surrogate would need its partner, and every character can be written directly.
  const auto escaped = g.choice(
      {{g.byte_in("\"\"\\\\//bbffnnrrtt")}, {'u', g.byte_in("09acefACEF"), hex, hex, hex}});
  return g.choice({{g.byte_in(" !#[]\x7f")},
                   {'\\', escaped},
                   {g.byte_in("\xc2\xdf"), tail},
                   {0xe0, g.byte_in("\xa0\xbf"), tail},
                   {g.byte_in("\xe1\xec\xee\xef"), tail, tail},
                   {0xed, g.byte_in("\x80\x9f"), tail},
                   {0xf0, g.byte_in("\x90\xbf"), tail, tail},
                   {g.byte_in("\xf1\xf3"), tail, tail, tail},
                   {0xf4, g.byte_in("\x80\x8f"), tail, tail}});
}

}  // namespace

JsonSyntax::JsonSyntax(Grammar& target) : grammar(target) {
  Grammar& g = grammar;
  comma = g.text(", ");
  character = string_character(g);
  string = string_of(0, std::nullopt);
  const Rule digit = g.byte_in("09");
  natural = g.choice({{'0'}, {g.byte_in("19"), g.repeat(digit, 0, kMaxDigits - 1)}});
  integer = g.choice({{natural}, {'-', natural}});
  const Rule fraction = g.choice({{}, {'.', g.repeat(digit, 1, kMaxDigits)}});
  const Rule exponent =
      g.choice({{}, {g.byte_in("eeEE"), g.repeat(g.byte_in("++--"), 0, 1), g.repeat(digit, 1, 2)}});
  unsigned_number = g.sequence({natural, fraction, exponent});
  number = g.choice({{unsigned_number}, {'-', unsigned_number}});
  boolean = g.choice({{g.text("true")}, {g.text("false")}});
  null = g.text("null");
  value = g.choice({});
  g.define(value, {{string},
                   {number},
                   {boolean},
                   {null},
                   {map_of(value)},
                   {list_of('[', value, 0, std::nullopt, ']')}});
}

Grammar::Rule JsonSyntax::string_of(size_t least, std::optional<size_t> most) {
  if (least > most.value_or(least)) return grammar.choice({});
  return grammar.sequence({'"', grammar.repeat(character, least, most), '"'});
}

Grammar::Rule JsonSyntax::list_of(char open, Rule item, size_t least, std::optional<size_t> most,
                                  char close) {
  const Rule first = static_cast<uint8_t>(open);
  const Rule last = static_cast<uint8_t>(close);
  std::vector<Grammar::Sequence> choices;
  if (least == 0) choices.push_back({first, last});
  if (most.value_or(SIZE_MAX) >= std::max<size_t>(least, 1)) {
    const Rule more = grammar.repeat(grammar.sequence({comma, item}), least == 0 ? 0 : least - 1,
                                     most ? std::optional(*most - 1) : std::nullopt);
    choices.push_back({first, item, more, last});
  }
  return grammar.choice(std::move(choices));
}

Grammar::Rule JsonSyntax::map_of(Rule member_value) {
  return list_of('{', grammar.sequence({string, ':', ' ', member_value}), 0, std::nullopt, '}');
}

}  // namespace ganglion::llm
