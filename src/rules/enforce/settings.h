#pragma once

#include "base/config.h"

namespace ganglion::rules {

// The `rules` section of the configuration. A back end whose peer is not named here cannot be used.
struct Settings : ConfigSection {
  std::string gobgp;   // HOST:PORT of gobgpd's API.
  std::string exabgp;  // The path of ExaBGP's named pipes, without ".in" and ".out".
  std::string blackhole_community = "65535:666";
  std::string blackhole_next_hop_ipv4 = "192.0.2.1";
  std::string blackhole_next_hop_ipv6 = "100::1";
  std::string script;
  std::string webhook;
  Seconds peer_timeout{5};
  std::string offload = "auto";
  std::string bottleneck_class;
  int64_t route_priority = 100;
  int64_t route_mark_shift = 24;
  bool ipv6_past_extension_headers = false;

  std::vector<Setting> settings() override;
};

}  // namespace ganglion::rules
