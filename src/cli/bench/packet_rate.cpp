#include "cli/bench/packet_rate.h"

#include <algorithm>
#include <thread>

#include "agent/perceive/perception.h"
#include "base/stopwatch.h"
#include "cli/bench/traffic_loop.h"
#include "llm/batch/batcher.h"
#include "nic/port/cpus.h"
#include "nic/port/packet_loop.h"

namespace ganglion::cli {
namespace {

// A model that generates flat out on one CPU whenever it is let.
class Neighbour {
 public:
  ~Neighbour() {
    set(State::kStopping);
    if (thread_.joinable()) thread_.join();
  }

  Status start(const std::string& path, int cpu) {
    GANGLION_ASSIGN(const auto model, llm::Model::load(path));
    prompt_ = model->tokenizer().encode_prompt("Once upon a time");
    GANGLION_ASSIGN(batcher_, llm::Batcher::create(model, pool_, {}));
    batcher_->warm_up();
    thread_ = std::thread([this, cpu] {
      for (bool ok = nic::run_on({cpu}).ok(); ok && state_ != State::kStopping;) {
        ok = llm::generate(*batcher_, prompt_, {}, [this](auto) { return pass(); }).ok();
      }
      is_busy_ = false;
    });
    return {};
  }

  // It takes effect at the next token.
  void let_run(bool runs) { set(runs ? State::kRunning : State::kPaused); }
  bool is_busy() const { return is_busy_; }
  uint64_t tokens() const { return tokens_; }

 private:
  enum class State : uint8_t { kPaused, kRunning, kStopping };

  void set(State state) {
    state_ = state;
    state_.notify_all();
  }

  bool pass() {
    ++tokens_;
    is_busy_ = false;
    state_.wait(State::kPaused);
    is_busy_ = true;
    return state_ != State::kStopping;
  }

  llm::ThreadPool pool_{1};
  std::unique_ptr<llm::Batcher> batcher_;
  std::vector<llm::Token> prompt_;
  std::atomic<State> state_{State::kPaused};
  std::atomic<bool> is_busy_{false};
  std::atomic<uint64_t> tokens_{0};
  std::thread thread_;
};

struct Rates {
  double mpps;
  double tokens_per_second;
};

Rates measure(const nic::Port& port, Neighbour& neighbour, bool with_model, double seconds) {
  neighbour.let_run(with_model);
  while (!with_model && neighbour.is_busy())
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  const uint64_t packets = port.counters().received;
  const uint64_t tokens = neighbour.tokens();
  const Stopwatch stopwatch;
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  return {static_cast<double>(port.counters().received - packets) / stopwatch.seconds() / 1e6,
          static_cast<double>(neighbour.tokens() - tokens) / stopwatch.seconds()};
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values.empty() ? 0 : values[values.size() / 2];
}

struct Plan {
  int cpu;
  bool has_model;
  int rounds;
  double seconds;
};

Result<PacketRate> measure_workload(const Workload& workload, nic::Port& port, Neighbour& neighbour,
                                    const Plan& plan) {
  TrafficLoop traffic(workload);
  traffic.trim();
  agent::Perception perception;
  nic::Queue& queue = port.queue(0);
  const auto feed = [&] {
    queue.send(traffic.next(nic::kMaxBurst));
    return true;
  };
  const auto see = [&](std::span<const nic::Frame> frames) { perception.observe(frames); };
  const uint64_t tokens_before = neighbour.tokens();
  const uint64_t received_before = port.counters().received;
  GANGLION_ASSIGN(const auto loop,
                  nic::PacketLoop::create({{{{&queue, see}}, feed}}, {{plan.cpu}}));
  loop->start();

  std::vector<double> alone;
  std::vector<double> beside;
  std::vector<double> falls;
  std::vector<double> tokens;
  for (int round = 0; round < plan.rounds; ++round) {
    alone.push_back(measure(port, neighbour, false, plan.seconds).mpps);
    if (!plan.has_model) continue;
    const Rates rates = measure(port, neighbour, true, plan.seconds);
    beside.push_back(rates.mpps);
    falls.push_back(1 - rates.mpps / alone.back());
    tokens.push_back(rates.tokens_per_second);
  }
  neighbour.let_run(false);
  GANGLION_TRY(loop->stop());
  if (plan.has_model && neighbour.tokens() == tokens_before) {
    return failure(Code::kSystem, "the model made no token beside the packets; try more --seconds");
  }
  const nic::PortCounters counts = port.counters();
  if (counts.lost_sending() > 0 ||
      perception.counters().outcomes[0] != counts.received - received_before) {
    return failure(Code::kSystem, "the benchmark's packets did not all reach perception");
  }
  const auto [least, most] = std::minmax_element(alone.begin(), alone.end());
  return PacketRate{workload.name,  median(alone), *least,        *most,
                    median(beside), median(falls), median(tokens)};
}

}  // namespace

Result<std::vector<PacketRate>> measure_packet_rates(const std::string& model_path, int rounds,
                                                     double seconds) {
  const std::vector<int> cpus = nic::allowed_cpus();
  const Plan plan{cpus.back(), !model_path.empty(), rounds, seconds};
  if (plan.has_model && cpus.size() < 2)
    return invalid("the model needs a second CPU; see --no-model");
  GANGLION_ASSIGN(const auto port, nic::Port::open("dpdk:net_ring0", {.ring_size = 1024}));
  Neighbour neighbour;
  if (plan.has_model) GANGLION_TRY(neighbour.start(model_path, cpus.front()));
  std::vector<PacketRate> rates;
  for (const Workload& workload : kWorkloads) {
    GANGLION_ASSIGN(rates.emplace_back(), measure_workload(workload, *port, neighbour, plan));
  }
  return rates;
}

}  // namespace ganglion::cli
