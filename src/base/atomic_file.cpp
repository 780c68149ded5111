#include "base/atomic_file.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <cstdio>

namespace ganglion {

Status write_all(const Descriptor& file, std::span<const uint8_t> bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return errno_failure("cannot write " + path);
    if (written > 0) bytes = bytes.subspan(static_cast<size_t>(written));
  }
  return {};
}

Result<AtomicFile> AtomicFile::create(const std::string& path) {
  AtomicFile created;
  created.path_ = path;
  const std::string draft = created.draft_path();
  Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
  if (!file.valid()) return errno_failure("cannot create " + path);
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 || !file.is_at(draft)) {
    return failure(Code::kSystem, "another process is writing {}", path);
  }
  if (ftruncate(file.get(), 0) != 0) return errno_failure("cannot write " + path);
  created.file_ = std::move(file);
  return created;
}

AtomicFile::~AtomicFile() {
  if (file_.valid()) unlink(draft_path().c_str());
}

Status AtomicFile::commit() {
  if (fsync(file_.get()) != 0 || std::rename(draft_path().c_str(), path_.c_str()) != 0) {
    return errno_failure("cannot write " + path_);
  }
  file_ = Descriptor();
  return {};
}

}  // namespace ganglion
