#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/descriptor.h"
#include "base/status.h"

namespace ganglion {

// Writes all of `bytes`. `path` names the file in an error.
Status write_all(const Descriptor& file, std::span<const uint8_t> bytes, const std::string& path);

// A file that appears at its path whole or not at all. Until commit(), whatever was at the path
// is untouched, and the draft is removed when this is destroyed. A draft that a killed process
// left behind is reused by the next writer.
class AtomicFile {
 public:
  // Fails if another writer holds the same path.
  static Result<AtomicFile> create(const std::string& path);
  AtomicFile(AtomicFile&&) noexcept = default;
  ~AtomicFile();

  Status write(std::span<const uint8_t> bytes) { return write_all(file_, bytes, path_); }
  // Where the bytes written so far can be read.
  std::string draft_path() const { return path_ + ".draft"; }
  // Flushes to disk and renames. Call it once.
  Status commit();

 private:
  AtomicFile() = default;

  std::string path_;
  Descriptor file_;
};

}  // namespace ganglion
