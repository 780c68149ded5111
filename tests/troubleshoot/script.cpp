#include "troubleshoot/script.h"

#include "agent/troubleshoot/capture_faults.h"
#include "nic/packet/builder.h"
#include "nic/socket_address.h"

namespace ganglion::test {
namespace {

nic::Packet turned(nic::Packet packet) {
  std::swap(packet.source, packet.destination);
  std::swap(packet.source_port, packet.destination_port);
  return packet;
}

}  // namespace

Script::Script(bool v4)
    : client(*nic::Address::parse(v4 ? "10.0.0.1" : "fd00::1")),
      server(*nic::Address::parse(v4 ? "10.0.0.2" : "fd00::2")) {}

nic::Packet Script::to_server(uint8_t protocol, uint16_t port) {
  return {.source = client,
          .destination = server,
          .source_port = next_port_++,
          .destination_port = port,
          .window = 60000,
          .protocol = protocol,
          .ttl = 64};
}

void Script::send(double time, nic::Packet packet, std::vector<uint8_t> payload) {
  packet.fragment_id = next_id_++;
  if (!payload.empty()) packet.payload_length = payload.size();
  nic::BuiltFrame built = nic::build_frame(packet, payload);
  // The builder leaves an advertisement's flags at zero.
  if (packet.is_icmp() && packet.code == 1) built.bytes[58] = 0x40;
  for (int copy = 0, count = copies(packet); copy < count; ++copy) {
    store.add({built.bytes, static_cast<int64_t>((1.7e9 + time) * 1e9) + copy * 300'000,
               built.wire_length});
  }
}

void Script::fetch(double time, const Mishap& mishap, uint16_t port) {
  constexpr uint16_t kSegment = 1440;
  const nic::Packet up = to_server(nic::protocol::kTcp, port);
  // Near the end of the number space, so that it wraps.
  const uint32_t base = 0xfffff000 + up.source_port % 1000;
  const auto say = [&](bool is_client, uint8_t flags, uint32_t sequence, uint32_t ack,
                       uint16_t length = 0, uint16_t window = 60000) {
    nic::Packet packet = is_client ? up : turned(up);
    packet.tcp_flags = flags;
    packet.sequence = base + sequence;
    packet.acknowledgement = base + ack;
    packet.payload_length = length;
    packet.window = window;
    send(time += 1e-4, packet);
  };
  using nic::tcp::kAck;
  say(true, nic::tcp::kSyn, 0, 0);
  if (mishap.refused) return say(false, nic::tcp::kRst | kAck, 0, 1);
  if (mishap.unanswered) {
    time += 1;
    return say(true, nic::tcp::kSyn, 0, 0);
  }
  say(false, nic::tcp::kSyn | kAck, 0, 1);
  time += mishap.round_trip;
  say(true, kAck, 1, 1);
  say(true, kAck, 1, 1, 100);
  say(false, kAck, 1, 101);
  time += mishap.thinking;
  const auto segment = [&](uint32_t index) {
    say(false, kAck, 1 + index * kSegment, 101, kSegment);
  };
  for (uint32_t index = 0; index < 10; ++index) {
    if (index != 2 || !(mishap.fills_hole || mishap.reorders)) segment(index);
    if (index == 3 && mishap.reorders) segment(2);
  }
  constexpr std::array kBackOff{0.2, 0.4, 0.8, 1.6, 3.2};
  if (mishap.black_hole) {
    for (const double pause : kBackOff) {
      time += pause;
      segment(0);
    }
    return;
  }
  time += mishap.round_trip;
  if (mishap.resends || mishap.fills_hole) {
    for (int count = 0; count < 4; ++count) say(true, kAck, 101, 1 + 2 * kSegment);
    segment(2);
    time += mishap.round_trip;
  }
  if (mishap.stalls) {
    for (const double pause : kBackOff) {
      say(true, kAck, 101, 1 + 10 * kSegment, 0, 0);
      time += pause;
    }
  }
  say(true, kAck | nic::tcp::kFin, 101, 1 + 10 * kSegment);
  say(false, kAck | nic::tcp::kFin, 1 + 10 * kSegment, 102);
}

void Script::look_up(double time, double delay, uint8_t code) {
  const nic::Packet query = to_server(nic::protocol::kUdp, 53);
  send(time, query, {0, 7, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1});
  if (delay >= 0) send(time + delay, turned(query), {0, 7, 0x81, code, 0, 1, 0, 0, 0, 0, 0, 0});
}

void Script::claim(double time, uint8_t mac, bool is_answer) {
  nic::Packet packet{.source = server, .destination = client, .source_mac = {2, 0, 0, 0, 0, mac}};
  if (server.is_v4()) {
    packet.is_arp = true;
    packet.type = is_answer ? 2 : 1;
    return send(time, packet);
  }
  packet.protocol = nic::protocol::kIcmpv6;
  packet.ttl = 255;
  packet.type = 136;
  packet.code = is_answer ? 1 : 0;
  const nic::SocketAddress target = nic::to_socket({server});
  send(time, packet,
       {std::begin(target.v6.sin6_addr.s6_addr), std::end(target.v6.sin6_addr.s6_addr)});
}

std::vector<std::string> Script::faults() const { return faults_in(store.frames()); }

std::vector<std::string> faults_in(const std::vector<nic::Frame>& frames) {
  agent::CaptureDiagnosis diagnosis({});
  diagnosis.observe(frames);
  std::vector<std::string> keys;
  for (const agent::CapturedFault& fault : diagnosis.finish({}).faults) {
    keys.push_back(fault.finding.key());
  }
  return keys;
}

}  // namespace ganglion::test
