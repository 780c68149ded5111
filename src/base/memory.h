#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ganglion {

uint64_t resident_bytes();

// The memory that this process could take now, given the machine and its cgroups. The page cache
// counts as free, since the kernel gives it up.
uint64_t available_memory();

// The least room under the limit of a cgroup (v1 or v2) or its ancestors. `membership` is the text
// of /proc/self/cgroup, and `mount` is where cgroups are mounted.
std::optional<uint64_t> cgroup_memory_room(std::string_view membership, const std::string& mount);

}  // namespace ganglion
