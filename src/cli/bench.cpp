#include "cli/command.h"

namespace ganglion::cli {
namespace {

const Registration kBench([] { return Command{"bench", "Measure speed on this machine"}; });

}  // namespace
}  // namespace ganglion::cli
