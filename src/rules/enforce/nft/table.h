#pragma once

#include <functional>
#include <map>
#include <set>

#include "rules/enforce/back_end.h"

namespace ganglion::rules {

// One transaction. Returns what it printed.
Result<std::string> run_nft(const std::string& commands, bool only_check = false);
Status delete_all_rule_tables();

// A table of rules. A rule is a line in a hooked chain, a chain that holds its action and label,
// and a set whose only element times out: the line matches while that is there.
class NftTable {
 public:
  struct Line {
    std::string chain;
    std::string tests;
    std::string target;  // Empty for the rule's own chain.
  };
  // A rule in nft's language.
  struct Wording {
    std::string action;  // Its first counter counts the packets, and a `counter drop` the drops.
    std::vector<Line> lines;
    uint32_t slot = 0;  // A number that the back end wants kept with the rule.
  };

  // `name` has the family in front. `hooks` declares the hooked chains.
  NftTable(std::string name, std::string hooks)
      : name_(std::move(name)), hooks_(std::move(hooks)) {}

  Result<Holdings> read();
  Status clear();

  // The rest is as of the last read().
  bool exists() const { return exists_; }
  bool holds(const std::string& id) const { return entries_.contains(id); }
  bool has_chain(const std::string& chain) const { return chains_.contains(chain); }
  // 0 if it has none.
  uint32_t slot_of(const std::string& id) const { return holds(id) ? entries_.at(id).slot : 0; }

  // The commands that make the table if need be. A new one gets `allowlist`.
  std::string creation(const Allowlist& allowlist) const;
  // Those that then make the change.
  std::string commands(const Change& change,
                       const std::function<Wording(const HeldRule&)>& word) const;
  std::string inside(const std::string& content) const;
  // Both as one transaction. A table that would hold nothing is deleted.
  Status apply(const Holdings& before, const Change& change,
               const std::function<Wording(const HeldRule&)>& word);

 private:
  struct Entry {
    std::string label;
    uint32_t slot = 0;
    Seconds remaining{};
    std::optional<Counters> counters;
    std::vector<std::string> lines;  // Each is "CHAIN handle N".
  };

  // Empty if there is no table.
  Result<std::string> listing() const;
  // Returns the ids in their order.
  std::vector<std::string> read_listing(std::string_view text, Allowlist& allowlist);
  bool is_netdev() const { return name_.starts_with("netdev "); }
  std::string live_set() const;
  std::string allow(const Allowlist& allowlist) const;
  std::string new_rule(const HeldRule& held, const Wording& wording) const;
  std::string removal(const std::string& id) const;

  std::string name_;
  std::string hooks_;
  bool exists_ = false;
  std::map<std::string, Entry> entries_;
  std::set<std::string> chains_;
};

}  // namespace ganglion::rules
