#include "cli/command.h"

namespace ganglion::cli::bench_command {
namespace {

const Registration kBench([] { return Command{"bench", "Measure speed on this machine"}; });

}  // namespace
}  // namespace ganglion::cli::bench_command
