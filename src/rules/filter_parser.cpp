#include "rules/filter_parser.h"

#include <netinet/ether.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/text.h"
#include "rules/normal_form.h"

namespace ganglion::rules {
namespace {

using Words = std::vector<std::string>;
namespace protocol = nic::protocol;

constexpr int kMaxDepth = 8;

// One test, or several of one subject that `and` or `or` has joined.
struct Term {
  enum class Subject : uint8_t { kField, kSource, kSpared, kSourceNet, kDestination, kMac, kVlan };

  Subject subject = Subject::kField;
  Field field = Field::kProtocol;
  std::vector<Range> ranges;
  uint8_t protocol = 0;  // One that the words imply, as "udp src port" does.
  uint8_t version = 0;   // Likewise the IP version.
  std::vector<nic::Prefix> prefixes;
  nic::Mac mac{};

  bool is_like(const Term& other) const {
    return subject == other.subject && field == other.field && protocol == other.protocol &&
           version == other.version;
  }
};
using Subject = Term::Subject;
using Terms = std::vector<Term>;  // All must hold.

struct Operand {
  std::string_view text;
  Field field;
  uint8_t version;
  uint8_t protocol = 0;
};
constexpr std::array<Operand, 19> kOperands{{
    {"ip[9]", Field::kProtocol, 4},
    {"ip[6:2]&0x1fff", Field::kLaterFragment, 4},
    {"tcp[13]", Field::kTcpFlags, 4, protocol::kTcp},
    {"tcp[12]>>4", Field::kTcpHeaderLength, 4, protocol::kTcp},
    {"tcp[20:4]", Field::kTcpFirstOption, 4, protocol::kTcp},
    {"tcp[14:2]", Field::kTcpWindow, 4, protocol::kTcp},
    {"icmp[0]", Field::kIcmpType, 4, protocol::kIcmp},
    {"icmp[1]", Field::kIcmpCode, 4, protocol::kIcmp},
    {"ip[2:2]", Field::kLength, 4},
    {"ip[8]", Field::kTtl, 4},
    {"ip6[6]", Field::kProtocol, 6},
    {"ip6[53]", Field::kTcpFlags, 6},
    {"ip6[52]>>4", Field::kTcpHeaderLength, 6},
    {"ip6[60:4]", Field::kTcpFirstOption, 6},
    {"ip6[54:2]", Field::kTcpWindow, 6},
    {"ip6[40]", Field::kIcmpType, 6},
    {"ip6[41]", Field::kIcmpCode, 6},
    {"ip6[4:2]+40", Field::kLength, 6},
    {"ip6[7]", Field::kTtl, 6},
}};

// tcpdump reads a leading zero as octal, which nobody means.
std::optional<uint32_t> number(std::string_view text, uint32_t largest) {
  const bool is_hex = text.starts_with("0x");
  if (is_hex) text.remove_prefix(2);
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, is_hex ? 16 : 10);
  if (error != std::errc() || end != text.end() || value > largest) return std::nullopt;
  return !is_hex && text.size() > 1 && text[0] == '0' ? std::nullopt : std::optional(value);
}

std::optional<std::vector<Range>> values_that(std::string_view relation, uint32_t value,
                                              uint32_t largest) {
  constexpr std::array<std::string_view, 7> kRelations{"=", "==", "!=", "<", "<=", ">", ">="};
  if (std::find(kRelations.begin(), kRelations.end(), relation) == kRelations.end()) return {};
  const bool differs = relation == "!=";
  std::vector<Range> ranges;
  if ((differs || relation[0] == '<') && value > 0) ranges.push_back({0, value - 1});
  if (!differs && relation.back() == '=') ranges.push_back({value, value});
  if ((differs || relation[0] == '>') && value < largest) ranges.push_back({value + 1, largest});
  return ranges;
}

std::optional<Term> comparison(std::string_view text) {
  const size_t last = text.find_last_of("=<>");
  if (last == std::string_view::npos) return {};
  const size_t first = text.find_last_not_of("=<>!", last) + 1;
  std::string left(text.substr(0, first));
  std::erase(left, ' ');
  for (const Operand& operand : kOperands) {
    if (operand.text != left) continue;
    const uint32_t unit = operand.field == Field::kTcpHeaderLength ? 4 : 1;
    const uint32_t largest = largest_value(operand.field) / unit;
    // A TTL's band may reach past 255. A fragment's offset can only be compared with 0.
    const auto value = number(trimmed(text.substr(last + 1)),
                              operand.field == Field::kLaterFragment ? 0 : UINT32_MAX / unit);
    if (!value) return {};
    auto ranges = values_that(text.substr(first, last + 1 - first), *value, largest);
    if (!ranges) return {};
    for (Range& range : *ranges) range = {range.low * unit, range.high * unit};
    return Term{Subject::kField, operand.field, *ranges, operand.protocol, operand.version};
  }
  return {};
}

// [tcp|udp] src|dst port N, or portrange N-M.
std::optional<Term> port_test(Words words) {
  Term term;
  if (words[0] == "tcp" || words[0] == "udp") {
    term.protocol = words[0] == "tcp" ? protocol::kTcp : protocol::kUdp;
    words.erase(words.begin());
  }
  if (words.size() != 3 || (words[0] != "src" && words[0] != "dst")) return {};
  term.field = words[0] == "src" ? Field::kSourcePort : Field::kDestinationPort;
  const size_t dash = words[2].find('-');
  if (words[1] != (dash == std::string::npos ? "port" : "portrange")) return {};
  const auto low = number(words[2].substr(0, dash), UINT16_MAX);
  const auto high = number(words[2].substr(dash + 1), UINT16_MAX);
  if (!low || !high || *low > *high) return {};
  term.ranges = {{*low, *high}};
  return term;
}

// src|dst host ADDRESS, or net PREFIX.
std::optional<Term> address_test(const Words& words) {
  if (words.size() != 3 || (words[0] != "src" && words[0] != "dst")) return {};
  const size_t slash = words[2].find('/');
  const auto prefix = nic::Prefix::parse(words[2]);
  if (!prefix.ok() || words[1] != (slash == std::string::npos ? "host" : "net")) return {};
  // Bits beyond the length are more likely a slip than a wish to take the neighbours too.
  if (nic::Address::parse(words[2].substr(0, slash)) != prefix->first()) return {};
  const Subject source = prefix->is_host() ? Subject::kSource : Subject::kSourceNet;
  return Term{.subject = words[0] == "src" ? source : Subject::kDestination, .prefixes = {*prefix}};
}

std::optional<Term> keyword_test(const Words& words) {
  const auto protocol_is = [](uint32_t value, uint8_t version) {
    return Term{.ranges = {{value, value}}, .version = version};
  };
  if (words == Words{"tcp"}) return protocol_is(protocol::kTcp, 0);
  if (words == Words{"udp"}) return protocol_is(protocol::kUdp, 0);
  if (words == Words{"icmp"}) return protocol_is(protocol::kIcmp, 4);
  if (words == Words{"icmp6"}) return protocol_is(protocol::kIcmpv6, 6);
  if (words.size() == 2 && words[0] == "vlan") {
    if (const auto id = number(words[1], 4095)) return Term{Subject::kVlan, {}, {{*id, *id}}};
  }
  ether_addr mac{};
  if (words.size() == 3 && words[0] == "ether" && words[1] == "src" &&
      ether_aton_r(words[2].c_str(), &mac) != nullptr) {
    Term term{Subject::kMac};
    std::memcpy(term.mac.data(), &mac, sizeof mac);
    if (nic::to_string(term.mac) == ascii_lowercase(words[2])) return term;
  }
  return {};
}

Words words_of(std::string_view text) {
  Words words;
  for (text = trimmed(text); !text.empty(); text = trimmed(text)) {
    words.emplace_back(text.substr(0, std::max<size_t>(1, text.find_first_of("() \t\r\n"))));
    text.remove_prefix(words.back().size());
  }
  return words;
}

// As in tcpdump, `and` and `or` bind equally and from the left.
class Parser {
 public:
  explicit Parser(std::string_view text) : words_(words_of(text)) {}

