#include "agent/synthetic/floods.h"

#include <vector>

#include "agent/synthetic/benign.h"

namespace ganglion::agent {
namespace {

namespace protocol = nic::protocol;
namespace tcp = nic::tcp;
using nic::Packet;

// One run of an attack tool. What it holds constant and what it varies is drawn once.
class Flood {
 public:
  Flood(TrafficWriter& out, Diagnosis kind, const FloodTool& tool)
      : out_(out), random_(out.random()), kind_(kind) {
    spread_ = kind == Diagnosis::kCarpetBombing;
    if (spread_) {
      kind_ =
          random_.pick({Diagnosis::kSynFlood, Diagnosis::kUdpAmplification, Diagnosis::kUdpFlood,
                        Diagnosis::kTcpReflection, Diagnosis::kIcmpFlood});
    }
    reflects_ = kind_ == Diagnosis::kUdpAmplification || kind_ == Diagnosis::kTcpReflection;
    const uint32_t senders = reflects_ || spread_ ? random_.pick({spread_ ? 30 : 6, 60, 400, 0})
                                                  : random_.pick({1, 5, 200, 0, 0});
    for (uint32_t index = 0; index < senders; ++index) senders_.push_back(out.stranger());
    mimics_clients_ = !reflects_ && senders != 1 && random_.chance(0.4);
    random_ports_ = !mimics_clients_ && random_.chance(0.3);
    // From many senders, full datagrams from one port are what amplification looks like.
    const bool like_reflection =
        kind_ == Diagnosis::kUdpFlood
            ? size_ > 16 && senders != 1 && senders != 5
            : kind_ == Diagnosis::kFragmentFlood || stray_flags_ == tcp::kRst;
    const bool like_scanning = senders == 1 && random_ports_ && size_ < 100;
    keeps_source_port_ = !mimics_clients_ && !like_reflection && !like_scanning &&
                         (kind_ == Diagnosis::kUdpFlood || !random_ports_) && random_.chance(0.25);
    if (senders == 6) service_port_ = random_.pick<uint16_t>({53, 123, 389});
    // A lone sender that is slow and tries every port is a scanner.
    rate_ = random_.log_uniform(senders == 1 && random_ports_ ? 8000 : 2500, 200'000);
    if (kind_ == Diagnosis::kUdpAmplification && !spread_ && random_.chance(0.25)) {
      service_port_ = random_.pick<uint16_t>({53, 123, 161});
      rate_ = random_.log_uniform(60, 2000);
    }
    if (tool.reflector_port != 0) service_port_ = tool.reflector_port;
    if (tool.is_unfamiliar) {
      constexpr uint8_t kUrgent = 0x20;
      stray_flags_ =
          random_.pick<uint8_t>({0, tcp::kFin | tcp::kPush | kUrgent, tcp::kFin | tcp::kAck});
      port_ = random_.pick<uint16_t>({25, 1935, 3306, 25565});
      size_ = size_ < 17 ? size_ / 2 : size_ - size_ / 5;
      window_ = random_.pick<uint16_t>({1, 4096, 16384});
    }
  }

  void write(double start) {
    const double count = std::min(rate_ * 10, random_.log_uniform(2500, 5000));
    const bool may_split = reflects_ || kind_ == Diagnosis::kIcmpFlood;
    for (int index = 0; index < count; ++index) {
      const double time = start + index / rate_;
      const Packet p = aim(next_packet());
      if (kind_ == Diagnosis::kFragmentFlood && variant_) {
        Packet orphan = p;
        orphan.fragment = nic::Fragment::kLater;
        orphan.fragment_id = random_.below(65536);
        orphan.payload_length = 1400;
        out_.send(time, orphan);
      } else if (kind_ == Diagnosis::kFragmentFlood ||
                 (variant_ && may_split && p.payload_length > 700)) {
        out_.send_fragmented(time, p);
      } else {
        out_.send(time, p, "the same bytes in every packet");
      }
    }
  }

 private:
  Packet aim(Packet p) {
    if (!senders_.empty()) p.source = senders_[random_.below(senders_.size())];
    if (spread_) p.destination = p.destination.masked(120).plus(random_.below(256));
    if (random_ports_) p.destination_port = static_cast<uint16_t>(random_.between(1, 65535));
    if (few_ports_ && !random_ports_ && !mimics_clients_) p.destination_port += random_.below(3);
    if (keeps_source_port_ && !reflects_) p.source_port = 4444;
    if (reflects_) {
      p.ttl = static_cast<uint8_t>(random_.pick({64U, 128U, 255U}) - random_.between(5, 22));
    } else if (!mimics_clients_) {
      p.ttl = ttl_;
    }
    return p;
  }

  Packet tcp_packet(uint8_t flags, uint16_t port) {
    Packet p = out_.inbound(protocol::kTcp, port);
    p.tcp_flags = flags;
    p.window = window_;
    p.acknowledgement = (flags & tcp::kAck) != 0 ? static_cast<uint32_t>(random_.next()) : 0;
    return p;
  }

  Packet reflected_tcp() {
    Packet p =
        tcp_packet(random_.chance(variant_ ? (size_ == 0 ? 0.7 : 0.15) : 0) ? tcp::kRst
                                                                            : tcp::kSyn | tcp::kAck,
                   port_);
    p.source_port = random_.pick<uint16_t>({80, 80, 443});
    const bool resets = p.tcp_flags == tcp::kRst;
    p.tcp_header_length = resets || window_ == 0 ? 20 : 24;
    p.first_option = 0x020405b4;
    p.window = resets ? 0 : random_.pick<uint16_t>({14600, 29200, 64240, 65535, 8192, 5840});
    return p;
  }

  Packet next_packet() {
    const auto varied = static_cast<uint16_t>(random_.between(20, 1300));
    switch (kind_) {
      case Diagnosis::kSynFlood:
        return mimics_clients_ ? out_.client_syn(443) : tcp_packet(tcp::kSyn, port_);
      case Diagnosis::kTcpReflection:
        return reflected_tcp();
      case Diagnosis::kTcpFlood: {
        Packet p = tcp_packet(stray_flags_, port_);
        p.payload_length = stray_flags_ == (tcp::kAck | tcp::kPush) ? size_ : 0;
        if (mimics_clients_) p.window = static_cast<uint16_t>(random_.between(400, 60000));
        return p;
      }
      case Diagnosis::kUdpAmplification: {
        const bool small = service_port_ != 53 && service_port_ != 123 && size_ < 100;
        Packet p = out_.inbound(protocol::kUdp, port_, small ? 60 + varied / 50 : 600 + varied / 2);
        p.source_port = service_port_;
        return p;
      }
      case Diagnosis::kIcmpFlood:
        return out_.inbound(protocol::kIcmp, 0, size_);
      case Diagnosis::kIpFlood:
        return out_.inbound(static_cast<uint8_t>(variant_ ? 132 : random_.between(61, 250)), 0,
                            size_);
      default:
        return mimics_clients_ ? out_.inbound(protocol::kUdp, kGamePort, varied)
                               : out_.inbound(protocol::kUdp, port_, size_);
    }
  }

  TrafficWriter& out_;
  Random& random_;
  Diagnosis kind_;
  std::vector<nic::Address> senders_;  // Empty when every packet has a new source.
  bool spread_ = false;
  bool reflects_ = false;
  bool mimics_clients_ = false;
  bool random_ports_ = false;
  bool keeps_source_port_ = false;
  double rate_ = 0;
  bool variant_ = random_.chance(0.5);
  bool few_ports_ = random_.chance(0.25);
  uint16_t port_ = random_.pick<uint16_t>({80, 443, 22, 8080, kGamePort});
  uint16_t service_port_ =
      random_.pick<uint16_t>({53, 123, 161, 389, 1900, 11211, 4500, 30120, 10001});
  uint16_t size_ = random_.pick<uint16_t>({0, 8, 64, 512, 1024, 1400});
  uint16_t window_ = random_.pick<uint16_t>({0, 512, 1024, 8192, 65535});
  uint8_t ttl_ = static_cast<uint8_t>(random_.pick({64U, 128U, 255U}) - random_.between(5, 20));
  uint8_t stray_flags_ =
      random_.pick<uint8_t>({tcp::kAck, tcp::kAck | tcp::kPush, tcp::kRst, tcp::kFin});
};

void write_http_flood(TrafficWriter& out, double start) {
  Random& random = out.random();
  const uint32_t bots = random.pick({1, 4, 30, 120});
  // Random paths give a flood away only against a quiet time before it.
  const bool random_paths = start > 0 && random.chance(0.4);
  for (uint32_t bot = 0; bot < bots; ++bot) {
    std::vector<Exchange> requests(std::max(1500 / bots, 25U));
    for (Exchange& exchange : requests) {
      exchange = {
          "GET /" + std::string(random_paths ? "" : "search?q=") + out.noise(8) + " HTTP/1.1\r\n",
          random.between(120, 600), 300};
    }
    out.connection(start + random.unit() * 0.1, out.client_syn(80), requests,
                   1.5 / static_cast<double>(requests.size()));
  }
}

}  // namespace

void write_flood(TrafficWriter& out, Diagnosis kind, double start, const FloodTool& tool) {
  if (kind == Diagnosis::kHttpFlood) {
    write_http_flood(out, start);
  } else {
    Flood(out, kind, tool).write(start);
  }
}

}  // namespace ganglion::agent
