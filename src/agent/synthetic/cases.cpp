#include "agent/synthetic/cases.h"

#include <set>

#include "agent/perceive/perception.h"
#include "agent/reason/heuristic.h"
#include "agent/reason/traits.h"
#include "agent/synthetic/scenario.h"

namespace ganglion::agent {
namespace {

// Nearly every generated attack has a harmless drop, and a model taught on those alone would learn
// to ignore the twin. So most of them get the figures of a less lucky network.
void imagine_other_figures(Plan& plan, Random& random) {
  const bool known = random.chance(0.65);
  const double harm = random.pick({0.0, 0.0, 0.01, 0.3});
  const double stopped = random.chance(0.12) ? 0.3 : 1;
  const bool locks_out = random.chance(0.55);
  for (Candidate& candidate : plan.candidates) {
    const bool spares_clients = candidate.choice == Choice::kChallenge && random.chance(0.8);
    const bool too_slow_to_limit = candidate.choice == Choice::kRateLimit && random.chance(0.12);
    candidate.effect = {too_slow_to_limit ? 0.1 : stopped,
                        known ? std::optional(spares_clients ? 0 : harm) : std::nullopt,
                        locks_out && !spares_clients && !too_slow_to_limit};
  }
}

// Cases that turn on one word of the prompt need more than one showing.
double chance_to_repeat(const Evidence& evidence, Diagnosis truth, const Plan& plan) {
  const Traits t = traits_of(evidence);
  if (t.senders == Count::kOne && t.ports == Count::kMany && t.pace == Pace::kFast) {
    return truth == Diagnosis::kPortScan ? 0.3 : 1;
  }
  if (evidence.lead() == Vector::kHttpRequest) return 0.06;
  return plan.find(Choice::kChallenge) != nullptr ? 0.15 : 0;
}

Case make_case(const Evidence& evidence, Diagnosis truth, const Plan& plan) {
  const auto right = plan.find(choose_by_rule(truth, plan)) - plan.candidates.data();
  return {truth, diagnosis_prompt(evidence), choice_prompt(evidence, truth, plan),
          static_cast<size_t>(right)};
}

}  // namespace

std::vector<Case> generate_cases(uint64_t seed, size_t scenarios) {
  std::vector<Case> cases;
  std::set<std::string> seen;
  Random random(seed);
  for (size_t index = 0; index < scenarios; ++index) {
    const ScenarioSpec spec = random_scenario(random.next());
    Perception perception;
    perception.observe(generate_scenario(spec).merged().frames());
    const std::vector<Incident> incidents = perception.finish();
    if (incidents.size() != 1) continue;
    const Evidence& evidence = incidents.front().evidence;
    Plan plan = make_plan(incidents.front());
    const Case measured = make_case(evidence, spec.kind, plan);

    const bool is_new = seen.insert(measured.choice.stem + measured.choice.text).second;
    if (!is_new && !random.chance(chance_to_repeat(evidence, spec.kind, plan))) continue;
    if (!is_new || (plan.candidates.front().is_harmless() && random.chance(0.7))) {
      imagine_other_figures(plan, random);
    }
    cases.push_back(make_case(evidence, spec.kind, plan));
  }
  return cases;
}

}  // namespace ganglion::agent
