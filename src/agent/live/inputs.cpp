#include "agent/live/inputs.h"

#include "base/cpu_count.h"
#include "base/log.h"
#include "nic/port/cpus.h"

namespace ganglion::agent::live {

Result<std::vector<int>> Inputs::packet_cpus(const AgentSettings& settings) {
  if (!settings.cpus.empty()) return nic::parse_cpus(settings.cpus);
  // One more for the model, and one for the jobs and the kernel.
  const size_t threads = settings.interfaces.size() * static_cast<size_t>(settings.queues);
  const std::vector<int> allowed = nic::allowed_cpus();
  if (std::min(usable_cpus(), allowed.size()) < threads + 2) return std::vector<int>();
  return std::vector<int>(allowed.end() - static_cast<ptrdiff_t>(threads), allowed.end());
}

Status Inputs::open_ports(const rules::Settings& rule_settings) {
  const nic::PortOptions options{.queues = static_cast<size_t>(settings_.queues),
                                 .ring_size = static_cast<size_t>(settings_.ring_size),
                                 .sees_outgoing = settings_.wire.empty(),
                                 .force = settings_.force,
                                 .dpdk_arguments = settings_.dpdk_arguments};
  std::vector<std::string> names = settings_.interfaces;
  if (!settings_.wire.empty()) names.push_back(settings_.wire);
  for (const std::string& name : names) {
    if (std::count(names.begin(), names.end(), name) > 1) return invalid("{} is given twice", name);
    if (name.starts_with("write:")) return invalid("{} receives nothing", name);
    GANGLION_ASSIGN(auto port, nic::Port::open(name, options));
    metrics_.emplace_back(*ports_.emplace_back(std::move(port)));
  }
  replays_.resize(ports_.size());
  if (settings_.wire.empty()) return {};
  for (const auto& port : ports_) {
    if (!port->is_live()) return invalid("a wire needs live ports, and {} is a file", port->name());
    if (port->interface() && nic::merges_packets(port->interface()->name)) {
      log_event(
          Level::kWarning,
          "GRO or LRO merges packets into ones too long to send on; turn both off with ethtool",
          {{"interface", port->interface()->name}});
    }
  }
  GANGLION_ASSIGN(wire_, rules::WireRules::attach(*ports_[0], *ports_[1], rule_settings));
  for (const std::string& warning : wire_->warnings()) {
    log_event(Level::kWarning, "the wire warns", {{"warning", warning}});
  }
  return {};
}

Status Inputs::open_collectors() {
  nic::DecoderOptions decoding;
  GANGLION_ASSIGN(decoding.allowed, prefixes_from(settings_.exporters));
  for (const std::string& text : settings_.sampling_rates) {
    GANGLION_ASSIGN(decoding.rates.emplace_back(), nic::RateOverride::parse(text));
  }
  for (const std::string& address : settings_.collect) {
    const std::string templates =
        fmt::format("{}/templates-{}", settings_.state, listeners_.size());
    GANGLION_ASSIGN(auto collector, nic::Collector::open({address, decoding, templates}));
    const std::string bound = address.substr(0, address.rfind(':') + 1);
    listeners_.emplace_back(bound + std::to_string(collector.port()), std::move(collector));
  }
  return {};
}

Result<std::unique_ptr<Inputs>> Inputs::open(const AgentSettings& settings,
                                             const rules::Settings& rule_settings) {
  std::unique_ptr<Inputs> inputs(new Inputs(settings));
  GANGLION_ASSIGN(inputs->how_.cpus, packet_cpus(settings));
  if (settings.busy_poll) inputs->how_.spin_us = -1;
  GANGLION_TRY(inputs->open_collectors());
  GANGLION_TRY(inputs->open_ports(rule_settings));
  return inputs;
}

std::vector<const nic::Port*> Inputs::ports() const {
  std::vector<const nic::Port*> all;
  all.reserve(ports_.size());
  for (const auto& port : ports_) all.push_back(port.get());
  return all;
}

std::vector<std::string> Inputs::interfaces() const {
  std::vector<std::string> names;
  for (const auto& port : ports_) {
    if (!settings_.wire.empty()) {
      names.push_back(port->name());
    } else if (const auto& interface = port->interface()) {
      names.push_back(interface->name);
    }
  }
  return names;
}

void Inputs::show(size_t port, std::span<const nic::Frame> frames) {
  for (Job* job : jobs_) job->see(port, frames);
}

void Inputs::replay(size_t port, std::span<const nic::Frame> frames) {
  constexpr int64_t kLongestGapNs = 5 * nic::kSecond;
  constexpr int64_t kNapNs = nic::kSecond / 1000;
  Replay& clock = replays_[port];
  for (nic::Frame frame : frames) {
    const int64_t last_ns = clock.last_ns.value_or(frame.time_ns);
    if (!clock.last_ns) clock.due_ns = nic::unix_time_ns();
    clock.due_ns += std::clamp<int64_t>(frame.time_ns - last_ns, 0, kLongestGapNs);
    clock.last_ns = frame.time_ns;
    while (!is_stopping_ && clock.due_ns > nic::unix_time_ns()) {
      std::this_thread::sleep_for(std::chrono::nanoseconds(kNapNs));
    }
    if (is_stopping_) return;
    frame.time_ns = clock.due_ns;
    show(port, {&frame, 1});
  }
}

Status Inputs::collect(Listener& listener) {
  constexpr int kWaitMs = 100;
  GANGLION_ASSIGN(const nic::Export* message, listener.collector.receive(kWaitMs));
  for (size_t index = 0; message != nullptr && index < jobs_.size(); ++index) {
    jobs_[index]->see_export(*message);
  }
  if (listener.counted.seconds() * 1000 < kWaitMs) return {};
  listener.counted = {};
  const nic::CollectorCounters counters = listener.collector.counters();
  listener.datagrams = counters.decoder.datagrams;
  listener.lost = counters.kernel_drops;
  const Labels labels{{"collector", listener.address}};
  Counter("ganglion_agent_exports_total", "Datagrams of sFlow, NetFlow and IPFIX", labels)
      .raise_to(static_cast<double>(counters.decoder.datagrams));
  Counter("ganglion_agent_exports_lost_total", "Those that found the socket full", labels)
      .raise_to(static_cast<double>(counters.kernel_drops));
  for (size_t fault = 0; fault < nic::kExportFaultCount; ++fault) {
    const std::string cause(name(static_cast<nic::ExportFault>(fault)));
    Counter("ganglion_agent_export_faults_total", "What could not be decoded",
            {{"collector", listener.address}, {"cause", cause}})
        .raise_to(static_cast<double>(counters.decoder.faults.at(fault)));
  }
  return {};
}

Status Inputs::start(std::vector<Job*> jobs, Journal& journal) {
  jobs_ = std::move(jobs);
  if (!settings_.wire.empty()) {
    const auto judge = [this](size_t queue, size_t side, auto frames, auto verdicts) {
      show(side, frames);
      wire_->judge(queue, side, frames, verdicts);
    };
    GANGLION_ASSIGN(auto loop, nic::start_wire(*ports_[0], *ports_[1], how_, judge));
    loops_.push_back(std::move(loop));
  }
  nic::LoopOptions how = how_;
  for (size_t index = 0; settings_.wire.empty() && index < ports_.size(); ++index) {
    const auto see = [this, index, is_live = ports_[index]->is_live()](size_t, auto frames) {
      is_live ? show(index, frames) : replay(index, frames);
    };
    GANGLION_ASSIGN(auto loop, nic::start_tap(*ports_[index], how, see));
    loops_.push_back(std::move(loop));
    if (how.cpus.empty()) continue;
    const auto taken = static_cast<ptrdiff_t>(ports_[index]->queue_count() % how.cpus.size());
    std::rotate(how.cpus.begin(), how.cpus.begin() + taken, how.cpus.end());
  }
  for (Listener& listener : listeners_) {
    collecting_.emplace_back("exports", Seconds(0), [this, &listener, &journal] {
      for (const Stopwatch turn; turn.seconds() < 0.05;) {
        if (journal.tolerate(collect(listener), "exports")) continue;
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
      }
    });
  }
  return {};
}

bool Inputs::has_ended() const {
  return std::any_of(loops_.begin(), loops_.end(), [](auto& loop) { return loop->has_ended(); });
}

Status Inputs::stop() {
  if (is_stopping_.exchange(true)) return {};
  Status first;
  const auto note = [&](Status status) {
    if (first.ok()) first = std::move(status);
  };
  for (const auto& loop : loops_) note(loop->stop());
  wire_.reset();  // Its bypass takes over.
  collecting_.clear();
  for (Listener& listener : listeners_) note(listener.collector.save());
  for (const auto& port : ports_) {
    for (const std::string& warning : port->warnings()) {
      log_event(Level::kWarning, "a port warns", {{"port", port->name()}, {"warning", warning}});
    }
  }
  return first;
}

std::string Inputs::ports_json() const {
  std::vector<std::string> entries;
  for (const auto& port : ports_) {
    const nic::PortCounters counters = port->counters();
    entries.push_back(JsonObject()
                          .add("name", port->name())
                          .add("method", port->method())
                          .add("received", counters.received)
                          .add("lost", counters.lost_receiving())
                          .str());
  }
  return json_list(entries);
}

std::pair<uint64_t, uint64_t> Inputs::export_totals() const {
  std::pair<uint64_t, uint64_t> totals;
  for (const Listener& listener : listeners_) {
    totals.first += listener.datagrams;
    totals.second += listener.lost;
  }
  return totals;
}

std::string Inputs::collectors_json() const {
  std::vector<std::string> entries;
  for (const Listener& listener : listeners_) {
    entries.push_back(JsonObject()
                          .add("name", listener.address)
                          .add("received", listener.datagrams.load())
                          .add("lost", listener.lost.load())
                          .str());
  }
  return json_list(entries);
}

}  // namespace ganglion::agent::live
