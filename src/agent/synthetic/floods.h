#pragma once

#include "agent/reason/diagnosis.h"
#include "agent/synthetic/traffic_writer.h"

namespace ganglion::agent {

// What is fixed about a flood; the rest is drawn.
struct FloodTool {
  uint16_t reflector_port = 0;
  bool is_unfamiliar = false;  // With flags, ports, sizes and windows that training never has.
};

// `kind` is kCarpetBombing or one of the floods before it.
void write_flood(TrafficWriter& out, Diagnosis kind, double start, const FloodTool& tool = {});

}  // namespace ganglion::agent
