#pragma once

#include <memory>

#include "serve/remote/line.h"
#include "serve/remote/settings.h"

namespace ganglion::fleet {

constexpr size_t kMaxReportBytes = 64 << 10;

// One connection to the fleet's servers. Once lost it stays lost. The calls on the stream are for
// one thread, advise() is for one, and the rest are thread-safe. None waits for over 2 seconds
// unless it is told to.
class Bus {
 public:
  struct Stream {
    int64_t created_ns = 0;  // A server that has lost its store has a new stream.
    uint64_t first = 0;
    uint64_t last = 0;
  };
  struct Message {
    std::string agent;  // From the subject, to which the server can hold each user.
    std::string json;
    int64_t time_ns = 0;
  };

  virtual ~Bus() = default;

  virtual bool is_open() const = 0;

  // Creates it if need be.
  virtual Result<Stream> stream() = 0;
  // Succeeds once the server has stored it. A repeat of the same id does no harm.
  virtual Status publish(const std::string& id, const std::string& json) = 0;
  // Empty if the stream no longer has it.
  virtual Result<std::optional<Message>> read(uint64_t sequence) = 0;
  // Whether anybody has published since the last call, or does within `wait`.
  virtual bool await_report(Seconds wait) = 0;

  // Goes to one other member that advises.
  virtual Result<std::string> ask(const std::string& json, const remote::Patience& patience) = 0;
  // Joins those that advise, and answers a question if one comes within `wait`.
  virtual void advise(const remote::Advise& answer, Seconds wait) = 0;
};

// Fails if this build has no NATS, or a file of the settings is of no use.
Status check_nats(const remote::FleetSettings& settings);
Result<std::shared_ptr<Bus>> connect_to_nats(const remote::FleetSettings& settings);

}  // namespace ganglion::fleet
