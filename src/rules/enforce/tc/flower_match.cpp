#include "rules/enforce/tc/flower_match.h"

#include "rules/enforce/ledger.h"
#include "rules/normal_form.h"
#include "rules/offload.h"

namespace ganglion::rules {
namespace {

std::string flower_test(Field field, Masked key, bool v4) {
  constexpr std::array<std::string_view, 12> kKeys{
      "", "", "src_port", "dst_port", "tcp_flags", "", "", "", "type", "code", "", "ip_ttl"};
  if (field == Field::kProtocol) {
    // tc lets transport tests follow only a protocol that it has seen by name.
    if (key.value == nic::protocol::kTcp) return " ip_proto tcp";
    if (key.value == nic::protocol::kUdp) return " ip_proto udp";
    if (key.value == (v4 ? 1 : 58)) return v4 ? " ip_proto icmp" : " ip_proto icmpv6";
    return fmt::format(" ip_proto {:x}", key.value);
  }
  if (field == Field::kLaterFragment)
    return key.value == 0 ? " ip_flags nofrag" : " ip_flags frag/nofirstfrag";
  const std::string_view word = kKeys[static_cast<size_t>(field)];
  if (field == Field::kTcpFlags) return fmt::format(" {} {:#x}/{:#x}", word, key.value, key.mask);
  if (key.mask == largest_value(field)) return fmt::format(" {} {}", word, key.value);
  return fmt::format(" {} {}/{:#x}", word, key.value, key.mask);
}

}  // namespace

std::string prefix_test(std::string_view key, const nic::Prefix& prefix) {
  const bool takes_all = prefix.bits() == (prefix.is_v4() ? nic::Prefix::kV4Offset : 0);
  return takes_all ? "" : fmt::format(" {} {}", key, prefix.to_string());
}

bool tests_transport(const Match& match) {
  return std::any_of(match.conditions.begin(), match.conditions.end(),
                     [](const Condition& condition) { return is_transport(condition.field); });
}

std::vector<std::string> flower_matches(const Match& match) {
  std::string shared = prefix_test("dst_ip", match.destination);
  if (match.source_mac) shared += " src_mac " + nic::to_string(*match.source_mac);
  if (tests_transport(match)) shared += " ip_flags nofrag";
  std::vector<std::string> all;
  for (const nic::Prefix& source : source_prefixes(match))
    all.push_back(shared + prefix_test("src_ip", source));
  if (all.empty()) all.push_back(shared);
  for (const Condition& condition : match.conditions) {
    std::vector<std::string> tests;
    for (const Masked key : masked_values(condition)) {
      tests.push_back(flower_test(condition.field, key, match.destination.is_v4()));
    }
    if (tests.front() == " ip_flags nofrag") tests.emplace_back(" ip_flags frag/firstfrag");
    std::vector<std::string> longer;
    for (const std::string& start : all) {
      for (const std::string& test : tests) longer.push_back(start + test);
    }
    all = std::move(longer);
  }
  return all;
}

}  // namespace ganglion::rules
