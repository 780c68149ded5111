#include "nic/capture/frame_store.h"

#include <algorithm>

namespace ganglion::nic {

void FrameStore::add(const Frame& frame) {
  entries_.push_back({frame, bytes_.size(), frame.bytes.size()});
  bytes_.insert(bytes_.end(), frame.bytes.begin(), frame.bytes.end());
}

std::vector<Frame> FrameStore::frames() const {
  std::vector<Frame> views;
  views.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    views.push_back(entry.frame);
    views.back().bytes = Bytes(bytes_).subspan(entry.offset, entry.size);
  }
  std::stable_sort(views.begin(), views.end(),
                   [](const Frame& a, const Frame& b) { return a.time_ns < b.time_ns; });
  return views;
}

std::string FrameStore::to_pcap() const {
  std::string file;
  const auto put = [&file](auto... values) {
    for (const uint32_t word : {static_cast<uint32_t>(values)...}) {
      file.append(reinterpret_cast<const char*>(&word), sizeof word);
    }
  };
  constexpr uint32_t kNanosecondMagic = 0xa1b23c4d;
  constexpr uint32_t kVersion = 2 | 4 << 16;
  constexpr uint32_t kSnapLength = 262144;
  put(kNanosecondMagic, kVersion, 0, 0, kSnapLength,
      entries_.empty() ? LinkType::kEthernet : entries_.front().frame.link);
  for (const Frame& frame : frames()) {
    put(frame.time_ns / kSecond, frame.time_ns % kSecond, frame.bytes.size(), frame.wire_length);
    file.append(frame.bytes.begin(), frame.bytes.end());
  }
  return file;
}

}  // namespace ganglion::nic
