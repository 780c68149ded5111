// AF_XDP. There is a socket on every queue of the device, however few queues the port has, so that
// no packet slips past uncounted.
#include <sys/socket.h>
#include <xdp/xsk.h>

#include <algorithm>
#include <bit>

#include "nic/port/back_ends.h"
#include "nic/port/xdp_redirect.h"

namespace ganglion::nic {
namespace {

constexpr size_t kKernelHeadroom = 256;
constexpr int kBindTries = 300;

// A socket with memory of its own: `ring_size` chunks to receive into, then as many to send from.
class XdpSocket {
 public:
  struct Sent {
    uint64_t packets = 0;
    uint64_t bytes = 0;
    uint64_t refused = 0;
    uint64_t without_room = 0;
  };

  XdpSocket(Mapping memory, uint32_t ring_size, uint32_t chunk)
      : memory_(std::move(memory)), ring_size_(ring_size), chunk_(chunk) {}
  XdpSocket(const XdpSocket&) = delete;
  XdpSocket& operator=(const XdpSocket&) = delete;
  ~XdpSocket() {
    xsk_socket__delete(socket_);
    xsk_umem__delete(umem_);
  }

  Status bind(const std::string& interface, uint32_t queue) {
    const xsk_umem_config memory{ring_size_, ring_size_, chunk_};
    errno = -xsk_umem__create(&umem_, memory_.data(), uint64_t{2} * ring_size_ * chunk_, &fill_,
                              &completed_, &memory);
    if (errno != 0) return errno_failure("cannot register AF_XDP's memory (see ulimit -l)");
    xsk_socket_config config{.rx_size = ring_size_, .tx_size = ring_size_};
    config.libxdp_flags = XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD;
    config.bind_flags = XDP_USE_NEED_WAKEUP;
    // The kernel frees a queue a moment after its last socket has closed.
    for (int tries = 0; tries < kBindTries; ++tries) {
      if (tries > 0) usleep(10'000);
      errno = -xsk_socket__create(&socket_, interface.c_str(), queue, umem_, &rx_, &tx_, &config);
      if (errno != EBUSY) break;
    }
    if (errno != 0) return errno_failure(fmt::format("cannot bind AF_XDP to queue {}", queue));
    for (uint64_t index = 0; index < ring_size_; ++index) {
      held_.push_back(index * chunk_);
      free_.push_back((ring_size_ + index) * chunk_);
    }
    refill();
    return {};
  }

  int descriptor() const { return xsk_socket__fd(socket_); }

  template <typename T>
  T option(int name) const {
    T value{};
    socklen_t size = sizeof value;
    getsockopt(descriptor(), SOL_XDP, name, &value, &size);
    return value;
  }

  // Gives back the chunks of the last burst. The fill ring has room for all that there are.
  void refill() {
    uint32_t position = 0;
    if (held_.empty() || xsk_ring_prod__reserve(&fill_, held_.size(), &position) == 0) return;
    for (const uint64_t chunk : held_) *xsk_ring_prod__fill_addr(&fill_, position++) = chunk;
    xsk_ring_prod__submit(&fill_, held_.size());
    held_.clear();
  }

  size_t receive(std::span<Frame> frames) {
    uint32_t position = 0;
    const uint32_t count = xsk_ring_cons__peek(&rx_, frames.size(), &position);
    if (count == 0) {
      if (xsk_ring_prod__needs_wakeup(&fill_) != 0) recv(descriptor(), nullptr, 0, MSG_DONTWAIT);
      if (unsent() > 0) kick();
      return 0;
    }
    const int64_t now = unix_time_ns();
    for (Frame& frame : frames.first(count)) {
      const xdp_desc& packet = *xsk_ring_cons__rx_desc(&rx_, position++);
      frame = {{memory_.data() + packet.addr, packet.len}, now, packet.len};
      held_.push_back(packet.addr & ~uint64_t{chunk_ - 1});
    }
    xsk_ring_cons__release(&rx_, count);
    return count;
  }

  Sent send(std::span<const Frame* const> frames) {
    reclaim();
    // The send ring has a slot for every free chunk.
    uint32_t position = 0;
    const uint32_t count =
        xsk_ring_prod__reserve(&tx_, std::min(frames.size(), free_.size()), &position);
    Sent sent{.packets = count, .without_room = frames.size() - count};
    for (const Frame* frame : frames.first(count)) {
      const auto size = static_cast<uint32_t>(frame->bytes.size());
      std::memcpy(memory_.data() + free_.back(), frame->bytes.data(), size);
      *xsk_ring_prod__tx_desc(&tx_, position++) = {free_.back(), size, 0};
      free_.pop_back();
      sent.bytes += size;
    }
    xsk_ring_prod__submit(&tx_, count);
    // In copy mode one call sends a few dozen, and stops after a packet that the device drops.
    for (uint32_t before = unsent(); before > 0 && xsk_ring_prod__needs_wakeup(&tx_) != 0;) {
      const bool dropped = !kick() && errno == EBUSY;
      const uint32_t left = unsent();
      if (left == before) break;
      if (dropped) {
        ++sent.refused;
        --sent.packets;
        sent.bytes -= xsk_ring_prod__tx_desc(&tx_, *tx_.producer - left - 1)->len;
      }
      before = left;
    }
    return sent;
  }

 private:
  uint32_t unsent() const {
    return *tx_.producer - __atomic_load_n(tx_.consumer, __ATOMIC_ACQUIRE);
  }

  bool kick() const { return ::send(descriptor(), nullptr, 0, MSG_DONTWAIT) == 0; }

  void reclaim() {
    uint32_t position = 0;
    const uint32_t count = xsk_ring_cons__peek(&completed_, ring_size_, &position);
    for (uint32_t index = 0; index < count; ++index) {
      free_.push_back(*xsk_ring_cons__comp_addr(&completed_, position + index));
    }
    xsk_ring_cons__release(&completed_, count);
  }

  Mapping memory_;
  uint32_t ring_size_;
  uint32_t chunk_;
  xsk_umem* umem_ = nullptr;
  xsk_socket* socket_ = nullptr;
  xsk_ring_prod fill_{};
  xsk_ring_cons rx_{};
  xsk_ring_prod tx_{};
  xsk_ring_cons completed_{};
  std::vector<uint64_t> held_;
  std::vector<uint64_t> free_;
};

class XdpQueue final : public Queue {
 public:
  XdpQueue(const Interface& interface, size_t chunk, std::vector<XdpSocket*> sockets)
      : Queue(std::min(interface.mtu + kFrameOverhead, chunk)),
        interface_(interface),
        sockets_(std::move(sockets)) {}

