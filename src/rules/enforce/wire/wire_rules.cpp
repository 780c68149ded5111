// The wire and the Enforcers meet in files: the ledger's book, and the wire's report on it.

#include "rules/enforce/wire/wire_rules.h"

#include <poll.h>
#include <sys/inotify.h>

#include <thread>

#include "base/log.h"
#include "base/random.h"
#include "base/stopwatch.h"
#include "rules/enforce/printed.h"
#include "rules/enforce/wire/bypass.h"
#include "rules/enforce/wire/device_drops.h"
#include "rules/enforce/wire/table.h"

namespace ganglion::rules {
namespace {

// A report starts with this, to say which book it is about.
std::string digest_of(Book book) {
  book.target.clear();
  uint64_t hash = 0;
  for (const char letter : book.text()) hash = mix64(hash + static_cast<uint8_t>(letter));
  return fmt::format("{:016x}\n", hash);
}

class WireOutlet final : public Outlet {
 public:
  explicit WireOutlet(Place place) : place_(std::move(place)) {}

  Result<std::string> target() override {
    if (!is_claimed(place_.file(".alive")))
      return invalid("no wire runs on {}", place_.interface());
    return std::string("wire");
  }

  std::string cannot_express(const Rule& rule) override {
    if (rule.action == Action::kChallenge && is_wrapped(rule.match.framing))
      return "a challenge inside a tunnel, MPLS or PPPoE";
    return beyond_filtering(rule);
  }

  Status move(const Book& /*from*/, const Book& /*to*/) override { return {}; }

  Status await(const Book& book) override { return report_on(book).status(); }

  Status inspect(const Book& book, std::vector<HeldRule>& rules) override {
    GANGLION_ASSIGN(const std::string report, report_on(book));
    for (HeldRule& held : rules) {
      const std::string_view line = value_after(report, "\n" + held.id, "\n");
      if (line.empty()) held.remaining = {};
      held.counters = {.packets = number_after(line, " packets="),
                       .dropped = number_after(line, " dropped="),
                       .is_known = number_after(line, " known=") != 0,
                       .in_hardware = number_after(line, " hardware=") != 0};
    }
    return {};
  }

  Status remove_the_rest() override { return target().ok() ? Status() : Bypass::remove(place_); }

 private:
  // Empty if no wire runs.
  Result<std::string> report_on(const Book& book) {
    constexpr double kPatience = 5;
    const std::string digest = digest_of(book);
    for (const Stopwatch waiting; target().ok(); usleep(200)) {
      GANGLION_ASSIGN(std::string text, read_if_there(place_.file(".report")));
      if (text.starts_with(digest)) return text;
      if (waiting.seconds() > kPatience) return failure(Code::kSystem, "the wire does not answer");
    }
    return std::string();
  }

  Place place_;
};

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
    GANGLION_ASSIGN(std::string text, read_if_there(place_.file(".rules")));
    if (text != book_text_) {
      GANGLION_ASSIGN(Book book, Book::parse(text));
      digest_ = digest_of(book);
      auto table =
          std::make_shared<const WireTable>(std::move(book), readers_.size(), table_.get());
      book_text_ = std::move(text);
      const std::lock_guard lock(mutex_);
      table_.swap(table);
      ++version_;
    }
    const Book& book = table_->book();
    drops_.follow(book);
    std::string report = digest_;
    for (size_t index = 0; index < book.entries.size(); ++index) {
      const std::string& id = book.entries[index].id;
      Counters counters = table_->counters(index);
      drops_.add_counts(id, counters);
      report +=
          fmt::format("{} packets={} dropped={} known={:d} hardware={:d}\n", id, counters.packets,
                      counters.dropped, counters.is_known, counters.in_hardware);
    }
    if (report == report_) return {};
    GANGLION_TRY(replace_file(place_.file(".report"), report));
    report_ = std::move(report);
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
  std::string digest_ = digest_of({});
  std::string report_;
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
    constexpr int kReportEveryMs = 50;
    std::array<bool, 2> was_failing{};
    for (Stopwatch reported; !stopping_;) {
      pollfd change{changes_.get(), POLLIN};
      poll(&change, 1, kReportEveryMs);
      std::array<char, 4096> events{};
      const ssize_t size = std::max<ssize_t>(read(changes_.get(), events.data(), events.size()), 0);
      // Our own reports wake us too.
      const bool is_news =
          std::string_view(events.data(), size).find(".rules") != std::string_view::npos;
      if (!is_news && reported.seconds() * 1000 < kReportEveryMs) continue;
      reported = {};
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

MadeBackEnd wire_back_end(const nic::Interface& interface, const Settings& /*settings*/) {
  GANGLION_ASSIGN(Place place, Place::of("wire", interface.name));
  return with_ledger("wire", interface, std::make_unique<WireOutlet>(std::move(place)));
}

}  // namespace ganglion::rules
