#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"

namespace ganglion {

void Unmapper::operator()(uint8_t* address) const { munmap(address, size); }

Result<MappedFile> MappedFile::open(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info {};
  if (!file.valid() || fstat(file.get(), &info) != 0) return errno_failure("cannot open " + path);
  if (!S_ISREG(info.st_mode)) return invalid("{} is not a regular file", path);
  MappedFile mapped;
  const auto size = static_cast<size_t>(info.st_size);
  if (size == 0) return mapped;
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) return errno_failure("cannot map " + path);
  mapped.data_ = {static_cast<uint8_t*>(address), Unmapper{size}};
  mapped.file_ = std::move(file);
  return mapped;
}

void MappedFile::evict(std::span<const uint8_t> part) const {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const auto offset = static_cast<size_t>(part.data() - data_.get());
  madvise(data_.get() + offset - offset % page, part.size() + offset % page, MADV_DONTNEED);
}

void MappedFile::copy(std::span<const uint8_t> part, uint8_t* out) const {
  if (pread(file_.get(), out, part.size(), part.data() - data_.get()) != std::ssize(part))
    std::copy(part.begin(), part.end(), out);
}

Result<PageBuffer> PageBuffer::allocate(size_t bytes, Pages pages) {
  bytes = std::max<size_t>(bytes, 1);
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) {
    return failure(Code::kSystem, "cannot reserve {} of memory",
                   with_si_prefix(static_cast<double>(bytes), "B"));
  }
  if (pages == Pages::kHuge) madvise(address, bytes, MADV_HUGEPAGE);  // Only a hint.
  PageBuffer buffer;
  buffer.data_ = {static_cast<uint8_t*>(address), Unmapper{bytes}};
  return buffer;
}

}  // namespace ganglion
