#include "agent/live/job_setup.h"

namespace ganglion::agent {

std::vector<JobKind> job_kinds() {
  std::vector<JobKind> kinds;
  return kinds;
}

}  // namespace ganglion::agent
