#pragma once

#include <functional>

#include "base/status.h"

namespace ganglion::cli {

// Runs `work` as the first process of new process, mount and network namespaces, with an empty
// /run. Without root it makes a user namespace too. None of them has a name, so the kernel removes
// all that was made in them when `work` ends or this process dies, however it dies.
Status run_in_sandbox(const std::function<Status()>& work);

}  // namespace ganglion::cli
