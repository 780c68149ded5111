#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "base/metrics.h"
#include "serve/datagram/protocol/message.h"
#include "serve/datagram/session_table.h"

namespace ganglion::datagram {

// The server's side of the protocol, between datagrams and the service. For one thread.
//
// It sends only in reply to a datagram or when the model makes text, and has no timers for
// sending again: the client asks for what it lacks.
class Responder {
 public:
  using Time = serve::Clock::time_point;
  static constexpr size_t kMaxUnacknowledged = 1 << 20;

  struct Hooks {
    std::function<void(const Peer&, Bytes)> send;
    // Called on any thread, to have tend() called soon.
    std::function<void()> wake;
  };

  // What became of a datagram.
  enum class Fate : uint8_t {
    kAccepted,
    kHello,
    kMalformed,
    kOtherVersion,
    kForged,  // Or made with another key.
    kReplayed,
    kWrongAddress,
    kUnknownSession,
    kNoRoom,
  };

  Responder(const Key& key, serve::Service& service, size_t max_sessions, Hooks hooks, Time now);
  // Cancels the requests that are running.
  ~Responder();
  Responder(const Responder&) = delete;
  Responder& operator=(const Responder&) = delete;

  Fate receive(const Peer& peer, Bytes datagram, Time now);
  // Sends what the service has made, and cancels the requests of clients that have gone silent.
  // Returns whether there was anything to send.
  bool tend(Time now);

 private:
  // Part of an answer, on its way from the service's thread.
  struct Letter {
    SessionId session;
    uint32_t request;
    Buffer bytes;
    bool is_last;
  };

  Fate dispatch(const Peer& peer, Bytes datagram, Time now);
  Fate greet(const Peer& peer, const Header& header, Bytes datagram, Time now);
  Fate unseal(const Peer& peer, const Header& header, Bytes datagram, Time now);
  Fate follow(Session& session, Type type, Bytes body, Time now);
  Fate take_fragment(Session& session, Bytes body, Time now);
  Fate take_acknowledgement(Session& session, Bytes body);
  void submit(Session& session, Time now);
  // Stops the request, if it runs, and ends its answer with a reason.
  void abort(Exchange& exchange, Outcome outcome, std::string reason);
  void post(Letter letter);
  bool deliver();
  // Sends what is new and within the window. Returns whether there was any.
  bool send_new(Session& session);
  void send_answer(Session& session, size_t size);

  Codec codec_;
  serve::Service& service_;
  Hooks hooks_;
  SessionTable sessions_;
  Time next_sweep_;
  std::vector<Counter> fates_;
  Counter requests_;
  Counter abandoned_;
  Gauge session_count_;

  // The service's callbacks touch only these and `hooks_.wake`. The letters are bounded by the
  // answers of the requests that run, one for each session.
  std::mutex mailbox_mutex_;
  std::vector<Letter> mailbox_;
  std::atomic<bool> has_mail_{false};
};

}  // namespace ganglion::datagram
