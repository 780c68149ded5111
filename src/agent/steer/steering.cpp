#include "agent/steer/steering.h"

#include <algorithm>
#include <utility>

#include "agent/steer/assess.h"
#include "base/log.h"
#include "base/metrics.h"

namespace ganglion::agent::steer {
namespace {

constexpr int64_t kCheckEvery = nic::kSecond / 5;
constexpr int kChecksToAct = 2;
constexpr int64_t kSearchEvery = nic::kSecond;
// The window must hold only traffic from after a change, before the change is judged.
constexpr Seconds kSettlingTime{1.5};
constexpr Seconds kLongestDrain{15};
constexpr int kReviewsInForce = 60;
constexpr double kLongestReplay = 3;

int64_t nanoseconds_in(Seconds time) { return static_cast<int64_t>(time.count() * nic::kSecond); }

std::vector<Goal> goals_in(std::span<const Note> notes) {
  std::vector<Goal> goals;
  for (const Note& note : notes) {
    if (!looks_like_goal(note)) continue;
    Result<Goal> goal = read_goal(note);
    if (goal.ok() && goals.size() == kMaxGoals) goal = invalid("the limit is {} goals", kMaxGoals);
    if (goal.ok()) {
      goals.push_back(*std::move(goal));
    } else {
      log_event(Level::kWarning, "a line looks like a goal, but is not pursued",
                {{"line", note.line}, {"text", note.text}, {"reason", goal.status().message()}});
    }
  }
  return goals;
}

bool do_the_same(std::span<const Step> some, std::span<const Step> others) {
  return std::equal(
      some.begin(), some.end(), others.begin(), others.end(),
      [](const Step& a, const Step& b) { return a.rule == b.rule && a.interface == b.interface; });
}

Concern ending_of(const Threat& threat) {
  Concern concern = threat.concern;
  concern.is_over = true;
  return concern;
}

void publish(const Goal& goal, const Quality& expected) {
  const Labels labels{{"service", goal.service()}};
  Gauge("ganglion_goals_forecast_delay_seconds", "A goal's delay over the horizon", labels)
      .set(expected.delay);
  Gauge("ganglion_goals_forecast_loss", "A goal's share of loss over the horizon", labels)
      .set(expected.loss);
}

}  // namespace

Steering::Steering(const SteeringSettings& settings, std::vector<Tap> taps,
                   std::unique_ptr<Network> network, bool enforces)
    : horizon_(settings.horizon.count()),
      calm_(nanoseconds_in(settings.calm)),
      enforces_(enforces),
      observer_(std::move(taps), {settings.links.begin(), settings.links.end()},
                std::move(network)) {}

void Steering::follow_notes(Situation& situation) {
  if (std::exchange(notes_version_, situation.notes_version()) != situation.notes_version())
    written_ = goals_in(situation.notes());
  std::vector<Goal> holding;
  std::vector<std::string> keys;
  for (const Goal& goal : written_) {
    std::string key = key_of(goal);
    if (!goal.schedule.holds_at(now_ / nic::kSecond) ||
        std::count(keys.begin(), keys.end(), key) > 0)
      continue;
    holding.push_back(goal);
    keys.push_back(std::move(key));
  }
  const std::vector<Goal>& pursued = observer_.goals();
  if (std::equal(pursued.begin(), pursued.end(), holding.begin(), holding.end(),
                 [](const Goal& a, const Goal& b) { return a.text == b.text; })) {
    return;
  }
  observer_.pursue(std::move(holding));
  std::map<std::string, Pursuit> kept;
  for (const std::string& key : keys) {
    Pursuit& pursuit = kept[key] = std::move(pursuits_[key]);
    pursuits_.erase(key);
    pursuit.needed_at = now_ + kWindow;
  }
  for (const auto& [key, pursuit] : std::exchange(pursuits_, std::move(kept))) {
    if (pursuit.threat) situation.raise(ending_of(*pursuit.threat));
  }
}

std::vector<Step> Steering::in_force_but(const Pursuit* left_out) const {
  std::vector<Step> steps;
  for (const auto& [key, pursuit] : pursuits_) {
    if (&pursuit != left_out)
      steps.insert(steps.end(), pursuit.in_force.begin(), pursuit.in_force.end());
  }
  return steps;
}

bool Steering::is_calm(const Pursuit& pursuit) const { return now_ - pursuit.needed_at >= calm_; }

Status Steering::review(Situation& situation) {
  now_ = situation.unix_ns();
  const bool is_due = std::abs(now_ - checked_at_) >= kCheckEvery;
  if (is_due) {
    checked_at_ = now_;
    follow_notes(situation);
  }
  if (observer_.goals().empty()) return {};
  for (auto& [key, pursuit] : pursuits_) {
    pursuit.reviews_in_force = std::max(pursuit.reviews_in_force - 1, 0);
    if (pursuit.reviews_in_force == 0) pursuit.in_force.clear();
    // The clock may have been set back.
    pursuit.next_search = std::min(pursuit.next_search, now_ + 2 * kSearchEvery);
    pursuit.needed_at = std::min(pursuit.needed_at, now_ + kWindow);
  }
  GANGLION_TRY(observer_.update(now_, in_force_but(nullptr), situation.allowlist()));
  if (!is_due) return {};

  const Scene scene = observer_.scene();
  const double seconds = std::min(horizon_, kLongestReplay);
  const Replay forecast(scene, {0, horizon_, seconds, 1, true});
  std::optional<Outcome> outcome;
  for (size_t goal = 0; goal < scene.goals.size(); ++goal) {
    // What was just done for one goal may have settled the next.
    const std::vector<Step> before = in_force_but(nullptr);
    if (!outcome) outcome = forecast.with(before);
    Quality expected = outcome->goals[goal];
    if (expected.breaks_in) *expected.breaks_in *= horizon_ / seconds;
    publish(scene.goals[goal], expected);
    GANGLION_TRY(check(scene, static_cast<int>(goal), expected, situation));
    if (!do_the_same(before, in_force_but(nullptr))) outcome.reset();
  }
  return {};
}

Status Steering::check(const Scene& scene, int goal, const Quality& expected,
                       Situation& situation) {
  Pursuit& pursuit = pursuits_[key_of(scene.goals[goal])];
  const bool is_at_risk = !expected.meets(scene.goals[goal], kDelayMargin);
  pursuit.checks_at_risk = is_at_risk ? std::min(pursuit.checks_at_risk + 1, kChecksToAct) : 0;
  if (is_at_risk || (pursuit.threat && !is_safe_unaided(scene, goal, horizon_, pursuit.in_force,
                                                        in_force_but(&pursuit)))) {
    pursuit.needed_at = now_;
  }
  if (pursuit.threat && is_calm(pursuit) && pursuit.in_force.empty()) {
    situation.raise(ending_of(*pursuit.threat));
    pursuit = {};
  }
  if (pursuit.threat && pursuit.notes_version != situation.notes_version()) {
    GANGLION_ASSIGN(Concern concern, decide_on(*pursuit.threat, situation));
    raise(pursuit, std::move(concern), situation);
  }
  if (pursuit.checks_at_risk < kChecksToAct || now_ < pursuit.next_search) return {};
  pursuit.next_search = now_ + kSearchEvery;
  return plan(scene, goal, expected, situation);
}

Status Steering::plan(const Scene& scene, int index, const Quality& expected,
                      Situation& situation) {
  const Goal& goal = scene.goals[index];
  Pursuit& pursuit = pursuits_[key_of(goal)];
  const std::vector<Step> standing = in_force_but(&pursuit);
  const std::function<bool(const Step&)> is_admitted = [&](const Step& step) {
    return situation.admits(step).ok();
  };
  double ahead = horizon_;
  Search search = search_plans(scene, index, ahead, standing, is_admitted);
  if (search.unaided.goals[index].meets(goal, kDelayMargin)) {
    pursuit.next_search = now_;
    return {};
  }
  // A plan for the present load at least puts the trouble off.
  if (search.plans.empty() && pursuit.in_force.empty()) {
    Search present = search_plans(scene, index, 0, standing, is_admitted);
    if (!present.plans.empty()) {
      search = std::move(present);
      ahead = 0;
    }
  }
  const auto any_plan = [&](const auto& predicate) {
    return std::any_of(search.plans.begin(), search.plans.end(), predicate);
  };
  if (!pursuit.in_force.empty()) {
    const auto is_in_force = [&](const Trial& trial) {
      return do_the_same(trial.steps, pursuit.in_force);
    };
    if (search.plans.empty() || any_plan(is_in_force)) return {};
  } else if (pursuit.threat) {
    // The loop already has these plans, and has tried, proposed or only noted them.
    const bool has_news =
        any_plan([&](const Trial& trial) { return !pursuit.offered.contains(trial.name(index)); });
    const bool choice_holds =
        pursuit.first_choice.empty() || search.plans.empty() ||
        any_plan([&](const Trial& trial) { return trial.signature() == pursuit.first_choice; });
    if (!has_news && choice_holds) return {};
  }
  for (const Trial& trial : search.plans) pursuit.offered.insert(trial.name(index));
  Threat threat = describe_threat(scene, index, expected, horizon_, ahead, std::move(search));
  GANGLION_ASSIGN(Concern concern, decide_on(threat, situation));
  // Any other stance would lift what is in force, which is better than nothing.
  if (!pursuit.in_force.empty() && concern.stance != Stance::kAct) return {};
  pursuit.threat = std::move(threat);
  raise(pursuit, std::move(concern), situation);
  return {};
}

void Steering::raise(Pursuit& pursuit, Concern concern, Situation& situation) {
  pursuit.notes_version = situation.notes_version();
  pursuit.first_choice.clear();
  if (!concern.remedies.empty()) {
    for (const Trial& trial : pursuit.threat->plans) {
      if (do_the_same(trial.steps, concern.remedies[0].steps))
        pursuit.first_choice = trial.signature();
    }
  }
  if (enforces_ && concern.stance == Stance::kAct) {
    pursuit.in_force = concern.remedies.front().steps;
    pursuit.reviews_in_force = kReviewsInForce;
    pursuit.next_search = now_ + nanoseconds_in(kSettlingTime);
  }
  situation.raise(std::move(concern));
}

Assessment Steering::assess(const Concern& concern, const Remedy& remedy, Seconds in_force,
                            std::span<const rules::Counters> counters) {
  const auto found = pursuits_.find(concern.key);
  if (found == pursuits_.end())
    return {Assessment::kNoLongerNeeded, {}, "its goal no longer holds"};
  Pursuit& pursuit = found->second;
  if (!do_the_same(pursuit.in_force, remedy.steps)) {
    pursuit.in_force = remedy.steps;
    pursuit.next_search = now_ + nanoseconds_in(kSettlingTime);
  }
  pursuit.reviews_in_force = kReviewsInForce;
  const std::vector<Goal>& goals = observer_.goals();
  const auto goal = std::find_if(goals.begin(), goals.end(),
                                 [&](const Goal& one) { return key_of(one) == concern.key; });
  const auto index = static_cast<int>(goal - goals.begin());

  // A reroute can take the service out of sight, and then only its counter shows that it goes on.
  const Scene scene = observer_.scene();
  const uint64_t matched = counters.empty() ? 0 : counters.front().packets;
  const bool is_unseen = std::none_of(scene.strands.begin(), scene.strands.end(),
                                      [&](const Strand& strand) { return strand.goal == index; });
  if (matched > std::exchange(pursuit.matched, matched) && is_unseen &&
      remedy.steps.front().rule.match.destination == goal->destination) {
    pursuit.needed_at = now_;
  }
  if (is_calm(pursuit)) {
    pursuit.in_force.clear();
    return {Assessment::kNoLongerNeeded, {}, "the goal would now be kept without it"};
  }

  double standing = 0;
  for (const SceneLink& link : scene.links) standing += link.standing_bytes;
  const bool drains = standing < 0.95 * std::exchange(pursuit.standing_bytes, standing);
  if (in_force < kSettlingTime) {
    pursuit.bad_assessments = 0;
    return {};
  }
  Assessment assessment = assess_remedy(observer_, index, remedy, in_force_but(&pursuit), counters);
  if (assessment.verdict == Assessment::kHelps || assessment.verdict == Assessment::kTooEarly) {
    pursuit.bad_assessments = 0;
    return assessment;
  }
  // One bad moment stays in the window for two assessments.
  if ((drains && in_force < kLongestDrain) || ++pursuit.bad_assessments < 4) return {};
  pursuit.bad_assessments = 0;
  pursuit.in_force.clear();
  pursuit.next_search = now_ + kSearchEvery;
  return assessment;
}

}  // namespace ganglion::agent::steer
