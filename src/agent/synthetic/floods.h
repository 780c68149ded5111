#pragma once

#include "agent/reason/diagnosis.h"
#include "agent/synthetic/traffic_writer.h"

namespace ganglion::agent {

// `kind` is kCarpetBombing or one of the floods before it.
void write_flood(TrafficWriter& out, Diagnosis kind, double start);

}  // namespace ganglion::agent
