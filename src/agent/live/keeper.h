#pragma once

#include <set>

#include "agent/live/journal.h"
#include "agent/live/settings.h"

namespace ganglion::agent::live {

using memory::Place;

// One step's rule in one place.
struct Placed {
  Place place;
  rules::Rule rule;
  std::string id;
  size_t step = 0;
  rules::Counters counted;  // Since it was placed.
  rules::Counters last_read;
};

using OpenEnforcer = std::function<Result<rules::Enforcer>(const Place&)>;

// Keeps the agent's rules and allowlist in the data planes, and tells them from an operator's.
// A rule is written to memory before it goes in and forgotten after it is out, so whenever the
// agent dies its successor knows every rule that it may have left. For one thread at a time.
class Keeper {
 public:
  Keeper(const AgentSettings& settings, std::vector<std::string> interfaces, OpenEnforcer open,
         memory::Memory& memory, Journal& journal)
      : settings_(settings),
        interfaces_(std::move(interfaces)),
        open_(std::move(open)),
        memory_(memory),
        journal_(journal) {}

  const std::vector<std::string>& interfaces() const { return interfaces_; }
  const rules::Allowlist& allowlist() const { return allowlist_; }
  size_t rule_count() const { return claims_.size(); }

  // What an earlier agent left in force, by episode. Each must now be renewed or lifted.
  Result<std::map<int64_t, std::vector<Placed>>> inherit();
  // Loads a back end on each interface, so that the first rule goes in sooner.
  Result<std::vector<Place>> prepare();
  Status admits(const Step& step);
  // All of the steps or none, as read back.
  Result<std::vector<Placed>> place(std::span<const Step> steps, int64_t episode);
  // A rule that another remedy or an operator wants too stays.
  void lift(std::span<const Placed> placed);
  // Reads every rule back, renews those that need it, and returns those that had to be put back.
  std::vector<Placed> renew();
  // Adds what renew() read. False if a data plane could not be read.
  bool count(std::span<Placed> placed);

  Status set_allowlist(rules::Allowlist allowlist);
  // Takes the agent's entries out of the data planes, until a rule needs them again.
  void withdraw_allowlist();
  // Every rule in the places that the agent can use, whoever put it there.
  std::vector<memory::LiveRule> list();
  // An operator's rules, which are never renewed or lifted.
  Status add_manual(std::span<const Step> steps, Seconds life);
  Status remove_manual(const Place& place, const std::string& id);

 private:
  struct Plane {
    rules::Enforcer enforcer;
    std::optional<rules::Holdings> held;  // Empty if the last reading failed.
    bool has_allowlist = false;
  };
  struct Claim {
    rules::Rule rule;
    int64_t episode = 0;
    size_t users = 0;
    bool is_borrowed = false;  // An operator's equal rule does the work for now.
  };
  using Key = std::pair<Place, std::string>;
  using Shunned = std::map<Place, Status>;

  Result<Plane*> plane_at(const Place& place);
  const std::vector<std::string>& back_ends_for(const std::string& interface);
  Result<std::vector<Placed>> assign(std::span<const Step> steps, const Shunned& shunned);
  Status install(const Place& place, std::span<Placed> group, int64_t episode);
  void renew_at(const Place& place, std::vector<Placed>& restored);
  void own(const Key& key, Claim& claim, bool is_ours);
  Status write_allowlist(const Place& place, const rules::Allowlist& wanted);

  const AgentSettings& settings_;
  std::vector<std::string> interfaces_;
  OpenEnforcer open_;
  memory::Memory& memory_;
  Journal& journal_;
  rules::Allowlist allowlist_;
  std::map<std::string, std::vector<std::string>> back_ends_;
  std::map<Place, Plane> planes_;
  std::map<Key, Claim> claims_;
};

}  // namespace ganglion::agent::live
