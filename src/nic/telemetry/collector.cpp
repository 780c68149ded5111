#include "nic/telemetry/collector.h"

#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <charconv>
#include <ctime>

#include "nic/socket_address.h"

namespace ganglion::nic {
namespace {

constexpr size_t kLargestDatagram = 65535;
constexpr int64_t kSaveEvery = 5 * kSecond;

Result<Endpoint> parse_endpoint(std::string_view text) {
  const size_t colon = std::min(text.rfind(':'), text.size());
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const std::string_view digits = text.substr(std::min(colon + 1, text.size()));
  const auto address = Address::parse(host);
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), port);
  if (!address || address->is_v4() == bracketed || error != std::errc() ||
      end != digits.data() + digits.size()) {
    return invalid("'{}' is not an address and port, such as 192.0.2.1:2055 or [::1]:6343", text);
  }
  return Endpoint{*address, port};
}

Endpoint from_socket(const SocketAddress& in) {
  if (in.any.sa_family == AF_INET) {
    return {Address::v4(ntohl(in.v4.sin_addr.s_addr)), ntohs(in.v4.sin_port)};
  }
  const uint8_t* bytes = in.v6.sin6_addr.s6_addr;
  return {{load_be64(bytes), load_be64(bytes + 8)}, ntohs(in.v6.sin6_port)};
}

bool is_loopback(Address address) {
  return address == Address{0, 1} ||
         Prefix(Address::v4(INADDR_LOOPBACK), Prefix::kV4Offset + 8).contains(address);
}

int64_t now_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

}  // namespace

Result<Collector> Collector::open(CollectorOptions options) {
  GANGLION_ASSIGN(const Endpoint endpoint, parse_endpoint(options.listen));
  if (options.decoder.allowed.empty() && !is_loopback(endpoint.address)) {
    return invalid("anyone who can reach {} could forge exports, so name the allowed exporters",
                   options.listen);
  }
  ExporterTable table;
  if (!options.templates_path.empty()) {
    GANGLION_ASSIGN(table, ExporterTable::load(options.templates_path));
  }

  Collector collector;
  SocketAddress local = to_socket(endpoint);
  collector.socket_ =
      Descriptor(socket(local.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int fd = collector.socket_.get();
  if (fd < 0) return errno_failure("cannot open a UDP socket");
  // Only a privileged process may go beyond net.core.rmem_max.
  if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &options.buffer_bytes, sizeof(int)) != 0) {
    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &options.buffer_bytes, sizeof(int));
  }
  socklen_t size = sizeof local;
  if (bind(fd, &local.any, size) != 0 || getsockname(fd, &local.any, &size) != 0) {
    return errno_failure("cannot listen on " + options.listen);
  }
  collector.port_ = from_socket(local).port;
  options.decoder.follow_arrival_clock = true;
  collector.decoder_ = ExportDecoder(std::move(options.decoder), std::move(table));
  collector.buffer_.resize(kLargestDatagram);
  collector.templates_path_ = std::move(options.templates_path);
  GANGLION_TRY(collector.save());
  return collector;
}

Status Collector::save() {
  const uint64_t revision = decoder_.table().revision();
  if (templates_path_.empty() || saved_revision_ == revision) return {};
  Status status = decoder_.table().save(templates_path_);
  if (status.ok()) saved_revision_ = revision;
  failed_saves_ += status.ok() ? 0 : 1;
  return status;
}

Result<const Export*> Collector::receive(int timeout_ms) {
  const int64_t now = now_ns(CLOCK_MONOTONIC);
  if (saved_revision_ != decoder_.table().revision() && now - saved_at_ns_ >= kSaveEvery) {
    saved_at_ns_ = now;
    (void)save();
  }
  pollfd wanted{socket_.get(), POLLIN, 0};
  if (poll(&wanted, 1, timeout_ms) < 0 && errno != EINTR) {
    return errno_failure("cannot wait for exports");
  }
  SocketAddress from{};
  socklen_t from_size = sizeof from;
  const ssize_t size =
      recvfrom(socket_.get(), buffer_.data(), buffer_.size(), 0, &from.any, &from_size);
  if (size < 0 && errno != EAGAIN && errno != EINTR) return errno_failure("cannot receive exports");
  if (size < 0) return static_cast<const Export*>(nullptr);
  const Endpoint sender = from_socket(from);
  return &decoder_.decode({Bytes(buffer_).first(static_cast<size_t>(size)), sender.address,
                           sender.port, now_ns(CLOCK_REALTIME)});
}

CollectorCounters Collector::counters() const {
  std::array<uint32_t, SK_MEMINFO_VARS> memory{};
  socklen_t size = sizeof memory;
  getsockopt(socket_.get(), SOL_SOCKET, SO_MEMINFO, memory.data(), &size);
  return {decoder_.counters(), memory[SK_MEMINFO_DROPS], failed_saves_};
}

}  // namespace ganglion::nic
