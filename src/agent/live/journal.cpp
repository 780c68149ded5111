#include "agent/live/journal.h"

#include "base/log.h"
#include "base/metrics.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "nic/port/queue.h"

namespace ganglion::agent::live {
namespace {

std::string event_time(int64_t unix_ns) {
  return rfc3339(std::chrono::system_clock::time_point(std::chrono::nanoseconds(unix_ns)), 3);
}

}  // namespace

Event::Event(std::string event_name) : name(std::move(event_name)), time_ns(nic::unix_time_ns()) {
  json.add("time", event_time(time_ns))
      .raw("unix", fmt::format("{}.{:06}", time_ns / nic::kSecond, time_ns % nic::kSecond / 1000))
      .add("event", name);
}

Event::Event(std::string event_name, const memory::Episode& about) : Event(std::move(event_name)) {
  const Concern& concern = about.concern;
  episode = about.id;
  record = &about;
  subject = fmt::format(" #{} {} {}", episode, concern.kind, concern.target);
  json.add("episode", episode)
      .add("job", about.job)
      .add("key", concern.key)
      .add("kind", concern.kind)
      .add("target", concern.target);
}

void Journal::tell(Event event, std::string_view message) {
  if (witness_) tolerate(witness_(event), "fleet");
  std::string json = event.json.add("message", message).str();
  tolerate(memory_.audit(event.time_ns, event.name, event.episode, json), "memory");
  Counter("ganglion_agent_events_total", "What the agent did", {{"event", event.name}}).add();
  const std::lock_guard lock(mutex_);
  sink_(std::move(json), printable(fmt::format("{} {}{}: {}", event_time(event.time_ns), event.name,
                                               event.subject, message)));
}

bool Journal::tolerate(const Status& status, const std::string& part) {
  if (status.ok()) return true;
  Counter("ganglion_agent_failures_total", "Failures that the agent worked on through",
          {{"part", part}})
      .add();
  const int64_t now_ns = nic::unix_time_ns();
  const std::lock_guard lock(mutex_);
  if (int64_t& last_ns = warned_ns_[part]; std::abs(now_ns - last_ns) >= 60 * nic::kSecond) {
    last_ns = now_ns;
    log_event(Level::kWarning, "the agent goes on", {{"part", part}, {"error", status.message()}});
  }
  return false;
}

}  // namespace ganglion::agent::live
