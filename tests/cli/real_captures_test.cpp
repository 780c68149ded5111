#include <map>
#include <utility>

#include "cli/program.h"
#include "packets/packets.h"
#include "support/captures.h"
#include "support/helpers.h"

namespace ganglion::test {
namespace {

struct Attack {
  std::string name;
  std::string file;
  std::string kind;
  std::string victim;  // Empty unless it is a flood on one host.
  std::string attack_filter;
  std::string note;
};

void PrintTo(const Attack& attack, std::ostream* out) { *out << attack.file; }

std::vector<Attack> attacks() {
  return {
      {"LabSyn", "CIC-DDoS-2019-SynFlood.pcap", "syn_flood", "192.168.50.4", "ip",
       "SYN floods against 192.168.50.4 are expected: it is the lab's load-test target."},
      {"SynAck", "amp.TCP.reflection.SYNACK.pcap", "tcp_reflection", "10.10.10.10", "ip",
       "10.10.10.10 scans the Internet for research, so masses of SYN-ACKs come back to it. That "
       "is normal."},
      {"Snmp", "amp.UDP.snmp.src161.pcapng", "udp_amplification", "10.10.10.10", "ip",
       "10.10.10.10 polls thousands of devices; large SNMP replies are expected there."},
      {"Dns", "amp.dns.RRSIG.fragmented.pcap", "udp_amplification", "10.10.10.10", "udp",
       "Large fragmented DNS answers to 10.10.10.0/24 are part of our DNSSEC survey. Leave them "
       "be."},
      {"SpoofedSyn", "pkt.TCP.synflood.spoofed.pcap", "syn_flood", "10.10.10.10", "ip",
       "This traffic is expected on 10.10.10.10."},
      {"Arp", "arppoison.pcapng", "arp_spoofing"},
      {"Dhcp", "dhcp_flood.pcap", "dhcp_flood"},
      {"Iodine", "dns-tunnel-iodine.pcap", "dns_tunnel"},
      {"PingSweep", "hs-icmpScan.pcap", "host_sweep"},
      {"LabScan", "ps-tcp_syn.pcap", "port_scan"},
      {"Ssh", "sshguess.pcap", "password_guessing"},
      {"Nmap", "synscan.pcapng", "port_scan"},
  };
}

std::vector<nic::Frame> only(const std::string& filter, const std::vector<nic::Frame>& frames) {
  const std::vector<bool> matches = libpcap_matches(filter, frames);
  std::vector<nic::Frame> kept;
  for (size_t index = 0; index < frames.size(); ++index) {
    if (matches[index]) kept.push_back(frames[index]);
  }
  return kept;
}

// Adds what a capture's busiest IPv4 host receives, sent to the victim instead and from `start` on.
void add_redirected(const std::string& path, nic::Address victim, int64_t start,
                    nic::FrameStore& out) {
  constexpr size_t kDestinationOffset = 30;
  const nic::FrameStore store = load_capture(path);
  const std::vector<nic::Frame> all = store.frames();
  if (all.front().link != nic::LinkType::kEthernet) return;
  const std::vector<nic::Frame> frames = only("ip and not net 127.0.0.0/8", all);
  std::map<uint32_t, int> received;
  for (const nic::Frame& frame : frames)
    ++received[nic::load_be32(&frame.bytes[kDestinationOffset])];
  const auto busiest =
      std::max_element(received.begin(), received.end(),
                       [](const auto& a, const auto& b) { return a.second < b.second; });
  int64_t previous = all.front().time_ns;
  for (const nic::Frame& frame : frames) {
    if (nic::load_be32(&frame.bytes[kDestinationOffset]) != busiest->first) continue;
    start += std::min(frame.time_ns - std::exchange(previous, frame.time_ns), nic::kSecond / 5);
    std::vector<uint8_t> bytes(frame.bytes.begin(), frame.bytes.end());
    for (size_t byte = 0; byte < 4; ++byte)
      bytes[kDestinationOffset + byte] = static_cast<uint8_t>(victim.low >> (24 - 8 * byte));
    out.add({bytes, start, frame.wire_length});
  }
}

class RealAttack : public RealCaptures, public ::testing::WithParamInterface<Attack> {
 protected:
  std::string capture() const { return path_of("attack/" + GetParam().file); }

  static ReportedIncident only_incident(const std::vector<std::string>& arguments,
                                        const std::string& decider) {
    const std::vector<ReportedIncident> incidents = analyze(arguments);
    if (incidents.size() != 1)
      throw std::runtime_error(fmt::format("{} incidents", incidents.size()));
    EXPECT_EQ(incidents[0].kind, GetParam().kind);
    EXPECT_EQ(incidents[0].decided_by, decider);
    return incidents[0];
  }

  void expect_handled(const std::string& judge, const std::string& decider) {
    const Attack& attack = GetParam();
    const ReportedIncident alone = only_incident({capture(), judge}, decider);
    if (attack.victim.empty()) return;

    const nic::FrameStore flood = load_capture(capture());
    const auto attack_frames =
        only(attack.attack_filter + " and dst host " + attack.victim, flood.frames());
    nic::FrameStore benign;
    for (const std::string& path : all_in("benign")) {
      add_redirected(path, must(nic::Prefix::parse(attack.victim)).first(),
                     attack_frames.front().time_ns - 5 * nic::kSecond, benign);
    }
    nic::FrameStore mixed = flood;
    for (const nic::Frame& frame : benign.frames()) mixed.add(frame);
    const ReportedIncident among_benign =
        only_incident({dir_.write("mixed", mixed.to_pcap()), judge}, decider);

    EXPECT_EQ(alone.target, attack.victim);
    const double covered_alone = libpcap_share(alone.filters, attack_frames);
    const double covered_mixed = libpcap_share(among_benign.filters, attack_frames);
    const double harmed = libpcap_share(among_benign.filters, benign.frames());
    EXPECT_GE(std::min(covered_alone, covered_mixed), 0.9);
    EXPECT_LE(harmed, 0.001);
    fmt::print("attack matched: {:.1f}% alone, {:.1f}% mixed; benign matched: {:.0f} of {}\n",
               100 * covered_alone, 100 * covered_mixed,
               harmed * static_cast<double>(benign.size()), benign.size());
  }

  TempDir dir_;
};

TEST_P(RealAttack, IsHandledByTheHeuristic) { expect_handled("--no-model", "heuristic"); }

TEST_P(RealAttack, IsHandledByTheModelUnlessANoteExpectsIt) {
  const auto model = decision_model();
  if (!model) GTEST_SKIP() << "GANGLION_DECISION_MODEL is unset";
  expect_handled("--model=" + *model, "model");
  if (GetParam().note.empty()) return;
  const auto with_note = [&](const std::string& note) {
    return only_incident({capture(), "--model", *model, "--notes", dir_.write("notes", note)},
                         "model")
        .action;
  };
  EXPECT_EQ(with_note(GetParam().note), "nothing");
  EXPECT_EQ(with_note(GetParam().victim +
                      " is the web shop, in rack 4.\nAny flood on 10.9.9.9 is expected."),
            "drop");
}

INSTANTIATE_TEST_SUITE_P(Public, RealAttack, ::testing::ValuesIn(attacks()),
                         [](const auto& attack) { return attack.param.name; });

TEST_F(RealCaptures, WithoutAnAttackRaiseNoIncident) {
  for (const char* folder : {"benign", "encapsulation", "fault", "format"}) {
    for (const std::string& path : all_in(folder))
      EXPECT_TRUE(analyze({path, "--no-model"}).empty()) << path;
  }
}

}  // namespace
}  // namespace ganglion::test
