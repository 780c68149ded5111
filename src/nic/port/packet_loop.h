#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "nic/port/port.h"

namespace ganglion::nic {

struct LoopOptions {
  // Thread i is pinned to cpus[i % size]. With none, the kernel places the threads.
  std::vector<int> cpus;
  // A thread polls for this long after its last packet, and then sleeps. Negative means never.
  int64_t spin_us = 200;
  // DPDK cannot wake a sleeping thread, so its queues are looked at this often.
  int64_t nap_us = 100;
};

// Threads that poll queues and hand their bursts to callbacks. The callbacks of one thread never
// overlap. They must not block or throw, and the frames are valid only until they return.
class PacketLoop {
 public:
  static constexpr int64_t kTickNs = kSecond / 10;

  struct Input {
    Queue* queue;
    std::function<void(std::span<const Frame>)> see;
  };
  struct Thread {
    std::vector<Input> inputs;
    // If set, is called after each round of the inputs, after wake(), and every kTickNs when
    // idle. Returns whether it had work.
    std::function<bool()> tend;
    std::vector<int> descriptors;  // More that end a sleep by being readable.
  };

  static Result<std::unique_ptr<PacketLoop>> create(std::vector<Thread> threads,
                                                    const LoopOptions& options);
  ~PacketLoop();

  // Call it once.
  void start();
  // Ends the threads' sleep. Any thread may call it.
  void wake();
  // Whether a thread has stopped by itself: it failed, or a capture file that it read ended.
  bool has_ended() const;
  // Hands over what is still in the rings, and joins the threads. Returns the first failure.
  Status stop();

 private:
  class Runner;
  PacketLoop();

  std::vector<int> cpus_;
  std::vector<std::unique_ptr<Runner>> runners_;
};

// A thread for each of the port's queues, which only listens.
using TapHook = std::function<void(size_t queue, std::span<const Frame> frames)>;
Result<std::unique_ptr<PacketLoop>> start_tap(Port& port, const LoopOptions& options,
                                              const TapHook& see);

// Sends what each port receives out of the other, with a thread for each pair of queues. `side` is
// 0 for frames from `first`. The verdicts start as kPass.
using WireHook = std::function<void(size_t queue, size_t side, std::span<const Frame> frames,
                                    std::span<Verdict> verdicts)>;
Result<std::unique_ptr<PacketLoop>> start_wire(Port& first, Port& second,
                                               const LoopOptions& options, const WireHook& judge);

}  // namespace ganglion::nic
