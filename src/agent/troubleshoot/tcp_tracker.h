#pragma once

#include "agent/troubleshoot/tcp_stream.h"

namespace ganglion::agent {

// Finds each TCP packet's connection. One is remembered in full only once a second packet bears
// out its first, so floods and scans pass through a small table of strangers and displace nothing.
class TcpTracker {
 public:
  static constexpr size_t kMaxConnections = 1 << 14;
  static constexpr size_t kMaxWatched = 1024;

  explicit TcpTracker(TrackingContext& context);

  // `frame` is all that was captured of the packet.
  void see(const nic::Packet& packet, nic::Bytes frame, int64_t now);
  // ICMP errors, with the packet that they quote.
  void see_too_big(const nic::Packet& quoted, uint32_t mtu, int64_t now);
  void see_unreachable(const nic::Packet& quoted, bool is_refusal, int64_t now);
  void end_slice(int64_t now);

 private:
  struct Stranger {
    enum Stage : uint8_t { kNone, kMidStream, kSyn, kAnswered, kRefused };

    uint32_t tag = 0;
    uint32_t next = 0;  // The sequence number that should follow, and likewise in reverse.
    uint32_t reverse_next = 0;
    Stage stage = kNone;
    bool direction = false;
    bool was_repeated = false;
    int64_t time = 0;
    int64_t answer_time = 0;
  };
  struct Sighting {
    uint32_t tag = 0;
    uint32_t millisecond = 0;
  };
  struct Key {
    uint64_t hash = 0;  // The same in both directions.
    bool direction = false;
  };

  Key key_of(const nic::Packet& packet) const;
  uint64_t hash_of_host(nic::Address host) const { return hash_of(host, context_.salt); }
  TcpConnection* find(Key key);
  TcpConnection* open(Key key, const nic::Packet& packet, bool from_server, int64_t now);
  bool is_copy(Key key, const nic::Packet& packet, nic::Bytes frame, int64_t now);
  void see_syn(Key key, const nic::Packet& packet, int64_t now);
  void see_answer(Key key, const nic::Packet& packet, int64_t now);
  TcpConnection* meet(Key key, const nic::Packet& packet, int64_t now);
  void time_handshake(TcpConnection& connection, const Stranger& stranger, int64_t now);
  void count_failure(const Service& service, nic::Address client, SliceTally::Event event,
                     int64_t now);

  TrackingContext& context_;
  HostWatch hosts_;
  StreamFollower follower_;
  std::vector<uint32_t> tags_;  // Apart from the connections, so that a miss is cheap.
  std::vector<TcpConnection> connections_;
  std::vector<uint32_t> watched_;
  SlotTable<Stranger, 1 << 14> strangers_;
  SlotTable<Sighting, 1 << 12> sightings_;
};

}  // namespace ganglion::agent
