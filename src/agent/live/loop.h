#pragma once

#include "agent/live/keeper.h"
#include "base/metrics.h"
#include "base/stopwatch.h"

namespace ganglion::agent::live {

// A remedy in force, for its job to assess.
struct Checkup {
  int64_t attempt = 0;
  Concern concern;
  Remedy remedy;
  Seconds in_force{};
  std::vector<rules::Counters> counters;
};

struct Approval {
  std::string proposal;  // "7.2", or "7" for whatever episode 7 proposes now.
  std::string remedy;    // Another of the episode's remedies.
  bool rejects = false;
  bool forces = false;  // Past the limit on collateral.
};

// Takes the jobs' decisions through the guardrails to the data planes, follows what comes of them,
// and remembers it. Thread-safe, and never calls a job or the model. `actor` is for the audit
// trail.
class Loop {
 public:
  static constexpr size_t kMaxOpenEpisodes = 1024;
  static constexpr size_t kMaxAttempts = 32;  // That one episode keeps, or may see fail.

  Loop(const AgentSettings& settings, std::vector<std::string> interfaces, OpenEnforcer open,
       memory::Memory& memory, Journal& journal);

  // Reconciles memory with the data planes. Returns the places that rules will go to first.
  Result<std::vector<Place>> start(const rules::Allowlist& allowlist);
  // Lifts the agent's rules and ends its episodes.
  void stop();

  void raise(const std::string& job, Concern concern, std::string without_model = {});
  std::vector<Precedent> precedents(const std::string& job, const Concern& concern);
  Status admits(const Step& step);
  rules::Allowlist allowlist();
  Status set_allowlist(const rules::Allowlist& allowlist);

  // Twice a second: reads rules back, renews them, and releases those that have gone quiet.
  void tend();
  // Those that tend() has read since the last call.
  std::vector<Checkup> checkups(const std::string& job);
  void reflect(const std::string& job, const Checkup& checkup, const Assessment& assessment);

  // Packets that the agent's rules have dropped. It takes no lock.
  double dropped() const { return dropped_.value(); }
  void describe(JsonObject& status);
  std::string rules_json();
  std::vector<memory::LiveRule> live_rules();
  Status add(std::span<const Step> steps, Seconds life, const rules::Allowlist& allowed,
             const std::string& actor);
  // Returns the ids that went. With `only_own` it passes over rules that are not the agent's.
  Result<std::vector<std::string>> remove(const std::vector<std::string>& ids,
                                          const rules::Allowlist& no_longer_allowed, bool only_own,
                                          const std::string& actor);
  Status approve(const Approval& approval, const std::string& actor);
  // Feedback that memory has just taken.
  void heed(const memory::Feedback& feedback);
  // Lifts the agent's rules, and only observes until resume(). Returns their ids.
  std::vector<std::string> pause(const std::string& actor);
  Status resume(const std::string& actor);

 private:
  struct InForce {
    Remedy remedy;
    std::vector<Placed> placed;
    bool is_approved = false;
    Stopwatch age;
    Seconds read_at{};
    Seconds assessed_at{};
    std::optional<Seconds> busy_at;  // When it last dropped enough to be needed.
    bool is_due = false;
  };
  struct Open {
    memory::Episode episode;
    std::optional<InForce> in_force;
    std::optional<Remedy> proposal;
    int64_t proposals = 0;
    std::set<std::string> failed;  // By signature.
    std::set<std::string> said;    // So that an event is not told again.
    bool is_vetoed = false;        // The operator has lifted or rejected it all.
    bool is_inherited = false;
    std::optional<Stopwatch> refused;  // It wants to act, and could not.
  };
  struct Ranked {
    const Remedy* remedy = nullptr;
    int standing = 0;  // Higher goes first.
    std::string objection;
  };
  using Key = std::pair<std::string, std::string>;

  static std::string signature_of(const Remedy& remedy);
  static std::string placed_json(std::span<const Placed> placed);
  static std::string proposal_id(const Open& open);

  void make_room();
  void announce(const Open& open);
  std::vector<Ranked> ranked(const Open& open);
  Status guard(const Remedy& remedy) const;
  void settle(Open& open);
  bool act(Open& open);
  void propose(Open& open, const Remedy& remedy, const std::string& why);
  Status apply(Open& open, const Remedy& remedy, const std::string& approver);
  memory::Attempt& start_attempt(Open& open, const Remedy& remedy);
  void lift(Open& open, const std::string& outcome, const std::string& reason);
  bool is_still_needed(const Open& open) const;
  void end(const Key& key, const std::string& reason);
  void follow(Open& open);
  void save(const Open& open);
  void adopt(int64_t episode, std::vector<Placed> placed);
  Open* find(int64_t episode);
  std::string proposals_json() const;

  const AgentSettings& settings_;
  memory::Memory& memory_;
  Journal& journal_;
  Counter dropped_{"ganglion_agent_dropped_packets_total",
                   "Packets that the agent's rules dropped"};
  std::mutex mutex_;  // Guards all below.
  Keeper keeper_;
  Mode mode_;
  rules::Allowlist configured_;  // From flags and files.
  rules::Allowlist added_;       // By operators, through the agent.
  int64_t next_episode_ = 1;
  std::map<Key, Open> open_;  // By job and key.
};

}  // namespace ganglion::agent::live
