#pragma once

#include "agent/live/desk.h"
#include "agent/live/inputs.h"
#include "base/descriptor.h"

namespace ganglion::agent::live {

// The live agent with all of its threads: those of the inputs, one for each job, and one that tends
// the rules. Thread-safe, apart from start() and stop().
class Agent {
 public:
  // Fails if another agent has the state folder. `config`, `counsel` and `outside` must outlive the
  // agent.
  static Result<std::unique_ptr<Agent>> open(Config& config, const SiteFiles& files,
                                             Counsel* counsel, EventSink sink,
                                             const std::vector<JobKind>& kinds = job_kinds(),
                                             Outside* outside = nullptr);
  // NOLINTNEXTLINE(bugprone-exception-escape): each Result is checked before it is read.
  ~Agent() { (void)stop(); }

  Status start();
  // Tells that it is ready, and from then on how the model fares. `url` is the API's, or empty.
  void announce(const std::string& url);
  bool has_ended() const { return inputs_->has_ended(); }
  // Lifts the agent's rules and saves the baselines. Returns the first failure of an input.
  Status stop();

  Status reload() { return site_->reload(*loop_, *journal_, true); }
  JsonObject status();
  const Inputs& inputs() const { return *inputs_; }
  double dropped() const { return loop_->dropped(); }
  Loop& loop() { return *loop_; }
  Journal& journal() { return *journal_; }

 private:
  Agent(const AgentSettings& settings, Counsel* counsel) : settings_(settings), counsel_(counsel) {}
  void tend();
  void follow_model();
  void tell_news();

  const AgentSettings& settings_;
  Counsel* counsel_;
  Outside* outside_ = nullptr;
  Descriptor lock_;
  std::unique_ptr<memory::Memory> memory_;
  std::unique_ptr<Journal> journal_;
  std::unique_ptr<Site> site_;
  std::unique_ptr<Inputs> inputs_;
  std::unique_ptr<Loop> loop_;
  std::list<Desk> desks_;
  std::vector<Place> places_;
  Stopwatch running_;
  std::optional<Stopwatch> trimmed_;
  std::atomic<bool> awaits_model_{false};
  std::atomic<bool> is_announced_{false};
  std::list<Pulse> pulses_;
};

}  // namespace ganglion::agent::live
