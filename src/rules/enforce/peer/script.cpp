// Calls a program as FastNetMon calls its notify script: ADDRESS incoming PPS ban|unban.

#include "rules/enforce/peer/peer.h"

namespace ganglion::rules {
namespace {

class Script final : public Outlet {
 public:
  explicit Script(const Settings& settings)
      : path_(settings.script), limit_(settings.peer_timeout) {}

  Result<std::string> target() override {
    if (path_.empty()) return invalid("rules.script is not set");
    return path_;
  }

  std::string cannot_express(const Rule& rule) override {
    const std::string missing = beyond_blackhole(rule);
    return missing.empty() && !rule.match.destination.is_host() ? "more than one host" : missing;
  }

  bool can_spare(const Rule& rule, const Allowlist& allowlist) override {
    return !touches(rule.match, allowlist);
  }

  Status move(const Book& from, const Book& to) override {
    Status first;
    for (const Booking& entry : from.entries) {
      if (to.find(entry.id) != nullptr) continue;
      Status status = call(from, entry, "unban");
      if (first.ok()) first = std::move(status);
    }
    GANGLION_TRY(first);
    for (const Booking& entry : to.entries) {
      if (from.find(entry.id) == nullptr) GANGLION_TRY(call(to, entry, "ban"));
    }
    return {};
  }

  Status inspect(const Book& /*book*/, std::vector<HeldRule>& rules) override {
    mark_uncounted(rules);
    return {};
  }

 private:
  // A rule does not know the attack's rate, so that is 0.
  Status call(const Book& book, const Booking& entry, const std::string& verb) const {
    const std::string host = entry.rule.match.destination.to_string();
    const std::string details =
        verb == "ban" ? fmt::format("IP: {}\nRule: {}\n", host, entry.id) : "";
    return call_peer({book.target, host, "incoming", "0", verb}, details, limit_).status();
  }

  std::string path_;
  Seconds limit_;
};

}  // namespace

MadeBackEnd script_back_end(const nic::Interface& interface, const Settings& settings) {
  return with_ledger("script", interface, std::make_unique<Script>(settings));
}

}  // namespace ganglion::rules
