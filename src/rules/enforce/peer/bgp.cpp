// FlowSpec and blackhole routes, through the site's BGP daemon.

#include <map>
#include <set>

#include "rules/enforce/peer/flowspec.h"
#include "rules/enforce/peer/peer.h"
#include "rules/enforce/printed.h"

namespace ganglion::rules {
namespace {

constexpr size_t kMaxRoutesInRule = 128;

// Asks the daemon only once for each family or destination.
class Listings {
 public:
  explicit Listings(Speaker& speaker) : speaker_(speaker) {}

  Result<bool> has(const BgpRoute& route) {
    GANGLION_ASSIGN(const std::string_view text, of(route));
    return text.find(route.tag()) != std::string_view::npos;
  }

  // Announcing it could replace a route of the site's. Daemons reword routes, so this errs on the
  // side of yes: it compares only the destination and the ports.
  Result<bool> may_replace_anothers(const BgpRoute& route) {
    if (speaker_.keeps_apart(route)) return false;
    GANGLION_ASSIGN(const std::string_view text, of(route));
    std::vector<std::string> marks{" " + with_length(route.match.destination)};
    for (const Field field : {Field::kSourcePort, Field::kDestinationPort}) {
      const Condition* ports = route.match.find(field);
      if (ports != nullptr) marks.push_back(fmt::format("={}", ports->ranges.front().low));
    }
    for (const std::string_view line : lines_of(text)) {
      const auto is_in = [&](std::string_view mark) {
        return line.find(mark) != std::string_view::npos;
      };
      if (is_in("destination") == route.is_flow && !is_in(kOurBgpTags) &&
          std::all_of(marks.begin(), marks.end(), is_in)) {
        return true;
      }
    }
    return false;
  }

 private:
  Result<std::string_view> of(const BgpRoute& route) {
    const nic::Prefix& destination = route.match.destination;
    const std::string key =
        route.is_flow ? (destination.is_v4() ? "4" : "6") : destination.to_string();
    if (!texts_.contains(key)) {
      GANGLION_ASSIGN(std::string text, speaker_.listing(route));
      texts_[key] = std::move(text);
    }
    return std::string_view(texts_[key]);
  }

  Speaker& speaker_;
  std::map<std::string, std::string> texts_;
};

class Bgp final : public Outlet {
 public:
  Bgp(bool is_flow, Settings settings) : is_flow_(is_flow), settings_(std::move(settings)) {}

  Result<std::string> target() override {
    if (settings_.gobgp.empty() == settings_.exabgp.empty()) {
      return invalid("not just one of rules.bgp.gobgp and rules.bgp.exabgp is set");
    }
    return settings_.gobgp.empty() ? "exabgp " + settings_.exabgp : "gobgp " + settings_.gobgp;
  }

  std::string cannot_express(const Rule& rule) override {
    if (!is_flow_) return beyond_blackhole(rule);
    std::string missing = beyond_flowspec(rule, settings_);
    if (!missing.empty() || can_spare(rule, {})) return missing;
    return fmt::format("this in {} routes", kMaxRoutesInRule);
  }

  bool can_spare(const Rule& rule, const Allowlist& allowlist) override {
    return is_flow_ ? routes_of(rule, allowlist).size() <= kMaxRoutesInRule
                    : !touches(rule.match, allowlist);
  }

  Status move(const Book& from, const Book& to) override {
    const std::unique_ptr<Speaker> speaker = Speaker::open(to.target, settings_);
    Listings listings(*speaker);
    std::map<std::string, BgpRoute> old;
    for (const BgpRoute& route : routes_in(from)) old.emplace(route.tag(), route);
    for (const BgpRoute& route : routes_in(to)) {
      const auto was = old.extract(route.tag());
      if (!was.empty() && was.mapped().bytes_per_second == route.bytes_per_second) continue;
      GANGLION_ASSIGN(const bool clashes, listings.may_replace_anothers(route));
      if (clashes && was.empty()) {
        return failure(Code::kMismatch, "the BGP daemon has a route for {} that is not ours",
                       route.match.destination.to_string());
      }
      GANGLION_TRY(speaker->announce(route));
    }
    // An exception stays until what it is an exception to has gone.
    for (const bool accepts : {false, true}) {
      for (const auto& [tag, route] : old) {
        if (route.bytes_per_second.has_value() == accepts) continue;
        GANGLION_ASSIGN(const bool is_ours, listings.has(route));
        if (is_ours) GANGLION_TRY(speaker->withdraw(route));
      }
    }
    return {};
  }

  Status inspect(const Book& book, std::vector<HeldRule>& rules) override {
    const std::unique_ptr<Speaker> speaker = Speaker::open(book.target, settings_);
    Listings listings(*speaker);
    mark_uncounted(rules);
    for (HeldRule& held : rules) {
      for (const BgpRoute& route : routes_of(held.rule, book.allowlist)) {
        GANGLION_ASSIGN(const bool is_there, listings.has(route));
        if (!is_there) held.remaining = {};
      }
    }
    return {};
  }

 private:
  std::vector<BgpRoute> routes_of(const Rule& rule, const Allowlist& allowlist) const {
    return is_flow_ ? flowspec_routes(rule, allowlist)
                    : std::vector<BgpRoute>{{false, rule.match, 0}};
  }

  // Where two rules need the same route, the first decides what it does.
  std::vector<BgpRoute> routes_in(const Book& book) const {
    std::vector<BgpRoute> routes;
    std::set<std::string> tags;
    for (const Booking& entry : book.entries) {
      for (BgpRoute& route : routes_of(entry.rule, book.allowlist)) {
        if (tags.insert(route.tag()).second) routes.push_back(std::move(route));
      }
    }
    return routes;
  }

  bool is_flow_;
  Settings settings_;
};

}  // namespace

MadeBackEnd flowspec_back_end(const nic::Interface& interface, const Settings& settings) {
  return with_ledger("flowspec", interface, std::make_unique<Bgp>(true, settings));
}

MadeBackEnd blackhole_back_end(const nic::Interface& interface, const Settings& settings) {
  return with_ledger("blackhole", interface, std::make_unique<Bgp>(false, settings));
}

}  // namespace ganglion::rules
