#include "rules/enforce/reaper.h"

#include <memory>

#include "cli/command.h"

namespace ganglion::cli::reaper_command {
namespace {

const Registration kReaper([] {
  rules::offer_own_reaper();
  const auto detach = std::make_shared<bool>(false);
  return Command{"reaper",
                 "End the rules of back ends that have no timeout; it starts by itself",
                 {{"--detach", "Go on in the background", detach.get()}},
                 [detach] { return rules::reap(*detach); }};
});

}  // namespace
}  // namespace ganglion::cli::reaper_command
