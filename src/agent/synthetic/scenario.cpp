#include "agent/synthetic/scenario.h"

#include "agent/synthetic/benign.h"
#include "agent/synthetic/floods.h"
#include "agent/synthetic/intrusions.h"

namespace ganglion::agent {
namespace {

constexpr double kBackgroundSeconds = 12;
constexpr double kEventStart = 8;

}  // namespace

nic::FrameStore Scenario::merged() const {
  nic::FrameStore all = background;
  for (const nic::Frame& frame : event.frames()) all.add(frame);
  return all;
}

Scenario generate_scenario(const ScenarioSpec& spec) {
  Scenario scenario;
  Random random(spec.seed);
  TrafficWriter event(scenario.event, spec.vantage, random, spec.senders);
  const double start = spec.has_background ? kEventStart : 0;
  if (spec.kind == Diagnosis::kBenignSurge) {
    write_web_surge(event, start);
  } else if (spec.kind <= Diagnosis::kCarpetBombing) {
    write_flood(event, spec.kind, start, spec.tool);
  } else {
    write_intrusion(event, spec.kind, start);
  }
  if (spec.has_background) {
    nic::FrameStore good;
    TrafficWriter background(good, spec.vantage, random);
    write_background(background, (spec.goes_on ? 2 : 1) * kBackgroundSeconds);
    for (const nic::Frame& frame : good.frames()) {
      const bool is_later =
          spec.goes_on && frame.time_ns >= TrafficWriter::unix_ns(kBackgroundSeconds);
      (is_later ? scenario.later : scenario.background).add(frame);
    }
  }
  return scenario;
}

ScenarioSpec random_scenario(uint64_t seed) {
  Random random(~seed);
  ScenarioSpec spec{static_cast<Diagnosis>(random.below(kDiagnosisCount)), seed};
  // These come in the most forms, and are the ones most easily taken for each other.
  if (random.chance(0.4)) {
    spec.kind = random.pick({Diagnosis::kSynFlood, Diagnosis::kSynFlood, Diagnosis::kUdpFlood,
                             Diagnosis::kUdpAmplification, Diagnosis::kPortScan,
                             Diagnosis::kHttpFlood, Diagnosis::kBenignSurge});
  }
  const bool needs_v4 = spec.kind == Diagnosis::kArpSpoofing || spec.kind == Diagnosis::kDhcpFlood;
  if (!needs_v4 && random.chance(0.25)) spec.vantage.host = {0x20010db800010000, 10};
  spec.vantage.one_way = random.chance(0.4);
  spec.has_background = random.chance(0.6);
  return spec;
}

}  // namespace ganglion::agent
