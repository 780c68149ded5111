#include <algorithm>

#include "nic/capture/format.h"

namespace ganglion::nic {
namespace {

constexpr uint32_t kMicrosecondMagic = 0xa1b2c3d4;
constexpr uint32_t kNanosecondMagic = 0xa1b23c4d;
constexpr size_t kFileHeaderSize = 24;
constexpr size_t kRecordHeaderSize = 16;

class PcapFormat final : public CaptureFormat {
 public:
  PcapFormat(bool big_endian, int64_t tick_ns) : tick_ns_(tick_ns) { big_endian_ = big_endian; }

  size_t header_size() const override { return link_ ? kRecordHeaderSize : kFileHeaderSize; }

  Result<size_t> record_size(Bytes header) override {
    if (!link_) return kFileHeaderSize;
    const size_t size = kRecordHeaderSize + load32(&header[8]);
    if (size > kMaxRecordBytes) return invalid("a packet claims to be {} bytes long", size);
    return size;
  }

  Result<std::optional<Frame>> decode(Bytes record) override {
    if (!link_) {
      if (const uint16_t version = load16(&record[4]); version != 2) {
        return failure(Code::kUnsupported, "pcap version {} is not supported", version);
      }
      link_ = static_cast<LinkType>(load32(&record[20]) & 0xffff);
      return std::optional<Frame>();
    }
    const int64_t time = load32(record.data()) * kSecond + load32(&record[4]) * tick_ns_;
    return std::optional(Frame{record.subspan(kRecordHeaderSize), time,
                               std::max(load32(&record[12]), load32(&record[8])), *link_});
  }

 private:
  int64_t tick_ns_;
  std::optional<LinkType> link_;  // Known once the file header is read.
};

}  // namespace

std::unique_ptr<CaptureFormat> recognise_pcap(Bytes magic) {
  for (const bool big_endian : {false, true}) {
    const uint32_t value =
        big_endian ? load_be32(magic.data()) : load_native<uint32_t>(magic.data());
    if (value == kMicrosecondMagic) return std::make_unique<PcapFormat>(big_endian, 1000);
    if (value == kNanosecondMagic) return std::make_unique<PcapFormat>(big_endian, 1);
  }
  return nullptr;
}

}  // namespace ganglion::nic
