#include "rules/enforce/tc/first_fragments.h"

#include <linux/filter.h>

#include "rules/enforce/ledger.h"

namespace ganglion::rules {
namespace {

// tc shows the program a frame whose VLAN tag has been taken out.
constexpr uint32_t kIpHeaderAt = 14;

class Bytecode {
 public:
  void add(int code, uint32_t value, size_t if_true = 0, size_t if_false = 0) {
    text_ += fmt::format(",{} {} {} {}", code, if_true, if_false, value);
    ++count_;
  }
  void load(int size, uint32_t offset) { add(BPF_LD | size | BPF_ABS, offset); }
  void load_extra(int what) { load(BPF_W, static_cast<uint32_t>(SKF_AD_OFF + what)); }
  void mask(uint32_t bits) { add(BPF_ALU | BPF_AND | BPF_K, bits); }

  // Ends with no match unless what was loaded lies in one of the ranges.
  void require(const std::vector<Range>& ranges) {
    size_t left = ranges.size();
    for (const Range range : ranges) {
      add(BPF_JMP | BPF_JGE | BPF_K, range.low, 0, 1);
      add(BPF_JMP | BPF_JGT | BPF_K, range.high, 0, 2 * --left + 1);
    }
    add(BPF_RET | BPF_K, 0);
  }
  void require(uint32_t value) { require(std::vector<Range>{{value, value}}); }

  std::string text() const { return std::to_string(count_) + text_; }

 private:
  std::string text_;
  size_t count_ = 0;
};

Range addresses_in(const nic::Prefix& prefix) {
  const auto first = static_cast<uint32_t>(prefix.first().low);
  return {first, first | static_cast<uint32_t>((1ULL << (128 - prefix.bits())) - 1)};
}

void require_link(Bytecode& program, const Match& match) {
  program.load_extra(SKF_AD_VLAN_TAG_PRESENT);
  program.require(match.framing.vlan_count);
  if (match.framing.vlan_count > 0) {
    program.load_extra(SKF_AD_VLAN_TAG);
    program.mask(0xfff);
    program.require(match.framing.vlans[0]);
  }
  if (!match.source_mac) return;
  program.load(BPF_W, 6);
  program.require(nic::load_be32(match.source_mac->data()));
  program.load(BPF_H, 10);
  program.require(nic::load_be16(&(*match.source_mac)[4]));
}

void load_field(Bytecode& program, Field field) {
  const auto transport = [&](int size, uint32_t at) {
    program.add(BPF_LD | size | BPF_IND, kIpHeaderAt + at);
  };
  if (field == Field::kProtocol) program.load(BPF_B, kIpHeaderAt + 9);
  if (field == Field::kTtl) program.load(BPF_B, kIpHeaderAt + 8);
  if (field == Field::kSourcePort) transport(BPF_H, 0);
  if (field == Field::kDestinationPort) transport(BPF_H, 2);
  if (field == Field::kTcpFlags) transport(BPF_B, 13);
  if (field == Field::kIcmpType) transport(BPF_B, 0);
  if (field == Field::kIcmpCode) transport(BPF_B, 1);
}

}  // namespace

std::string first_fragment_bytecode(const Match& match, bool on_any_link) {
  Bytecode program;
  program.load(BPF_H, kIpHeaderAt + 6);
  program.mask(0x3fff);
  program.require(0x2000);
  program.load(BPF_H, 12);
  program.require(0x0800);
  if (!on_any_link) require_link(program, match);
  program.load(BPF_W, kIpHeaderAt + 16);
  program.require({addresses_in(match.destination)});
  std::vector<Range> sources;
  for (const nic::Prefix& source : source_prefixes(match)) sources.push_back(addresses_in(source));
  if (!sources.empty()) {
    program.load(BPF_W, kIpHeaderAt + 12);
    program.require(sources);
  }
  program.add(BPF_LDX | BPF_B | BPF_MSH, kIpHeaderAt);
  for (const Condition& condition : match.conditions) {
    load_field(program, condition.field);
    program.require(condition.ranges);
  }
  program.add(BPF_RET | BPF_K, UINT32_MAX);
  return program.text();
}

}  // namespace ganglion::rules
