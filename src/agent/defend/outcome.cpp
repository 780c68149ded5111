#include "agent/defend/outcome.h"

#include "agent/twin/fit.h"
#include "base/text.h"

namespace ganglion::agent::defend {
namespace {

// Open vSwitch's counters lag by half a second, and a route takes a moment to spread.
constexpr Seconds kLeastToKeep{0.4};
constexpr Seconds kLeastToGiveUp{3};
constexpr Seconds kLongestSkew{0.75};
constexpr double kFewestAttackPackets = 20;
constexpr size_t kFewestHarmedPackets = 20;

}  // namespace

Outcome::Outcome(Remedy remedy, Seconds in_force, std::span<const rules::Counters> counters,
                 double attack_rate)
    : remedy_(std::move(remedy)),
      rate_before_(attack_rate),
      since_(in_force),
      until_(in_force),
      first_(counters.begin(), counters.end()),
      counted_(remedy_.steps.size()),
      good_hit_(remedy_.steps.size()) {
  first_.resize(remedy_.steps.size());
}

bool Outcome::is_of(const Remedy& remedy, Seconds in_force) const {
  return in_force >= until_ &&
         std::equal(remedy.steps.begin(), remedy.steps.end(), remedy_.steps.begin(),
                    remedy_.steps.end(),
                    [](const Step& a, const Step& b) { return a.rule == b.rule; });
}

std::optional<size_t> Outcome::step_for(const Observation& o) const {
  for (size_t index = 0; index < remedy_.steps.size(); ++index) {
    if (surely_takes(remedy_.steps[index].rule.match, o.packet)) return index;
  }
  return std::nullopt;
}

void Outcome::see_attack(const Observation& o) {
  // Flow records tell of a time before the rule went in.
  if (!o.is_from_record()) (step_for(o) ? matched_ : missed_) += o.weight;
}

void Outcome::see_good(const Observation& o) {
  good_ += o.weight;
  const std::optional<size_t> step = step_for(o);
  if (!step || remedy_.steps[*step].rule.action == rules::Action::kChallenge) return;
  good_hit_[*step] += o.weight;
  ++good_sightings_hit_;
}

double Outcome::count(Seconds in_force, std::span<const rules::Counters> counters) {
  const double before = dropped();
  for (size_t index = 0; index < std::min(counters.size(), counted_.size()); ++index) {
    // A rule that was put back starts again from nothing.
    if (counters[index].packets < first_[index].packets) first_[index] = {};
    counted_[index] = {
        counters[index].packets - first_[index].packets,
        counters[index].dropped - std::min(first_[index].dropped, counters[index].dropped)};
  }
  const Seconds passed = in_force - std::exchange(until_, in_force);
  return passed.count() > 0 ? std::max(dropped() - before, 0.0) / passed.count() : 0;
}

bool Outcome::challenges() const {
  return std::any_of(remedy_.steps.begin(), remedy_.steps.end(), [](const Step& step) {
    return step.rule.action == rules::Action::kChallenge;
  });
}

bool Outcome::has_counters() const {
  return std::all_of(first_.begin(), first_.end(), std::mem_fn(&rules::Counters::is_known));
}

double Outcome::dropped() const {
  double sum = 0;
  for (const rules::Counters& counters : counted_) sum += static_cast<double>(counters.dropped);
  return sum;
}

double Outcome::harmed() const {
  double sum = 0;
  for (size_t index = 0; index < counted_.size(); ++index) {
    const auto packets = static_cast<double>(counted_[index].packets);
    if (packets == 0) continue;
    sum += std::min(good_hit_[index], packets) * static_cast<double>(counted_[index].dropped) /
           packets;
  }
  return sum;
}

// A flood that goes on says nothing, since the tap may be a mirror from before the other machine.
Assessment Outcome::assessment_by_tap() const {
  if (until_ - since_ < kLeastToGiveUp || rate_before_ <= 0) return {};
  const double relief = 1 - (matched_ + missed_) / (until_ - since_).count() / rate_before_;
  if (relief < remedy_.predicted_relief / 2) return {};
  return {Assessment::kHelps, relief,
          fmt::format("it has no counters, but {} less of the attack arrives", percent(relief))};
}

Assessment Outcome::assessment() const {
  if (!has_counters()) return assessment_by_tap();
  double decided = 0;
  for (const rules::Counters& counters : counted_) decided += static_cast<double>(counters.packets);
  if (until_ - since_ < kLeastToKeep) return {};
  // The tap and the counters are not read at one moment, so a small gap between them is no leak.
  const double skew = decided >= matched_ / 2 ? decided * (kLongestSkew / (until_ - since_)) : 0;
  const double attack = std::max(matched_ - skew, decided) + missed_;
  if (attack == 0) return {};

  Assessment result{.relief = dropped() / attack};
  const double harm = good_ > 0 ? harmed() / good_ : 0;
  result.observation =
      fmt::format("stopped {} of the attack, where the twin expected {}; ", percent(*result.relief),
                  percent(remedy_.predicted_relief)) +
      (good_ > 0 && is_seen_through()
           ? fmt::format("took {} of good traffic, where it expected {}", percent(harm),
                         remedy_.collateral ? percent(*remedy_.collateral) : "an unknown share")
           : "its harm to good traffic could not be seen");
  if (good_sightings_hit_ >= kFewestHarmedPackets && harm > kMaxCollateral) {
    result.verdict = Assessment::kHarms;
  } else if (*result.relief >= remedy_.predicted_relief / 2 && dropped() > 0) {
    result.verdict = Assessment::kHelps;
  } else if (until_ - since_ >= kLeastToGiveUp && attack >= kFewestAttackPackets) {
    result.verdict = Assessment::kDoesNotHelp;
  }
  return result;
}

}  // namespace ganglion::agent::defend
