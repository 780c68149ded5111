#pragma once

#include "agent/troubleshoot/fault.h"

namespace ganglion::agent {

struct FaultCase {
  Fault truth = Fault::kNone;
  Symptoms symptoms;
};

// A synthetic situation: a cause, and what would be seen of it with a random mix of traffic, from
// a random place, with or without probes. Consecutive seeds take the faults in turn.
FaultCase make_fault_case(uint64_t seed);

}  // namespace ganglion::agent
