#include "defend/rehearsal.h"

#include "nic/telemetry/record.h"

namespace ganglion::agent {

Rehearsal::Rehearsal()
    : job_(test::must(make_defence_job({.config = config_, .has_exports = true}))) {}

void Rehearsal::set_notes(const std::string& text) {
  notes_ = test::must(parse_notes(text));
  ++notes_version_;
}

void Rehearsal::raise(Concern concern) {
  raised.push_back({seconds_between(TrafficWriter::unix_ns(0), now_), concern});
  in_force_.erase(concern.key);
  if (concern.stance != Stance::kAct || concern.is_over) return;
  const std::vector<rules::Counters> counters(concern.remedies.at(0).steps.size());
  const std::string key = concern.key;
  in_force_[key] = {std::move(concern), now_, counters};
}

std::vector<Rehearsal::Raised> Rehearsal::raised_by(std::string_view decider) const {
  std::vector<Raised> found = raised;
  std::erase_if(found, [&](const Raised& one) {
    return one.concern.decided_by != decider || one.concern.is_over;
  });
  return found;
}

std::vector<rules::Rule> Rehearsal::rules() const {
  std::vector<rules::Rule> all;
  for (const auto& [key, held] : in_force_) {
    for (const Step& step : held.concern.remedies[0].steps) all.push_back(step.rule);
  }
  return all;
}

bool Rehearsal::stops(const nic::Frame& frame, bool is_attack) {
  if (is_broken) return false;
  for (auto& [key, held] : in_force_) {
    for (size_t index = 0; index < held.counters.size(); ++index) {
      const rules::Rule& rule = held.concern.remedies[0].steps[index].rule;
      if (!rule.match.matches(frame)) continue;
      rules::Counters& counters = held.counters[index];
      const bool is_within_limit =
          static_cast<double>(counters.packets - counters.dropped) <
          rule.packets_per_second * seconds_between(held.since, frame.time_ns);
      const bool passes = rule.action == rules::Action::kChallenge ? !is_attack : is_within_limit;
      ++counters.packets;
      counters.dropped += passes ? 0 : 1;
      return !passes;
    }
  }
  return false;
}

void Rehearsal::deliver(const nic::Frame& frame, bool is_attack) {
  const bool is_stopped = stops(frame, is_attack);
  Tally& tally = is_attack ? of_attack : of_good;
  tally.sent += 1;
  tally.stopped += is_stopped ? 1 : 0;
  if (is_stopped && hides_drops) return;
  if (sampling_rate == 1) {
    job_->see(0, {&frame, 1});
  } else if (random_.below(sampling_rate) == 0) {
    nic::Export message{.records = {{.sample = frame}}};
    message.records[0].sample->weight = sampling_rate;
    job_->see_export(message);
  }
}

void Rehearsal::assess() {
  std::erase_if(in_force_, [&](const auto& entry) {
    const InForce& held = entry.second;
    const Assessment assessment =
        job_->assess(held.concern, held.concern.remedies[0],
                     Seconds(seconds_between(held.since, now_)), held.counters);
    if (assessment.verdict != Assessment::kTooEarly) verdicts.push_back(assessment);
    return assessment.verdict > Assessment::kHelps;
  });
}

void Rehearsal::run_until(double seconds) {
  constexpr int64_t kTick = nic::kSecond / 20;
  const std::array frames{good.frames(), attack.frames()};
  std::array<size_t, 2> next{};
  const auto time_of = [&](size_t side) {
    return next[side] < frames[side].size() ? frames[side][next[side]].time_ns : INT64_MAX;
  };
  for (const size_t side : {0, 1}) {
    while (time_of(side) < now_) ++next[side];
  }
  while (now_ < TrafficWriter::unix_ns(seconds)) {
    now_ += kTick;
    while (std::min(time_of(0), time_of(1)) < now_) {
      const size_t side = time_of(1) < time_of(0) ? 1 : 0;
      deliver(frames[side][next[side]++], side == 1);
    }
    test::must(job_->review(*this));
    if (now_ / kTick % 10 == 0) assess();
  }
}

}  // namespace ganglion::agent
