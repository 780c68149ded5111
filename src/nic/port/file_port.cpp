#include <fcntl.h>

#include <algorithm>

#include "base/atomic_file.h"
#include "nic/capture/reader.h"
#include "nic/device/netlink.h"
#include "nic/port/back_ends.h"

namespace ganglion::nic {
namespace {

// Gives the frames as fast as they are asked for, with the times in the file.
class ReadingQueue final : public Queue {
 public:
  explicit ReadingQueue(CaptureReader reader) : Queue(0), reader_(std::move(reader)) {}

  bool has_ended() const override { return ended_; }
  std::string warning() const { return ended_ ? reader_.warning() : ""; }

 private:
  Result<std::span<const Frame>> fetch() override {
    if (waiting_.empty() && !ended_) {
      GANGLION_ASSIGN(waiting_, reader_.read());
      ended_ = waiting_.empty();
    }
    const auto burst = waiting_.first(std::min(waiting_.size(), kMaxBurst));
    waiting_ = waiting_.subspan(burst.size());
    return burst;
  }

  void transmit(std::span<const Frame* const> /*frames*/, Queue* /*origin*/) override {}

  CaptureReader reader_;
  std::span<const Frame> waiting_;
  std::atomic<bool> ended_{false};  // Once it is set, the reader no longer changes.
};

class ReadingPort final : public Port {
 public:
  explicit ReadingPort(CaptureReader reader) {
    method_ = "capture file";
    is_live_ = false;
    queues_.push_back(std::make_unique<ReadingQueue>(std::move(reader)));
  }

  std::vector<std::string> warnings() const override {
    std::string warning = static_cast<const ReadingQueue&>(*queues_.front()).warning();
    if (warning.empty()) return {};
    return {std::move(warning)};
  }
};

constexpr uint32_t kSnapLength = 262144;

class WritingQueue final : public Queue {
 public:
  WritingQueue(Descriptor file, std::string path)
      : Queue(kSnapLength, /*takes_cut_frames=*/true),
        file_(std::move(file)),
        path_(std::move(path)) {}

  // Nothing to wait for, and no need to poll.
  std::vector<int> descriptors() const override { return {-1}; }

 private:
  // The place where a write's failure can be reported.
  Result<std::span<const Frame>> fetch() override {
    GANGLION_TRY(failure_);
    return std::span<const Frame>();
  }

  void transmit(std::span<const Frame* const> frames, Queue* /*origin*/) override {
    records_.clear();
    uint64_t bytes = 0;
    for (const Frame* frame : frames) {
      const auto size = static_cast<uint32_t>(frame->bytes.size());
      const std::array header{static_cast<uint32_t>(frame->time_ns / kSecond),
                              static_cast<uint32_t>(frame->time_ns % kSecond), size,
                              std::max(size, frame->wire_length)};
      for (const Bytes part : {bytes_of(header), frame->bytes}) {
        records_.insert(records_.end(), part.begin(), part.end());
      }
      bytes += header.back();
    }
    if (failure_.ok()) failure_ = write_all(file_, records_, path_);
    if (failure_.ok()) {
      count_sent(frames.size(), bytes);
    } else {
      count_lost(Loss::kSendFailed, frames.size());
    }
  }

  Descriptor file_;
  std::string path_;
  std::vector<uint8_t> records_;
  Status failure_;
};

class WritingPort final : public Port {
 public:
  WritingPort(Descriptor file, const std::string& path) {
    method_ = "capture file";
    is_live_ = false;
    queues_.push_back(std::make_unique<WritingQueue>(std::move(file), path));
  }
};

}  // namespace

OpenedPort open_file_port(const std::string& path, const PortOptions& /*options*/) {
  GANGLION_ASSIGN(CaptureReader reader, CaptureReader::open(path));
  return {std::make_unique<ReadingPort>(std::move(reader))};
}

OpenedPort open_write_port(const std::string& path, const PortOptions& /*options*/) {
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file.valid()) return errno_failure("cannot create the file");
  // Nanosecond pcap, version 2.4, of Ethernet frames.
  constexpr std::array<uint32_t, 6> kHeader{0xa1b23c4d, 4 << 16 | 2, 0, 0, kSnapLength, 1};
  GANGLION_TRY(write_all(file, bytes_of(kHeader), path));
  return {std::make_unique<WritingPort>(std::move(file), path)};
}

}  // namespace ganglion::nic
