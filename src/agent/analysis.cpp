#include "agent/analysis.h"

namespace ganglion::agent {

Result<std::vector<Finding>> analyse(std::span<const Incident> incidents,
                                     std::span<const Note> notes, Judge* model) {
  std::vector<Finding> findings;
  for (const Incident& incident : incidents) {
    Plan plan = make_plan(incident);
    GANGLION_ASSIGN(Decision decision, decide(incident, plan, notes, model));
    findings.push_back(
        {incident.evidence, total_weight(incident.normal), std::move(plan), std::move(decision)});
  }
  return findings;
}

}  // namespace ganglion::agent
