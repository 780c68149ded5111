#include <net/if.h>
#include <rte_dev.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <algorithm>

#include "nic/port/back_ends.h"
#include "nic/port/dpdk/flow.h"
#include "nic/port/dpdk/pool.h"
#include "nic/port/dpdk/runtime.h"

namespace ganglion::nic {
namespace {

class DpdkQueue final : public Queue {
 public:
  DpdkQueue(uint16_t port, uint16_t index, Pool pool, size_t longest_frame)
      : Queue(longest_frame), port_(port), index_(index), pool_(std::move(pool)) {}
  DpdkQueue(const DpdkQueue&) = delete;
  DpdkQueue& operator=(const DpdkQueue&) = delete;
  ~DpdkQueue() override { release(); }

 private:
  void release() {
    // Nearly all are whole, unshared and ours, and can go straight back to the pool.
    size_t plain = 0;
    for (rte_mbuf* packet : std::span(held_).first(held_count_)) {
      if (packet == nullptr) continue;
      if (packet->pool == pool_.get() && packet->nb_segs == 1 && RTE_MBUF_DIRECT(packet) &&
          rte_mbuf_refcnt_read(packet) == 1) {
        held_[plain++] = packet;
      } else {
        rte_pktmbuf_free(packet);
      }
    }
    if (plain > 0) rte_mempool_put_bulk(pool_.get(), reinterpret_cast<void**>(held_.data()), plain);
    held_count_ = 0;
  }

  Result<std::span<const Frame>> fetch() override {
    join_dpdk();
    release();
    // Vector drivers give at most 32 a call.
    for (uint16_t got = kDriverBurst; got >= kDriverBurst && held_count_ < kMaxBurst;) {
      got = rte_eth_rx_burst(port_, index_, &held_[held_count_], kMaxBurst - held_count_);
      held_count_ += got;
    }
    const int64_t now = held_count_ > 0 ? unix_time_ns() : 0;
    for (size_t index = 0; index < held_count_; ++index) {
      rte_mbuf*& packet = held_[index];
      // Some virtual devices strip a tag though they were not asked to.
      if ((packet->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) != 0) rte_vlan_insert(&packet);
      frames_[index] = {
          {rte_pktmbuf_mtod(packet, const uint8_t*), packet->data_len}, now, packet->pkt_len};
    }
    return std::span<const Frame>(frames_).first(held_count_);
  }

  bool copy(std::span<const Frame* const> frames, rte_mbuf** packets) const {
    if (rte_pktmbuf_alloc_bulk(pool_.get(), packets, frames.size()) != 0) return false;
    for (const Frame* frame : frames) {
      rte_mbuf* packet = *packets++;
      packet->pkt_len = packet->data_len = frame->bytes.size();
      std::memcpy(rte_pktmbuf_mtod(packet, void*), frame->bytes.data(), frame->bytes.size());
    }
    return true;
  }

  void take(DpdkQueue& origin, std::span<const Frame* const> frames, rte_mbuf** packets) {
    if (std::find(lenders_.begin(), lenders_.end(), origin.pool_) == lenders_.end()) {
      lenders_.push_back(origin.pool_);
    }
    for (const Frame* frame : frames) {
      *packets++ = std::exchange(origin.held_[frame - origin.frames_.data()], nullptr);
    }
  }

  void transmit(std::span<const Frame* const> frames, Queue* origin) override {
    join_dpdk();
    std::array<rte_mbuf*, kMaxBurst> packets;
    if (auto* same_kind = dynamic_cast<DpdkQueue*>(origin)) {
      take(*same_kind, frames, packets.data());
    } else if (!copy(frames, packets.data())) {
      count_lost(Loss::kSendRingFull, frames.size());
      return;
    }
    size_t sent = 0;
    for (uint16_t taken = 1; taken > 0 && sent < frames.size(); sent += taken) {
      taken = rte_eth_tx_burst(port_, index_, &packets[sent], frames.size() - sent);
    }
    uint64_t bytes = 0;
    for (const Frame* frame : frames.first(sent)) bytes += frame->bytes.size();
    count_sent(sent, bytes);
    if (sent == frames.size()) return;
    rte_pktmbuf_free_bulk(&packets[sent], frames.size() - sent);
    count_lost(Loss::kSendRingFull, frames.size() - sent);
  }

