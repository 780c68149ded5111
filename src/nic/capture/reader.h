#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "nic/capture/format.h"
#include "nic/capture/input_buffer.h"

namespace ganglion::nic {

// Streams a pcap or pcapng file, plain or gzip. libpcap is not used because it refuses pcapng files
// whose interfaces differ in link type.
class CaptureReader {
 public:
  // "-" is standard input.
  static Result<CaptureReader> open(const std::string& path);

  // The next frames, valid until the next call. Empty at the end of the capture, which damage also
  // brings about: see warning(). A corrupt record before any packet is an error.
  Result<std::span<const Frame>> read();

  // Says where and why the capture ended early; empty if it was whole.
  const std::string& warning() const { return warning_; }

 private:
  CaptureReader(std::string name, InputBuffer input, std::unique_ptr<CaptureFormat> format);

  // Decodes whole records from the window, and returns how many bytes the next one needs.
  Result<size_t> decode_window();
  Status stop(const std::string& cause, bool fatal);

  std::string name_;
  InputBuffer input_;
  std::unique_ptr<CaptureFormat> format_;
  std::vector<Frame> frames_;
  uint64_t records_ = 0;
  uint64_t packets_ = 0;
  bool ended_ = false;
  std::string warning_;
};

}  // namespace ganglion::nic
