#pragma once

#include "agent/synthetic/traffic_writer.h"

namespace ganglion::agent {

constexpr uint16_t kGamePort = 27015;

// A server's everyday traffic: web visitors, its own lookups and downloads, pings and players.
void write_background(TrafficWriter& out, double seconds);

// Many web requests that are no attack: a crowd on one page, or a proxy in front of the site.
void write_web_surge(TrafficWriter& out, double start);

}  // namespace ganglion::agent
