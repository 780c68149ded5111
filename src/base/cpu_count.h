#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace ganglion {

// How many threads can run at once, given this process's affinity and cgroup quota. At least 1.
size_t usable_cpus();

// The tightest quota, in whole CPUs and at least 1, on a cgroup (v1 or v2) or its ancestors.
// `membership` is the text of /proc/self/cgroup, and `mount` is where cgroups are mounted.
std::optional<size_t> cgroup_cpu_limit(std::string_view membership, const std::string& mount);

}  // namespace ganglion
