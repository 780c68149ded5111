#include "agent/troubleshoot/tcp_tracker.h"

#include <algorithm>
#include <cstdlib>

#include "agent/perceive/payload.h"

namespace ganglion::agent {
namespace {

constexpr size_t kConnectionWays = 4;
constexpr int64_t kIdleConnection = 10 * nic::kSecond;
constexpr int64_t kStrangerMemory = 64 * nic::kSecond;
// More than light in fibre needs to the far side of the Earth and back, with detours.
constexpr int64_t kLongRoundTrip = 400 * kMillisecond;

bool is_near(uint32_t a, uint32_t b) {
  constexpr int64_t kWindow = 1 << 20;
  return std::abs(int64_t{ahead(a, b)}) < kWindow;
}

size_t first_way(uint64_t hash) {
  return hash % (TcpTracker::kMaxConnections / kConnectionWays) * kConnectionWays;
}

uint32_t connection_tag(uint64_t hash) { return static_cast<uint32_t>(hash >> 32) | 1; }

}  // namespace

TcpTracker::TcpTracker(TrackingContext& context)
    : context_(context),
      hosts_(context.ledger),
      follower_(context, hosts_),
      tags_(kMaxConnections),
      connections_(kMaxConnections) {
  watched_.reserve(kMaxWatched);
}

TcpTracker::Key TcpTracker::key_of(const nic::Packet& packet) const {
  const uint64_t from = hash_of(packet.source, context_.salt + packet.source_port);
  const uint64_t to = hash_of(packet.destination, context_.salt + packet.destination_port);
  return {mix64(from + to), from < to};
}

TcpConnection* TcpTracker::find(Key key) {
  for (size_t at = first_way(key.hash), end = at + kConnectionWays; at < end; ++at) {
    if (tags_[at] == connection_tag(key.hash)) return &connections_[at];
  }
  return nullptr;
}

TcpConnection* TcpTracker::open(Key key, const nic::Packet& packet, bool from_server, int64_t now) {
  if (!context_.covers(packet.source, packet.destination)) return nullptr;
  // One that was only ever seen in one direction may be forged, so it yields too.
  const auto worth = [&](size_t at) {
    if (tags_[at] == 0 || connections_[at].is_closed) return 0;
    const TcpConnection& held = connections_[at];
    if (!held.streams[0].has_next || !held.streams[1].has_next) return 1;
    if (now - held.last_at < kIdleConnection) return 4;
    return held.is_watched ? 3 : 2;
  };
  size_t slot = first_way(key.hash);
  for (size_t at = slot + 1, end = slot + kConnectionWays; at < end; ++at) {
    if (worth(at) < worth(slot)) slot = at;
  }
  if (worth(slot) == 4) {
    ++context_.untracked;
    return nullptr;
  }
  tags_[slot] = connection_tag(key.hash);
  TcpConnection& connection = connections_[slot];
  const Service source{packet.source, packet.source_port};
  const Service destination{packet.destination, packet.destination_port};
  const Service& client = from_server ? destination : source;
  connection = {.service = from_server ? source : destination,
                .client = client.host,
                .last_at = now,
                .opened_at = now,
                .client_port = client.port};
  connection.streams[0].host_hash = hash_of_host(connection.client);
  connection.streams[1].host_hash = hash_of_host(connection.service.host);
  return &connection;
}

bool TcpTracker::is_copy(Key key, const nic::Packet& packet, nic::Bytes frame, int64_t now) {
  constexpr size_t kSackBytes = 24;
  uint64_t hash = mix64(key.hash + (uint64_t{packet.sequence} << 32 | packet.acknowledgement)) +
                  (uint64_t{packet.fragment_id} << 40 | uint64_t{packet.tcp_flags} << 32 |
                   uint64_t{packet.window} << 16 | packet.payload_length);
  // Duplicate acknowledgements may differ only in what they acknowledge selectively.
  if (packet.payload_length == 0 && packet.tcp_header_length > 32 && frame.size() >= kSackBytes) {
    hash += hash_bytes(frame.last(kSackBytes));
  }
  hash = mix64(hash);
  const auto millisecond = static_cast<uint32_t>(now >> 20);
  // A retransmission has a new IP id. Without ids, only nearness in time tells a copy.
  const uint32_t patience = packet.fragment_id != 0 ? 90 : 5;
  const Sighting* earlier = sightings_.find(hash);
  const bool copies = earlier != nullptr && millisecond - earlier->millisecond + 1 <= patience;
  sightings_.claim(hash).millisecond = millisecond;
  return copies;
}

void TcpTracker::see(const nic::Packet& packet, nic::Bytes frame, int64_t now) {
  const Key key = key_of(packet);
  const uint8_t flags = packet.tcp_flags;
  if ((flags & (nic::tcp::kSyn | nic::tcp::kAck | nic::tcp::kRst)) == nic::tcp::kSyn) {
    return see_syn(key, packet, now);
  }
  if ((flags & (nic::tcp::kSyn | nic::tcp::kRst)) != 0) {
    TcpConnection* connection = (flags & nic::tcp::kRst) != 0 ? find(key) : nullptr;
    if (connection != nullptr) connection->is_closed = true;
    return see_answer(key, packet, now);
  }
  if ((flags & nic::tcp::kAck) == 0) return;
  TcpConnection* connection = find(key);
  if (connection != nullptr && connection->is_closed) {
    const Stranger* successor = strangers_.find(key.hash);
    if (successor == nullptr || successor->stage < Stranger::kSyn) return;
    tags_[connection - connections_.data()] = 0;
    connection = nullptr;
  }
  const bool copies = is_copy(key, packet, frame, now);
  if (connection == nullptr && !copies) connection = meet(key, packet, now);
  if (connection == nullptr) return;
  const bool was_watched = connection->is_watched;
  follower_.follow(*connection, packet, copies, now);
  if (connection->is_watched && !was_watched) {
    connection->is_watched = watched_.size() < kMaxWatched;
    if (connection->is_watched) watched_.push_back(connection - connections_.data());
  }
}

void TcpTracker::see_syn(Key key, const nic::Packet& packet, int64_t now) {
  constexpr int64_t kShortestRetry = 200 * kMillisecond;
  const Service service{packet.destination, packet.destination_port};
  Stranger& stranger = strangers_.claim(key.hash);
  if (stranger.stage >= Stranger::kSyn && stranger.next == packet.sequence + 1 &&
      now - stranger.time < kStrangerMemory) {
    if (now - std::exchange(stranger.time, now) < kShortestRetry) return;
    stranger.was_repeated = true;
    // Whatever the capture shows, a client that asks again has had no answer.
    if (stranger.stage == Stranger::kSyn) {
      count_failure(service, packet.source, SliceTally::kSynRetries, now);
    } else if (stranger.stage == Stranger::kRefused) {
      stranger.stage = Stranger::kSyn;
    }
  } else {
    stranger = {stranger.tag, packet.sequence + 1, 0, Stranger::kSyn, key.direction, false, now};
    ++context_.conversations;
    if (TcpConnection* old = find(key); old != nullptr && old->last_at + kShortestRetry < now) {
      old->is_closed = true;
    }
    if (!context_.acquaintance.has_worked(service)) return;
    context_.ledger.count(service, packet.source, SliceTally::kSyns);
  }
  hosts_.note_waiting(hash_of_host(service.host), service.port, packet.source_port, now);
}

void TcpTracker::see_answer(Key key, const nic::Packet& packet, int64_t now) {
  Stranger* stranger = strangers_.find(key.hash);
  if (stranger == nullptr || stranger->direction == key.direction ||
      packet.acknowledgement != stranger->next) {
    return;
  }
  const bool refuses = (packet.tcp_flags & nic::tcp::kRst) != 0;
  if (stranger->stage == Stranger::kAnswered && !refuses &&
      now - stranger->answer_time > 100 * kMillisecond) {
    stranger->was_repeated = true;
  }
  if (stranger->stage != Stranger::kSyn) return;
  const Service service{packet.source, packet.source_port};
  if (refuses) {
    stranger->stage = Stranger::kRefused;
    return count_failure(service, packet.destination, SliceTally::kRefusals, now);
  }
  stranger->stage = Stranger::kAnswered;
  stranger->reverse_next = packet.sequence + 1;
  stranger->answer_time = now;
  if (!context_.covers(packet.source, packet.destination)) return;
  context_.ledger.count(service, packet.destination, SliceTally::kAccepted);
  hosts_.note_heard(hash_of_host(service.host), service, packet.destination, now);
}

TcpConnection* TcpTracker::meet(Key key, const nic::Packet& packet, int64_t now) {
  Stranger& slot = strangers_.claim(key.hash);
  const Stranger stranger = slot;
  const bool same_way = stranger.direction == key.direction;
  const bool is_recent = now - stranger.time < kStrangerMemory;
  const bool opens = stranger.stage == Stranger::kSyn || stranger.stage == Stranger::kAnswered;
  const bool follows =
      opens ? is_near(same_way ? packet.sequence : packet.acknowledgement, stranger.next)
            : stranger.stage == Stranger::kMidStream &&
                  is_near(packet.sequence, same_way ? stranger.next : stranger.reverse_next) &&
                  is_near(packet.acknowledgement, same_way ? stranger.reverse_next : stranger.next);
  if (!follows || !is_recent) {
    slot = {slot.tag,
            packet.sequence + packet.payload_length,
            packet.acknowledgement,
            Stranger::kMidStream,
            key.direction,
            false,
            now};
    return nullptr;
  }
  slot.stage = Stranger::kNone;
  // With no handshake to go by, the server is the end with the lower port.
  const bool from_server = opens ? !same_way : packet.source_port < packet.destination_port;
  TcpConnection* connection = open(key, packet, from_server, now);
  if (connection == nullptr) return nullptr;
  TcpStream& first = connection->streams[from_server == same_way ? 1 : 0];
  TcpStream& second = connection->streams[from_server == same_way ? 0 : 1];
  first.has_next = true;
  first.next = stranger.next;
  if (!opens) {
    ++context_.conversations;
    second.has_acked = true;
    second.acked = stranger.reverse_next;
    return connection;
  }
  context_.acquaintance.note_working(connection->service);
  if (stranger.stage == Stranger::kSyn) {
    context_.ledger.count(connection->service, connection->client, SliceTally::kAccepted);
    return connection;
  }
  connection->saw_handshake = first.has_acked = second.has_next = true;
  first.acked = stranger.next;
  second.next = stranger.reverse_next;
  connection->had_loss = stranger.was_repeated;
  if (!stranger.was_repeated && same_way) time_handshake(*connection, stranger, now);
  return connection;
}

void TcpTracker::time_handshake(TcpConnection& connection, const Stranger& stranger, int64_t now) {
  const int64_t to_server = stranger.answer_time - stranger.time;
  const int64_t to_client = now - stranger.answer_time;
  const auto note = [&](size_t side, int64_t time) {
    connection.streams[side].round_trip = std::max<int64_t>(time, 1);
    hosts_.note_round_trip(connection.streams[side].host_hash, side == 1, connection.service,
                           connection.client, connection.streams[side].round_trip, now);
  };
  note(0, to_client);
  note(1, to_server);
  context_.ledger.count(connection.service, connection.client, SliceTally::kHandshakes);
  if (to_server + to_client < kLongRoundTrip) return;
  context_.ledger.count(connection.service, connection.client, SliceTally::kLongHandshakes)
      .raise(SliceTally::kHandshakeTime, (to_server + to_client) / kMillisecond);
}

void TcpTracker::count_failure(const Service& service, nic::Address client, SliceTally::Event event,
                               int64_t now) {
  if (context_.covers(service.host, client) && context_.minds_failure(service, client, now)) {
    context_.ledger.count(service, client, event);
  }
}

void TcpTracker::see_too_big(const nic::Packet& quoted, uint32_t mtu, int64_t now) {
  TcpConnection* connection = find(key_of(quoted));
  if (connection == nullptr) return;
  TcpStream& stream = connection->streams[quoted.source == connection->client ? 0 : 1];
  stream.was_told_too_big = true;
  stream.too_big_at = now;
  context_.ledger.count(connection->service, connection->client, SliceTally::kTooBig)
      .raise(SliceTally::kToldMtu, mtu);
}

void TcpTracker::see_unreachable(const nic::Packet& quoted, bool is_refusal, int64_t now) {
  Stranger* stranger = strangers_.find(key_of(quoted).hash);
  if (stranger == nullptr || stranger->stage != Stranger::kSyn ||
      stranger->next != quoted.sequence + 1) {
    return;
  }
  stranger->stage = Stranger::kRefused;
  count_failure({quoted.destination, quoted.destination_port}, quoted.source,
                is_refusal ? SliceTally::kRefusals : SliceTally::kUnreachables, now);
}

void TcpTracker::end_slice(int64_t now) {
  // A slot that was reused may be listed twice.
  std::sort(watched_.begin(), watched_.end());
  watched_.erase(std::unique(watched_.begin(), watched_.end()), watched_.end());
  std::erase_if(watched_, [&](uint32_t slot) {
    TcpConnection& connection = connections_[slot];
    connection.is_watched = follower_.look_in(connection, now);
    return !connection.is_watched;
  });
}

}  // namespace ganglion::agent
