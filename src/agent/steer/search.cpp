#include "agent/steer/search.h"

#include <algorithm>

#include "agent/steer/moves.h"
#include "base/text.h"

namespace ganglion::agent::steer {
namespace {

constexpr size_t kBeamWidth = 4;
constexpr size_t kMaxTrials = 96;

// In shares of the others' traffic. Each move has a price, so that the simpler plan wins a near
// tie: a reroute may reorder packets, and a shaper holds its flow back even when there is room.
double cost_of(const Trial& trial) {
  constexpr std::array kPrices{0.02, 0.04, 0.03};
  double cost = trial.outcome.others_shortfall + 0.01 * std::min(trial.outcome.others.delay, 0.5);
  for (const Move& move : trial.moves) cost += kPrices.at(move.kind);
  return cost;
}

class Searcher {
 public:
  Searcher(const Scene& scene, int goal, double ahead, std::span<const Step> standing,
           const std::function<bool(const Step&)>& is_admitted)
      : scene_(scene),
        goal_(goal),
        ahead_(ahead),
        standing_(standing),
        is_admitted_(is_admitted),
        replay_(scene, telling_load()) {}

  Search run() {
    search_.unaided = replay_.with(standing_);
    if (!troubled_goal(search_.unaided)) return std::move(search_);
    std::vector<Trial> beam{{.outcome = search_.unaided}};
    for (size_t depth = 0; depth < Search::kMaxMoves; ++depth) {
      std::vector<Trial> next;
      for (const Trial& trial : beam) extend(trial, next);
      if (depth == 0) search_.failures = next;
      // A move that is useless by itself may open the way, so reroutes are followed up first.
      const auto promise = [&](const Trial& trial) {
        const Move& last = trial.moves.back();
        return std::pair(last.kind != Move::kReroute || last.goal != goal_,
                         trial.outcome.goals[goal_].strain(scene_.goals[goal_]));
      };
      std::stable_sort(next.begin(), next.end(),
                       [&](const Trial& a, const Trial& b) { return promise(a) < promise(b); });
      next.resize(std::min(next.size(), kBeamWidth));
      beam = std::move(next);
    }
    std::vector<Trial>& plans = search_.plans;
    std::stable_sort(plans.begin(), plans.end(),
                     [](const Trial& a, const Trial& b) { return cost_of(a) < cost_of(b); });
    plans.resize(std::min(plans.size(), Search::kMaxPlans));
    return std::move(search_);
  }

 private:
  // Every plan succeeds on a load that keeps the goal anyway. That can be so with a goal at risk,
  // since senders that fill a queue, as TCP's do, then send no more than the link carries.
  Load telling_load() const {
    for (const double scale : {1.0, 1.1}) {
      const Load load{.from = ahead_, .to = ahead_, .others_scale = scale};
      const Outcome unaided = Replay(scene_, load).with(standing_);
      if (!unaided.goals[goal_].meets(scene_.goals[goal_], kDelayMargin)) return load;
    }
    return {.from = ahead_, .to = ahead_, .starts_with_backlog = true};
  }

  std::vector<Step> with_standing(std::span<const Step> steps) const {
    std::vector<Step> all(standing_.begin(), standing_.end());
    all.insert(all.end(), steps.begin(), steps.end());
    return all;
  }

  // The goal if it is at risk, or else another that the plan would break.
  std::optional<size_t> troubled_goal(const Outcome& outcome) const {
    if (!outcome.goals[goal_].meets(scene_.goals[goal_], kDelayMargin)) return goal_;
    for (size_t index = 0; index < scene_.goals.size(); ++index) {
      const Goal& other = scene_.goals[index];
      if (search_.unaided.goals[index].meets(other) && !outcome.goals[index].meets(other))
        return index;
    }
    return std::nullopt;
  }

  bool has_a_move_to_spare(const Deeds& signature) const {
    return std::any_of(search_.plans.begin(), search_.plans.end(), [&](const Trial& plan) {
      const Deeds part = plan.signature();
      return std::includes(signature.begin(), signature.end(), part.begin(), part.end());
    });
  }

  void extend(const Trial& parent, std::vector<Trial>& failed) {
    const size_t link = parent.outcome.goals[troubled_goal(parent.outcome).value_or(goal_)].link;
    for (Move& move : moves_on(scene_, link, with_standing(parent.steps))) {
      Trial trial{parent.moves};
      const double fill = move.fill;
      trial.moves.push_back(std::move(move));
      const Deeds signature = trial.signature();
      if (search_.trials == kMaxTrials || has_a_move_to_spare(signature) ||
          !tried_.emplace(signature, fill).second) {
        continue;
      }
      trial.steps = steps_for(trial.moves, scene_, ahead_, standing_);
      if (!std::all_of(trial.steps.begin(), trial.steps.end(), is_admitted_)) continue;
      ++search_.trials;
      trial.outcome = replay_.with(with_standing(trial.steps));
      trial.succeeds = !troubled_goal(trial.outcome);
      (trial.succeeds ? search_.plans : failed).push_back(std::move(trial));
    }
  }

  const Scene& scene_;
  int goal_;
  double ahead_;
  std::span<const Step> standing_;
  const std::function<bool(const Step&)>& is_admitted_;
  Replay replay_;
  std::set<std::pair<Deeds, double>> tried_;
  Search search_;
};

}  // namespace

Deeds Trial::signature() const {
  Deeds all;
  for (Move move : moves) {
    move.rate = 0;
    all.insert(move.to_string());
  }
  return all;
}

std::string Trial::name(int goal) const {
  constexpr std::array<std::string_view, 3> kVerbs{"prioritize", "shape", "reroute"};
  std::vector<std::string> parts;
  parts.reserve(moves.size());
  for (const Move& move : moves) {
    parts.push_back(fmt::format("{}{}", kVerbs.at(move.kind), move.goal == goal ? "" : "_others"));
  }
  return joined(parts, "+");
}

Search search_plans(const Scene& scene, int goal, double ahead, std::span<const Step> standing,
                    const std::function<bool(const Step&)>& is_admitted) {
  return Searcher(scene, goal, ahead, standing, is_admitted).run();
}

}  // namespace ganglion::agent::steer
