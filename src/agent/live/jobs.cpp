#include "agent/defend/defence.h"
#include "agent/live/job_setup.h"
#include "agent/steer/job.h"
#include "agent/troubleshoot/fault_job.h"

namespace ganglion::agent {

std::vector<JobKind> job_kinds() {
  std::vector<JobKind> kinds;
  kinds.push_back({"defence", make_defence_job});
  kinds.push_back({"goals", make_goals_job});
  kinds.push_back({"faults", make_fault_job});
  return kinds;
}

}  // namespace ganglion::agent
