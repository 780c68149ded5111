#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace ganglion::nic {

// The kernel's files, or a copy of them below another root. Paths start with a slash. Reading
// something that is absent gives an empty answer, since most attributes are optional.
class Sysfs {
 public:
  explicit Sysfs(std::string root = "") : root_(std::move(root)) {}

  std::string full(const std::string& path) const { return root_ + path; }
  bool has(const std::string& path) const;
  // Without the space around it.
  std::string text(const std::string& path) const;
  // Decimal, or hexadecimal after 0x. Words after the number are ignored.
  std::optional<int64_t> number(const std::string& path) const;
  // Where a symbolic link leads, as it is written.
  std::string link(const std::string& path) const;
  // The last part of that.
  std::string link_name(const std::string& path) const;
  // The names in a folder that start with `prefix`, with the shorter first.
  std::vector<std::string> list(const std::string& path, std::string_view prefix = "") const;
  Status write(const std::string& path, const std::string& text) const;

 private:
  std::string root_;
};

// With less than this in free huge pages, DPDK is run on ordinary memory.
constexpr uint64_t kDpdkHugeBytes = uint64_t{128} << 20;
uint64_t free_huge_bytes(const Sysfs& sysfs);

}  // namespace ganglion::nic
