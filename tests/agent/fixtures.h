#pragma once

#include "agent/analysis.h"
#include "agent/synthetic/scenario.h"
#include "support/helpers.h"

namespace ganglion::agent {

inline std::vector<Incident> incidents_in(const nic::FrameStore& traffic,
                                          std::vector<nic::Prefix> protect = {}) {
  Perception perception(std::move(protect));
  perception.observe(traffic.frames());
  return perception.finish();
}

// Traffic that a test writes packet by packet, toward 203.0.113.10.
class HandWritten : public ::testing::Test {
 protected:
  template <typename MakePacket>
  void steady(double start, double seconds, double rate, MakePacket make) {
    for (int index = 0; index < seconds * rate; ++index) out_.send(start + index / rate, make());
  }

  nic::Packet reflected(uint16_t port) {
    nic::Packet p = out_.inbound(nic::protocol::kUdp, 4000, 1200);
    p.source_port = port;
    return p;
  }

  Incident only_incident() {
    std::vector<Incident> incidents = incidents_in(store_);
    if (incidents.size() != 1)
      throw std::runtime_error(fmt::format("{} incidents", incidents.size()));
    return std::move(incidents.front());
  }

  nic::FrameStore store_;
  Random random_{1};
  TrafficWriter out_{store_, {}, random_};
};

}  // namespace ganglion::agent
