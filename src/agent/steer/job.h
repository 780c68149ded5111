#pragma once

#include "agent/live/job_setup.h"

namespace ganglion::agent {

// The job that keeps the goals of the notes file. Null with no port to watch.
Result<std::unique_ptr<Job>> make_goals_job(const JobSetup& setup);

}  // namespace ganglion::agent
