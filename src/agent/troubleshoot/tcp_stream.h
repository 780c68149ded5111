#pragma once

#include "agent/troubleshoot/host_watch.h"

namespace ganglion::agent {

// One direction of a TCP connection: the data that one end sends, and what the other says of it.
struct TcpStream {
  uint64_t host_hash = 0;  // Of the sender.
  int64_t round_trip = 0;  // To the sender and back, in the handshake; 0 if unknown.
  int64_t sent_at = 0;
  int64_t acked_at = 0;
  int64_t hole_at = 0;
  int64_t timed_at = 0;
  int64_t first_resend_at = 0;
  int64_t resend_at = 0;
  int64_t shut_at = 0;
  int64_t too_big_at = 0;
  uint32_t next = 0;
  uint32_t acked = 0;
  uint32_t hole_start = 0;  // The hole spans every gap that is not yet acknowledged.
  uint32_t hole_end = 0;
  uint32_t timed_end = 0;
  uint32_t resend_start = 0;
  uint32_t large_end = 0;
  uint16_t large_in_flight = 0;  // These three are lengths of IP packets.
  uint16_t largest_sent = 0;
  uint16_t largest_delivered = 0;
  uint16_t window = 0;  // Unscaled.
  uint8_t ttl = 0;
  uint8_t repeats = 0;
  uint8_t duplicate_acks = 0;
  bool has_next : 1 = false;
  bool has_acked : 1 = false;
  bool has_hole : 1 = false;
  bool has_data : 1 = false;
  bool is_timing : 1 = false;
  bool is_shut : 1 = false;
  bool was_told_too_big : 1 = false;
  bool hole_was_reported : 1 = false;
  bool is_in_black_hole : 1 = false;
  bool has_finished : 1 = false;
};

struct TcpConnection {
  Service service;
  nic::Address client;
  int64_t last_at = 0;
  int64_t opened_at = 0;
  std::array<TcpStream, 2> streams;  // The client's, then the server's.
  uint16_t client_port = 0;
  uint8_t turns = 0;  // Requests that were answered.
  bool saw_handshake : 1 = false;
  bool awaits_reply : 1 = false;
  bool had_loss : 1 = false;
  bool was_slow : 1 = false;
  bool is_watched : 1 = false;
  bool is_closed : 1 = false;
};

// Follows the sequence numbers of established connections, and tallies what goes wrong in them.
class StreamFollower {
 public:
  StreamFollower(TrackingContext& context, HostWatch& hosts) : context_(context), hosts_(hosts) {}

  // `is_copy` says that the same bytes were seen just before, as a mirror port may show them.
  void follow(TcpConnection& connection, const nic::Packet& packet, bool is_copy, int64_t now);
  // For trouble that shows in silence. Returns whether to look again.
  bool look_in(TcpConnection& connection, int64_t now);

 private:
  struct Delivery {
    uint32_t tag = 0;
    uint16_t length = 0;
    int64_t time = 0;
  };
  // One packet, with the stream that it belongs to.
  struct Step {
    TcpConnection& connection;
    TcpStream& stream;
    TcpStream& reverse;
    const nic::Packet& packet;
    int64_t now;
  };

  SliceTally& count(const TcpConnection& connection, SliceTally::Event event, uint32_t amount = 1) {
    return context_.ledger.count(connection.service, connection.client, event, amount);
  }
  void count_segments(const Step& step, SliceTally::Event all, SliceTally::Event of_server);
  void take_acknowledgement(const Step& step);
  void take_new_data(const Step& step);
  void take_old_data(const Step& step);
  void take_turn(const Step& step);
  void note_stuck(const Step& step);
  void shut(TcpConnection& connection, TcpStream& stream, int64_t now);
  SliceTally& count_shut(const TcpConnection& connection, const TcpStream& stream);
  bool delivered_since(const TcpStream& stream, const TcpStream& reverse, uint16_t length,
                       int64_t time);

  TrackingContext& context_;
  HostWatch& hosts_;
  SlotTable<Delivery, 1 << 13> deliveries_;  // By sender and receiver.
};

// How far `a` lies beyond `b` among sequence numbers.
inline int32_t ahead(uint32_t a, uint32_t b) { return static_cast<int32_t>(a - b); }

}  // namespace ganglion::agent
