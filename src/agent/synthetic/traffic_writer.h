#pragma once

#include <string>
#include <string_view>

#include "base/random.h"
#include "nic/capture/frame_store.h"
#include "nic/packet/packet.h"

namespace ganglion::agent {

// How a generated network looks from the capture point.
struct Vantage {
  nic::Address host = nic::Address::v4(0xcb00710a);  // The machine that traffic is aimed at.
  nic::Framing framing;
  bool one_way = false;  // What the host sends is not captured.
};

// One request and its answer on a TCP connection.
struct Exchange {
  std::string request;  // The start of the request.
  uint32_t request_size = 0;
  uint32_t answer_size = 0;
};

// Writes packets and whole conversations at times given in seconds.
class TrafficWriter {
 public:
  TrafficWriter(nic::FrameStore& store, const Vantage& vantage, Random& random,
                std::optional<nic::Prefix> strangers = {})
      : store_(store), vantage_(vantage), random_(random), strangers_(strangers) {}

  static int64_t unix_ns(double time);

  Random& random() { return random_; }
  nic::Address host() const { return vantage_.host; }
  // An address of the host's family, elsewhere on the Internet.
  nic::Address stranger();
  uint16_t ephemeral_port() { return static_cast<uint16_t>(random_.between(32768, 60999)); }
  std::string noise(size_t size);

  // From a stranger's ephemeral port to the host, with an ordinary TTL.
  nic::Packet inbound(uint8_t protocol, uint16_t port, uint16_t payload_length = 0);
  // A SYN as one of the common operating systems sends it.
  nic::Packet client_syn(uint16_t port);
  static nic::Packet reversed(nic::Packet packet);

  void send(double time, nic::Packet packet, std::string_view payload = {});
  // The packet as a first fragment, and one later fragment.
  void send_fragmented(double time, nic::Packet packet);
  void connection(double time, nic::Packet syn, std::span<const Exchange> exchanges, double gap);

 private:
  nic::FrameStore& store_;
  Vantage vantage_;
  Random& random_;
  std::optional<nic::Prefix> strangers_;  // Of at most 2^32 addresses.
};

// A DNS query for a dotted name.
std::string dns_query(std::string_view name, uint16_t type);

}  // namespace ganglion::agent
