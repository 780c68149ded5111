// AF_PACKET. The ring is TPACKET_V2, because V3 holds a packet back until its block is full or a
// millisecond has passed. Sending is a call for each packet, because neither a send ring nor
// sendmmsg says why one failed.
#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <sys/socket.h>

#include <algorithm>
#include <bit>

#include "nic/port/back_ends.h"

namespace ganglion::nic {
namespace {

constexpr size_t kVlanTag = 4;
constexpr size_t kMacAddresses = 12;

template <typename T>
Status set_option(const Descriptor& socket, int level, int option, const T& value,
                  std::string_view what) {
  if (setsockopt(socket.get(), level, option, &value, sizeof value) == 0) return {};
  return errno_failure(fmt::format("cannot set {}", what));
}

// Keeps this many bytes of each incoming and each outgoing packet.
Status set_filter(const Descriptor& socket, uint32_t incoming, uint32_t outgoing) {
  constexpr auto kPacketType = static_cast<uint32_t>(SKF_AD_OFF + SKF_AD_PKTTYPE);
  std::array<sock_filter, 4> code{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, kPacketType},
                                   {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, PACKET_OUTGOING},
                                   {BPF_RET | BPF_K, 0, 0, incoming},
                                   {BPF_RET | BPF_K, 0, 0, outgoing}}};
  return set_option(socket, SOL_SOCKET, SO_ATTACH_FILTER, sock_fprog{code.size(), code.data()},
                    "a filter");
}

// Slots never straddle blocks, and a block is a whole number of pages.
tpacket_req ring_layout(size_t packets, size_t buffer_size) {
  constexpr size_t kHeaderRoom = 96;
  const size_t slot = std::bit_ceil(buffer_size + kHeaderRoom);
  const size_t block = std::max(slot, static_cast<size_t>(sysconf(_SC_PAGESIZE)));
  const size_t blocks = (packets * slot + block - 1) / block;
  return {static_cast<unsigned>(block), static_cast<unsigned>(blocks), static_cast<unsigned>(slot),
          static_cast<unsigned>(blocks * block / slot)};
}

class PacketQueue final : public Queue {
 public:
  PacketQueue(const Interface& interface, Descriptor socket, Mapping ring, tpacket_req layout)
      : Queue(interface.is_ethernet ? interface.mtu + kFrameOverhead : 0),
        interface_(interface),
        socket_(std::move(socket)),
        ring_(std::move(ring)),
        layout_(layout) {}

