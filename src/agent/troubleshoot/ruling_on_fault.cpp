#include "agent/troubleshoot/ruling_on_fault.h"

#include "agent/reason/decide_fault.h"

namespace ganglion::agent {

FaultRuling rule_on(FaultFinding& finding, std::vector<std::string> remedies,
                    std::span<const Note> notes, std::span<const Precedent> precedents,
                    Judge* model, int64_t unix_ns) {
  const Suspect& suspect = finding.suspect;
  FaultFacts facts{.symptoms = suspect.signs.symptoms,
                   .link = {suspect.interface.empty() ? suspect.route : suspect.interface},
                   .remedies = std::move(remedies),
                   .unix_ns = unix_ns};
  // A note on one of a link's users does not speak for the link.
  if (const auto target = nic::Address::parse(finding.target())) {
    facts.traffic.hosts.emplace_back(*target);
    if (*target != suspect.service.host) facts.traffic.hosts.emplace_back(suspect.service.host);
    if (suspect.service.port != 0) facts.traffic.ports.push_back(suspect.service.port);
  }
  Result<FaultDecision> decision = decide_fault(facts, notes, precedents, model);
  if (!decision.ok()) decision = decide_fault(facts, notes, precedents, nullptr);
  finding.fault = decision->cause;
  finding.belief = decision->causes;
  return {static_cast<const Ruling&>(*decision), decision->handling};
}

std::string explanation_of(const FaultFinding& finding, const FaultRuling& decision) {
  return finding.explanation() + (decision.explanation.empty() ? "" : " ") + decision.explanation;
}

}  // namespace ganglion::agent
