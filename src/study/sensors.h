#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "base/descriptor.h"
#include "base/stopwatch.h"
#include "study/trial.h"

namespace ganglion::study {

// The energy and GPU counters that this machine has, and that this user may read. They cover the
// whole device, whatever else runs on it.
struct Sensors {
  struct Counter {
    std::string path;  // Microjoules.
    double range = 0;  // Where it wraps, if known.
  };

  std::string energy_source;  // Empty if there is none.
  std::vector<Counter> counters;
  std::string power;                  // Microwatts, where there are no counters.
  std::vector<std::string> amd_gpus;  // Their folders.
  std::string nvidia_smi;             // Empty if it finds no GPU.

  // RAPL's packages, or else one hwmon device, since devices may count the same energy twice.
  static Sensors find(const std::string& sysfs = "/sys", const std::string& smi = "nvidia-smi");
  std::string describe() const;
};

// Reads them from construction until stop(). Without sensors nothing runs.
class SensorMeter {
 public:
  explicit SensorMeter(const Sensors& sensors);
  ~SensorMeter() { halt(); }
  SensorMeter(const SensorMeter&) = delete;
  SensorMeter& operator=(const SensorMeter&) = delete;

  void stop(Figures& figures);

 private:
  struct Gpu {
    std::vector<double> percents;
    std::vector<double> bytes;
    std::vector<double> watts;
  };

  void sample();
  void halt();
  void read_nvidia_log();

  const Sensors& sensors_;
  Stopwatch watch_;
  std::vector<double> last_counts_;
  double microjoules_ = 0;
  bool has_lost_count_ = false;
  std::vector<double> microwatts_;
  std::map<std::string, Gpu> gpus_;
  Descriptor nvidia_log_;
  pid_t nvidia_smi_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool is_halted_ = false;
  std::thread sampler_;
};

}  // namespace ganglion::study
