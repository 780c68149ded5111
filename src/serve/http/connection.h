#pragma once

#include <array>
#include <chrono>

#include "base/metrics.h"
#include "serve/http/http_server.h"
#include "serve/http/request_parser.h"
#include "serve/http/transport.h"

namespace ganglion::serve {

// One client's requests, one at a time. It reads even while a request is being answered, which is
// how a client that has gone is noticed at once.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Clock = std::chrono::steady_clock;

  // What the connections of a server have in common.
  struct Context {
    Transport& transport;
    HttpHandler handler;
    Clock::duration client_timeout;
    Counter timeouts{"ganglion_http_timeouts_total", "Clients that were too slow to send or take"};
  };

  // A surplus connection's request is refused.
  Connection(Context& context, std::unique_ptr<Stream> stream, bool is_surplus);

  void start() { read(); }
  void check_time(Clock::time_point now);
  void close();

  bool is_closed() const { return phase_ == Phase::kClosed; }
  bool is_writing() const { return !sending_.empty(); }
  // Since when it has had no request to answer, if it has none.
  std::optional<Clock::time_point> idle_since() const;

 private:
  class Call;
  enum class Phase : uint8_t { kHead, kBody, kAnswering, kFlushing, kLingering, kClosed };

  void read();
  void on_read(size_t count);
  void parse();
  void begin_call();
  void refuse(int status, const std::string& why);
  void send(std::string_view bytes);
  void flush();
  void end_call(int status, bool keeps_alive);
  void on_flushed();

  Context& context_;
  std::unique_ptr<Stream> stream_;
  std::string peer_;
  bool is_surplus_;
  Phase phase_ = Phase::kHead;
  Clock::time_point phase_start_ = Clock::now();
  Clock::time_point read_deadline_;
  Clock::time_point write_deadline_;
  std::optional<RequestParser> parser_{std::in_place};
  std::shared_ptr<Call> call_;

  std::array<char, 16 << 10> block_;
  std::string input_;
  std::string sending_;  // Not to be touched while a write is under way.
  std::string queued_;
  size_t sent_ = 0;
  bool is_reading_ = false;
  bool has_heard_ = false;
  bool is_between_requests_ = false;
  bool keeps_alive_ = true;
};

}  // namespace ganglion::serve
