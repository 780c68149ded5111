#include "study/cpu_meter.h"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>

#include "base/cpu_count.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/text.h"

namespace ganglion::study {
namespace {

// What follows the colon on the first line that starts with `key`.
std::string field_of(const std::string& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return std::string(trimmed(line.substr(line.find(':') + 1)));
  }
  return "";
}

std::optional<double> cpu_seconds_of(pid_t process) {
  clockid_t clock{};
  timespec used{};
  if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &used) != 0)
    return std::nullopt;
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) * 1e-9;
}

// Of all CPUs, with what a hypervisor took.
std::optional<double> busy_seconds() {
  std::ifstream file("/proc/stat");
  std::string name;
  std::array<double, 8> ticks{};
  file >> name;
  for (double& each : ticks) file >> each;
  if (!file) return std::nullopt;
  const auto [user, nice, system, idle, waiting, hard, soft, stolen] = ticks;
  return (user + nice + system + hard + soft + stolen) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

}  // namespace

CpuMeter::CpuMeter(pid_t server) {
  if (server > 0) processes_ = process_tree(server);
  // Starts the peak afresh, so that it leaves out the loading of the model.
  for (const pid_t process : processes_)
    std::ofstream(fmt::format("/proc/{}/clear_refs", process)) << "5";
  first_busy_ = busy_seconds();
  first_cpu_ = cpu_seconds();
  watch_ = {};
}

std::optional<double> CpuMeter::cpu_seconds() const {
  double total = cpu_seconds_of(getpid()).value_or(0);
  for (const pid_t process : processes_) {
    const auto seconds = cpu_seconds_of(process);
    if (!seconds) return std::nullopt;
    total += *seconds;
  }
  return total;
}

void CpuMeter::stop(Figures& figures) const {
  const double elapsed = watch_.seconds();
  const auto cpu = cpu_seconds();
  const auto busy = busy_seconds();
  // If the server replaced its runner meanwhile, part of the cost was not seen.
  if (!cpu || !first_cpu_) return;
  const double used = figures[figure::kCpu] = *cpu - *first_cpu_;
  figures[figure::kCpuPercent] = 100 * used / elapsed;
  if (busy && first_busy_)
    figures[figure::kOtherCpu] = 100 * std::max(0.0, *busy - *first_busy_ - used) / elapsed;
  size_t bytes = processes_.empty() ? resident_bytes() : 0;
  for (const pid_t process : processes_) bytes += peak_memory(process);
  if (bytes > 0) figures[figure::kMemory] = static_cast<double>(bytes);
}

std::string describe_machine() {
  std::string name = field_of("/proc/cpuinfo", "model name");
  if (utsname system{}; name.empty() && uname(&system) == 0) {
    const std::string part = field_of("/proc/cpuinfo", "CPU part");
    name = part == "0xd08"   ? "Cortex-A72"
           : part == "0xd42" ? "Cortex-A78AE"
                             : std::string(trimmed(system.machine + (" " + part)));
  }
  return fmt::format("{}, {} CPUs", printable(name), usable_cpus());
}

}  // namespace ganglion::study
