#include "rules/enforce/reaper.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <syslog.h>

#include <atomic>
#include <csignal>
#include <map>
#include <thread>

#include "base/environment.h"
#include "base/process.h"
#include "base/stop_signals.h"
#include "rules/enforce/enforcer.h"
#include "rules/enforce/kinds.h"
#include "rules/enforce/place.h"

namespace ganglion::rules {
namespace {

constexpr timespec kReaperTick{0, 100'000'000};

bool has_own_reaper = false;

Result<std::string> reaper_lock() {
  GANGLION_ASSIGN(const std::string folder, run_folder());
  return folder + "/reaper";
}

Status visit(const Place& place, bool is_last_chance) {
  Settings settings;
  settings.peer_timeout = Seconds(60);  // The most that the rule's maker can have allowed.
  GANGLION_ASSIGN(Enforcer enforcer,
                  Enforcer::open(place.back_end(), place.interface(), {}, settings));
  const bool depends_on_us = kind_named(place.back_end())->expiry == Expiry::kReaper;
  if (!is_last_chance || !depends_on_us) return enforcer.sweep().status();
  GANGLION_ASSIGN(const Holdings held, enforcer.list());
  std::vector<std::string> ids;
  ids.reserve(held.rules.size());
  for (const HeldRule& rule : held.rules) ids.push_back(rule.id);
  return enforcer.remove(ids);
}

// A thread for each place, so that a slow peer delays no other's rules.
class Visitor {
 public:
  Visitor() = default;
  Visitor(const Visitor&) = delete;
  Visitor& operator=(const Visitor&) = delete;
  ~Visitor() { join(); }

  void start_if_free(const Place& place) {
    if (is_busy_ || boot_time_ns() < not_before_ns_) return;
    join();
    is_busy_ = true;
    thread_ = std::thread([this, place] {
      note(place, visit(place, false));
      is_busy_ = false;
    });
  }

  void finish(const Place& place) {
    join();
    note(place, visit(place, true));
  }

 private:
  static constexpr int kMaxFailures = 240;  // About an hour.

  void join() {
    if (thread_.joinable()) thread_.join();
  }

  void note(const Place& place, const Status& status) {
    failures_ = status.ok() ? 0 : failures_ + 1;
    not_before_ns_ = boot_time_ns(Seconds(std::min(failures_, 15)));
    if (failures_ != 1 && failures_ != kMaxFailures) return;
    syslog(LOG_ERR, "cannot end the rules of %s on %s, and %s: %s", place.back_end().c_str(),
           place.interface().c_str(), failures_ == 1 ? "will try again" : "gives up",
           status.message().c_str());
    if (failures_ == kMaxFailures) (void)place.set_due(std::nullopt);
  }

  std::thread thread_;
  std::atomic<bool> is_busy_{false};
  int failures_ = 0;  // These two are the thread's while it is busy.
  int64_t not_before_ns_ = 0;
};

// Returns whether it was told to stop. Otherwise nothing was left to wait for.
Result<bool> keep_watch(const sigset_t& signals) {
  std::map<std::string, Visitor> visitors;
  while (true) {
    const bool must_stop = sigtimedwait(&signals, nullptr, &kReaperTick) > 0;
    GANGLION_ASSIGN(const std::vector<Place> places, Place::all_with(".due"));
    for (const Place& place : places) {
      Visitor& visitor = visitors[place.file("")];
      if (must_stop) {
        visitor.finish(place);
      } else if (place.due().value_or(INT64_MAX) <= boot_time_ns()) {
        visitor.start_if_free(place);
      }
    }
    if (must_stop || places.empty()) return must_stop;
  }
}

Status serve_as_reaper(const std::string& path, Descriptor lock, const sigset_t& signals) {
  while (true) {
    GANGLION_ASSIGN(const bool was_stopped, keep_watch(signals));
    // Someone may have added a rule just now, and counted on us because of the lock.
    lock = Descriptor();
    GANGLION_ASSIGN(const std::vector<Place> places, Place::all_with(".due"));
    if (was_stopped || places.empty()) return {};
    Result<Descriptor> again = claim(path);
    if (!again.ok()) return {};
    lock = *std::move(again);
  }
}

// Returns the signals that stop it.
sigset_t prepare_to_reap() {
  const sigset_t signals = block_stop_signals();
  openlog("ganglion-reaper", LOG_PID | LOG_PERROR, LOG_DAEMON);
  return signals;
}

// Keeps nothing of its starter's open but `kept`, which becomes descriptor 3.
Descriptor cut_loose(const Descriptor& kept) {
  constexpr int kFirstFree = 3;
  setsid();
  prctl(PR_SET_NAME, "rule-reaper");  // So that it outlives `pkill ganglion`.
  const int nothing = open("/dev/null", O_RDWR);
  for (int stream = 0; stream < kFirstFree; ++stream) dup2(nothing, stream);
  if (kept.get() != kFirstFree) dup3(kept.get(), kFirstFree, O_CLOEXEC);
  closefrom(kFirstFree + 1);
  if (chdir("/") != 0) syslog(LOG_WARNING, "cannot leave its folder");
  return Descriptor(kFirstFree);
}

}  // namespace

void offer_own_reaper() noexcept { has_own_reaper = true; }

Status start_reaper() {
  GANGLION_ASSIGN(const std::string path, reaper_lock());
  if (is_claimed(path)) return {};
  std::string program = first_variable({"GANGLION_REAPER"});
  // This works even after an upgrade has replaced the file.
  if (program.empty() && has_own_reaper) program = "/proc/self/exe";
  if (program.empty()) return failure(Code::kUnsupported, "$GANGLION_REAPER is not set");
  return run_tool({program, "reaper", "--detach"}).status().within("cannot start the reaper");
}

Status reap(bool detach) {
  GANGLION_ASSIGN(const std::string path, reaper_lock());
  Result<Descriptor> lock = claim(path);
  if (!lock.ok()) return lock.status().code() == Code::kMismatch ? Status() : lock.status();
  const sigset_t signals = prepare_to_reap();
  if (!detach) return serve_as_reaper(path, *std::move(lock), signals);

  const pid_t child = fork();
  if (child < 0) return errno_failure("cannot start a process");
  if (child == 0) _exit(serve_as_reaper(path, cut_loose(*lock), signals).ok() ? 0 : 1);
  // Until it has left our process group, a signal to that would take it too.
  for (int tries = 0; tries < 5000 && getsid(child) != child; ++tries) usleep(200);
  return {};
}

Status reap_until_stopped() {
  GANGLION_ASSIGN(const std::string path, reaper_lock());
  const sigset_t signals = prepare_to_reap();
  Result<Descriptor> lock = claim(path);
  for (; lock.status().code() == Code::kMismatch; lock = claim(path)) {
    if (sigtimedwait(&signals, nullptr, &kReaperTick) > 0) return {};
  }
  GANGLION_TRY(lock.status());
  while (true) {
    GANGLION_ASSIGN(const bool was_stopped, keep_watch(signals));
    if (was_stopped) return {};
  }
}

}  // namespace ganglion::rules