  Result<Terms> whole() {
    GANGLION_ASSIGN(Terms terms, expression(0));
    if (next_ < words_.size()) return invalid("'{}' is out of place", words_[next_]);
    return terms;
  }

 private:
  bool take(std::string_view word) {
    const bool found = next_ < words_.size() && words_[next_] == word;
    next_ += found ? 1 : 0;
    return found;
  }

  Result<Terms> expression(int depth) {
    GANGLION_ASSIGN(Terms terms, operand(depth));
    while (true) {
      const bool is_or = take("or");
      if (!is_or && !take("and")) return terms;
      GANGLION_ASSIGN(Terms more, operand(depth));
      if (is_or) {
        GANGLION_TRY(add_alternative(terms, more));
        continue;
      }
      for (Term& term : more) {
        if (term.subject == Subject::kField && terms.back().is_like(term)) {
          terms.back().ranges = common_part(terms.back().ranges, term.ranges);
        } else {
          terms.push_back(std::move(term));
        }
      }
    }
  }

  static Status add_alternative(Terms& terms, const Terms& more) {
    Term& left = terms.front();
    const Term& right = more.front();
    if (terms.size() > 1 || more.size() > 1 || !left.is_like(right) ||
        left.subject > Subject::kSource) {
      return invalid("'or' can only join source hosts, or values of one field, inside brackets");
    }
    left.ranges.insert(left.ranges.end(), right.ranges.begin(), right.ranges.end());
    left.prefixes.insert(left.prefixes.end(), right.prefixes.begin(), right.prefixes.end());
    return {};
  }