  // It receives nothing until its filter is replaced.
  static Result<std::unique_ptr<PacketQueue>> open(const Interface& interface,
                                                   const PortOptions& options) {
    const int type = interface.is_ethernet ? SOCK_RAW : SOCK_DGRAM;
    Descriptor socket(::socket(AF_PACKET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!socket.valid()) return errno_failure("cannot open a raw socket");
    const tpacket_req layout =
        ring_layout(options.ring_size, buffer_size_for(options, interface.mtu));
    GANGLION_TRY(set_filter(socket, 0, 0));
    GANGLION_TRY(set_option(socket, SOL_PACKET, PACKET_VERSION, int{TPACKET_V2}, "TPACKET_V2"));
    GANGLION_TRY(set_option(socket, SOL_PACKET, PACKET_RESERVE, unsigned{kVlanTag}, "headroom"));
    GANGLION_TRY(set_option(socket, SOL_PACKET, PACKET_RX_RING, layout, "the ring's size"));
    const size_t bytes = size_t{layout.tp_block_size} * layout.tp_block_nr;
    GANGLION_ASSIGN(Mapping ring, Mapping::create(bytes, socket.get()));
    // Without CAP_NET_ADMIN the kernel's own limit holds.
    const int room = static_cast<int>(std::min<size_t>(bytes, 1 << 28));
    if (!set_option(socket, SOL_SOCKET, SO_SNDBUFFORCE, room, "").ok()) {
      GANGLION_TRY(set_option(socket, SOL_SOCKET, SO_SNDBUF, room, "the send buffer"));
    }
    const sockaddr_ll address{AF_PACKET, htons(ETH_P_ALL), interface.index};
    if (bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      return errno_failure("cannot bind a raw socket");
    }
    return std::make_unique<PacketQueue>(interface, std::move(socket), std::move(ring), layout);
  }

  const Descriptor& socket() const { return socket_; }
  std::vector<int> descriptors() const override { return {socket_.get()}; }
  Status check() override { return check_socket(socket_.get(), interface_); }

 private:
  tpacket2_hdr& slot(size_t position) const {
    const size_t index = position % layout_.tp_frame_nr;
    return *reinterpret_cast<tpacket2_hdr*>(ring_.data() + index * layout_.tp_frame_size);
  }

  Frame frame_in(tpacket2_hdr& header, uint32_t status) const {
    uint8_t* start = reinterpret_cast<uint8_t*>(&header) + header.tp_mac;
    size_t added = 0;
    // The kernel has taken the outer VLAN tag off.
    if ((status & TP_STATUS_VLAN_VALID) != 0 && interface_.is_ethernet) {
      const bool has_type = (status & TP_STATUS_VLAN_TPID_VALID) != 0;
      const std::array tag{htons(has_type ? header.tp_vlan_tpid : ETH_P_8021Q),
                           htons(header.tp_vlan_tci)};
      added = kVlanTag;
      start -= added;
      std::memmove(start, start + added, kMacAddresses);
      std::memcpy(start + kMacAddresses, tag.data(), added);
    }
    return {{start, header.tp_snaplen + added},
            header.tp_sec * kSecond + header.tp_nsec,
            static_cast<uint32_t>(header.tp_len + added),
            interface_.is_ethernet ? LinkType::kEthernet : LinkType::kRaw};
  }

  Result<std::span<const Frame>> fetch() override {
    for (; held_ > 0; --held_) {
      __atomic_store_n(&slot(next_++).tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
    }
    for (; held_ < std::min<size_t>(kMaxBurst, layout_.tp_frame_nr); ++held_) {
      tpacket2_hdr& header = slot(next_ + held_);
      const uint32_t status = __atomic_load_n(&header.tp_status, __ATOMIC_ACQUIRE);
      if ((status & TP_STATUS_USER) == 0) break;
      frames_[held_] = frame_in(header, status);
    }
    return std::span<const Frame>(frames_).first(held_);
  }

  void transmit(std::span<const Frame* const> frames, Queue* /*origin*/) override {
    for (const Frame* frame : frames) {
      if (::send(socket_.get(), frame->bytes.data(), frame->bytes.size(), 0) >= 0) {
        count_sent(1, frame->bytes.size());
      } else if (errno == EAGAIN || errno == ENOBUFS) {
        count_lost(Loss::kSendRingFull);
      } else {
        count_lost(errno == EMSGSIZE ? Loss::kTooLong : Loss::kSendFailed);
      }
    }
  }

  Interface interface_;
  Descriptor socket_;
  Mapping ring_;
  tpacket_req layout_;
  size_t next_ = 0;  // The first slot that the kernel has not been given back.
  size_t held_ = 0;
  std::array<Frame, kMaxBurst> frames_;
};

class PacketPort final : public Port {
 public:
  Status set_up(const std::string& name, const PortOptions& options) {
    GANGLION_ASSIGN(interface_, find_live_interface(name));
    GANGLION_ASSIGN(promiscuous_, hold_promiscuous(*interface_));
    method_ = "AF_PACKET";
    mac_ = interface_->mac;
    while (queues_.size() < options.queues) {
      GANGLION_ASSIGN(auto queue, PacketQueue::open(*interface_, options));
      sockets_.push_back(&queue->socket());
      queues_.push_back(std::move(queue));
    }
    if (options.queues > 1) GANGLION_TRY(fan_out());
    // On loopback every packet that goes out comes in as well.
    const bool both_ways = options.sees_outgoing && !interface_->is_loopback;
    for (const Descriptor* socket : sockets_) {
      GANGLION_TRY(set_filter(*socket, UINT32_MAX, both_ways ? UINT32_MAX : 0));
    }
    return {};
  }

 private:
  // The kernel's hash sends both directions of a flow to the same queue.
  Status fan_out() const {
    int group = (PACKET_FANOUT_HASH | PACKET_FANOUT_FLAG_UNIQUEID) << 16;
    for (const Descriptor* socket : sockets_) {
      GANGLION_TRY(set_option(*socket, SOL_PACKET, PACKET_FANOUT, group, "fanout"));
      socklen_t size = sizeof group;
      if (getsockopt(socket->get(), SOL_PACKET, PACKET_FANOUT, &group, &size) != 0) {
        return errno_failure("cannot read the fanout group");
      }
      group = PACKET_FANOUT_HASH << 16 | (group & 0xffff);
    }
    return {};
  }

  void add_outside_losses(PortCounters& counters) const override {
    for (const Descriptor* socket : sockets_) {
      tpacket_stats since_last_time{};
      socklen_t size = sizeof since_last_time;
      getsockopt(socket->get(), SOL_PACKET, PACKET_STATISTICS, &since_last_time, &size);
      dropped_ += since_last_time.tp_drops;
    }
    counters.lost(Loss::kRingFull) += dropped_;
  }

  Descriptor promiscuous_;
  std::vector<const Descriptor*> sockets_;
  mutable uint64_t dropped_ = 0;
};

}  // namespace

OpenedPort open_packet_port(const std::string& interface, const PortOptions& options) {
  auto port = std::make_unique<PacketPort>();
  GANGLION_TRY(port->set_up(interface, options));
  return {std::move(port)};
}

}  // namespace ganglion::nic
