#include "packets/packets.h"

#include <pcap/pcap.h>

#include <algorithm>
#include <stdexcept>

#include "nic/capture/reader.h"

namespace ganglion::test {

std::vector<nic::Framing> every_framing() {
  using nic::Tunnel;
  std::vector<nic::Framing> framings{
      {},
      {.vlans = {7}, .vlan_count = 1},
      {.vlans = {7, 300}, .vlan_count = 2},
      {.mpls_count = 2},
      {.pppoe = true},
      {.tunnel_id = 9, .vlans = {7}, .vlan_count = 1, .tunnel = Tunnel::kVxlan}};
  for (const bool v6 : {false, true}) {
    for (const Tunnel tunnel : {Tunnel::kGre, Tunnel::kVxlan, Tunnel::kGeneve}) {
      framings.push_back({.tunnel_id = 42, .tunnel = tunnel, .outer_is_v6 = v6});
    }
    for (const Tunnel tunnel : {Tunnel::kIpInIp, Tunnel::kErspan, Tunnel::kGtp}) {
      framings.push_back({.tunnel = tunnel, .outer_is_v6 = v6});
    }
  }
  return framings;
}

nic::Packet random_packet(Random& random, const nic::Framing& framing, bool v4) {
  const nic::Address base = v4 ? nic::Address::v4(0x0a000000) : nic::Address{0x20010db800000000, 0};
  nic::Packet p{base.plus(1000 + random.below(3)), base.plus(random.pick({1, 2, 300})), framing};
  p.protocol = random.pick<uint8_t>({6, 6, 17, 17, static_cast<uint8_t>(v4 ? 1 : 58), 132});
  p.fragment = random.chance(0.8) ? nic::Fragment::kWhole
                                  : random.pick({nic::Fragment::kFirst, nic::Fragment::kLater});
  p.payload_length = random.pick<uint16_t>({0, 40, 1200});
  p.ttl = random.pick<uint8_t>({50, 64, 245});
  p.source_mac = {2, 0, 0, 0, 0, random.pick<uint8_t>({1, 2})};
  if (p.fragment == nic::Fragment::kLater) return p;
  if (p.is_icmp()) {
    p.type = random.pick<uint8_t>({3, 8});
    p.code = random.pick<uint8_t>({0, 3});
  } else if (p.is_tcp() || p.is_udp()) {
    p.source_port = random.pick<uint16_t>({53, 80, 40000});
    p.destination_port = random.pick<uint16_t>({22, 443});
  }
  if (p.is_tcp()) {
    p.sequence = static_cast<uint32_t>(random.next());
    p.tcp_flags = random.pick<uint8_t>({0x02, 0x12, 0x10});
    p.tcp_header_length = random.pick<uint8_t>({20, 24, 40});
    p.first_option = p.tcp_header_length > 20 ? random.pick({0x020405b4U, 0x0101080aU}) : 0;
    p.window = random.pick<uint16_t>({0, 65535});
  }
  return p;
}

nic::FrameStore load_capture(const std::string& path) {
  auto reader = nic::CaptureReader::open(path);
  if (!reader.ok()) throw std::runtime_error(reader.status().message());
  nic::FrameStore store;
  while (true) {
    const auto frames = reader->read();
    if (!frames.ok()) throw std::runtime_error(frames.status().message());
    if (frames->empty()) return store;
    for (const nic::Frame& frame : *frames) store.add(frame);
  }
}

std::vector<bool> libpcap_matches(const std::string& filter,
                                  const std::vector<nic::Frame>& frames) {
  pcap_t* handle = pcap_open_dead(DLT_EN10MB, 65535);
  bpf_program program{};
  // The optimiser refuses a filter that can match nothing, which a random one may be.
  const bool compiled =
      pcap_compile(handle, &program, filter.c_str(), 0, PCAP_NETMASK_UNKNOWN) == 0;
  const std::string error = compiled ? "" : pcap_geterr(handle);
  pcap_close(handle);
  if (!compiled) throw std::runtime_error(filter + ": " + error);
  std::vector<bool> matches;
  for (const nic::Frame& frame : frames) {
    const pcap_pkthdr header{{}, static_cast<bpf_u_int32>(frame.bytes.size()), frame.wire_length};
    matches.push_back(pcap_offline_filter(&program, &header, frame.bytes.data()) != 0);
  }
  pcap_freecode(&program);
  return matches;
}

double libpcap_share(const std::vector<std::string>& filters,
                     const std::vector<nic::Frame>& frames) {
  std::vector<bool> any(frames.size());
  for (const std::string& filter : filters) {
    const std::vector<bool> matches = libpcap_matches(filter, frames);
    std::transform(any.begin(), any.end(), matches.begin(), any.begin(), std::logical_or<>());
  }
  return static_cast<double>(std::count(any.begin(), any.end(), true)) /
         static_cast<double>(frames.size());
}

}  // namespace ganglion::test
