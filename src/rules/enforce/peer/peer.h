#pragma once

#include "rules/enforce/ledger.h"

// What the back ends share that hand rules to another program.
namespace ganglion::rules {

// For a peer that can only stop all that goes to a prefix. As BackEnd::cannot_express().
std::string beyond_blackhole(const Rule& rule);

// Runs a program. One that was stopped for taking too long fails with Code::kNetwork.
Result<std::string> call_peer(std::vector<std::string> arguments, std::string_view input,
                              Seconds limit);

// Says that nothing counts these rules' packets.
void mark_uncounted(std::vector<HeldRule>& rules);

// With the length, even for a host.
std::string with_length(const nic::Prefix& prefix);

}  // namespace ganglion::rules
