#pragma once

#include <memory>
#include <optional>

#include "base/status.h"
#include "nic/frame.h"

namespace ganglion::nic {

// A capture format as a sequence of records, each of which tells its size in its first bytes.
class CaptureFormat {
 public:
  static constexpr size_t kMaxRecordBytes = size_t{16} << 20;

  virtual ~CaptureFormat() = default;

  // How many bytes record_size() needs to see.
  virtual size_t header_size() const = 0;
  // At least header_size() and at most kMaxRecordBytes.
  virtual Result<size_t> record_size(Bytes header) = 0;
  // The frame in a whole record, if it is of a kind that holds one.
  virtual Result<std::optional<Frame>> decode(Bytes record) = 0;

 protected:
  uint16_t load16(const uint8_t* at) const {
    return big_endian_ ? load_be16(at) : load_native<uint16_t>(at);
  }
  uint32_t load32(const uint8_t* at) const {
    return big_endian_ ? load_be32(at) : load_native<uint32_t>(at);
  }

  bool big_endian_ = false;
};

// Each returns null unless the file's first four bytes are its format's.
std::unique_ptr<CaptureFormat> recognise_pcap(Bytes magic);
std::unique_ptr<CaptureFormat> recognise_pcapng(Bytes magic);

}  // namespace ganglion::nic
