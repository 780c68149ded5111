#pragma once

#include "cli/judge_options.h"

namespace ganglion::cli {

// Runs `ganglion run` in a sandbox, floods the server that it guards, and prints what it does.
Status live_demo(const JudgeOptions& judge);

}  // namespace ganglion::cli
