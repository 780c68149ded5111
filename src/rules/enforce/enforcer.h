#pragma once

#include "rules/enforce/back_end.h"

namespace ganglion::rules {

constexpr Seconds kShortestLife{1};
constexpr Seconds kLongestLife{12 * 3600};  // OpenFlow cannot count to a day.
constexpr uint32_t kMaxPacketsPerSecond = 1'000'000'000;

struct Limits {
  size_t max_rules = 256;  // kMaxRules holds whatever this says.
  int widest_ipv4 = 24;    // The shortest length that a destination prefix may have.
  int widest_ipv6 = 48;
};

std::vector<std::string> back_end_names();
std::optional<Action> action_named(std::string_view text);

// The guardrails in front of a back end. It remembers nothing, so a new one finds what a dead
// process left. Threads and processes take turns by a lock file. Call it only in the network
// namespace in which it was opened.
class Enforcer {
 public:
  static Result<Enforcer> open(const std::string& back_end, const std::string& interface,
                               Limits limits = {});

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
  Status set_allowlist(const Allowlist& allowlist);
  // Removes every rule and the allowlist.
  Status clear();

 private:
  Enforcer() = default;
  Result<Holdings> swept();

  std::string name_;
  Limits limits_;
  std::unique_ptr<BackEnd> back_end_;
};

}  // namespace ganglion::rules
