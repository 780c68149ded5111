#pragma once

#include <list>
#include <map>

#include "serve/datagram/peer.h"
#include "serve/datagram/protocol/packet.h"
#include "serve/service.h"

namespace ganglion::datagram {

// A session's newest request. Older ones are over, whatever became of them.
struct Exchange {
  uint32_t id = 0;
  bool is_closed = false;  // It has run, or never will.
  size_t fragment_count = 0;
  uint64_t fragments = 0;  // The set of those that have arrived.
  Buffer request;
  std::optional<serve::Job> job;  // While it runs.
  Buffer unacknowledged;          // The answer, from `acknowledged` on.
  size_t acknowledged = 0;
  size_t sent = 0;

  size_t available() const { return acknowledged + unacknowledged.size(); }
};

struct Session {
  SessionId id{};
  SessionKeys keys{};
  Peer peer;
  serve::Clock::time_point heard;
  ReplayWindow window;
  uint64_t packets_sent = 0;
  Exchange exchange;
};

// Issues session ids without keeping anything, and opens each at most once.
//
// An id is a rising serial number and a tag over it and the client's endpoint, under a secret that
// dies with the process. So a client that shows one has received at that endpoint, and an earlier
// process's ids are worthless. Once a session is evicted, no id as old as its can be opened.
class SessionTable {
 public:
  using Time = serve::Clock::time_point;

  SessionTable(size_t capacity, Time now);

  SessionId issue(const Endpoint& client, Time now);
  Session* find(const SessionId& id);
  // For an id that find() does not know.
  bool may_open(const SessionId& id, const Endpoint& client, Time now) const;
  // Null if the table is full of sessions that are running a request or were heard lately.
  Session* open(const SessionId& id, Time now);
  void touch(Session& session, Time now);

  // The one heard longest ago comes first.
  std::list<Session>& all() { return sessions_; }

 private:
  SessionId id_for(uint64_t serial, const Endpoint& client) const;
  uint64_t serial_at(Time now) const;

  size_t capacity_;
  Time start_;
  Key secret_{};
  uint64_t newest_serial_ = 0;
  uint64_t newest_evicted_ = 0;
  std::list<Session> sessions_;
  std::map<SessionId, std::list<Session>::iterator> index_;
};

}  // namespace ganglion::datagram
