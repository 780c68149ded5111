#pragma once

#include "agent/live/counsel.h"
#include "agent/live/journal.h"

namespace ganglion::agent::live {

// What lies beyond this machine: remote models and the fleet. Thread-safe after start(). No call
// but those of counsel() waits for the network.
class Outside {
 public:
  struct News {
    Event event;
    std::string message;
  };

  virtual ~Outside() = default;

  // Once the agent has claimed its state folder.
  virtual Status start(const std::string& state_dir) = 0;
  // Puts each question to the local model or a remote one. Null with no remote.
  // It may be called before start().
  virtual Counsel* counsel() = 0;
  // Each of the agent's events, before it is printed.
  virtual Status witness(const Event& event) = 0;
  // Null with no fleet.
  virtual Suggestions suggestions() = 0;
  // What has happened since the last call.
  virtual std::vector<News> news() = 0;
  virtual void describe(JsonObject& status, std::vector<std::string>& problems) = 0;
};

}  // namespace ganglion::agent::live
