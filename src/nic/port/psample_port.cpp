#include <linux/netlink.h>
#include <linux/psample.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>

#include <charconv>

#include "nic/device/netlink.h"
#include "nic/port/back_ends.h"
#include "nic/port/psample.h"

namespace ganglion::nic {
namespace {

class PsampleQueue final : public Queue {
 public:
  PsampleQueue(Netlink netlink, std::optional<uint32_t> group)
      : Queue(0), netlink_(std::move(netlink)), group_(group), buffers_(kMaxBurst * kMessage) {
    for (size_t index = 0; index < kMaxBurst; ++index) {
      parts_[index] = {&buffers_[index * kMessage], kMessage};
      messages_[index].msg_hdr = {.msg_iov = &parts_[index], .msg_iovlen = 1};
    }
  }

  std::vector<int> descriptors() const override { return {netlink_.descriptor()}; }

 private:
  // The kernel cuts a sample to 64 KiB. Pages that no sample reaches stay out of the cache.
  static constexpr size_t kMessage = 66 << 10;

  Result<std::span<const Frame>> fetch() override {
    const int got =
        recvmmsg(netlink_.descriptor(), messages_.data(), kMaxBurst, MSG_DONTWAIT, nullptr);
    if (got < 0 && errno != EAGAIN && errno != EINTR) return errno_failure("cannot read psample");
    const int64_t now = got > 0 ? unix_time_ns() : 0;
    size_t count = 0;
    for (int index = 0; index < got; ++index) {
      const auto sample = decode_psample({&buffers_[index * kMessage], messages_[index].msg_len});
      if (!sample) {
        count_lost(Loss::kDamaged);
      } else if (group_.value_or(sample->group) == sample->group) {
        frames_[count] = sample->frame;
        frames_[count++].time_ns = now;
      }
    }
    return std::span<const Frame>(frames_).first(count);
  }

  void transmit(std::span<const Frame* const> /*frames*/, Queue* /*origin*/) override {}

  Netlink netlink_;
  std::optional<uint32_t> group_;
  std::vector<uint8_t> buffers_;
  std::array<iovec, kMaxBurst> parts_{};
  std::array<mmsghdr, kMaxBurst> messages_{};
  std::array<Frame, kMaxBurst> frames_;
};

Result<std::optional<uint32_t>> parse_group(const std::string& text) {
  if (text.empty()) return std::optional<uint32_t>();
  uint32_t group = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), group);
  if (error != std::errc() || *end != 0) return invalid("the group must be a number, or left out");
  return std::optional(group);
}

class PsamplePort final : public Port {
 public:
  Status set_up(const std::string& group_text, const PortOptions& options) {
    GANGLION_ASSIGN(const auto group, parse_group(group_text));
    const Result<uint32_t> channel =
        multicast_group(PSAMPLE_GENL_NAME, PSAMPLE_NL_MCGRP_SAMPLE_NAME);
    if (channel.status().code() == Code::kNotFound) {
      return failure(Code::kUnsupported, "this kernel has no psample; try `modprobe psample`");
    }
    GANGLION_TRY(channel.status());
    GANGLION_ASSIGN(Netlink netlink, Netlink::open(NETLINK_GENERIC));
    socket_ = netlink.descriptor();
    const int room = static_cast<int>(
        std::min<size_t>(options.ring_size * buffer_size_for(options, 0), size_t{1} << 29));
    const int on = 1;
    if (setsockopt(socket_, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof room) != 0 ||
        setsockopt(socket_, SOL_NETLINK, NETLINK_NO_ENOBUFS, &on, sizeof on) != 0 ||
        setsockopt(socket_, SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, &*channel, sizeof *channel) != 0) {
      return errno_failure("cannot subscribe to samples, which needs CAP_NET_ADMIN");
    }
    method_ = "psample";
    queues_.push_back(std::make_unique<PsampleQueue>(std::move(netlink), group));
    return {};
  }

 private:
  void add_outside_losses(PortCounters& counters) const override {
    std::array<uint32_t, SK_MEMINFO_VARS> memory{};
    socklen_t size = sizeof memory;
    getsockopt(socket_, SOL_SOCKET, SO_MEMINFO, memory.data(), &size);
    counters.lost(Loss::kRingFull) += memory[SK_MEMINFO_DROPS];
  }

  int socket_ = -1;
};

}  // namespace

OpenedPort open_psample_port(const std::string& group, const PortOptions& options) {
  auto port = std::make_unique<PsamplePort>();
  GANGLION_TRY(port->set_up(group, options));
  return {std::move(port)};
}

}  // namespace ganglion::nic