  static constexpr uint16_t kDriverBurst = 32;

  uint16_t port_;
  uint16_t index_;
  Pool pool_;
  std::vector<Pool> lenders_;  // Their buffers may lie in the send ring until the device stops.
  std::array<rte_mbuf*, kMaxBurst> held_{};
  size_t held_count_ = 0;
  std::array<Frame, kMaxBurst> frames_;
};

std::vector<uint16_t> known_ports() {
  std::vector<uint16_t> ports;
  for (uint16_t port = 0; port < RTE_MAX_ETHPORTS; ++port) {
    if (rte_eth_dev_is_valid_port(port) != 0) ports.push_back(port);
  }
  return ports;
}

class DpdkPort final : public Port, public FlowDevice {
 public:
  DpdkPort() = default;
  DpdkPort(const DpdkPort&) = delete;
  DpdkPort& operator=(const DpdkPort&) = delete;
  ~DpdkPort() override {
    if (!port_) return;
    if (is_started_) rte_eth_dev_stop(*port_);
    if (made_promiscuous_) rte_eth_promiscuous_disable(*port_);
    rte_eth_dev_close(*port_);
    // A device's representors share it.
    if (rte_eth_find_next_of(0, info_.device) == RTE_MAX_ETHPORTS) rte_dev_remove(info_.device);
    queues_.clear();
  }

  Status set_up(const std::string& device, const PortOptions& options) {
    GANGLION_TRY(start_dpdk(options.dpdk_arguments));
    GANGLION_TRY(probe(device));
    const size_t most = std::min(info_.max_rx_queues, info_.max_tx_queues);
    if (options.queues > most) {
      return invalid("the device has {} of the {} queues asked for", most, options.queues);
    }
    const size_t buffer = buffer_size_for(options, RTE_ETHER_MTU);
    GANGLION_TRY(configure(options.queues, buffer));
    GANGLION_TRY(add_queues(options, buffer));
    if (const int error = rte_eth_dev_start(*port_)) return dpdk_failure("cannot start", error);
    is_started_ = true;
    // Virtual devices that do not filter may not know this call.
    made_promiscuous_ =
        rte_eth_promiscuous_get(*port_) == 0 && rte_eth_promiscuous_enable(*port_) == 0;
    rte_eth_stats_reset(*port_);
    rte_ether_addr address{};
    rte_eth_macaddr_get(*port_, &address);
    std::copy_n(address.addr_bytes, mac_.size(), mac_.begin());
    method_ = fmt::format("DPDK, {}", info_.driver_name);
    return {};
  }

  Result<std::vector<Statistic>> statistics() const override {
    const std::lock_guard lock(statistics_mutex_);
    const int count = rte_eth_xstats_get_names(*port_, nullptr, 0);
    if (count < 0) return dpdk_failure("cannot read xstats", count);
    std::vector<rte_eth_xstat_name> names(count);
    std::vector<rte_eth_xstat> values(count);
    if (rte_eth_xstats_get_names(*port_, names.data(), count) != count ||
        rte_eth_xstats_get(*port_, values.data(), count) != count) {
      return failure(Code::kSystem, "cannot read xstats");
    }
    std::vector<Statistic> statistics;
    statistics.reserve(values.size());
    for (const auto& [id, value] : values) statistics.push_back({names.at(id).name, value});
    return statistics;
  }

  Result<std::unique_ptr<DeviceDrop>> drop(const FlowPattern& pattern) override {
    return create_drop_flow(*port_, pattern);
  }

  // A tap's interface ends with the process.
  std::string kernel_interface() const override {
    std::array<char, IF_NAMESIZE> name{};
    const bool stays = std::string_view(info_.driver_name) != "net_tap";
    return stays && if_indextoname(info_.if_index, name.data()) != nullptr ? name.data() : "";
  }

 private:
  // With `representor=`, a device brings several ports, and the representor comes last.
  Status probe(const std::string& device) {
    const std::vector<uint16_t> before = known_ports();
    if (const int error = rte_dev_probe(device.c_str()); error < 0) {
      return dpdk_failure("DPDK cannot use this device (see `ganglion devices`)", error);
    }
    for (const uint16_t port : known_ports()) {
      if (std::find(before.begin(), before.end(), port) == before.end()) port_ = port;
    }
    if (!port_) return invalid("the device has no port that is not open already");
    if (const int error = rte_eth_dev_info_get(*port_, &info_)) {
      port_.reset();
      return dpdk_failure("cannot query the device", error);
    }
    return {};
  }

