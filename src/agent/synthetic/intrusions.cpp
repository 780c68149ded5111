#include "agent/synthetic/intrusions.h"

namespace ganglion::agent {
namespace {

namespace protocol = nic::protocol;
namespace tcp = nic::tcp;
using nic::Packet;

// The first probe of a connect, half-open, Xmas or UDP scanner.
Packet scanner_probe(TrafficWriter& out) {
  Random& random = out.random();
  Packet p = out.client_syn(random.pick<uint16_t>({22, 80, 445}));
  const uint32_t style = random.below(5);
  if (style == 0) return p;
  if (style == 1) return out.inbound(protocol::kUdp, 5000, random.pick<uint16_t>({0, 40}));
  p.window = 1024;
  p.tcp_header_length = style == 2 ? 24 : 20;
  if (style == 3) p.tcp_flags = tcp::kFin | tcp::kPush;
  return p;
}

void write_scan(TrafficWriter& out, double start, bool sweeps) {
  Random& random = out.random();
  Packet p = scanner_probe(out);
  if (sweeps && random.chance(0.4))
    p = out.inbound(protocol::kIcmp, 0, random.pick<uint16_t>({0, 56}));
  if (sweeps && out.host().is_v4() && random.chance(0.15)) {
    p = {.source = out.host().masked(120).plus(250),
         .type = 1,
         .is_arp = true,
         .to_group_mac = true};
  }
  const bool uses_stack = p.tcp_header_length > 24;
  const uint32_t hosts = sweeps ? random.pick({128, 256, 1024}) : random.pick({1, 1, 1, 3, 12});
  const bool two_ports = random.chance(0.3);
  const uint32_t ports =
      sweeps ? (two_ports ? 2 : 1) : random.pick({100, 1000, 3000}) / std::min(hosts, 3U);
  const double rate = random.log_uniform(p.is_arp ? 20 : 5, 30'000);
  const nic::Address first = sweeps ? out.host().masked(118) : out.host();
  for (uint32_t index = 0; index < std::min(hosts * ports, 4000U); ++index) {
    p.destination = first.plus(index % hosts);
    if (!sweeps) p.destination_port = static_cast<uint16_t>(1 + index / hosts * 7);
    if (sweeps && two_ports) p.destination_port = index / hosts == 0 ? 80 : 443;
    if (uses_stack) p.source_port = out.ephemeral_port();
    out.send(start + index / rate, p);
  }
}

void write_arp_spoofing(TrafficWriter& out, double start) {
  const nic::Address gateway = out.host().masked(120).plus(254);
  Packet reply{.source = gateway, .destination = out.host(), .type = 2, .is_arp = true};
  reply.source_mac = {2, 0, 0, 0, 0, 0xfe};
  Packet request = TrafficWriter::reversed(reply);
  request.type = 1;
  request.source_mac = {2, 0, 0, 0, 0, 0x0a};
  out.send(start, request);
  out.send(start + 0.001, reply);
  reply.source_mac = {2, 0, 0, 0, 0, 0x66};
  const bool both_ways = out.random().chance(0.5);
  for (uint32_t round = 0, rounds = out.random().between(1, 20); round < rounds; ++round) {
    out.send(start + 6 + 2 * round, reply);
    if (both_ways && round > 0) out.send(start + 6.1 + 2 * round, TrafficWriter::reversed(reply));
  }
}

void write_dhcp_flood(TrafficWriter& out, double start) {
  Random& random = out.random();
  Packet p = out.inbound(protocol::kUdp, 67, random.pick<uint16_t>({244, 300}));
  p.source_port = 68;
  p.ttl = 64;
  const uint32_t style = random.below(4);
  const double rate = random.log_uniform(30, 8000);
  for (uint32_t index = 0; index < 600; ++index) {
    p.source = style == 0 ? out.host().plus(1000 + index) : nic::Address::v4(0);
    p.destination = style == 0 ? out.host().plus(index % 200) : nic::Address::v4(UINT32_MAX);
    if (style == 1) p.source_mac[5] = static_cast<uint8_t>(index);
    out.send(start + index / rate, p);
  }
}

void write_tunnel(TrafficWriter& out, double start, bool over_dns) {
  Random& random = out.random();
  Packet p = out.inbound(over_dns ? protocol::kUdp : protocol::kIcmp, 53);
  const auto type = random.pick<uint16_t>({1, 10, 16});
  const bool keeps_port = random.chance(0.5);
  const size_t label = type == 1 ? 60 : random.pick({20, 60});
  const uint32_t largest = random.pick({90, 1000});
  const double rate = random.log_uniform(2, 150);
  for (uint32_t index = 0, count = random.between(80, 400); index < count; ++index) {
    const std::string payload =
        over_dns ? dns_query(out.noise(label) + "." + out.noise(label / 2) + ".t.example.net", type)
                 : out.noise(40);
    p.payload_length =
        static_cast<uint16_t>(over_dns ? payload.size() : random.between(40, largest));
    if (!keeps_port) p.source_port = out.ephemeral_port();
    out.send(start + index / rate, p, payload);
    Packet answer = TrafficWriter::reversed(p);
    answer.type = out.host().is_v4() ? 0 : 129;
    out.send(start + index / rate + 0.002, answer, out.noise(40));
  }
}

void write_password_guessing(TrafficWriter& out, double start) {
  Random& random = out.random();
  const auto port = random.pick<uint16_t>({22, 22, 21, 3389});
  const Exchange attempt{"", port == 21 ? 40U : 1400U, port == 21 ? 120U : 2400U};
  const double gap = random.log_uniform(0.05, 10);
  for (uint32_t guesser = random.pick({1, 1, 3, 12}); guesser > 0; --guesser) {
    Packet syn = out.client_syn(port);
    for (uint32_t index = 0, count = random.between(15, 60); index < count; ++index) {
      syn.source_port = out.ephemeral_port();
      out.connection(start + index * gap, syn, {&attempt, 1}, gap / 2);
    }
  }
}

}  // namespace

void write_intrusion(TrafficWriter& out, Diagnosis kind, double start) {
  if (kind == Diagnosis::kPortScan || kind == Diagnosis::kHostSweep) {
    write_scan(out, start, kind == Diagnosis::kHostSweep);
  } else if (kind == Diagnosis::kDnsTunnel || kind == Diagnosis::kIcmpTunnel) {
    write_tunnel(out, start, kind == Diagnosis::kDnsTunnel);
  } else if (kind == Diagnosis::kArpSpoofing) {
    write_arp_spoofing(out, start);
  } else if (kind == Diagnosis::kDhcpFlood) {
    write_dhcp_flood(out, start);
  } else {
    write_password_guessing(out, start);
  }
}

}  // namespace ganglion::agent
