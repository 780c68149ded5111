#include "rules/enforce/reaper.h"

#include <memory>

#include "cli/command.h"

namespace ganglion::cli::reaper_command {
namespace {

const Registration kReaper([] {
  rules::offer_own_reaper();
  const auto detach = std::make_shared<bool>(false);
  const auto stay = std::make_shared<bool>(false);
  return Command{
      "reaper",
      "End the rules of back ends that have no timeout; it starts by itself",
      {{"--detach", "Go on in the background", detach.get()},
       {"--stay", "Wait for more rules until SIGTERM, as a service does", stay.get(), false, 0, 0,
        "--detach"}},
      [detach, stay] { return *stay ? rules::reap_until_stopped() : rules::reap(*detach); }};
});

}  // namespace
}  // namespace ganglion::cli::reaper_command