  Result<Terms> operand(int depth) {
    if (depth > kMaxDepth) return invalid("it is nested more than {} deep", kMaxDepth);
    if (take("not")) {
      GANGLION_ASSIGN(Terms terms, operand(depth + 1));
      if (terms.size() > 1 || terms[0].subject != Subject::kSource) {
        return invalid("'not' can only stand before sources");
      }
      terms[0].subject = Subject::kSpared;
      return terms;
    }
    if (take("(")) {
      GANGLION_ASSIGN(Terms terms, expression(depth + 1));
      if (!take(")")) return invalid("a bracket is not closed");
      return terms;
    }
    return test();
  }

  Result<Terms> test() {
    Words words;
    for (; next_ < words_.size(); ++next_) {
      const std::string& word = words_[next_];
      if (word == "and" || word == "or" || word == "(" || word == ")") break;
      words.push_back(word);
    }
    if (words.empty()) return invalid("a test is missing");
    const std::string text = joined(words, " ");
    for (const auto& term :
         {keyword_test(words), address_test(words), port_test(words), comparison(text)}) {
      if (term) return Terms{*term};
    }
    const bool is_wrapped =
        text == "mpls" || text == "pppoes" || text.starts_with("ip[") || text.starts_with("ip6[");
    return invalid("'{}' is not a test that a rule can hold{}", text.substr(0, 80),
                   is_wrapped ? "; no filter looks inside MPLS, PPPoE or a tunnel" : "");
  }

  Words words_;
  size_t next_ = 0;
};

void narrow(Match& match, Field field, const std::vector<Range>& ranges) {
  const Condition* existing = match.find(field);
  match.set({field, existing != nullptr ? common_part(existing->ranges, ranges) : ranges});
}

Result<Match> match_of(const Terms& terms) {
  const auto count = [&](Subject subject) {
    return std::count_if(terms.begin(), terms.end(),
                         [&](const Term& term) { return term.subject == subject; });
  };
  const auto sources = count(Subject::kSource) + count(Subject::kSourceNet);
  const bool has_destination = count(Subject::kDestination) > 0;
  if (count(Subject::kDestination) > 1 || (!has_destination && sources == 0)) {
    return invalid("it needs one 'dst host' or 'dst net', or else a source");
  }
  if (sources > 1 || count(Subject::kMac) > 1) {
    return invalid("a packet has only one source");
  }
  Match match;
  bool is_past_tags = false;
  for (const Term& term : terms) {
    if (term.subject == Subject::kField) {
      narrow(match, term.field, term.ranges);
      if (term.protocol != 0) narrow(match, Field::kProtocol, {{term.protocol, term.protocol}});
    } else if (term.subject == Subject::kDestination) {
      match.destination = term.prefixes.front();
    } else if (term.subject == Subject::kSourceNet) {
      match.source_net = term.prefixes.front();
    } else if (term.subject == Subject::kMac) {
      match.source_mac = term.mac;
    } else if (term.subject == Subject::kVlan) {
      nic::Framing& framing = match.framing;
      if (is_past_tags || framing.vlan_count == framing.vlans.size()) {
        return invalid("'vlan' must come first, and at most {} times", framing.vlans.size());
      }
      framing.vlans[framing.vlan_count++] = static_cast<uint16_t>(term.ranges.front().low);
    } else {
      auto& list = term.subject == Subject::kSource ? match.sources : match.spared_sources;
      for (const nic::Prefix& host : term.prefixes) list.push_back(host.first());
    }
    is_past_tags |= term.subject < Subject::kMac;
  }
  if (!has_destination) {
    const nic::Address source =
        match.source_net ? match.source_net->first() : match.sources.front();
    match.destination = nic::Prefix(source, source.is_v4() ? nic::Prefix::kV4Offset : 0);
  }
  for (const Term& term : terms) {
    if (term.version == (match.destination.is_v4() ? 6 : 4)) {
      return invalid("its test of the {} is for IPv{}, and its destination is not",
                     name(term.field), term.version);
    }
  }
  return normal_form(std::move(match));
}

}  // namespace

Result<Match> parse_filter(std::string_view filter) {
  if (filter.size() > kMaxFilterBytes) {
    return invalid("the filter is longer than {} bytes", kMaxFilterBytes);
  }
  const Result<Terms> terms = Parser(filter).whole();
  const Result<Match> match = terms.ok() ? match_of(*terms) : terms.status();
  return match.ok() ? match : match.status().within("the filter");
}

}  // namespace ganglion::rules
