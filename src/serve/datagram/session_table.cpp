#include "serve/datagram/session_table.h"

#include <algorithm>

namespace ganglion::datagram {
namespace {

// How long an id that was never used stays good, in serial numbers, which are nanoseconds.
constexpr uint64_t kIdLifetime = 60'000'000'000;

uint64_t serial_of(const SessionId& id) { return nic::load_be64(id.data()); }

}  // namespace

SessionTable::SessionTable(size_t capacity, Time now) : capacity_(capacity), start_(now) {
  fill_randomly(secret_);
}

uint64_t SessionTable::serial_at(Time now) const {
  return std::chrono::nanoseconds(now - start_).count();
}

SessionId SessionTable::id_for(uint64_t serial, const Endpoint& client) const {
  Buffer input;
  for (const uint64_t number :
       {serial, client.address.high, client.address.low, uint64_t{client.port}}) {
    put_number(input, number, 8);
  }
  const Key tag = keyed_hash(secret_, "", input);
  SessionId id{};
  std::copy_n(input.begin(), 8, id.begin());
  std::copy_n(tag.begin(), 8, id.begin() + 8);
  return id;
}

SessionId SessionTable::issue(const Endpoint& client, Time now) {
  newest_serial_ = std::max(newest_serial_ + 1, serial_at(now));
  return id_for(newest_serial_, client);
}

Session* SessionTable::find(const SessionId& id) {
  const auto found = index_.find(id);
  return found == index_.end() ? nullptr : &*found->second;
}

bool SessionTable::may_open(const SessionId& id, const Endpoint& client, Time now) const {
  const uint64_t serial = serial_of(id);
  return are_equal(id, id_for(serial, client)) && serial > newest_evicted_ &&
         serial + kIdLifetime >= serial_at(now);
}

Session* SessionTable::open(const SessionId& id, Time now) {
  if (sessions_.size() >= capacity_) {
    const Session& oldest = sessions_.front();
    if (oldest.exchange.job || now - oldest.heard < std::chrono::seconds(kPatienceSeconds)) {
      return nullptr;
    }
    newest_evicted_ = std::max(newest_evicted_, serial_of(oldest.id));
    index_.erase(oldest.id);
    sessions_.pop_front();
  }
  sessions_.push_back({.id = id, .heard = now});
  index_[id] = std::prev(sessions_.end());
  return &sessions_.back();
}

void SessionTable::touch(Session& session, Time now) {
  session.heard = now;
  sessions_.splice(sessions_.end(), sessions_, index_.at(session.id));
}

}  // namespace ganglion::datagram
