#include "agent/steer/concern.h"

#include <algorithm>

#include "agent/reason/decide_congestion.h"
#include "base/text.h"

namespace ganglion::agent::steer {
namespace {

constexpr double kJumboFrameBytes = 9216;

std::string bit_rate_text(double rate) { return with_si_prefix(rate, "bit/s"); }

struct Demand {
  double now = 0;
  double growth = 0;
  double ahead = 0;

  void add(const Strand& strand, double horizon) {
    now += strand.level_in(0);
    growth += strand.growth;
    ahead += strand.level_in(horizon);
  }
};

struct Cause {
  std::string_view trait;
  std::string_view words;
};

Cause cause_of(const SceneLink& link, const Goal& goal, const Demand& all, const Demand& own) {
  const double rate = link.bottleneck.rate;
  if (goal.delay && link.bottleneck.path_delay > kDelayMargin * *goal.delay)
    return {"long_path", "the path itself is too slow"};
  if (own.ahead >= rate) return {"service_outgrows_link", "the service outgrows the link"};
  if (all.now >= rate || (link.standing_bytes > 0 && all.now >= 0.95 * rate))
    return {"overload", "the link is full"};
  if (all.growth > 0 && all.ahead >= 0.9 * rate) return {"rising_load", "the load is rising"};
  return {"microbursts", "microbursts fill the queue"};
}

// GRO and TSO make packets of up to 64 kB, which htb sends whole.
double longest_packet_on(const Scene& scene, size_t link) {
  double longest = 0;
  for (const Strand& strand : scene.strands) {
    if (strand.link != link) continue;
    for (const PacketSample& sample : strand.samples) {
      longest = std::max<double>(longest, sample.packet.wire_length);
    }
  }
  return longest;
}

std::string moves_in_words(const Trial& trial) {
  std::vector<std::string> parts;
  parts.reserve(trial.moves.size());
  for (const Move& move : trial.moves) parts.push_back(move.to_string());
  return joined(parts, ", and ");
}

Remedy remedy_for(const Trial& plan, int goal, const Outcome& unaided, double ahead) {
  return {plan.name(goal), plan.steps, 1, std::max(0.0, plan.outcome.shortfall - unaided.shortfall),
          fmt::format("At the load {}: {} (unaided: {}). Other traffic loses {} (unaided: {}).",
                      ahead > 0 ? fmt::format("forecast for {:g} s from now", ahead) : "of now",
                      in_words(plan.outcome.goals[goal]), in_words(unaided.goals[goal]),
                      percent(plan.outcome.others_shortfall), percent(unaided.others_shortfall))};
}

TrafficScope traffic_of(std::span<const rules::Match> matches) {
  const rules::Match& match = matches.front();
  TrafficScope scope{{match.destination}};
  for (const nic::Address source : match.sources) scope.hosts.emplace_back(source);
  for (const rules::Field field : {rules::Field::kDestinationPort, rules::Field::kSourcePort}) {
    const rules::Condition* ports = match.find(field);
    for (const rules::Range& range :
         ports != nullptr ? ports->ranges : std::vector<rules::Range>()) {
      // No ports stands for any, which is the safe reading of a range.
      if (range.low != range.high) return {scope.hosts};
      scope.ports.push_back(static_cast<uint16_t>(range.low));
    }
  }
  return scope;
}

CongestionFacts facts_of(const Threat& threat, int64_t unix_ns) {
  CongestionFacts facts{{threat.interface}, {{threat.goal.destination}}, {}, unix_ns};
  for (const PortRange& range : threat.goal.destination_ports)
    facts.service.ports.push_back(range.low);
  for (size_t index = 0; index < threat.plans.size(); ++index) {
    SteeringOption& option =
        facts.options.emplace_back(SteeringOption{threat.concern.remedies[index].name});
    for (const Move& move : threat.plans[index].moves) {
      constexpr std::array kKinds{SteeringMove::kPrioritize, SteeringMove::kShape,
                                  SteeringMove::kReroute};
      SteeringMove& asked =
          option.moves.emplace_back(SteeringMove{kKinds.at(move.kind),
                                                 traffic_of(move.matches),
                                                 {move.onto.interface, move.onto.gateway}});
      // A note may know the traffic by its senders, which the rule does not name.
      asked.traffic.hosts.insert(asked.traffic.hosts.end(), move.senders.begin(),
                                 move.senders.end());
    }
  }
  return facts;
}

}  // namespace

std::string key_of(const Goal& goal) { return goal.service() + ": " + goal.limits(); }

std::string in_words(const Quality& quality) {
  return fmt::format("delay {:.1f} ms, loss {}", quality.delay * 1e3, percent(quality.loss));
}

Threat describe_threat(const Scene& scene, int index, const Quality& expected, double horizon,
                       double ahead, Search search) {
  const Goal& goal = scene.goals[index];
  const SceneLink& link = scene.links[expected.link];
  Demand all;
  Demand own;
  for (const Strand& strand : scene.strands) {
    if (strand.link == expected.link) all.add(strand, horizon);
    if (strand.link == expected.link && strand.goal == index) own.add(strand, horizon);
  }
  const Cause cause = cause_of(link, goal, all, own);
  Concern concern{key_of(goal),
                  "congestion",
                  goal.destination.to_string(),
                  {std::string(cause.trait), "on_" + link.interface, "for " + goal.service()}};
  std::string when = "is at risk";
  if (expected.breaks_in) {
    when = *expected.breaks_in < 0.25 ? "is breaking"
                                      : fmt::format("would break in {:.1f} s", *expected.breaks_in);
  }
  concern.explanation = fmt::format("The goal for {} ({}) {} on {}: {}.", goal.service(),
                                    goal.limits(), when, link.interface, cause.words);
  std::vector<std::string>& evidence = concern.evidence;
  evidence.push_back(
      fmt::format("{} carries up to {} ({}) and is offered {}, of which {} is the service",
                  link.interface, bit_rate_text(link.bottleneck.rate), link.bottleneck.source,
                  bit_rate_text(all.now), bit_rate_text(own.now)));
  if (all.growth > 0) {
    evidence.push_back(fmt::format("the load grows by {} each second, to {} in {:g} s",
                                   bit_rate_text(all.growth), bit_rate_text(all.ahead), horizon));
  }
  const Microbursts bursts = find_microbursts(scene, expected.link, goal.delay.value_or(0.01) / 4);
  if (bursts.count > 0 && all.now < link.bottleneck.rate) {
    evidence.push_back(
        fmt::format("microbursts in the last second: {}, up to {}, queueing {:.1f} ms",
                    bursts.count, bit_rate_text(bursts.peak_rate), bursts.longest_wait * 1e3));
  }
  const double longest = longest_packet_on(scene, expected.link);
  const double blocked = 8 * longest / link.bottleneck.rate;
  if (longest > kJumboFrameBytes && goal.delay && blocked > *goal.delay / 2) {
    evidence.push_back(
        fmt::format("merged packets of {} hold the link for {:.0f} ms each; turn GRO or TSO off "
                    "where they come from",
                    with_si_prefix(longest, "B"), blocked * 1e3));
  }
  evidence.push_back(fmt::format("the twin expects {} over the next {:g} s, and tried {} plans",
                                 in_words(expected), horizon, search.trials));
  for (const Trial& failure : search.failures) {
    const Quality& quality = failure.outcome.goals[index];
    evidence.push_back(fmt::format(
        "not enough alone: {} ({})", moves_in_words(failure),
        quality.meets(goal, kDelayMargin) ? "it breaks another goal" : in_words(quality)));
  }
  for (const Trial& plan : search.plans) {
    concern.remedies.push_back(remedy_for(plan, index, search.unaided, ahead));
  }
  return {std::move(concern), goal, link.interface, std::move(search.plans)};
}

Result<Concern> decide_on(const Threat& threat, Situation& situation) {
  const Stopwatch stopwatch;
  const CongestionFacts facts = facts_of(threat, situation.unix_ns());
  const std::vector<Precedent> precedents = situation.precedents(threat.concern);
  auto decided = decide_congestion(facts, situation.notes(), precedents, situation.model());
  if (!decided.ok()) decided = decide_congestion(facts, situation.notes(), precedents, nullptr);
  GANGLION_ASSIGN(CongestionDecision decision, std::move(decided));

  Concern concern = threat.concern;
  concern.stance = decision.outcome.stance;
  concern.remedies.clear();
  for (const size_t index : decision.outcome.order) {
    concern.remedies.push_back(threat.concern.remedies[index]);
  }
  if (!decision.explanation.empty()) concern.explanation += " " + decision.explanation;
  if (threat.plans.empty()) {
    concern.explanation += " No plan that can be applied here keeps it.";
  } else if (!concern.remedies.empty()) {
    concern.explanation +=
        fmt::format(" The plan is to {}.", moves_in_words(threat.plans[decision.outcome.order[0]]));
  }
  concern.notes = {threat.goal.text};
  for (const Note* note : decision.notes) {
    if (note->text != threat.goal.text) concern.notes.push_back(note->text);
  }
  concern.decided_by = name(decision.decided_by);
  concern.confidence = decision.confidence;
  concern.decision_ms = stopwatch.seconds() * 1e3;
  concern.training_case = std::move(decision.training_case);
  return concern;
}

}  // namespace ganglion::agent::steer
