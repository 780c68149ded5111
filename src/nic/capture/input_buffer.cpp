#include "nic/capture/input_buffer.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>

namespace ganglion::nic {
namespace {

constexpr size_t kReadSize = size_t{256} << 10;

}  // namespace

void InputBuffer::Closer::operator()(gzFile_s* file) const { gzclose(file); }

Result<InputBuffer> InputBuffer::open(const std::string& path) {
  const int descriptor = path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                     : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return errno_failure("cannot open");
  InputBuffer input;
  input.file_.reset(gzdopen(descriptor, "rb"));
  if (!input.file_) {
    close(descriptor);
    return failure(Code::kSystem, "out of memory");
  }
  input.buffer_.resize(kReadSize);
  return input;
}

Status InputBuffer::fill(size_t count) {
  if (end_ - begin_ >= count) return {};
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= begin_;
  begin_ = 0;
  buffer_.resize(std::max(buffer_.size(), count));
  while (end_ < count && damage_.empty()) {
    const int got =
        gzread(file_.get(), &buffer_[end_], static_cast<unsigned>(buffer_.size() - end_));
    if (got > 0) {
      end_ += static_cast<size_t>(got);
      continue;
    }
    int error = Z_OK;
    gzerror(file_.get(), &error);
    if (error == Z_ERRNO) return errno_failure("cannot read");
    if (error == Z_OK) break;
    damage_ = error == Z_BUF_ERROR ? "the gzip stream is truncated" : "the gzip stream is corrupt";
  }
  return {};
}

}  // namespace ganglion::nic
