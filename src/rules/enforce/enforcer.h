#pragma once

#include "rules/enforce/back_end.h"

namespace ganglion::rules {

constexpr Seconds kShortestLife{1};
constexpr Seconds kLongestLife{12 * 3600};  // OpenFlow cannot count to a day.
constexpr uint32_t kMaxPacketsPerSecond = 1'000'000'000;

struct Limits {
  size_t max_rules = 256;  // kMaxRules holds whatever this says.
  // The shortest length that a destination prefix may have. A rule that prioritizes, shapes or
  // reroutes may be narrow by its source instead.
  int widest_ipv4 = 24;
  int widest_ipv6 = 48;
};

std::vector<std::string> back_end_names();
// Those to try on an interface when none is named, best first. Never one that needs a peer.
std::vector<std::string> automatic_back_ends(const std::string& interface);

struct Cleared {
  std::string back_end;
  std::string interface;
  std::vector<std::string> ids;
  Status status;
};
// Removes all of ours from every back end and interface of this network namespace, and needs no
// settings for that. It goes on past a failure, and lists the places that held something or failed.
Result<std::vector<Cleared>> clear_everything();

// The guardrails in front of a back end. It remembers nothing, so a new one finds what a dead
// process left. Threads and processes take turns by a lock file. Call it only in the network
// namespace in which it was opened.
class Enforcer {
 public:
  static Result<Enforcer> open(const std::string& back_end, const std::string& interface,
                               Limits limits = {}, const Settings& settings = {});

  // The rule as it would be installed. Code::kUnsupported names what the back end cannot express,
  // so another may be tried; Code::kInvalid means that the rule is unsound or breaks a limit.
  Result<Rule> admit(Rule rule);

  // Installs all of the rules or none, and returns them as read back. One that is held already is
  // renewed. `also_allowed` joins the allowlist no later than the rules take effect.
  Result<std::vector<HeldRule>> install(const std::vector<Rule>& rules, Seconds life,
                                        const Allowlist& also_allowed = {});
  // The rules in force, in the order in which they apply.
  Result<Holdings> list();
  // Removes nothing, with Code::kNotFound, unless all of it is there.
  Status remove(const std::vector<std::string>& ids, const Allowlist& no_longer_allowed = {});
  // Also loads what the back end needs, so call it at the start and the first rule goes in sooner.
  Status set_allowlist(const Allowlist& allowlist);
  // Deletes what is left of lapsed rules. Returns how long the first of the others has to go.
  Result<std::optional<Seconds>> sweep();
  // Removes every rule and the allowlist.
  Status clear();

 private:
  Enforcer() = default;
  Result<Holdings> swept();
  Status apply(const Holdings& before, const Change& change);

  std::string name_;
  std::string interface_;
  Limits limits_;
  std::unique_ptr<BackEnd> back_end_;
};

}  // namespace ganglion::rules
