#include "rules/enforce/nft/tests.h"

#include "base/text.h"
#include "rules/normal_form.h"

namespace ganglion::rules {
namespace {

std::string_view family_of(const Match& match) { return match.destination.is_v4() ? "ip" : "ip6"; }

std::string_view operand_of(Field field, bool v4) {
  // Offsets where nft's names bring types or hidden tests of their own.
  constexpr std::array<std::string_view, 12> kIpv4{
      "ip protocol", "",           "th sport", "th dport", "@th,104,8", "@th,96,8",
      "@th,160,32",  "@th,112,16", "@th,0,8",  "@th,8,8",  "ip length", "ip ttl"};
  if (!v4 && field == Field::kProtocol) return "ip6 nexthdr";
  if (!v4 && field == Field::kLength) return "ip6 length";
  if (!v4 && field == Field::kTtl) return "ip6 hoplimit";
  return kIpv4[static_cast<size_t>(field)];
}

// The span of the ranges, less each gap.
std::string condition_test(Condition condition, bool v4) {
  std::vector<Range>& ranges = condition.ranges;
  if (condition.field == Field::kLaterFragment) {
    return fmt::format(" ip frag-off & 0x1fff {} 0", ranges.front().low == 0 ? "==" : "!=");
  }
  for (Range& range : ranges) {
    if (condition.field == Field::kTcpHeaderLength) range = {range.low * 4, range.high * 4 + 15};
    if (condition.field == Field::kLength && !v4) range = {range.low - 40, range.high - 40};
  }
  const auto test = [&](std::string_view relation, uint32_t low, uint32_t high) {
    return fmt::format(" {} {} {}{}", operand_of(condition.field, v4), relation, low,
                       low == high ? "" : fmt::format("-{}", high));
  };
  std::string text = test("==", ranges.front().low, ranges.back().high);
  for (size_t index = 1; index < ranges.size(); ++index) {
    text += test("!=", ranges[index - 1].high + 1, ranges[index].low - 1);
  }
  return text;
}

std::string source_test(const Match& match, std::string_view relation,
                        const std::vector<nic::Address>& addresses) {
  if (addresses.empty()) return "";
  std::vector<std::string> texts;
  texts.reserve(addresses.size());
  for (const nic::Address address : addresses) texts.push_back(address.to_string());
  return fmt::format(" {} saddr {} {{ {} }}", family_of(match), relation, joined(texts, ", "));
}

}  // namespace

std::string network_tests(const Match& match) {
  const bool v4 = match.destination.is_v4();
  std::string text = fmt::format("{} daddr {}", family_of(match), match.destination.to_string()) +
                     source_test(match, "==", match.sources) +
                     source_test(match, "!=", match.spared_sources);
  if (match.source_net)
    text += fmt::format(" {} saddr {}", family_of(match), match.source_net->to_string());
  bool has_transport = false;
  for (const Condition& condition : match.conditions) {
    text += condition_test(condition, v4);
    has_transport |= is_transport(condition.field);
  }
  // Older kernels read a later fragment's data as its transport header.
  return v4 && has_transport ? text + " ip frag-off & 0x1fff == 0" : text;
}

std::string link_tests(const Match& match) {
  const int type = match.destination.is_v4() ? 0x0800 : 0x86dd;
  std::string text = match.framing.vlan_count == 0
                         ? fmt::format(" @ll,96,16 == {:#x}", type)
                         : fmt::format(" @ll,96,16 != {:#x} @ll,112,16 & 0xfff == {}", type,
                                       match.framing.vlans[0]);
  if (match.source_mac) {
    std::string digits = nic::to_string(*match.source_mac);
    std::erase(digits, ':');
    text += " @ll,48,48 == 0x" + digits;
  }
  return text;
}

}  // namespace ganglion::rules