  Status configure(uint16_t queues, size_t buffer) {
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): to DPDK, zero is "unused".
    rte_eth_conf config{};
    if (buffer > RTE_ETHER_MTU + kFrameOverhead) {
      config.rxmode.mtu = std::min<size_t>(buffer - kFrameOverhead, info_.max_mtu);
    }
    // A Toeplitz key that repeats every 16 bits hashes both directions of a flow alike.
    while (rss_key_.size() < info_.hash_key_size) rss_key_.insert(rss_key_.end(), {0x6d, 0x5a});
    const uint64_t fields =
        (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP) & info_.flow_type_rss_offloads;
    if (queues > 1 && fields != 0) {
      config.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
      config.rx_adv_conf.rss_conf.rss_key = rss_key_.empty() ? nullptr : rss_key_.data();
      config.rx_adv_conf.rss_conf.rss_key_len = rss_key_.size();
      config.rx_adv_conf.rss_conf.rss_hf = fields;
    }
    const int error = rte_eth_dev_configure(*port_, queues, queues, &config);
    return error == 0 ? Status() : dpdk_failure("cannot configure the device", error);
  }

  Status add_queues(const PortOptions& options, size_t buffer) {
    auto rx_ring = static_cast<uint16_t>(std::min<size_t>(options.ring_size, 1 << 15));
    uint16_t tx_ring = rx_ring;
    int error = rte_eth_dev_adjust_nb_rx_tx_desc(*port_, &rx_ring, &tx_ring);
    if (error != 0) return dpdk_failure("cannot size the rings", error);

    // In a wire, buffers also wait in the other port's send ring.
    const size_t per_queue = rx_ring + 2 * options.ring_size + 2 * (kMaxBurst + kPoolCache);
    const size_t room = std::max<size_t>(buffer + RTE_ETHER_CRC_LEN, RTE_MBUF_DEFAULT_DATAROOM);
    const int node = rte_eth_dev_socket_id(*port_);
    GANGLION_ASSIGN(pool_, create_pool(per_queue * options.queues, room, node));

    uint16_t mtu = RTE_ETHER_MTU;
    rte_eth_dev_get_mtu(*port_, &mtu);
    for (size_t index = 0; index < options.queues; ++index) {
      error = rte_eth_rx_queue_setup(*port_, index, rx_ring, node, nullptr, pool_.get());
      if (error == 0) error = rte_eth_tx_queue_setup(*port_, index, tx_ring, node, nullptr);
      if (error != 0) return dpdk_failure("cannot set up a queue", error);
      queues_.push_back(
          std::make_unique<DpdkQueue>(*port_, index, pool_, std::min(room, mtu + kFrameOverhead)));
    }
    return {};
  }

  void add_outside_losses(PortCounters& counters) const override {
    const std::lock_guard lock(statistics_mutex_);
    rte_eth_stats counts{};
    rte_eth_stats_get(*port_, &counts);
    counters.lost(Loss::kDeviceFull) += counts.imissed;
    counters.lost(Loss::kDamaged) += counts.ierrors;
    // The driver took these before it failed to send them.
    const uint64_t failed = std::min(counts.oerrors, counters.sent);
    counters.lost(Loss::kSendFailed) += failed;
    counters.sent -= failed;
  }

  std::optional<uint16_t> port_;
  rte_eth_dev_info info_{};
  std::vector<uint8_t> rss_key_;
  Pool pool_;
  bool is_started_ = false;
  bool made_promiscuous_ = false;
  mutable std::mutex statistics_mutex_;  // Drivers add up registers that clear when read.
};

}  // namespace

OpenedPort open_dpdk_port(const std::string& device, const PortOptions& options) {
  if (device.empty()) return invalid("name a PCI address or a virtual device after dpdk:");
  auto port = std::make_unique<DpdkPort>();
  GANGLION_TRY(port->set_up(device, options));
  return {std::move(port)};
}

}  // namespace ganglion::nic
