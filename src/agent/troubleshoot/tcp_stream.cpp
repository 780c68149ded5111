#include "agent/troubleshoot/tcp_stream.h"

#include <bit>

namespace ganglion::agent {
namespace {

// Every IPv4 path carries this much, so only longer packets can fall into a black hole.
constexpr uint16_t kAlwaysFits = 576;
constexpr uint16_t kFullSegment = 1460;
constexpr uint16_t kLargePacket = 1280;
// No stack's retransmission timer is shorter, so closer repeats are copies or a flood.
constexpr int64_t kShortestTimeout = 100 * kMillisecond;
constexpr int64_t kReorderingTime = 3 * kMillisecond;
// An acknowledgement may be delayed for this long (RFC 9293), so less proves nothing.
constexpr int64_t kSlowReply = 500 * kMillisecond;
constexpr int64_t kSlowRequest = nic::kSecond;
// Enough to get past a TLS handshake. Later pauses may be those of a long poll.
constexpr uint8_t kTurnsTimed = 3;

// Offloads merge segments before a capture sees them.
uint32_t segments_in(const nic::Packet& packet) {
  return (packet.payload_length + kFullSegment - 1U) / kFullSegment;
}

uint16_t size_of(const nic::Packet& packet) {
  return packet.length != 0 ? packet.length : UINT16_MAX;
}

// By where stacks put the option: first, or behind the timestamps.
bool has_selective_ack(const nic::Packet& packet) {
  return packet.first_option >> 8 == 0x010105 ||
         (packet.first_option == 0x0101080a && packet.tcp_header_length >= 44);
}

uint64_t path_key(const TcpStream& stream, const TcpStream& reverse) {
  return stream.host_hash ^ std::rotl(reverse.host_hash, 17);
}

}  // namespace

void StreamFollower::follow(TcpConnection& connection, const nic::Packet& packet, bool is_copy,
                            int64_t now) {
  const bool from_server =
      packet.source_port == connection.service.port && packet.source == connection.service.host;
  const Step step{connection, connection.streams[from_server ? 1 : 0],
                  connection.streams[from_server ? 0 : 1], packet, now};
  TcpStream& stream = step.stream;
  // On a short path without IP ids, a fast retransmission looks just like a copy.
  if (is_copy && !(packet.payload_length > 0 && stream.duplicate_acks > 0 &&
                   packet.sequence == stream.acked)) {
    return;
  }
  connection.last_at = now;
  hosts_.note_heard(stream.host_hash, connection.service, connection.client, now);
  if ((packet.tcp_flags & nic::tcp::kAck) != 0) take_acknowledgement(step);

  const bool finishes = (packet.tcp_flags & nic::tcp::kFin) != 0;
  if (!stream.has_next) {
    stream.has_next = true;
    stream.next = packet.sequence;
  }
  if (packet.payload_length == 0 && !finishes) return;
  if (ahead(packet.sequence, stream.next) >= 0) {
    take_new_data(step);
  } else if (packet.payload_length > 1) {  // One old byte is a keep-alive or a window probe.
    take_old_data(step);
  }
  const uint32_t end = packet.sequence + packet.payload_length + (finishes ? 1 : 0);
  if (ahead(end, stream.next) > 0) stream.next = end;
  stream.has_finished |= finishes;
  connection.is_closed = stream.has_finished && step.reverse.has_finished;
}

void StreamFollower::take_acknowledgement(const Step& step) {
  const nic::Packet& packet = step.packet;
  TcpStream& stream = step.reverse;
  const int32_t gain = stream.has_acked ? ahead(packet.acknowledgement, stream.acked) : 1;
  if (gain < 0) return;
  if (gain > 0) {
    stream.has_acked = true;
    stream.acked = packet.acknowledgement;
    stream.acked_at = step.now;
    stream.duplicate_acks = 0;
    // With no resend in between, the capture lost what the receiver got.
    if (stream.has_hole && ahead(stream.acked, stream.hole_end) >= 0) stream.has_hole = false;
    if (ahead(stream.acked, stream.resend_start) > 0) {
      if (stream.is_in_black_hole) count(step.connection, SliceTally::kLargeCameThrough);
      stream.is_in_black_hole = false;
      stream.repeats = 0;
    }
    if (stream.is_timing && ahead(stream.acked, stream.timed_end) >= 0) {
      stream.is_timing = false;
      // With two more segments on their way, the receiver did not wait for its timer.
      if (ahead(stream.next, stream.timed_end) >= 2 * kLargePacket) {
        hosts_.note_round_trip(step.stream.host_hash, &stream == step.connection.streams.data(),
                               step.connection.service, step.connection.client,
                               step.now - stream.timed_at, step.now);
      }
    }
    if (stream.large_in_flight != 0 && ahead(stream.acked, stream.large_end) >= 0) {
      Delivery& delivery = deliveries_.claim(path_key(stream, step.stream));
      if (stream.large_in_flight >= delivery.length || step.now - delivery.time > nic::kSecond) {
        delivery = {delivery.tag, stream.large_in_flight, step.now};
      }
      if (stream.large_in_flight >= kFullSegment)
        count(step.connection, SliceTally::kLargeDelivered);
      stream.largest_delivered = std::max(stream.largest_delivered, stream.large_in_flight);
      stream.large_in_flight = 0;
    }
  }
  const bool is_bare = packet.payload_length == 0 && (packet.tcp_flags & nic::tcp::kFin) == 0;
  const bool is_owed = !stream.has_next || ahead(stream.next, stream.acked) > 0;
  if (is_owed &&
      (has_selective_ack(packet) || (gain == 0 && is_bare && packet.window == stream.window))) {
    stream.duplicate_acks = std::min(stream.duplicate_acks + 1, UINT8_MAX);
    stream.is_timing = false;
  }
  if (packet.window == 0 && (packet.tcp_flags & nic::tcp::kFin) == 0) {
    if (gain > 0) stream.is_shut = false;  // It reads, however slowly.
    shut(step.connection, stream, step.now);
  } else if (gain > 0 || packet.window > stream.window) {
    stream.is_shut = false;
  }
  stream.window = packet.window;
}

void StreamFollower::count_segments(const Step& step, SliceTally::Event all,
                                    SliceTally::Event of_server) {
  const uint32_t segments = segments_in(step.packet);
  SliceTally& tally = count(step.connection, all, segments);
  if (&step.stream == &step.connection.streams[1]) tally.counts[of_server] += segments;
}

void StreamFollower::take_new_data(const Step& step) {
  const nic::Packet& packet = step.packet;
  TcpStream& stream = step.stream;
  if (packet.sequence != stream.next) {
    if (!stream.has_hole) {
      stream.hole_start = stream.next;
      stream.hole_at = step.now;
    }
    stream.has_hole = true;
    stream.hole_end = packet.sequence;
    stream.is_timing = false;
    step.connection.had_loss = step.connection.is_watched = true;
  }
  if (packet.payload_length == 0) return;
  count_segments(step, SliceTally::kSegments, SliceTally::kServerSegments);
  if (step.connection.saw_handshake && step.connection.turns < kTurnsTimed) take_turn(step);
  stream.has_data = true;
  stream.ttl = packet.ttl;
  stream.sent_at = step.now;

  const uint32_t end = packet.sequence + packet.payload_length;
  const uint16_t size = size_of(packet);
  if (!stream.is_timing && !stream.has_hole && stream.duplicate_acks == 0) {
    stream.is_timing = true;
    stream.timed_end = end;
    stream.timed_at = step.now;
  }
  if (size > kAlwaysFits && size > stream.large_in_flight) {
    stream.large_in_flight = size;
    stream.large_end = end;
  }
  // A runt that ends at the window's very edge is all that the receiver has room for.
  if (stream.has_acked && end == stream.acked + stream.window && packet.sequence == stream.acked &&
      size < stream.largest_sent) {
    shut(step.connection, stream, step.now);
  }
  stream.largest_sent = std::max(stream.largest_sent, size);
}

void StreamFollower::take_old_data(const Step& step) {
  const nic::Packet& packet = step.packet;
  TcpStream& stream = step.stream;
  const bool was_received =
      stream.has_acked && ahead(packet.sequence + packet.payload_length, stream.acked) <= 0;
  step.connection.is_watched |= stream.is_shut;
  // Another TTL means the same packet, seen again beyond a router.
  if (was_received || stream.is_shut || (stream.has_data && packet.ttl != stream.ttl)) return;
  stream.is_timing = false;
  stream.large_in_flight = 0;
  step.connection.had_loss = true;
  const bool fills_hole = stream.has_hole && ahead(packet.sequence, stream.hole_start) >= 0 &&
                          ahead(packet.sequence, stream.hole_end) < 0;
  if (fills_hole) stream.hole_was_reported = true;
  // A resend cannot come before the receiver's complaint has been to the sender.
  const int64_t gap_age = step.now - stream.hole_at;
  const bool was_asked_for =
      stream.duplicate_acks >= 3 ||
      (stream.duplicate_acks > 0 && stream.round_trip > 0 && gap_age >= stream.round_trip / 2);
  if (fills_hole && !was_asked_for && gap_age < kReorderingTime) return;
  if (stream.was_told_too_big && step.now - stream.too_big_at < kShortestTimeout) return;

  if (stream.repeats > 0 && packet.sequence == stream.resend_start) {
    const int64_t pause = step.now - std::exchange(stream.resend_at, step.now);
    if (pause < kShortestTimeout) return;
    stream.repeats = std::min(stream.repeats + 1, UINT8_MAX);
    note_stuck(step);
  } else if (stream.repeats <= 1 || ahead(packet.sequence, stream.resend_start) < 0) {
    stream.repeats = 1;
    stream.resend_start = packet.sequence;
    stream.resend_at = stream.first_resend_at = step.now;
  }
  const uint16_t size = size_of(packet);
  count_segments(step, SliceTally::kResent, SliceTally::kServerResent);
  if (stream.duplicate_acks > 0) count(step.connection, SliceTally::kResentOnRequest);
  if (size <= kAlwaysFits) count(step.connection, SliceTally::kResentSmall);
  if (size <= std::max(kAlwaysFits, stream.largest_delivered)) {
    hosts_.note_waiting(step.reverse.host_hash, step.connection.service.port,
                        step.connection.client_port, step.now);
  }
}

void StreamFollower::note_stuck(const Step& step) {
  TcpStream& stream = step.stream;
  count(step.connection, SliceTally::kStuck).raise(SliceTally::kRepeats, stream.repeats);
  const uint16_t size = size_of(step.packet);
  // A sender that gives in and sends less proves nothing by getting through.
  if (size < kLargePacket) stream.is_in_black_hole = false;
  const bool small_ones_pass =
      (step.connection.saw_handshake && stream.largest_delivered < size &&
       stream.first_resend_at - step.connection.opened_at < 2 * nic::kSecond) ||
      hosts_.was_heard_after(step.reverse.host_hash, stream.first_resend_at + kShortestTimeout);
  // Plain loss takes the same segment three times often enough, but seldom four.
  if (stream.repeats >= 3 && size > kAlwaysFits && step.reverse.has_next && small_ones_pass &&
      !delivered_since(stream, step.reverse, size, stream.first_resend_at)) {
    stream.is_in_black_hole = size >= kLargePacket;
    count(step.connection, SliceTally::kLargeLost).raise(SliceTally::kLostBytes, size);
  }
}

bool StreamFollower::delivered_since(const TcpStream& stream, const TcpStream& reverse,
                                     uint16_t length, int64_t time) {
  const Delivery* delivery = deliveries_.find(path_key(stream, reverse));
  return delivery != nullptr && delivery->length >= length && delivery->time > time - nic::kSecond;
}

void StreamFollower::take_turn(const Step& step) {
  TcpConnection& connection = step.connection;
  if (&step.stream == connection.streams.data()) {
    if (!step.stream.has_data && !step.reverse.has_data) {
      count(connection, SliceTally::kRequests);
      const int64_t pause = step.now - connection.opened_at;
      if (pause >= kSlowRequest && !connection.had_loss) {
        count(connection, SliceTally::kSlowRequests)
            .raise(SliceTally::kRequestTime, pause / kMillisecond);
      }
    }
    connection.awaits_reply = true;
    return;
  }
  if (!connection.awaits_reply) return;
  connection.awaits_reply = false;
  if (connection.turns++ == 0) count(connection, SliceTally::kReplies);
  const TcpStream& request = step.reverse;
  // A bare acknowledgement shows when the request had arrived. Else the handshake must tell.
  const int64_t arrived = request.acked_at < step.now && request.acked == request.next
                              ? request.acked_at
                              : request.sent_at + 2 * step.stream.round_trip;
  if (step.now - arrived >= kSlowReply && !connection.had_loss && !connection.was_slow) {
    connection.was_slow = true;
    count(connection, SliceTally::kSlowReplies)
        .raise(SliceTally::kReplyTime, (step.now - arrived) / kMillisecond);
  }
}

SliceTally& StreamFollower::count_shut(const TcpConnection& connection, const TcpStream& stream) {
  SliceTally& tally = count(connection, SliceTally::kZeroWindows);
  tally.receiver =
      &stream == connection.streams.data() ? connection.service.host : connection.client;
  return tally;
}

void StreamFollower::shut(TcpConnection& connection, TcpStream& stream, int64_t now) {
  connection.is_watched = connection.had_loss = true;
  stream.is_timing = false;
  if (stream.is_shut) return;
  stream.is_shut = true;
  stream.shut_at = now;
  count_shut(connection, stream);
}

bool StreamFollower::look_in(TcpConnection& connection, int64_t now) {
  constexpr int64_t kLastingHole = 1500 * kMillisecond;
  if (connection.is_closed) return false;
  bool goes_on = false;
  for (size_t side = 0; side < 2; ++side) {
    TcpStream& stream = connection.streams[side];
    // Window probes back off by doubling, so a longer silence means that the connection is gone.
    if (stream.is_shut && !stream.has_finished &&
        now - connection.last_at < 2 * (connection.last_at - stream.shut_at) + nic::kSecond) {
      count_shut(connection, stream)
          .raise(SliceTally::kShutTime, (now - stream.shut_at) / kMillisecond);
      goes_on = true;
    }
    if (!stream.has_hole || stream.hole_was_reported) continue;
    if (now - stream.hole_at < kLastingHole) {
      goes_on = true;
      continue;
    }
    // Seen from beyond a black hole: the short tail of a message came, and the rest never does.
    stream.hole_was_reported = true;
    if (connection.saw_handshake && stream.duplicate_acks > 0 &&
        stream.acked == stream.hole_start &&
        ahead(stream.hole_end, stream.hole_start) > kLargePacket &&
        stream.largest_sent < kFullSegment &&
        !delivered_since(stream, connection.streams[1 - side], kFullSegment, stream.hole_at)) {
      count(connection, SliceTally::kLargeLost);
    }
  }
  return goes_on;
}

}  // namespace ganglion::agent
