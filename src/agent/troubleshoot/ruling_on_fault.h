#pragma once

#include "agent/live/job.h"
#include "agent/reason/ruling.h"
#include "agent/troubleshoot/finding.h"

namespace ganglion::agent {

struct FaultRuling : Ruling {
  Handling handling = Handling::kTell;
};

// Puts a finding to the model, with the notes and precedents, or to the heuristic if `model` is
// null or fails. The finding takes the decision's ranking of causes.
FaultRuling rule_on(FaultFinding& finding, std::vector<std::string> remedies,
                    std::span<const Note> notes, std::span<const Precedent> precedents,
                    Judge* model, int64_t unix_ns);

// The finding's own, then what notes and precedents changed.
std::string explanation_of(const FaultFinding& finding, const FaultRuling& decision);

}  // namespace ganglion::agent
