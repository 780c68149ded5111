#include "rules/enforce/wire/wire_rules.h"

#include <poll.h>
#include <sys/inotify.h>

#include <thread>

#include "base/log.h"
#include "rules/enforce/wire/bypass.h"
#include "rules/enforce/wire/device_drops.h"
#include "rules/enforce/wire/table.h"

namespace ganglion::rules {
namespace {

// One port's rules.
class WireSide {
 public:
  WireSide(Place place, Descriptor alive, nic::Port& port, nic::FlowDevice* device)
      : place_(std::move(place)),
        alive_(std::move(alive)),
        port_(port),
        drops_(device),
        readers_(port.queue_count()),
        table_(std::make_shared<WireTable>(Book(), port.queue_count(), nullptr)) {}

  void judge(size_t queue, std::span<const nic::Frame> frames, std::span<nic::Verdict> verdicts) {
    Reader& reader = readers_[queue];
    if (reader.version != version_.load(std::memory_order_acquire)) {
      const std::lock_guard lock(mutex_);
      reader.table = table_;
      reader.version = version_;
    }
    reader.table->judge(queue, frames, verdicts, reader.answers);
    port_.queue(queue).send(reader.answers.frames());
    reader.answers.clear();
  }

  // From one thread, which alone replaces the table.
  Status refresh() {
    // First, so that the book is no older than the question.
    GANGLION_ASSIGN(std::string question, read_if_there(place_.file(".question")));
    GANGLION_ASSIGN(std::string text, read_if_there(place_.file(".rules")));
    if (text != book_text_) {
      GANGLION_ASSIGN(Book book, Book::parse(text));
      auto table =
          std::make_shared<const WireTable>(std::move(book), readers_.size(), table_.get());
      book_text_ = std::move(text);
      const std::lock_guard lock(mutex_);
      table_.swap(table);
      ++version_;
    }
    const Book& book = table_->book();
    drops_.follow(book);
    if (question == answered_) return {};
    std::string report = question;
    for (size_t index = 0; index < book.entries.size(); ++index) {
      const std::string& id = book.entries[index].id;
      Counters counters = table_->counters(index);
      drops_.add_counts(id, counters);
      report +=
          fmt::format("{} packets={} dropped={} known={:d} hardware={:d}\n", id, counters.packets,
                      counters.dropped, counters.is_known, counters.in_hardware);
    }
    GANGLION_TRY(replace_file(place_.file(".report"), report));
    answered_ = std::move(question);
    return {};
  }

 private:
  struct alignas(64) Reader {
    std::shared_ptr<const WireTable> table;
    uint64_t version = 0;
    WireChallenge::Answers answers;
  };

  Place place_;
  Descriptor alive_;
  nic::Port& port_;
  DeviceDrops drops_;
  std::vector<Reader> readers_;  // One for each queue's thread.
  std::mutex mutex_;             // Guards table_ against the readers.
  std::shared_ptr<const WireTable> table_;
  std::atomic<uint64_t> version_{1};
  std::string book_text_;
  std::string answered_;
};

class RunningWire final : public WireRules {
 public:
  RunningWire() = default;
  RunningWire(const RunningWire&) = delete;
  RunningWire& operator=(const RunningWire&) = delete;
  ~RunningWire() override {
    stopping_ = true;
    for (std::thread& thread : threads_) thread.join();
    if (bypass_) (void)bypass_->engage();
  }

  Status start(nic::Port& first, nic::Port& second, const Settings& settings) {
    GANGLION_ASSIGN(const std::string folder, run_folder());
    changes_ = Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    if (inotify_add_watch(changes_.get(), folder.c_str(), IN_MOVED_TO | IN_DELETE) < 0) {
      return errno_failure("cannot watch " + folder);
    }
    for (nic::Port* port : {&first, &second}) {
      GANGLION_ASSIGN(Place place, Place::of("wire", port->name()));
      Result<Descriptor> alive = claim(place.file(".alive"));
      if (!alive.ok()) return alive.status().within("another wire may be on " + port->name());
      auto* device = settings.offload == "off" ? nullptr : dynamic_cast<nic::FlowDevice*>(port);
      sides_.push_back(
          std::make_unique<WireSide>(std::move(place), *std::move(alive), *port, device));
      GANGLION_TRY(sides_.back()->refresh());
    }
    if (Result<Bypass> bypass = Bypass::arm(first, second); bypass.ok()) {
      bypass_ = *std::move(bypass);
      threads_.emplace_back([this] { keep_bypass_off(); });
    } else if (first.is_live() && second.is_live()) {
      warnings_.push_back("this wire has no bypass, so traffic stops if Ganglion does: " +
                          bypass.status().message());
    }
    threads_.emplace_back([this] { follow_books(); });
    return {};
  }

  void judge(size_t queue, size_t side, std::span<const nic::Frame> frames,
             std::span<nic::Verdict> verdicts) override {
    sides_[side]->judge(queue, frames, verdicts);
  }

  std::vector<std::string> warnings() const override { return warnings_; }

 private:
  // Says once that something has begun to fail.
  static void complain(const Status& status, bool& was_failing) {
    if (!std::exchange(was_failing, !status.ok()) && !status.ok()) {
      log_event(Level::kError, "the wire's rules are in trouble", {{"cause", status.message()}});
    }
  }

  void follow_books() {
    constexpr int kLookEveryMs = 100;  // For the device's rules to end on time.
    std::array<bool, 2> was_failing{};
    while (!stopping_) {
      pollfd change{changes_.get(), POLLIN};
      poll(&change, 1, kLookEveryMs);
      std::array<char, 4096> events{};
      while (read(changes_.get(), events.data(), events.size()) > 0) {
      }
      for (const size_t side : {0, 1}) complain(sides_[side]->refresh(), was_failing[side]);
    }
  }

  // A thread of its own, since the kernel can take a while over it.
  void keep_bypass_off() const {
    bool was_failing = false;
    for (int tick = 0; !stopping_ && bypass_; ++tick) {
      if (tick % 5 == 0) complain(bypass_->hold_off(), was_failing);
      usleep(40'000);
    }
  }

  Descriptor changes_;
  std::vector<std::unique_ptr<WireSide>> sides_;
  std::optional<Bypass> bypass_;
  std::vector<std::string> warnings_;
  std::atomic<bool> stopping_{false};
  std::vector<std::thread> threads_;
};

}  // namespace

Result<std::unique_ptr<WireRules>> WireRules::attach(nic::Port& first, nic::Port& second,
                                                     const Settings& settings) {
  auto wire = std::make_unique<RunningWire>();
  GANGLION_TRY(wire->start(first, second, settings));
  return {std::move(wire)};
}

}  // namespace ganglion::rules
