#include "base/file.h"

#include <array>
#include <cstdio>
#include <memory>

#include "base/text.h"

namespace ganglion {

Result<std::string> read_file(const std::string& path, size_t max_bytes) {
  const auto close = [](FILE* file) { std::fclose(file); };
  const std::unique_ptr<FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  if (!file) return errno_failure("cannot open " + path);
  std::string content;
  std::array<char, 1 << 16> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    if (content.size() + count > max_bytes) {
      return invalid("{} is larger than the limit of {} bytes", path, with_commas(max_bytes));
    }
    content.append(block.data(), count);
  }
  if (std::ferror(file.get()) != 0) return errno_failure("cannot read " + path);
  return content;
}

Result<std::string> read_secret(const std::string& path) {
  GANGLION_ASSIGN(const std::string content, read_file(path, 64 << 10));
  const size_t start = content.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  const std::string_view secret = trimmed(std::string_view(content).substr(start));
  if (secret.empty()) return invalid("{} is empty", path);
  return std::string(secret);
}

}  // namespace ganglion
