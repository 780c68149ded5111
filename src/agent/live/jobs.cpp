#include "agent/defend/defence.h"
#include "agent/live/job_setup.h"

namespace ganglion::agent {

std::vector<JobKind> job_kinds() {
  std::vector<JobKind> kinds;
  kinds.push_back({"defence", make_defence_job});
  return kinds;
}

}  // namespace ganglion::agent
