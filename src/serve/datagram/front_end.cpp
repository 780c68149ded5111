#include "serve/datagram/front_end.h"

#include "base/log.h"
#include "base/text.h"
#include "nic/port/cpus.h"

namespace ganglion::datagram {

Result<std::unique_ptr<FrontEnd>> FrontEnd::open(const PacketSettings& settings) {
  if (settings.listen.empty()) {
    if (settings.port.empty() && settings.key_file.empty()) return std::unique_ptr<FrontEnd>();
    return invalid("inference over packets needs an address: --packet-listen or packets.listen");
  }
  if (settings.key_file.empty()) {
    return invalid("inference over packets needs a key: --packet-key-file or packets.key_file");
  }
  std::unique_ptr<FrontEnd> front(new FrontEnd);
  GANGLION_ASSIGN(front->key_, load_key(settings.key_file));
  GANGLION_ASSIGN(front->loop_options_.cpus, nic::parse_cpus(settings.cpu));
  if (front->loop_options_.cpus.size() > 1) return invalid("the packet thread takes one CPU");
  if (settings.busy_poll) front->loop_options_.spin_us = -1;
  front->max_sessions_ = settings.max_sessions;
  GANGLION_TRY(front->open_transport(settings));
  GANGLION_TRY(nic::stay_off(front->loop_options_.cpus));
  front->addresses_ = joined(settings.listen, " ");
  return front;
}

Status FrontEnd::open_transport(const PacketSettings& settings) {
  std::vector<Endpoint> listeners;
  for (const std::string& text : settings.listen) {
    GANGLION_ASSIGN(listeners.emplace_back(), parse_endpoint(text));
  }
  if (settings.port.empty()) {
    GANGLION_ASSIGN(transport_, socket_transport(settings.listen));
    return {};
  }
  const nic::PortOptions options{.ring_size = static_cast<size_t>(settings.ring_size),
                                 .force = settings.force,
                                 .dpdk_arguments = settings.dpdk_arguments};
  GANGLION_ASSIGN(port_, nic::Port::open(settings.port, options));
  if (port_->mac() == nic::Mac()) {
    return invalid("{} has no Ethernet address to answer from", settings.port);
  }
  metrics_ = std::make_unique<nic::PortMetrics>(*port_);
  transport_ = port_transport(*port_, std::move(listeners));
  return {};
}

Status FrontEnd::start(serve::Service& service) {
  Responder::Hooks hooks{
      [this](const Peer& peer, Bytes datagram) { transport_->send(peer, datagram); },
      [this] { loop_->wake(); }};
  responder_ = std::make_unique<Responder>(key_, service, max_sessions_, std::move(hooks),
                                           serve::Clock::now());
  nic::PacketLoop::Thread thread = transport_->work([this](const Peer& peer, Bytes datagram) {
    responder_->receive(peer, datagram, serve::Clock::now());
  });
  thread.tend = [this, carry = thread.tend] {
    const bool had_answers = responder_->tend(serve::Clock::now());
    return carry() || had_answers;
  };
  GANGLION_ASSIGN(loop_, nic::PacketLoop::create({std::move(thread)}, loop_options_));
  loop_->start();
  log_event(Level::kInfo, "answering packets",
            {{"addresses", addresses_}, {"method", port_ ? port_->method() : "UDP"}});
  return {};
}

Status FrontEnd::stop() {
  Status status = loop_ ? loop_->stop() : Status();
  responder_.reset();  // Until it is gone, the service may still wake the loop.
  loop_.reset();
  return status;
}

FrontEnd::~FrontEnd() { (void)stop(); }

}  // namespace ganglion::datagram
