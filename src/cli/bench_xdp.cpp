#include <linux/bpf.h>
#include <sched.h>
#include <sys/mount.h>

#include <cstdio>
#include <cstdlib>

#include "base/json_text.h"
#include "base/process.h"
#include "base/random.h"
#include "cli/bench/series.h"
#include "cli/command.h"
#include "nic/packet/builder.h"
#include "rules/enforce/enforcer.h"
#include "rules/enforce/xdp/program.h"

namespace ganglion::cli::bench_xdp_command {
namespace {

using rules::Field;

constexpr int kPacketsInCase = 8;
constexpr uint32_t kRepeats = 20'000;
constexpr size_t kAllowed = 16;
constexpr const char* kDevice = "bench0";

struct Options {
  int64_t rules = 1000;
  int64_t rounds = 3;
  std::string peer;
  bool json = false;
};

struct Case {
  enum class Rules : uint8_t { kVictims, kSources, kSignatures };

  std::string_view name;
  Rules rules;
  bool v4 = true;
  bool hits = true;
  bool has_allowlist = false;

  // xdp-filter cannot join tests, and has no allowlist beside its list of what to drop.
  bool suits_peer() const { return rules != Rules::kSignatures && !has_allowlist; }
};
constexpr std::array<Case, 8> kCases{{
    {"IPv4 destinations, dropped", Case::Rules::kVictims},
    {"IPv4 destinations, passed", Case::Rules::kVictims, true, false},
    {"IPv6 destinations, dropped", Case::Rules::kVictims, false},
    {"IPv6 destinations, passed", Case::Rules::kVictims, false, false},
    {"sources to one victim, dropped", Case::Rules::kSources},
    {"signatures to one victim, dropped", Case::Rules::kSignatures},
    {"signatures to one victim, passed", Case::Rules::kSignatures, true, false},
    {"signatures and an allowlist, dropped", Case::Rules::kSignatures, true, true, true},
}};

// An address of the ranges kept for benchmarks. Numbers below 65536 give different ones.
nic::Address address(bool v4, bool is_source, uint32_t number) {
  const uint32_t scattered = number * 40503 & 0xffff;
  return v4 ? nic::Address::v4((is_source ? 0xc6130000 : 0xc6120000) | scattered)
            : nic::Address{0x2001000200000000U | scattered >> 8,
                           mix64(number) + (is_source ? 1 : 0)};
}

// The packet that the rule of this number is for.
nic::Packet packet_for(const Case& c, uint32_t number) {
  return {
      .source = address(c.v4, true, number),
      .destination = address(c.v4, false, c.rules == Case::Rules::kVictims ? number : UINT16_MAX),
      .payload_length = 200,
      .source_port = static_cast<uint16_t>(10000 + number * 7),
      .destination_port = 443,
      .protocol = nic::protocol::kUdp,
      .ttl = 57};
}

rules::Rule rule_for(const Case& c, const nic::Packet& packet) {
  rules::Match match{.destination = nic::Prefix(packet.destination)};
  if (c.rules == Case::Rules::kSources) match.sources = {packet.source};
  if (c.rules == Case::Rules::kSignatures) {
    match.conditions = {{Field::kProtocol, {{packet.protocol, packet.protocol}}},
                        {Field::kSourcePort, {{packet.source_port, packet.source_port}}},
                        {Field::kLength, {{200, 1500}}},
                        {Field::kTtl, {{50, 60}}}};
  }
  return {.match = match};
}

Result<rules::XdpProgram> load_ours(const Case& c, uint32_t count) {
  rules::Change change{.allowlist = rules::Allowlist()};
  for (uint32_t number = 0; number < count; ++number) {
    const rules::Rule rule = rule_for(c, packet_for(c, number));
    change.placed.push_back({id_of(rule), rule, rules::kLongestLife});
  }
  for (uint32_t number = 0; c.has_allowlist && number < kAllowed; ++number) {
    change.allowlist->sources.emplace_back(address(c.v4, true, 2 * count + number));
  }
  GANGLION_ASSIGN(rules::XdpProgram program, rules::XdpProgram::load());
  GANGLION_TRY(program.apply(change));
  return program;
}

// xdp-filter needs an interface and a BPF file system, so it gets both in namespaces that end with
// this process.
Status enter_namespaces() {
  if (unshare(CLONE_NEWNET | CLONE_NEWNS) != 0 ||
      mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      mount("bpf", "/sys/fs/bpf", "bpf", 0, nullptr) != 0) {
    return errno_failure("cannot make namespaces for xdp-filter");
  }
  // Its dispatcher would only slow it.
  setenv("LIBXDP_SKIP_DISPATCHER", "1", 1);
  return run_tool({"ip", "link", "add", kDevice, "type", "veth", "peer", "bench1"}).status();
}

Result<Descriptor> load_peer(const std::string& path, const Case& c, uint32_t count) {
  GANGLION_TRY(run_tool({path, "load", "-m", "skb", "-f", "ipv4,ipv6", kDevice}).status());
  const bool by_source = c.rules == Case::Rules::kSources;
  for (uint32_t number = 0; number < count; ++number) {
    const nic::Packet packet = packet_for(c, number);
    GANGLION_TRY(run_tool({path, "ip", "-m", by_source ? "src" : "dst",
                           (by_source ? packet.source : packet.destination).to_string()})
                     .status());
  }
  GANGLION_ASSIGN(const nic::Interface device, nic::find_interface(kDevice));
  GANGLION_ASSIGN(auto attached, rules::attached_xdp_program(device));
  GANGLION_TRY(run_tool({path, "unload", kDevice}).status());
  return std::move(attached.program);
}

// The mean over packets that are spread through the rules.
Result<double> nanoseconds(int program, const Case& c, uint32_t count) {
  const std::vector<uint8_t> payload(200);
  double sum = 0;
  for (uint32_t index = 0; index < kPacketsInCase; ++index) {
    const uint32_t number = (index * 2 + 1) * count / (2 * kPacketsInCase) + (c.hits ? 0 : count);
    const nic::BuiltFrame frame = build_frame(packet_for(c, number), payload);
    GANGLION_ASSIGN(const auto trial, rules::try_xdp_program(program, frame.bytes, kRepeats));
    if (trial.verdict != (c.hits ? XDP_DROP : XDP_PASS)) {
      return failure(Code::kSystem, "a program gave the wrong verdict in '{}'", c.name);
    }
    sum += trial.nanoseconds;
  }
  return sum / kPacketsInCase;
}

Status bench(const Options& options) {
  const auto count = static_cast<uint32_t>(options.rules);
  if (!options.peer.empty()) GANGLION_TRY(enter_namespaces());
  std::string table = fmt::format(
      "{:38}{:>24}{:>24}\n", fmt::format("ns a packet, {} rules", count), "ganglion", "xdp-filter");
  std::vector<std::string> entries;
  Descriptor peer;
  for (const Case& c : kCases) {
    GANGLION_ASSIGN(const rules::XdpProgram program, load_ours(c, count));
    const bool has_peer = !options.peer.empty() && c.suits_peer();
    // A case that passes has the rules of the one before it.
    if (has_peer && c.hits) {
      GANGLION_ASSIGN(peer, load_peer(options.peer, c, count));
    }
    Series ours;
    Series theirs;
    for (int64_t round = 0; round < options.rounds; ++round) {
      GANGLION_ASSIGN(const double our_time, nanoseconds(program.descriptor(), c, count));
      ours.add(our_time);
      if (!has_peer) continue;
      GANGLION_ASSIGN(const double their_time, nanoseconds(peer.get(), c, count));
      theirs.add(their_time);
    }
    table += fmt::format("{:38}{:>24}{:>24}\n", c.name, ours.text(), theirs.text());
    entries.push_back(JsonObject()
                          .add("case", c.name)
                          .raw("ganglion_ns", ours.json())
                          .raw("xdp_filter_ns", theirs.json())
                          .str());
  }
  const std::string json = JsonObject().add("rules", count).raw("cases", json_list(entries)).str();
  std::fputs((options.json ? json + "\n" : table).c_str(), stdout);
  return {};
}

const Registration kBenchXdp([] {
  const auto options = std::make_shared<Options>();
  return Command{
      "bench xdp",
      "Time the XDP program under BPF_PROG_TEST_RUN",
      {{"--rules", "How many rules it holds", &options->rules, false, 1, rules::kMaxRules},
       {"--rounds", "How often each case is timed", &options->rounds, false, 1, 100},
       {"--xdp-filter", "The path of xdp-filter, to time it too", &options->peer},
       {"--json", "Print one JSON object", &options->json}},
      [options] { return bench(*options); }};
});

}  // namespace
}  // namespace ganglion::cli::bench_xdp_command
