#pragma once

#include <sys/types.h>

#include <vector>

#include "base/stopwatch.h"
#include "study/trial.h"

namespace ganglion::study {

// What a request costs this machine in CPU time and memory, from construction until stop().
// Nothing runs in between.
class CpuMeter {
 public:
  // `server` is 0 if the server is elsewhere, and then the memory is this client's.
  explicit CpuMeter(pid_t server);
  void stop(Figures& figures) const;

 private:
  std::optional<double> cpu_seconds() const;

  std::vector<pid_t> processes_;  // The server and all below it.
  std::optional<double> first_cpu_;
  std::optional<double> first_busy_;
  Stopwatch watch_;
};

// Such as "AMD EPYC, 2 CPUs".
std::string describe_machine();

}  // namespace ganglion::study