  std::vector<int> descriptors() const override {
    std::vector<int> all;
    all.reserve(sockets_.size());
    for (const XdpSocket* socket : sockets_) all.push_back(socket->descriptor());
    return all;
  }
  Status check() override { return check_socket(sockets_.front()->descriptor(), interface_); }

 private:
  Result<std::span<const Frame>> fetch() override {
    for (XdpSocket* socket : sockets_) socket->refill();
    size_t count = 0;
    for (size_t tried = 0; tried < sockets_.size() && count == 0; ++tried) {
      turn_ = (turn_ + 1) % sockets_.size();
      count = sockets_[turn_]->receive(frames_);
    }
    return std::span<const Frame>(frames_).first(count);
  }

  void transmit(std::span<const Frame* const> frames, Queue* /*origin*/) override {
    const XdpSocket::Sent sent = sockets_.front()->send(frames);
    count_sent(sent.packets, sent.bytes);
    count_lost(Loss::kSendFailed, sent.refused);
    count_lost(Loss::kSendRingFull, sent.without_room);
  }

  Interface interface_;
  std::vector<XdpSocket*> sockets_;
  size_t turn_ = 0;
  std::array<Frame, kMaxBurst> frames_;
};

Result<uint32_t> chunk_size_for(const PortOptions& options, const Interface& interface) {
  const size_t buffer = buffer_size_for(options, interface.mtu);
  const size_t chunk = std::bit_ceil(std::max<size_t>(buffer + kKernelHeadroom, 2048));
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (chunk <= page) return static_cast<uint32_t>(chunk);
  return invalid("AF_XDP holds frames of up to {} bytes here, not {}; lower the MTU or the buffer",
                 page - kKernelHeadroom, buffer);
}

Status check_free(const Interface& interface) {
  GANGLION_ASSIGN(const std::string use, use_of(interface));
  if (use.empty()) return {};
  return invalid("AF_XDP would take all of its packets from the kernel, and {}; use packet:{}", use,
                 interface.name);
}

class XdpPort final : public Port {
 public:
  Status set_up(const std::string& name, const PortOptions& options) {
    GANGLION_ASSIGN(interface_, find_live_interface(name));
    if (!interface_->is_ethernet) return invalid("AF_XDP needs an Ethernet interface");
    if (!options.force) GANGLION_TRY(check_free(*interface_));
    const size_t device_queues = receive_queue_count(name);
    if (options.queues > device_queues) {
      return invalid("the device has {} of the {} queues asked for; `ethtool -L` sets them",
                     device_queues, options.queues);
    }
    GANGLION_ASSIGN(const uint32_t chunk, chunk_size_for(options, *interface_));
    GANGLION_ASSIGN(redirect_, XdpRedirect::load(device_queues));
    GANGLION_ASSIGN(promiscuous_, hold_promiscuous(*interface_));
    // Until it has sockets, the program passes everything.
    GANGLION_TRY(redirect_->attach(interface_->index));

    std::vector<std::vector<XdpSocket*>> shares(options.queues);
    for (uint32_t queue = 0; queue < device_queues; ++queue) {
      GANGLION_ASSIGN(Mapping memory, Mapping::create(2 * options.ring_size * chunk));
      sockets_.push_back(std::make_unique<XdpSocket>(std::move(memory), options.ring_size, chunk));
      GANGLION_TRY(sockets_.back()->bind(name, queue));
      GANGLION_TRY(redirect_->add_socket(queue, sockets_.back()->descriptor()));
      shares[queue % options.queues].push_back(sockets_.back().get());
    }
    for (auto& share : shares) {
      queues_.push_back(std::make_unique<XdpQueue>(*interface_, chunk, std::move(share)));
    }
    const bool copies =
        (sockets_.front()->option<xdp_options>(XDP_OPTIONS).flags & XDP_OPTIONS_ZEROCOPY) == 0;
    method_ = fmt::format("AF_XDP, {}, {}", redirect_->is_native() ? "native" : "generic",
                          copies ? "copying" : "zero-copy");
    mac_ = interface_->mac;
    return {};
  }

 private:
  void add_outside_losses(PortCounters& counters) const override {
    for (const auto& socket : sockets_) {
      const auto counts = socket->option<xdp_statistics>(XDP_STATISTICS);
      counters.lost(Loss::kNoBuffer) += counts.rx_dropped;
      counters.lost(Loss::kRingFull) += counts.rx_ring_full;
    }
  }

  Descriptor promiscuous_;
  std::vector<std::unique_ptr<XdpSocket>> sockets_;
  std::optional<XdpRedirect> redirect_;
};

}  // namespace

OpenedPort open_xdp_port(const std::string& interface, const PortOptions& options) {
  auto port = std::make_unique<XdpPort>();
  GANGLION_TRY(port->set_up(interface, options));
  return {std::move(port)};
}

}  // namespace ganglion::nic
