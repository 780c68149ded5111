#include "nic/device/sysfs.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

#include "base/descriptor.h"
#include "base/file.h"
#include "base/text.h"

namespace ganglion::nic {

bool Sysfs::has(const std::string& path) const {
  struct stat status {};
  return lstat(full(path).c_str(), &status) == 0;
}

std::string Sysfs::text(const std::string& path) const {
  const Result<std::string> content = read_file(full(path), 1 << 20);
  return content.ok() ? std::string(trimmed(*content)) : "";
}

std::optional<int64_t> Sysfs::number(const std::string& path) const {
  const std::string content = text(path);
  char* end = nullptr;
  const int64_t value = std::strtoll(content.c_str(), &end, content.starts_with("0x") ? 16 : 10);
  if (end == content.c_str()) return std::nullopt;
  return value;
}

std::string Sysfs::link(const std::string& path) const {
  std::array<char, PATH_MAX> target{};
  const ssize_t size = readlink(full(path).c_str(), target.data(), target.size());
  return {target.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

std::string Sysfs::link_name(const std::string& path) const {
  const std::string target = link(path);
  return target.substr(target.rfind('/') + 1);
}

std::vector<std::string> Sysfs::list(const std::string& path, std::string_view prefix) const {
  std::vector<std::string> names;
  DIR* folder = opendir(full(path).c_str());
  if (folder == nullptr) return names;
  while (const dirent* entry = readdir(folder)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != ".." && name.starts_with(prefix)) names.emplace_back(name);
  }
  closedir(folder);
  std::sort(names.begin(), names.end(), [](const std::string& a, const std::string& b) {
    return std::pair(a.size(), std::string_view(a)) < std::pair(b.size(), std::string_view(b));
  });
  return names;
}

Status Sysfs::write(const std::string& path, const std::string& text) const {
  const Descriptor file(open(full(path).c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
  const std::string line = text + "\n";
  if (file.valid() && ::write(file.get(), line.data(), line.size()) >= 0) return {};
  return errno_failure("cannot write " + full(path));
}

uint64_t free_huge_bytes(const Sysfs& sysfs) {
  const std::string pools = "/sys/kernel/mm/hugepages/";
  constexpr std::string_view kPrefix = "hugepages-";
  uint64_t bytes = 0;
  for (const std::string& pool : sysfs.list(pools, kPrefix)) {
    const uint64_t kibibytes = std::strtoull(pool.c_str() + kPrefix.size(), nullptr, 10);
    bytes += kibibytes * 1024 * sysfs.number(pools + pool + "/free_hugepages").value_or(0);
  }
  return bytes;
}

}  // namespace ganglion::nic
