#pragma once

#include <functional>
#include <string>
#include <vector>

#include "nic/capture/frame_store.h"
#include "nic/packet/packet.h"

namespace ganglion::test {

// What goes wrong in a scripted fetch of ten segments.
struct Mishap {
  bool resends = false;     // One segment is lost beyond the capture.
  bool fills_hole = false;  // Or before it.
  bool reorders = false;
  bool black_hole = false;
  bool stalls = false;
  bool refused = false;
  bool unanswered = false;
  double round_trip = 0.02;
  double thinking = 0;
};

// Synthetic traffic between one client and one server, captured beside the server.
class Script {
 public:
  explicit Script(bool v4);

  void fetch(double time, const Mishap& mishap = {}, uint16_t port = 80);
  // A negative delay leaves the query unanswered.
  void look_up(double time, double delay, uint8_t code = 0);
  // By ARP or by a neighbour advertisement.
  void claim(double time, uint8_t mac, bool is_answer);
  void send(double time, nic::Packet packet, std::vector<uint8_t> payload = {});
  nic::Packet to_server(uint8_t protocol, uint16_t port);

  // The keys of the faults found, such as "dead_service 10.0.0.2 port 80".
  std::vector<std::string> faults() const;

  nic::Address client;
  nic::Address server;
  // How many times the capture shows a packet.
  std::function<int(const nic::Packet&)> copies = [](const nic::Packet&) { return 1; };
  nic::FrameStore store;

 private:
  uint16_t next_port_ = 30000;
  uint32_t next_id_ = 1;
};

std::vector<std::string> faults_in(const std::vector<nic::Frame>& frames);

}  // namespace ganglion::test
