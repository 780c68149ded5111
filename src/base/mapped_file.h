#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/descriptor.h"
#include "base/status.h"

namespace ganglion {

struct Unmapper {
  size_t size;
  void operator()(uint8_t* address) const;
};

// A regular file mapped read-only. Its bytes keep their address when this is moved.
class MappedFile {
 public:
  static Result<MappedFile> open(const std::string& path);

  std::span<const uint8_t> bytes() const { return {data_.get(), data_.get_deleter().size}; }
  // Stops counting `part` of bytes() as this process's memory. It stays readable.
  void evict(std::span<const uint8_t> part) const;
  // Copies `part` of bytes() without making it, and its neighbours, this process's memory.
  void copy(std::span<const uint8_t> part, uint8_t* out) const;

 private:
  Descriptor file_;
  std::unique_ptr<uint8_t, Unmapper> data_{nullptr, Unmapper{0}};
};

// Zeroed memory that costs nothing until it is touched.
class PageBuffer {
 public:
  enum class Pages : uint8_t { kSmall, kHuge };  // Huge pages suit memory that is used in full.

  static Result<PageBuffer> allocate(size_t bytes, Pages pages);

  template <typename T = uint8_t>
  T* data() const {
    return reinterpret_cast<T*>(data_.get());
  }

 private:
  std::unique_ptr<uint8_t, Unmapper> data_{nullptr, Unmapper{0}};
};

}  // namespace ganglion
