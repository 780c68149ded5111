#include "agent/synthetic/traffic_writer.h"

#include <algorithm>
#include <utility>

#include "nic/packet/builder.h"

namespace ganglion::agent {
namespace {

namespace tcp = nic::tcp;
using nic::Packet;

constexpr int64_t kEpoch = 1'767'268'800 * nic::kSecond;  // 2026-01-01 12:00 UTC.
constexpr uint32_t kSegmentSize = 1400;

}  // namespace

int64_t TrafficWriter::unix_ns(double time) {
  return kEpoch + static_cast<int64_t>(time * nic::kSecond);
}

nic::Address TrafficWriter::stranger() {
  if (strangers_)
    return strangers_->first().plus(random_.below(1ULL << (128 - strangers_->bits())));
  if (host().is_v4()) return nic::Address::v4(random_.between(0x0b000000, 0x63ffffff));
  return {0x2a00000000000000 | random_.next() >> 8, random_.next()};
}

std::string TrafficWriter::noise(size_t size) {
  std::string text(size, ' ');
  for (char& c : text) c = static_cast<char>('a' + random_.below(26));
  return text;
}

Packet TrafficWriter::inbound(uint8_t protocol, uint16_t port, uint16_t payload_length) {
  Packet p{.source = stranger(), .destination = host(), .payload_length = payload_length};
  p.protocol =
      protocol == nic::protocol::kIcmp && !host().is_v4() ? nic::protocol::kIcmpv6 : protocol;
  p.source_port = ephemeral_port();
  p.destination_port = port;
  p.sequence = static_cast<uint32_t>(random_.next());
  p.ttl = static_cast<uint8_t>(random_.pick({64U, 64U, 128U}) - random_.between(5, 20));
  p.type = host().is_v4() ? 8 : 128;
  p.source_mac = {2, 0, 0, 0, 0, 2};
  return p;
}

Packet TrafficWriter::client_syn(uint16_t port) {
  Packet p = inbound(nic::protocol::kTcp, port);
  p.tcp_flags = tcp::kSyn;
  p.tcp_header_length = p.ttl > 64 ? 32 : random_.pick<uint8_t>({40, 40, 44});
  p.window = p.tcp_header_length == 44 ? 65535 : random_.pick<uint16_t>({64240, 65535});
  p.first_option = 0x020405b4;
  return p;
}

Packet TrafficWriter::reversed(Packet packet) {
  std::swap(packet.source, packet.destination);
  std::swap(packet.source_port, packet.destination_port);
  std::swap(packet.sequence, packet.acknowledgement);
  return packet;
}

void TrafficWriter::send(double time, Packet packet, std::string_view payload) {
  if (vantage_.one_way && packet.source == host()) return;
  packet.framing = vantage_.framing;
  const nic::BuiltFrame frame =
      nic::build_frame(packet, {reinterpret_cast<const uint8_t*>(payload.data()), payload.size()});
  store_.add({frame.bytes, unix_ns(time), frame.wire_length});
}

void TrafficWriter::send_fragmented(double time, Packet packet) {
  packet.fragment_id = random_.below(65536);
  packet.fragment = nic::Fragment::kFirst;
  packet.payload_length = 1432;
  send(time, packet, "the same bytes in every packet");
  packet.fragment = nic::Fragment::kLater;
  packet.payload_length = static_cast<uint16_t>(random_.between(300, 1400));
  send(time + 1e-6, packet);
}

void TrafficWriter::connection(double time, Packet syn, std::span<const Exchange> exchanges,
                               double gap) {
  Packet client = syn;
  send(time, client);
  client.acknowledgement = static_cast<uint32_t>(random_.next());
  ++client.sequence;
  client.tcp_flags = tcp::kSyn | tcp::kAck;
  send(time += 0.01, reversed(client));
  ++client.acknowledgement;
  client.tcp_header_length = syn.tcp_header_length == 32 ? 20 : 32;
  client.first_option = 0x0101080a;
  client.window = static_cast<uint16_t>(random_.between(500, 2000));

  const auto speak = [&](bool from_client, uint8_t flags, uint32_t size, std::string_view payload) {
    client.tcp_flags = tcp::kAck | flags;
    client.payload_length = static_cast<uint16_t>(size);
    send(time += 1e-4, from_client ? client : reversed(client), payload);
    (from_client ? client.sequence : client.acknowledgement) += size;
  };
  speak(true, 0, 0, {});
  for (const Exchange& exchange : exchanges) {
    speak(true, tcp::kPush, exchange.request_size, exchange.request);
    for (uint32_t left = exchange.answer_size; left > 0; left -= std::min(left, kSegmentSize)) {
      speak(false, 0, std::min(left, kSegmentSize), {});
      if (left <= kSegmentSize || left / kSegmentSize % 4 == 0) speak(true, 0, 0, {});
    }
    time += gap;
  }
  speak(true, tcp::kFin, 0, {});
  speak(false, tcp::kFin, 0, {});
}

std::string dns_query(std::string_view name, uint16_t type) {
  std::string query("\x12\x34\x01\0\0\x01\0\0\0\0\0\0", 12);
  while (!name.empty()) {
    const std::string_view label = name.substr(0, name.find('.'));
    query += static_cast<char>(label.size());
    query += label;
    name.remove_prefix(std::min(name.size(), label.size() + 1));
  }
  return query.append({0, static_cast<char>(type >> 8), static_cast<char>(type), 0, 1});
}

}  // namespace ganglion::agent
