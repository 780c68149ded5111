#include "study/sensors.h"

#include <glob.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "base/process.h"
#include "base/text.h"
#include "study/interval.h"

namespace ganglion::study {
namespace {

constexpr auto kSamplePeriod = std::chrono::milliseconds(200);
constexpr const char* kNvidiaQuery = "--query-gpu=index,utilization.gpu,memory.used,power.draw";
constexpr const char* kNvidiaFormat = "--format=csv,noheader,nounits";

std::vector<std::string> paths_like(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

std::string word_in(const std::string& path) {
  std::string word;
  std::ifstream(path) >> word;
  return word;
}

std::optional<double> as_number(const std::string& text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  return end == text.c_str() ? std::nullopt : std::optional(value);
}

std::optional<double> number_in(const std::string& path) { return as_number(word_in(path)); }

void keep(std::vector<double>& samples, std::optional<double> value, double scale = 1) {
  if (value) samples.push_back(*value * scale);
}

std::string power_file_in(const std::string& hwmon) {
  for (const char* name : {"/power1_input", "/power1_average"}) {
    if (number_in(hwmon + name)) return hwmon + name;
  }
  return "";
}

void find_hwmon_energy(const std::string& sysfs, Sensors& sensors) {
  for (const std::string& device : paths_like(sysfs + "/class/hwmon/hwmon*")) {
    const std::string name = word_in(device + "/name");
    if (name == "amdgpu" || name == "nouveau" || name == "i915" || name == "xe") continue;
    // Where cores and sockets both have counters, the sockets' hold the cores'.
    for (const std::string& label : paths_like(device + "/energy*_label")) {
      const std::string input = label.substr(0, label.rfind('_')) + "_input";
      if (word_in(label).starts_with("Esocket") && number_in(input))
        sensors.counters.push_back({input});
    }
    if (sensors.counters.empty() && number_in(device + "/energy1_input"))
      sensors.counters.push_back({device + "/energy1_input"});
    if (sensors.counters.empty()) sensors.power = power_file_in(device);
    if (sensors.counters.empty() && sensors.power.empty()) continue;
    sensors.energy_source = "hwmon " + printable(name);
    return;
  }
}

}  // namespace

Sensors Sensors::find(const std::string& sysfs, const std::string& smi) {
  Sensors sensors;
  for (const std::string& zone : paths_like(sysfs + "/class/powercap/intel-rapl:*")) {
    if (!word_in(zone + "/name").starts_with("package") || !number_in(zone + "/energy_uj"))
      continue;
    sensors.counters.push_back(
        {zone + "/energy_uj", number_in(zone + "/max_energy_range_uj").value_or(0)});
    sensors.energy_source = "RAPL packages";
  }
  if (sensors.counters.empty()) find_hwmon_energy(sysfs, sensors);
  for (const std::string& device : paths_like(sysfs + "/class/drm/card*/device")) {
    if (number_in(device + "/gpu_busy_percent")) sensors.amd_gpus.push_back(device);
  }
  const auto listed = run_tool({smi, kNvidiaQuery, kNvidiaFormat}, {}, Seconds(20));
  if (listed.ok() && as_number(*listed)) sensors.nvidia_smi = smi;
  return sensors;
}

std::string Sensors::describe() const {
  return fmt::format("energy: {}; GPU: {}", energy_source.empty() ? "no counter" : energy_source,
                     !nvidia_smi.empty() ? "nvidia-smi"
                     : !amd_gpus.empty() ? "amdgpu"
                                         : "no counter");
}

SensorMeter::SensorMeter(const Sensors& sensors) : sensors_(sensors) {
  if (!sensors.nvidia_smi.empty()) {
    nvidia_log_ = Descriptor(memfd_create("nvidia-smi", MFD_CLOEXEC));
    const std::string period = fmt::format("--loop-ms={}", kSamplePeriod.count());
    const auto started =
        spawn({sensors.nvidia_smi, kNvidiaQuery, kNvidiaFormat, period}, nvidia_log_.get(), -1);
    if (started.ok()) nvidia_smi_ = *started;
  }
  if (sensors.energy_source.empty() && sensors.amd_gpus.empty()) return;
  sample();
  sampler_ = std::thread([this] {
    std::unique_lock lock(mutex_);
    while (!wake_.wait_for(lock, kSamplePeriod, [this] { return is_halted_; })) sample();
    sample();
  });
}

// Counters are read this often too, so that none wraps twice unseen.
void SensorMeter::sample() {
  std::vector<double> counts;
  for (const Sensors::Counter& counter : sensors_.counters) keep(counts, number_in(counter.path));
  if (counts.size() != sensors_.counters.size()) has_lost_count_ = true;
  for (size_t i = 0; i < last_counts_.size() && !has_lost_count_; ++i) {
    double step = counts[i] - last_counts_[i];
    if (step < 0) step += sensors_.counters[i].range;
    has_lost_count_ = step < 0;
    microjoules_ += step;
  }
  last_counts_ = std::move(counts);
  if (!sensors_.power.empty()) keep(microwatts_, number_in(sensors_.power));
  for (const std::string& device : sensors_.amd_gpus) {
    Gpu& gpu = gpus_[device];
    keep(gpu.percents, number_in(device + "/gpu_busy_percent"));
    keep(gpu.bytes, number_in(device + "/mem_info_vram_used"));
    for (const std::string& hwmon : paths_like(device + "/hwmon/hwmon*"))
      keep(gpu.watts, number_in(power_file_in(hwmon)), 1e-6);
  }
}

void SensorMeter::halt() {
  {
    const std::lock_guard lock(mutex_);
    is_halted_ = true;
  }
  wake_.notify_one();
  if (sampler_.joinable()) sampler_.join();
  if (nvidia_smi_ > 0 && kill(nvidia_smi_, SIGTERM) == 0) waitpid(nvidia_smi_, nullptr, 0);
  nvidia_smi_ = 0;
}

void SensorMeter::read_nvidia_log() {
  std::ifstream log(fmt::format("/proc/self/fd/{}", nvidia_log_.get()));
  for (std::string line; std::getline(log, line) && !log.eof();) {
    std::istringstream row(line);
    std::array<std::string, 4> cells;
    for (std::string& cell : cells) std::getline(row, cell, ',');
    if (!as_number(cells[0])) continue;
    Gpu& gpu = gpus_[cells[0]];
    keep(gpu.percents, as_number(cells[1]));
    keep(gpu.bytes, as_number(cells[2]), 1 << 20);
    keep(gpu.watts, as_number(cells[3]));
  }
}

void SensorMeter::stop(Figures& figures) {
  const double seconds = watch_.seconds();
  halt();
  if (nvidia_log_.valid()) read_nvidia_log();
  const auto add_mean = [&](const char* name, const std::vector<double>& samples, double scale) {
    if (const auto found = mean_of(samples)) figures[name] += found->mean * scale;
  };
  // A counter that stands still, as in some virtual machines, is not counting.
  if (!has_lost_count_ && microjoules_ > 0) figures[figure::kEnergy] = microjoules_ * 1e-6;
  add_mean(figure::kEnergy, microwatts_, seconds * 1e-6);
  for (const auto& [name, gpu] : gpus_) {
    add_mean(figure::kGpuPercent, gpu.percents, 1);
    add_mean(figure::kGpuMemory, gpu.bytes, 1);
    add_mean(figure::kGpuEnergy, gpu.watts, seconds);
  }
}

}  // namespace ganglion::study
