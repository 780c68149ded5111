#pragma once

#include "agent/steer/forecast.h"
#include "agent/steer/gauge.h"
#include "agent/steer/settings.h"

namespace ganglion::agent::steer {

// A watched port.
struct Tap {
  std::string interface;  // Empty if it has none.
  nic::Mac mac{};
};

// Follows the load on the links that the goals' traffic takes or could take. Only see() is
// thread-safe.
class Observer {
 public:
  static constexpr size_t kMaxLinks = 16;

  Observer(std::vector<Tap> taps, std::vector<LinkSettings> told, std::unique_ptr<Network> network);

  void see(size_t port, std::span<const nic::Frame> frames) { sampler_.see(port, frames); }
  // Starts afresh.
  void pursue(std::vector<Goal> goals);
  const std::vector<Goal>& goals() const { return goals_; }

  // Takes in the packets and counters. It needs the steps in force to tell the two apart.
  Status update(int64_t now, std::span<const Step> in_force, const rules::Allowlist& allowlist);
  Scene scene() const;
  // Empty where the queue is not on this machine.
  std::optional<Quality> measured(const std::string& interface, bool is_first) const;

 private:
  struct View {
    LoadHistory load;
    std::deque<PacketSample> samples;
  };

  // A packet is seen as it arrives, or as it leaves the queue, or both. The first shows the demand.
  struct Traffic {
    View arriving;
    View leaving;
    bool is_only_leaving = false;
  };

  struct Link {
    LinkGauge gauge;
    bool is_counted = false;  // Over the last interval.
    LoadHistory unseen;       // What the counters show beyond the packets; it may be negative.
    std::map<int, Traffic> traffic;
  };

  Status read_routes();
  void take(PacketSample sample, std::span<const Step> in_force);
  void let_go();
  Bottleneck bottleneck_of(const std::string& interface, const Link& link) const;
  void add_strands(const Link& link, Scene& scene) const;
  int64_t window_end() const;

  std::vector<Tap> taps_;
  std::vector<LinkSettings> told_;
  std::unique_ptr<Network> network_;
  Sampler sampler_;
  std::vector<Goal> goals_;
  std::shared_ptr<const Routes> routes_ = std::make_shared<Routes>();
  std::map<std::string, Link, std::less<>> links_;
  rules::Allowlist allowlist_;
  int64_t now_ = 0;
  int64_t routes_due_ = 0;
  uint64_t overflowed_ = 0;
};

}  // namespace ganglion::agent::steer
