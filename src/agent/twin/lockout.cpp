#include "agent/twin/lockout.h"

#include <array>

namespace ganglion::agent {
namespace {

using nic::Packet;

constexpr double kLockoutShare = 0.2;

struct Stack {
  uint8_t initial_ttl;
  uint16_t window;
  uint8_t header_length;
};

// The handshakes of Linux, Windows, Apple's systems and Android.
constexpr std::array<Stack, 4> kStacks{
    {{64, 64240, 40}, {128, 64240, 32}, {64, 65535, 44}, {64, 65535, 40}}};
constexpr std::array<uint8_t, 3> kHops{6, 12, 18};
constexpr std::array<uint16_t, 5> kRequestSizes{40, 90, 180, 400, 1200};
constexpr std::array<uint16_t, 3> kAnswerSizes{48, 90, 200};

// What real clients would send in place of an attack packet.
std::vector<Packet> typical_clients(const Observation& example) {
  const bool is_answer = example.vector == Vector::kSynAck ||
                         example.vector == Vector::kReflected ||
                         (example.vector == Vector::kLookup && example.packet.source_port < 1024);
  const bool is_handshake = example.vector == Vector::kSyn || example.vector == Vector::kSynAck;
  const auto sizes = is_answer ? std::span<const uint16_t>(kAnswerSizes) : kRequestSizes;
  const bool v4 = example.packet.destination.is_v4();
  std::vector<Packet> clients;
  for (const Stack& stack : kStacks) {
    for (const uint8_t hops : kHops) {
      for (const uint16_t size : sizes) {
        Packet p = example.packet;
        const auto variant = static_cast<uint16_t>(clients.size());
        (is_answer ? p.destination_port : p.source_port) = 49157 + 211 * variant;
        p.ttl = stack.initial_ttl - hops;
        p.fragment = nic::Fragment::kWhole;
        p.next_header = p.protocol;
        p.source = p.source.plus(variant + 1);
        p.source_mac = {};
        p.length = (v4 ? 20 : 40) + 8 + size;
        if (p.is_tcp()) {
          constexpr uint32_t kUsualSegmentSize = 0x020405b4;
          p.tcp_flags = example.vector == Vector::kSyn ? nic::tcp::kSyn : nic::tcp::kAck;
          p.tcp_flags |= example.vector == Vector::kSynAck ? nic::tcp::kSyn : 0;
          p.tcp_flags |= is_handshake || size == sizes[0] ? 0 : nic::tcp::kPush;
          p.window = is_handshake ? stack.window : 501 + variant;
          p.tcp_header_length = is_handshake              ? stack.header_length
                                : stack.initial_ttl == 64 ? 32
                                                          : 20;
          p.first_option = is_handshake ? kUsualSegmentSize : 0x0101080a;
          p.length = (v4 ? 20 : 40) + p.tcp_header_length + (is_handshake ? 0 : size - sizes[0]);
        }
        if (example.vector == Vector::kDhcp) {
          p.source_port = example.packet.source_port;
          p.length = example.packet.length;
          p.ttl = stack.initial_ttl;
        }
        clients.push_back(p);
      }
    }
  }
  return clients;
}

// Resets, ICMP and later fragments are no service's way in. Of the answers that get reflected, a
// host needs DNS and NTP to work.
bool opens_a_service(const Observation& o) {
  if (o.vector == Vector::kReflected) {
    return o.packet.source_port == 53 || o.packet.source_port == 123;
  }
  return o.packet.has_transport && !o.packet.is_icmp() && o.vector != Vector::kReset;
}

double share_of_seen_clients(const rules::Match& match, const Packet& example,
                             const Sample& normal) {
  constexpr double kEnoughPackets = 5;
  double all = 0;
  double matched = 0;
  for (const Observation& o : normal) {
    const Packet& p = o.packet;
    if (p.protocol != example.protocol || p.destination_port != example.destination_port ||
        p.tcp_flags != example.tcp_flags || !p.has_transport) {
      continue;
    }
    all += 1;
    matched += match.matches(p) ? 1 : 0;
  }
  return all >= kEnoughPackets ? matched / all : 0;
}

}  // namespace

bool locks_out_clients(const rules::Match& match, const Incident& incident) {
  const auto example = std::find_if(
      incident.attack.begin(), incident.attack.end(),
      [&](const Observation& o) { return opens_a_service(o) && match.matches(o.packet); });
  if (example == incident.attack.end()) return false;
  if (share_of_seen_clients(match, example->packet, incident.normal) >= kLockoutShare) return true;
  if (!match.sources.empty() || match.source_net) return false;
  const std::vector<Packet> clients = typical_clients(*example);
  const auto matched = std::count_if(clients.begin(), clients.end(),
                                     [&](const Packet& p) { return match.matches(p); });
  return static_cast<double>(matched) >= kLockoutShare * static_cast<double>(clients.size());
}

}  // namespace ganglion::agent
