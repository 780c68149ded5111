#pragma once

#include <csignal>

#include "serve/schedule/scheduler.h"

// What `serve` and `run` share.
namespace ganglion::cli {

// GANGLION_TOKEN, GANGLION_ADMIN_TOKEN and GANGLION_REGISTRY.
Status take_environment(Config& config);
// Before any thread starts, since threads inherit the mask. Returns the signals that stop a server.
sigset_t prepare_process();
// A second signal cuts it short.
void drain(serve::Scheduler& scheduler, Seconds timeout, const sigset_t& signals);

}  // namespace ganglion::cli
