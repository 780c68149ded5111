#pragma once

#include <csignal>

namespace ganglion {

// Blocks SIGTERM and SIGINT in this thread and those that it starts, and returns them to wait for.
inline sigset_t block_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

}  // namespace ganglion
