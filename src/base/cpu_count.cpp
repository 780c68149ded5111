#include "base/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <sstream>
#include <thread>

#include "base/file.h"

namespace ganglion {
namespace {

std::string content_or_empty(const std::string& path) {
  const auto content = read_file(path, 1 << 16);
  return content.ok() ? *content : std::string();
}

std::optional<size_t> quota_of(const std::string& folder) {
  std::istringstream fields(content_or_empty(folder + "/cpu.max") +
                            content_or_empty(folder + "/cpu.cfs_quota_us") + " " +
                            content_or_empty(folder + "/cpu.cfs_period_us"));
  int64_t quota = 0;
  int64_t period = 0;
  if (!(fields >> quota >> period) || quota <= 0 || period <= 0) return std::nullopt;
  // Rounded down: a thread that is throttled in mid-step holds up all the others.
  return std::max<int64_t>(quota / period, 1);
}

}  // namespace

std::optional<size_t> cgroup_cpu_limit(std::string_view membership, const std::string& mount) {
  std::optional<size_t> limit;
  std::istringstream lines{std::string(membership)};
  std::string id;
  std::string controllers;
  std::string path;
  while (getline(lines, id, ':') && getline(lines, controllers, ':') && getline(lines, path)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    const std::string root = controllers.empty() ? mount : mount + "/cpu";
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      if (const auto quota = quota_of(root + path))
        limit = std::min(*quota, limit.value_or(*quota));
    }
  }
  return limit;
}

size_t usable_cpus() {
  cpu_set_t allowed;
  const size_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                          ? CPU_COUNT(&allowed)
                          : std::max(std::thread::hardware_concurrency(), 1U);
  const auto limit = cgroup_cpu_limit(content_or_empty("/proc/self/cgroup"), "/sys/fs/cgroup");
  return std::min(cpus, limit.value_or(cpus));
}

}  // namespace ganglion
