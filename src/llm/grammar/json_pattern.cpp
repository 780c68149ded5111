#include "llm/grammar/json_pattern.h"

#include <cctype>
#include <charconv>

#include "base/json_text.h"

namespace ganglion::llm {
namespace {

using Rule = Grammar::Rule;
using Characters = std::bitset<128>;

constexpr size_t kMaxGroupDepth = 32;
constexpr size_t kMaxRepeats = 4096;

Status unsupported(std::string_view what) {
  return failure(Code::kUnsupported, "the keyword 'pattern' is not supported with {}", what);
}

// Pairs of characters, each the first and last of a range.
Characters characters_in(std::string_view ranges) {
  Characters set;
  for (size_t at = 0; at < ranges.size(); at += 2) {
    for (int c = static_cast<uint8_t>(ranges[at]); c <= ranges[at + 1]; ++c) set.set(c);
  }
  return set;
}

Characters all_but(const Characters& set) { return characters_in(" ~") & ~set; }

char only_one(const Characters& set) {
  size_t c = 0;
  while (!set[c]) ++c;
  return static_cast<char>(c);
}

class PatternParser {
 public:
  PatternParser(Grammar& grammar, std::string_view pattern) : grammar_(grammar), rest_(pattern) {}

  Result<Rule> parse() {
    GANGLION_ASSIGN(const Rule content, alternatives(0));
    if (!rest_.empty()) return invalid("the pattern has a stray ')'");
    return grammar_.sequence({'"', content, '"'});
  }

 private:
  bool accept(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }
  bool at_any(std::string_view characters) const {
    return !rest_.empty() && characters.find(rest_.front()) != std::string_view::npos;
  }

  Result<Rule> alternatives(size_t depth) {
    if (depth > kMaxGroupDepth) return unsupported("groups nested so deeply");
    std::vector<Grammar::Sequence> choices;
    do {
      Grammar::Sequence& parts = choices.emplace_back();
      if (depth == 0) accept("^");
      while (!rest_.empty() && !at_any("|)")) {
        if (depth == 0 && (rest_ == "$" || rest_.starts_with("$|")) && accept("$")) break;
        if (grammar_.size() > Grammar::kMaxRules) return unsupported("so many repeats");
        GANGLION_ASSIGN(const Rule item, atom(depth));
        GANGLION_ASSIGN(parts.emplace_back(), repeated(item));
      }
    } while (accept("|"));
    return grammar_.choice(std::move(choices));
  }

  std::optional<size_t> count() {
    size_t number = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), number);
    if (error != std::errc()) return std::nullopt;
    rest_.remove_prefix(end - rest_.begin());
    return number;
  }

  Result<Rule> repeated(Rule item) {
    std::optional<size_t> least = 0;
    std::optional<size_t> most;
    if (accept("+")) {
      least = 1;
    } else if (accept("?")) {
      most = 1;
    } else if (accept("{")) {
      least = count();
      most = accept(",") ? count() : least;
      if (!least || !accept("}") || *least > most.value_or(*least))
        return invalid("the pattern has a malformed count");
      if (most.value_or(*least) > kMaxRepeats) return unsupported("so many repeats");
    } else if (!accept("*")) {
      return item;
    }
    accept("?");
    return grammar_.repeat(item, *least, most);
  }

  Result<Rule> atom(size_t depth) {
    if (accept("(")) {
      if (!accept("?:") && at_any("?")) return unsupported("look-arounds, flags or named groups");
      GANGLION_ASSIGN(const Rule group, alternatives(depth + 1));
      if (!accept(")")) return invalid("the pattern lacks a ')'");
      return group;
    }
    if (at_any("^$")) return unsupported("an anchor that is not at an end");
    if (at_any("*+?")) return invalid("the pattern repeats nothing");
    if (static_cast<uint8_t>(rest_.front()) >= 0x80) {
      size_t length = 1;
      while (length < rest_.size() && (rest_[length] & 0xc0) == 0x80) ++length;
      const Rule character = grammar_.text(rest_.substr(0, length));
      rest_.remove_prefix(length);
      return character;
    }
    if (accept(".")) return rule_of(all_but({}));
    GANGLION_ASSIGN(const Characters set, accept("[") ? bracketed() : single());
    return rule_of(set);
  }

  Result<Characters> single() {
    const bool is_escaped = accept("\\");
    if (rest_.empty()) return invalid("the pattern ends too soon");
    const auto byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    if (byte >= 0x80) return unsupported("a class beyond ASCII");
    if (!is_escaped || std::isalnum(byte) == 0) return Characters().set(byte);
    if (const size_t at = std::string_view("nrt").find(static_cast<char>(byte)); at < 3)
      return Characters().set("\n\r\t"[at]);
    const int letter = std::tolower(byte);
    if (letter != 'd' && letter != 'w' && letter != 's')
      return unsupported(fmt::format("\\{:c}", static_cast<char>(byte)));
    const Characters set = characters_in(letter == 'd'   ? "09"
                                         : letter == 'w' ? "09azAZ__"
                                                         : "\t\n  ");
    return letter == byte ? set : all_but(set);
  }

  Result<Characters> bracketed() {
    const bool is_negated = accept("^");
    Characters set;
    while (!accept("]")) {
      GANGLION_ASSIGN(const Characters first, single());
      set |= first;
      if (first.count() != 1 || rest_.starts_with("-]") || !accept("-")) continue;
      GANGLION_ASSIGN(const Characters last, single());
      if (last.count() != 1) return invalid("the pattern has a malformed range");
      set |= characters_in(std::string{only_one(first), only_one(last)});
    }
    return is_negated ? all_but(set) : set;
  }

  Rule rule_of(const Characters& set) {
    std::vector<Grammar::Sequence> choices;
    std::string plain;
    for (size_t c = 0; c < set.size(); ++c) {
      if (!set[c]) continue;
      const std::string quoted = json_string(std::string(1, static_cast<char>(c)));
      if (quoted.size() == 3) {
        plain.append(2, quoted[1]);
      } else {
        choices.push_back({grammar_.text(quoted.substr(1, quoted.size() - 2))});
      }
    }
    if (!plain.empty()) choices.push_back({grammar_.byte_in(plain)});
    return grammar_.choice(std::move(choices));
  }

  Grammar& grammar_;
  std::string_view rest_;
};

}  // namespace

Result<Rule> string_matching(Grammar& grammar, std::string_view pattern) {
  return PatternParser(grammar, pattern).parse();
}

std::string pattern_of_format(std::string_view format) {
  // Every fourth year is a leap year, but for three centuries in four.
  const std::string fourth = "(0[48]|[2468][048]|[13579][26])";
  std::string date =
      R"(([1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([1-9]\d)" +
      fourth + "|([2468][048]|[13579][26])00)-02-29)";
  std::string time =
      R"(([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d))";
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  if (format == "date") return date;
  if (format == "time") return time;
  if (format == "date-time") return date + "T" + time;
  if (format == "ipv4") return octet + R"((\.)" + octet + "){3}";
  if (format == "uuid") return "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}";
  return "";
}

}  // namespace ganglion::llm
