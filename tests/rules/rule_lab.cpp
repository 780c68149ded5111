#include "rules/rule_lab.h"

#include <arpa/inet.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <poll.h>
#include <sys/wait.h>

#include <csignal>

#include "base/process.h"
#include "nic/packet/builder.h"
#include "nic/packet/parser.h"
#include "packets/packets.h"
#include "rules/filter_parser.h"

namespace ganglion::rules {
namespace {

// Its payload reads as ports 53 and 443, to catch a back end that finds ports in a later fragment.
Frame frame_of(const nic::Packet& packet) {
  Frame payload{0, 53, 1, 187};
  payload.resize(1500, 2);
  return build_frame(packet, payload).bytes;
}

// Puts IPv4 options, or an IPv6 extension header, into a plain frame.
void add_options(Frame& frame, bool v4) {
  const auto put = [&](size_t at, uint32_t value) {
    frame[at] = value >> 8;
    frame[at + 1] = value;
  };
  if (!v4) {
    const uint8_t next = std::exchange(frame[20], 60);
    frame.insert(frame.begin() + 54, {next, 0, 1, 4, 0, 0, 0, 0});
    return put(18, frame.size() - 54);
  }
  frame.insert(frame.begin() + 34, {1, 1, 1, 1});
  frame[14] = 0x46;
  put(16, frame.size() - 14);
  put(24, 0);
  uint32_t sum = 0;
  for (size_t at = 14; at < 38; at += 2) sum += nic::load_be16(&frame[at]);
  put(24, 0xffff - ((sum - 1) % 0xffff + 1));
}

nic::Frame view_of(const Frame& frame) { return {frame, 0, static_cast<uint32_t>(frame.size())}; }

}  // namespace

Rule drop(const std::string& filter) { return {.match = must(parse_filter(filter))}; }
nic::Prefix prefix(std::string_view text) { return must(nic::Prefix::parse(text)); }
std::string output_of(const std::string& command) { return must(run_tool({"sh", "-c", command})); }

Frame udp_to(std::string_view destination) {
  return frame_of({.source = prefix("10.9.9.9").first(),
                   .destination = prefix(destination).first(),
                   .payload_length = 20,
                   .source_port = 53,
                   .destination_port = 443,
                   .source_mac = {2, 0, 0, 0, 0, 1},
                   .protocol = nic::protocol::kUdp,
                   .ttl = 64});
}

std::vector<Frame> mixed_traffic() {
  Random random(8);
  std::vector<Frame> frames;
  const std::vector<nic::Framing> framings = test::every_framing();
  for (size_t index = 0; index < 800; ++index) {
    const bool v4 = random.chance(0.5);
    nic::Framing framing = framings[index % 4 == 0 ? random.below(framings.size()) : 0];
    if (index % 8 == 1) framing = framings[random.between(1, 2)];
    if (index % 32 == 1) framing.vlans[0] = 8;
    nic::Packet packet = test::random_packet(random, framing, v4);
    // On a tunnel's port, with nothing inside that can be decoded.
    if (index % 16 == 3 && packet.is_udp()) packet.destination_port = nic::kVxlanPort;
    frames.push_back(frame_of(packet));
    if (index % 8 == 2) add_options(frames.back(), v4);
  }
  return frames;
}

nic::Packet packet_in(const Frame& frame) {
  nic::Packet packet;
  nic::Bytes payload;
  EXPECT_EQ(parse(view_of(frame), packet, payload), nic::ParseOutcome::kParsed);
  return packet;
}

bool takes(const Match& match, const Frame& frame) { return match.matches(view_of(frame)); }

std::vector<Row> conformance_rows() {
  const std::string v4 = "dst net 10.0.0.0/23 and ";
  const std::string v6 = "dst net 2001:db8::/64 and ";
  const std::string tcp6 = v6 + "tcp and ";
  return {
      {"dst host 10.0.0.1"},
      {"dst net 10.0.0.0/24"},
      {"dst host 2001:db8::2"},
      {"dst net 2001:db8::/120"},
      {"dst net 2001:db8::/32"},
      {v4 + "udp src port 53"},
      {v4 + "(tcp src portrange 50-79 or tcp src portrange 1024-65535) and tcp dst port 443"},
      {v4 + "udp src portrange 0-60"},
      {v4 + "(ip[9] = 0 or ip[9] >= 18)"},
      {v4 + "udp and ip[6:2] & 0x1fff != 0"},
      {v4 + "ip[6:2] & 0x1fff = 0"},
      {v4 + "(tcp[13] = 0x02 or tcp[13] = 0x10)"},
      {v4 + "icmp[0] = 3 and icmp[1] = 0"},
      {v4 + "ip[8] >= 48 and ip[8] <= 52"},
      {v4 + "(src host 10.0.3.232 or src host 10.0.3.234)"},
      {v4 + "not src host 10.0.3.233", "spared sources"},
      {v4 + "(ip[2:2] <= 60 or ip[2:2] >= 1228)", "packet length"},
      {v4 + "tcp[12] >> 4 = 6", "TCP header length"},
      {v4 + "tcp[20:4] != 0x020405b4", "TCP header length"},
      {v4 + "tcp[14:2] = 0", "TCP window"},
      {v4 + "udp src portrange 1-65534 and udp dst portrange 1-2000 and ip[8] >= 9", "512 flows"},
      {"ether src 02:00:00:00:00:02 and dst host 10.0.0.2"},
      {"vlan 7 and " + v4 + "udp"},
      {"vlan 7 and dst host 2001:db8::1"},
      {"vlan 7 and vlan 300 and " + v4 + "tcp", "one VLAN tag", "one VLAN tag"},
      {v6 + "src host 2001:db8::3e8 and ip6[7] = 64"},
      {v6 + "udp src port 53", "IPv6 protocol"},
      {v6 + "ip6[6] = 44", "IPv6 protocol"},
      {v6 + "icmp6 and ip6[40] = 8 and ip6[41] = 3", "IPv6 protocol"},
      {v6 + "ip6[4:2] + 40 >= 88 and ip6[4:2] + 40 <= 1248", "packet length"},
      {tcp6 + "ip6[53] = 0x12 and ip6[54:2] > 0", "TCP window"},
      {tcp6 + "ip6[60:4] = 0x0101080a and not src host 2001:db8::3e9", "spared sources"},
      {v4 + "src net 10.0.3.232/31"},
      {v6 + "src net 2001:db8::3e8/127"},
      {"dst host 198.18.0.2 and ip[9] = 47"},
      {"dst host 198.18.0.2 and udp dst port 4789"},
      {v4 + "udp dst port 4789"},
      {"dst host 2001:db8:ffff::2 and (ip6[6] = 4 or ip6[6] = 41)", "IPv6 protocol"},
  };
}

Descriptor packet_socket(const char* interface, uint16_t protocol) {
  Descriptor made(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0));
  const sockaddr_ll address{AF_PACKET, htons(protocol),
                            static_cast<int>(if_nametoindex(interface))};
  EXPECT_EQ(bind(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  const int room = 8 << 20;
  setsockopt(made.get(), SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof room);
  setsockopt(made.get(), SOL_PACKET, PACKET_IGNORE_OUTGOING, &room, sizeof room);
  return made;
}

Frame next_frame(const Descriptor& socket, int wait_ms) {
  pollfd waiting{socket.get(), POLLIN};
  Frame frame(poll(&waiting, 1, wait_ms) == 1 ? 2048 : 0);
  if (frame.empty()) return frame;
  frame.resize(std::max<ssize_t>(recv(socket.get(), frame.data(), frame.size(), 0), 0));
  return frame;
}

void die_during(const std::function<bool()>& act, std::optional<int> delay_us) {
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    setpgid(0, 0);
    if (act()) kill(0, SIGKILL);
    _exit(1);
  }
  setpgid(child, child);
  if (delay_us) {
    usleep(*delay_us);
    kill(child, SIGKILL);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  ASSERT_TRUE(WIFSIGNALED(status));
}

// No test may find this machine's own Open vSwitch.
void RuleLab::SetUp() {
  for (const char* name : {"OVS_RUNDIR", "OVS_DBDIR", "OVS_LOGDIR", "OVS_SYSCONFDIR"}) {
    setenv(name, folder_.path().c_str(), 1);
  }
  Lab::SetUp();
}

void RuleLab::start_daemon(const std::string& command) {
  const std::string log = fmt::format("{}/daemon{}.log", folder_.path(), daemons_.size());
  daemons_.push_back(
      must(spawn({"sh", "-c", fmt::format("exec {} >{} 2>&1", command, log)}, -1, -1)));
}

void RuleLab::TearDown() {
  if (!IsSkipped()) {
    for (const Cleared& place : must(clear_everything())) {
      EXPECT_TRUE(place.status.ok()) << place.back_end << ": " << place.status.message();
    }
  }
  for (const pid_t daemon : daemons_) {
    kill(daemon, SIGKILL);
    waitpid(daemon, nullptr, 0);
  }
  Lab::TearDown();
}

}  // namespace ganglion::rules
