#pragma once

#include <array>
#include <atomic>
#include <span>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "nic/frame.h"

namespace ganglion::nic {

constexpr size_t kMaxBurst = 128;

// Every packet that reaches a port is received, or lost for one of the first four reasons. Every
// packet that is given to it is sent, or lost for one of the last four.
enum class Loss : uint8_t {
  kDeviceFull,
  kDamaged,
  kRingFull,
  kNoBuffer,
  kVerdict,   // Received, and then dropped on purpose by a wire.
  kCutShort,  // Only the start of the packet was captured.
  kTooLong,
  kSendRingFull,
  kSendFailed,
};
constexpr size_t kLossCount = 9;
std::string_view name(Loss loss);

struct PortCounters {
  uint64_t received = 0;
  uint64_t received_bytes = 0;
  uint64_t sent = 0;
  uint64_t sent_bytes = 0;
  std::array<uint64_t, kLossCount> losses{};

  uint64_t& lost(Loss loss) { return losses[static_cast<size_t>(loss)]; }
  uint64_t lost(Loss loss) const { return losses[static_cast<size_t>(loss)]; }
  uint64_t lost_receiving() const;
  uint64_t lost_sending() const;
};

enum class Verdict : uint8_t { kPass, kDrop };

// One receive ring and one send ring of a port, for one thread at a time. No call blocks.
class Queue {
 public:
  virtual ~Queue() = default;

  // Up to kMaxBurst frames, valid until the next call.
  Result<std::span<const Frame>> receive();
  // Copies the frames out. What cannot go now is counted as lost.
  void send(std::span<const Frame> frames);
  // Sends on the burst that `from` received last, with one verdict for each frame. The frames are
  // no longer valid afterwards, because their buffers may be handed over instead of copied.
  void forward(Queue& from, std::span<const Verdict> verdicts);

  // Readable when there are frames. Empty if the queue can only be polled.
  virtual std::vector<int> descriptors() const { return {}; }
  // No frame will ever come again.
  virtual bool has_ended() const { return false; }
  // For an idle moment: clears a passing error, and fails if the device is gone.
  virtual Status check() { return {}; }

  // Any thread may call this.
  void add_counts_to(PortCounters& total) const;

 protected:
  // A `longest_frame` of 0 means that it cannot send. Only a file takes the start of a frame.
  explicit Queue(size_t longest_frame, bool takes_cut_frames = false)
      : longest_frame_(longest_frame), takes_cut_frames_(takes_cut_frames) {}

  virtual Result<std::span<const Frame>> fetch() = 0;
  // Gets up to kMaxBurst frames that are fit to send, and counts each as sent or lost.
  // If `origin` is not null, they lie in the burst that it fetched last.
  virtual void transmit(std::span<const Frame* const> frames, Queue* origin) = 0;

  void count_sent(uint64_t packets, uint64_t bytes);
  void count_lost(Loss loss, uint64_t packets = 1);

 private:
  // With one writer, a plain load and store do for an atomic addition.
  class Count {
   public:
    void add(uint64_t amount) { value_.store(get() + amount, std::memory_order_relaxed); }
    uint64_t get() const { return value_.load(std::memory_order_relaxed); }

   private:
    std::atomic<uint64_t> value_{0};
  };

  // No verdicts means that all pass.
  void send_burst(std::span<const Frame> frames, std::span<const Verdict> verdicts, Queue* origin);

  size_t longest_frame_;
  bool takes_cut_frames_;
  std::span<const Frame> burst_;
  Count received_;
  Count received_bytes_;
  Count sent_;
  Count sent_bytes_;
  std::array<Count, kLossCount> losses_;
};

// The wall clock, for frames that come without a time.
int64_t unix_time_ns();

}  // namespace ganglion::nic
