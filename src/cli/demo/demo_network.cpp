#include "cli/demo/demo_network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>

#include <functional>

#include "base/process.h"
#include "nic/packet/builder.h"
#include "nic/port/queue.h"

namespace ganglion::cli {
namespace {

constexpr uint32_t kServerAddress = 0xcb00710a;
constexpr uint32_t kFirstVisitor = 0x64400001;  // In 100.64.0.0/16.
constexpr uint32_t kSpoofedBlock = 0xc6120000;  // 198.18.0.0/15.
constexpr uint16_t kWebPort = 80;
constexpr size_t kSourceAt = 12;
constexpr std::string_view kRequest = "GET / HTTP/1.0\r\n\r\n";
constexpr std::string_view kPage = "HTTP/1.0 200 OK\r\n\r\nHello.\n";

template <typename Call>
int with_address(uint32_t address, uint16_t port, Call call) {
  const sockaddr_in end{AF_INET, htons(port), {htonl(address)}};
  return static_cast<int>(call(reinterpret_cast<const sockaddr*>(&end), sizeof end));
}

Descriptor own_network() {
  return Descriptor(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
}

Status enter(const Descriptor& network) {
  return setns(network.get(), CLONE_NEWNET) == 0 ? Status() : errno_failure("cannot enter the lab");
}

Status run_ip(const std::string& commands) {
  return run_tool({"ip", "-batch", "-"}, commands).status().within("the lab needs iproute2");
}

// The server would discard a SYN without it, flood or no flood.
void set_tcp_checksum(std::span<uint8_t> packet) {
  constexpr size_t kHeader = 20;
  constexpr size_t kChecksumAt = kHeader + 16;
  uint32_t sum = nic::protocol::kTcp + packet.size() - kHeader;
  for (size_t at = kSourceAt; at + 1 < packet.size(); at += 2) sum += nic::load_be16(&packet[at]);
  sum = ~(sum % 0xffff);
  packet[kChecksumAt] = sum >> 8;
  packet[kChecksumAt + 1] = sum;
}

}  // namespace

Result<std::unique_ptr<DemoNetwork>> DemoNetwork::create() {
  auto network = std::make_unique<DemoNetwork>();
  GANGLION_TRY(network->build());
  return network;
}

Status DemoNetwork::build() {
  inside_ = own_network();
  if (unshare(CLONE_NEWNET) != 0) return errno_failure("cannot make a second network namespace");
  outside_ = own_network();
  // `ip` takes a namespace by the path of any file that stands for it.
  const Descriptor inherited(dup(inside_.get()));
  GANGLION_TRY(run_ip(
      fmt::format("link add eth0 type veth peer name eth0 netns /proc/self/fd/{}\nlink set lo up\n"
                  "address add 203.0.113.1/24 dev eth0\nlink set eth0 up\nroute add local "
                  "100.64.0.0/16 dev lo\n",
                  inherited.get())));
  GANGLION_TRY(enter(inside_));
  GANGLION_TRY(
      run_ip(fmt::format("link set lo up\naddress add {}/24 dev eth0\nlink set eth0 up\n"
                         "route add default via 203.0.113.1\n",
                         kServer)));
  GANGLION_ASSIGN(sender_, outside_socket(SOCK_RAW, IPPROTO_RAW));
  for (const int protocol : {IPPROTO_TCP, IPPROTO_UDP}) {
    sinks_.emplace_back(socket(AF_INET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol));
    if (!sinks_.back().valid()) return errno_failure("cannot open a raw socket");
  }
  listener_ = Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (with_address(kServerAddress, kWebPort, std::bind_front(bind, listener_.get())) != 0 ||
      listen(listener_.get(), 128) != 0) {
    return errno_failure("cannot start the web server");
  }
  return {};
}

Result<Descriptor> DemoNetwork::outside_socket(int type, int protocol) const {
  GANGLION_TRY(enter(outside_));
  Descriptor made(socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol));
  const Status opened = made.valid() ? Status() : errno_failure("cannot open a socket");
  GANGLION_TRY(enter(inside_));
  GANGLION_TRY(opened);
  return made;
}

void DemoNetwork::send(Flood flood, int packets) {
  constexpr size_t kEthernetHeader = 14;
  static const std::array<uint8_t, 468> kAnswer{};
  for (int count = 0; count < packets && flood != Flood::kNone; ++count) {
    nic::Packet p{.source = nic::Address::v4(kSpoofedBlock + random_.below(1 << 17)),
                  .destination = nic::Address::v4(kServerAddress),
                  .payload_length = kAnswer.size(),
                  .source_port = static_cast<uint16_t>(flood == Flood::kNtp ? 123 : 161),
                  .destination_port = 4000,
                  .protocol = nic::protocol::kUdp,
                  .ttl = static_cast<uint8_t>(random_.between(44, 64)),
                  .has_transport = true};
    if (flood == Flood::kSyn) {
      p.protocol = nic::protocol::kTcp;
      p.payload_length = 0;
      p.source_port = static_cast<uint16_t>(random_.between(32768, 60999));
      p.destination_port = kWebPort;
      p.sequence = static_cast<uint32_t>(random_.next());
      p.tcp_flags = nic::tcp::kSyn;
      p.tcp_header_length = 40;
      p.first_option = 0x020405b4;
      p.window = 64240;
    }
    nic::BuiltFrame frame = nic::build_frame(p, nic::Bytes(kAnswer).first(p.payload_length));
    const std::span<uint8_t> packet = std::span(frame.bytes).subspan(kEthernetHeader);
    if (p.is_tcp()) set_tcp_checksum(packet);
    const auto send_to = std::bind_front(sendto, sender_.get(), packet.data(), packet.size(), 0);
    counts_.flood_sent += with_address(kServerAddress, 0, send_to) > 0 ? 1 : 0;
  }
}

Status DemoNetwork::begin_visit() {
  GANGLION_ASSIGN(Descriptor client, outside_socket(SOCK_STREAM, 0));
  if (with_address(kFirstVisitor + visitors_++, 0, std::bind_front(bind, client.get())) != 0 ||
      (with_address(kServerAddress, kWebPort, std::bind_front(connect, client.get())) != 0 &&
       errno != EINPROGRESS)) {
    return errno_failure("a visitor cannot connect");
  }
  visits_.push_back({std::move(client), nic::unix_time_ns()});
  return {};
}

bool DemoNetwork::is_finished(Visit& visit) {
  constexpr int64_t kPatience = 2 * nic::kSecond;
  if (!visit.has_asked)
    visit.has_asked =
        ::send(visit.socket.get(), kRequest.data(), kRequest.size(), MSG_NOSIGNAL) > 0;
  std::array<char, 64> page{};
  const bool is_served = recv(visit.socket.get(), page.data(), page.size(), 0) > 0;
  if (!is_served && nic::unix_time_ns() - visit.began_ns < kPatience) return false;
  ++counts_.visits;
  counts_.visits_served += is_served ? 1 : 0;
  return true;
}

void DemoNetwork::tend() {
  std::array<uint8_t, 64> bytes{};
  for (const Descriptor& sink : sinks_) {
    while (recv(sink.get(), bytes.data(), bytes.size(), 0) > 0)
      counts_.flood_arrived +=
          nic::load_be32(&bytes[kSourceAt]) >> 17 == kSpoofedBlock >> 17 ? 1 : 0;
  }
  while (true) {
    Descriptor connection(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!connection.valid()) break;
    accepted_.push_back(std::move(connection));
  }
  std::erase_if(accepted_, [&](const Descriptor& connection) {
    if (recv(connection.get(), bytes.data(), bytes.size(), 0) < 0) return errno != EAGAIN;
    ::send(connection.get(), kPage.data(), kPage.size(), MSG_NOSIGNAL);
    return true;
  });
  std::erase_if(visits_, [this](Visit& visit) { return is_finished(visit); });
}

}  // namespace ganglion::cli
