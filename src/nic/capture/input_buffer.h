#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "nic/bytes.h"

struct gzFile_s;

namespace ganglion::nic {

// A sliding window over a file or pipe, which is decompressed if it is gzip.
class InputBuffer {
 public:
  // "-" is standard input.
  static Result<InputBuffer> open(const std::string& path);

  Bytes window() const { return Bytes(buffer_).subspan(begin_, end_ - begin_); }
  void consume(size_t count) { begin_ += count; }

  // Reads until the window holds `count` bytes or the input ends. Earlier views become invalid.
  Status fill(size_t count);
  // Why compressed input ended early; empty if it did not.
  const std::string& damage() const { return damage_; }

 private:
  struct Closer {
    void operator()(gzFile_s* file) const;
  };

  std::unique_ptr<gzFile_s, Closer> file_;
  std::vector<uint8_t> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  std::string damage_;
};

}  // namespace ganglion::nic
