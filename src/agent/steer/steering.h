#pragma once

#include "agent/steer/concern.h"
#include "agent/steer/observer.h"

namespace ganglion::agent::steer {

// Forecasts each goal on the twin, and raises a concern before it breaks.
class Steering final : public Job {
 public:
  // `enforces` says that a remedy will be in force as soon as it is raised.
  Steering(const SteeringSettings& settings, std::vector<Tap> taps,
           std::unique_ptr<Network> network, bool enforces);

  void see(size_t port, std::span<const nic::Frame> frames) override {
    observer_.see(port, frames);
  }
  Status review(Situation& situation) override;
  Assessment assess(const Concern& concern, const Remedy& remedy, Seconds in_force,
                    std::span<const rules::Counters> counters) override;

 private:
  // What is known and done about one goal.
  struct Pursuit {
    int checks_at_risk = 0;
    int64_t next_search = 0;
    std::optional<Threat> threat;  // While a concern is open.
    uint64_t notes_version = 0;    // That it was decided under.
    std::set<std::string> offered;
    Deeds first_choice;
    int64_t needed_at = 0;
    std::vector<Step> in_force;
    int reviews_in_force = 0;  // Only assess() says what is in force, so it lapses without that.
    int bad_assessments = 0;
    double standing_bytes = 0;
    uint64_t matched = 0;
  };

  void follow_notes(Situation& situation);
  Status check(const Scene& scene, int goal, const Quality& expected, Situation& situation);
  Status plan(const Scene& scene, int goal, const Quality& expected, Situation& situation);
  void raise(Pursuit& pursuit, Concern concern, Situation& situation);
  std::vector<Step> in_force_but(const Pursuit* left_out) const;
  bool is_calm(const Pursuit& pursuit) const;

  double horizon_;
  int64_t calm_;
  bool enforces_;
  Observer observer_;
  std::optional<uint64_t> notes_version_;
  std::vector<Goal> written_;                // Also those whose hours do not hold now.
  std::map<std::string, Pursuit> pursuits_;  // By the goals' keys.
  int64_t now_ = 0;
  int64_t checked_at_ = 0;
};

}  // namespace ganglion::agent::steer
