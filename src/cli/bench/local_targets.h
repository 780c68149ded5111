#pragma once

#include "study/experiment.h"

// The experiment's servers on this machine. Each is a private process on loopback, with the
// experiment's threads and context, and room for one request.
namespace ganglion::cli {

// This program's `serve`, with no cache of answers.
study::Target ganglion_target(const study::Experiment& experiment, bool speculates);

// Fails if there is no such program.
Result<study::Target> ollama_target(const study::Experiment& experiment, const std::string& program,
                                    bool may_use_gpu);

}  // namespace ganglion::cli
