#include "base/memory.h"

#include <algorithm>
#include <sstream>

#include "base/file.h"

namespace ganglion {
namespace {

std::string text_of(const std::string& path) {
  const auto content = read_file(path, 1 << 16);
  return content.ok() ? *content : std::string();
}

// The number after the word at the start of a line, or with no word the first number.
std::optional<uint64_t> number_in(const std::string& text, const std::string& word = "") {
  const size_t at = ('\n' + text).find('\n' + word);
  uint64_t number = 0;
  if (at == std::string::npos || !(std::istringstream(text.substr(at + word.size())) >> number))
    return std::nullopt;
  return number;
}

std::optional<uint64_t> room_in(const std::string& folder, bool is_v2) {
  auto limit = number_in(text_of(folder + (is_v2 ? "/memory.max" : "/memory.limit_in_bytes")));
  if (const auto high = number_in(text_of(folder + "/memory.high")))
    limit = std::min(*high, limit.value_or(*high));
  if (!limit) return std::nullopt;
  const std::string use = text_of(folder + "/memory.stat");
  const uint64_t held = number_in(use, is_v2 ? "anon " : "total_rss ").value_or(0) +
                        number_in(use, is_v2 ? "shmem " : "total_shmem ").value_or(0);
  return *limit - std::min(*limit, held);
}

}  // namespace

uint64_t resident_bytes() {
  return number_in(text_of("/proc/self/status"), "VmRSS:").value_or(0) * 1024;
}

std::optional<uint64_t> cgroup_memory_room(std::string_view membership, const std::string& mount) {
  std::optional<uint64_t> least;
  std::istringstream lines{std::string(membership)};
  for (std::string line; getline(lines, line);) {
    const bool is_v2 = line.starts_with("0::");
    if (!is_v2 && line.find(":memory:") == std::string::npos) continue;
    std::string path = line.substr(std::min(line.find('/'), line.size()));
    const std::string root = is_v2 ? mount : mount + "/memory";
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      if (const auto room = room_in(root + path, is_v2))
        least = std::min(*room, least.value_or(*room));
    }
  }
  return least;
}

uint64_t available_memory() {
  const uint64_t machine =
      number_in(text_of("/proc/meminfo"), "MemAvailable:").value_or(UINT64_MAX >> 11) * 1024;
  const auto room = cgroup_memory_room(text_of("/proc/self/cgroup"), "/sys/fs/cgroup");
  return std::min(machine, room.value_or(machine));
}

}  // namespace ganglion
