#pragma once

#include <map>

#include "agent/memory/memory.h"

namespace ganglion::agent::live {

// Something that happened. `json` starts with its time and name.
struct Event {
  explicit Event(std::string event_name);
  Event(std::string event_name, const memory::Episode& about);

  std::string name;
  int64_t time_ns = 0;
  int64_t episode = 0;
  const memory::Episode* record = nullptr;  // That episode's, until the event has been told.
  std::string subject;
  JsonObject json;
};

// Gets each event as JSON and as a line for people, one call at a time. It must not wait.
using EventSink = std::function<void(std::string json, std::string text)>;

// Where events go: the audit trail, the metrics, and then the sink. Thread-safe.
class Journal {
 public:
  Journal(memory::Memory& memory, EventSink sink) : memory_(memory), sink_(std::move(sink)) {}

  // `witness` then gets each event first. Call it before any is told.
  void call_witness(std::function<Status(const Event&)> witness) { witness_ = std::move(witness); }
  void tell(Event event, std::string_view message);
  // For a failure that the agent works on through. It is counted, and logged at most once a minute
  // for each `part`. Returns whether all was well.
  bool tolerate(const Status& status, const std::string& part);

 private:
  memory::Memory& memory_;
  EventSink sink_;
  std::function<Status(const Event&)> witness_;
  std::mutex mutex_;
  std::map<std::string, int64_t> warned_ns_;
};

}  // namespace ganglion::agent::live
