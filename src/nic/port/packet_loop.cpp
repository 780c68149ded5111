#include "nic/port/packet_loop.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include <algorithm>
#include <thread>

#include "base/descriptor.h"
#include "base/stopwatch.h"
#include "nic/port/cpus.h"

namespace ganglion::nic {
namespace {

Result<std::unique_ptr<PacketLoop>> started(std::vector<PacketLoop::Thread> threads,
                                            const LoopOptions& options) {
  GANGLION_ASSIGN(auto loop, PacketLoop::create(std::move(threads), options));
  loop->start();
  return loop;
}

}  // namespace

class PacketLoop::Runner {
 public:
  Runner(Thread work, const LoopOptions& options, Descriptor alarm)
      : work_(std::move(work)), options_(options), alarm_(std::move(alarm)) {
    std::vector<int> descriptors = work_.descriptors;
    descriptors.push_back(alarm_.get());
    for (const Input& input : work_.inputs) {
      const std::vector<int> own = input.queue->descriptors();
      if (own.empty()) sleep_ns_ = options.nap_us * 1000;
      descriptors.insert(descriptors.end(), own.begin(), own.end());
    }
    for (const int descriptor : descriptors) watched_.push_back({descriptor, POLLIN, 0});
  }

  void start(std::optional<int> cpu) {
    thread_ = std::thread([this, cpu] {
      status_ = run(cpu);
      ended_ = true;
    });
  }

  void wake() const { eventfd_write(alarm_.get(), 1); }
  bool has_ended() const { return ended_; }

  void ask_to_stop() {
    stopping_ = true;
    wake();
  }

  Status join() {
    if (thread_.joinable()) thread_.join();
    return status_;
  }

 private:
  Status run(std::optional<int> cpu) {
    pthread_setname_np(pthread_self(), "packets");
    prctl(PR_SET_TIMERSLACK, 1000UL);  // The default adds 50 us to a nap.
    if (cpu) GANGLION_TRY(run_on({*cpu}));
    Stopwatch idle;
    bool was_busy = false;
    while (!stopping_.load(std::memory_order_relaxed)) {
      GANGLION_ASSIGN(const bool had_work, round());
      if (an_input_has_ended()) return {};
      if (was_busy && !had_work) idle = {};
      was_busy = had_work;
      if (!had_work) GANGLION_TRY(rest(idle.seconds()));
    }
    // Bounded, since under a flood the rings never run dry.
    for (const Stopwatch draining; draining.seconds() < kDrainSeconds;) {
      GANGLION_ASSIGN(const bool had_work, round());
      if (!had_work) break;
    }
    return {};
  }

  Result<bool> round() {
    bool had_work = false;
    for (const Input& input : work_.inputs) {
      GANGLION_ASSIGN(const auto frames, input.queue->receive());
      if (frames.empty()) continue;
      input.see(frames);
      had_work = true;
    }
    return (work_.tend && work_.tend()) || had_work;
  }

  bool an_input_has_ended() const {
    return std::any_of(work_.inputs.begin(), work_.inputs.end(),
                       [](const Input& input) { return input.queue->has_ended(); });
  }

  Status rest(double idle_seconds) {
    bool has_error = false;
    if (options_.spin_us >= 0 && idle_seconds * 1e6 >= static_cast<double>(options_.spin_us)) {
      const timespec timeout{0, std::min(sleep_ns_, kTickNs)};
      ppoll(watched_.data(), watched_.size(), &timeout, nullptr);
      for (const pollfd& entry : watched_) {
        eventfd_t wakes = 0;
        if (entry.fd == alarm_.get() && entry.revents != 0) eventfd_read(entry.fd, &wakes);
        has_error = has_error || (entry.revents & POLLERR) != 0;
      }
    }
    if (!has_error && checked_.seconds() * kSecond < kTickNs) return {};
    checked_ = {};
    for (const Input& input : work_.inputs) GANGLION_TRY(input.queue->check());
    return {};
  }

  static constexpr double kDrainSeconds = 0.1;

  Thread work_;
  LoopOptions options_;
  Descriptor alarm_;
  std::vector<pollfd> watched_;
  int64_t sleep_ns_ = kTickNs;
  Stopwatch checked_;
  std::thread thread_;
  Status status_;  // The thread's own until it is joined.
  std::atomic<bool> stopping_{false};
  std::atomic<bool> ended_{false};
};

PacketLoop::PacketLoop() = default;

PacketLoop::~PacketLoop() { (void)stop(); }

Result<std::unique_ptr<PacketLoop>> PacketLoop::create(std::vector<Thread> threads,
                                                       const LoopOptions& options) {
  std::unique_ptr<PacketLoop> loop(new PacketLoop);
  for (Thread& thread : threads) {
    Descriptor alarm(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!alarm.valid()) return errno_failure("cannot create an eventfd");
    loop->runners_.push_back(
        std::make_unique<Runner>(std::move(thread), options, std::move(alarm)));
  }
  loop->cpus_ = options.cpus;
  return loop;
}

void PacketLoop::start() {
  for (size_t index = 0; index < runners_.size(); ++index) {
    runners_[index]->start(cpus_.empty() ? std::nullopt
                                         : std::optional(cpus_[index % cpus_.size()]));
  }
}

void PacketLoop::wake() {
  for (const auto& runner : runners_) runner->wake();
}

bool PacketLoop::has_ended() const {
  return std::any_of(runners_.begin(), runners_.end(),
                     [](const auto& runner) { return runner->has_ended(); });
}

Status PacketLoop::stop() {
  for (const auto& runner : runners_) runner->ask_to_stop();
  Status first;
  for (const auto& runner : runners_) {
    Status status = runner->join();
    if (first.ok()) first = std::move(status);
  }
  return first;
}

Result<std::unique_ptr<PacketLoop>> start_tap(Port& port, const LoopOptions& options,
                                              const TapHook& see) {
  std::vector<PacketLoop::Thread> threads(port.queue_count());
  for (size_t index = 0; index < threads.size(); ++index) {
    threads[index].inputs.push_back(
        {&port.queue(index), [see, index](std::span<const Frame> frames) { see(index, frames); }});
  }
  return started(std::move(threads), options);
}

Result<std::unique_ptr<PacketLoop>> start_wire(Port& first, Port& second,
                                               const LoopOptions& options, const WireHook& judge) {
  if (first.queue_count() != second.queue_count()) {
    return invalid("the two ports of a wire need the same number of queues");
  }
  if (first.interface() && second.interface() &&
      first.interface()->index == second.interface()->index) {
    return invalid("a wire needs two interfaces, not {} twice", first.interface()->name);
  }
  std::vector<PacketLoop::Thread> threads(first.queue_count());
  for (size_t index = 0; index < threads.size(); ++index) {
    const std::array ends{&first.queue(index), &second.queue(index)};
    for (const size_t side : {0, 1}) {
      const auto pass_on = [judge, index, side, ends](std::span<const Frame> frames) {
        std::array<Verdict, kMaxBurst> all{};
        const auto verdicts = std::span(all).first(frames.size());
        judge(index, side, frames, verdicts);
        ends[1 - side]->forward(*ends[side], verdicts);
      };
      threads[index].inputs.push_back({ends[side], pass_on});
    }
  }
  return started(std::move(threads), options);
}

}  // namespace ganglion::nic
