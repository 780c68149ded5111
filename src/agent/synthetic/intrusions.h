#pragma once

#include "agent/reason/diagnosis.h"
#include "agent/synthetic/traffic_writer.h"

namespace ganglion::agent {

// `kind` is one from kPortScan to kPasswordGuessing. ARP and DHCP need an IPv4 host.
void write_intrusion(TrafficWriter& out, Diagnosis kind, double start);

}  // namespace ganglion::agent
