#pragma once

#include "base/status.h"

// The reaper is a process of its own, one to a network namespace, that ends the rules of back ends
// with no timeout. It is running before such a rule goes in, and leaves when the last has gone.
namespace ganglion::rules {

// Says that this program runs reap() when its arguments are "reaper --detach". Any other program
// that installs such rules needs $GANGLION_REAPER to name one that does.
void offer_own_reaper() noexcept;

// Returns once a reaper is running.
Status start_reaper();

// Becomes the reaper, unless there is one. With `detach`, a new process in a session of its own
// does so and this returns at once; there must be no other thread yet. On SIGTERM it ends early the
// rules that depend on it, since nothing else would.
Status reap(bool detach);

// The same for a service manager: waits until any other reaper has left, and stays until SIGTERM.
Status reap_until_stopped();

}  // namespace ganglion::rules
