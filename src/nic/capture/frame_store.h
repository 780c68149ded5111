#pragma once

#include <string>
#include <vector>

#include "nic/frame.h"

namespace ganglion::nic {

// A capture held in memory.
class FrameStore {
 public:
  void add(const Frame& frame);
  size_t size() const { return entries_.size(); }
  // Views in the order of their times, valid until the next add().
  std::vector<Frame> frames() const;
  // The content of a pcap file. All frames must share one link type.
  std::string to_pcap() const;

 private:
  struct Entry {
    Frame frame;
    size_t offset;
    size_t size;
  };

  std::vector<uint8_t> bytes_;
  std::vector<Entry> entries_;
};

}  // namespace ganglion::nic
