#include <algorithm>
#include <vector>

#include "nic/capture/format.h"

namespace ganglion::nic {
namespace {

constexpr uint32_t kSectionBlock = 0x0a0d0d0a;
constexpr uint32_t kInterfaceBlock = 1;
constexpr uint32_t kObsoletePacketBlock = 2;
constexpr uint32_t kSimplePacketBlock = 3;
constexpr uint32_t kEnhancedPacketBlock = 6;
constexpr uint32_t kByteOrderMagic = 0x1a2b3c4d;
constexpr uint16_t kResolutionOption = 9;
constexpr uint16_t kTimeOffsetOption = 14;
constexpr size_t kBlockOverhead = 12;
constexpr size_t kMaxInterfaces = 65536;

__extension__ using Wide = __int128;

struct Interface {
  LinkType link = LinkType::kEthernet;
  uint32_t snap_length = 0;
  Wide ticks_per_second = 1'000'000;
  int64_t offset_seconds = 0;

  int64_t to_ns(uint64_t ticks) const {
    const Wide ns = Wide{ticks} * kSecond / ticks_per_second + Wide{offset_seconds} * kSecond;
    return static_cast<int64_t>(std::clamp<Wide>(ns, 0, INT64_MAX / 2));
  }
};

// The top bit of the option chooses powers of 2 over powers of 10.
Wide ticks_per_second(uint8_t resolution) {
  const int exponent = resolution & 0x7f;
  if ((resolution & 0x80) != 0) return Wide{1} << std::min(exponent, 100);
  Wide ticks = 1;
  for (int i = 0; i < std::min(exponent, 30); ++i) ticks *= 10;
  return ticks;
}

class PcapngFormat final : public CaptureFormat {
 public:
  size_t header_size() const override { return kBlockOverhead; }

  Result<size_t> record_size(Bytes header) override {
    if (load32(header.data()) == kSectionBlock) {
      big_endian_ = load_be32(&header[8]) == kByteOrderMagic;
      if (load32(&header[8]) != kByteOrderMagic) return invalid("a section has no byte-order mark");
    }
    const size_t size = load32(&header[4]);
    if (size < kBlockOverhead || size % 4 != 0 || size > kMaxRecordBytes) {
      return invalid("a block claims to be {} bytes long", size);
    }
    return size;
  }

  Result<std::optional<Frame>> decode(Bytes record) override {
    if (load32(&record[record.size() - 4]) != record.size()) {
      return invalid("a block's two lengths differ");
    }
    const Bytes body = record.subspan(8, record.size() - kBlockOverhead);
    switch (const uint32_t type = load32(record.data())) {
      case kSectionBlock:
        GANGLION_TRY(start_section(body));
        break;
      case kInterfaceBlock:
        GANGLION_TRY(add_interface(body));
        break;
      case kSimplePacketBlock:
        return simple_packet(body);
      case kObsoletePacketBlock:
      case kEnhancedPacketBlock:
        return timed_packet(body, type == kObsoletePacketBlock);
      default:
        break;
    }
    return std::optional<Frame>();
  }

 private:
  Status start_section(Bytes body) {
    if (body.size() < 16) return invalid("a section header is too short");
    if (const uint16_t version = load16(&body[4]); version != 1) {
      return failure(Code::kUnsupported, "pcapng version {} is not supported", version);
    }
    interfaces_.clear();
    return {};
  }

  Status add_interface(Bytes body) {
    if (body.size() < 8) return invalid("an interface description is too short");
    if (interfaces_.size() == kMaxInterfaces) {
      return invalid("a section has more than {} interfaces", kMaxInterfaces);
    }
    Interface interface { static_cast<LinkType>(load16(body.data())), load32(&body[4]) };
    for (Bytes options = after(body, 8); options.size() >= 4;) {
      const uint16_t code = load16(options.data());
      const size_t size = load16(&options[2]);
      if (code == 0 || size + 4 > options.size()) break;
      if (code == kResolutionOption && size == 1) {
        interface.ticks_per_second = ticks_per_second(options[4]);
      } else if (code == kTimeOffsetOption && size == 8) {
        interface.offset_seconds = big_endian_ ? static_cast<int64_t>(load_be64(&options[4]))
                                               : load_native<int64_t>(&options[4]);
      }
      options = after(options, 4 + (size + 3) / 4 * 4);
    }
    interfaces_.push_back(interface);
    return {};
  }

  // This block has no time of its own, so it takes the previous packet's.
  Result<std::optional<Frame>> simple_packet(Bytes body) const {
    if (body.size() < 4 || interfaces_.empty()) return invalid("a packet has no interface");
    const Interface& interface = interfaces_.front();
    const uint32_t wire_length = load32(body.data());
    size_t captured = std::min<size_t>(wire_length, body.size() - 4);
    if (interface.snap_length != 0) captured = std::min<size_t>(captured, interface.snap_length);
    return std::optional(Frame{body.subspan(4, captured), time_ns_, wire_length, interface.link});
  }

  Result<std::optional<Frame>> timed_packet(Bytes body, bool short_id) {
    if (body.size() < 20 || load32(&body[12]) > body.size() - 20) {
      return invalid("a packet is longer than its block");
    }
    const uint32_t id = short_id ? load16(body.data()) : load32(body.data());
    if (id >= interfaces_.size()) return invalid("a packet names undeclared interface {}", id);
    const uint32_t captured = load32(&body[12]);
    time_ns_ = interfaces_[id].to_ns(uint64_t{load32(&body[4])} << 32 | load32(&body[8]));
    return std::optional(Frame{body.subspan(20, captured), time_ns_,
                               std::max(load32(&body[16]), captured), interfaces_[id].link});
  }

  std::vector<Interface> interfaces_;
  int64_t time_ns_ = 0;
};

}  // namespace

std::unique_ptr<CaptureFormat> recognise_pcapng(Bytes magic) {
  if (load_be32(magic.data()) != kSectionBlock) return nullptr;
  return std::make_unique<PcapngFormat>();
}

}  // namespace ganglion::nic
