#include "agent/defend/defence.h"

#include "agent/defend/counsel.h"
#include "agent/defend/inputs.h"
#include "agent/defend/recognise.h"
#include "agent/notes/relevance.h"
#include "agent/reason/heuristic.h"
#include "base/metrics.h"
#include "base/stopwatch.h"

namespace ganglion::agent::defend {
namespace {

const Config::Registration<DefenceSettings> kDefenceRegistration;

constexpr int64_t kSlowPatience = 60 * nic::kSecond;
constexpr int64_t kLongestPatience = 600 * nic::kSecond;
constexpr double kMostSecondsLooking = 0.03;

std::string subject_by_rule(const Evidence& evidence) {
  return subjects_of(diagnose_by_rule(evidence), evidence).front();
}

// Bots keep asking. A visitor who loads one page of many parts is heavy only for a moment.
bool clients_come_and_go(const Incident& incident) {
  std::map<nic::Address, std::pair<int64_t, int64_t>> stays;
  for (const Observation& o : incident.attack) {
    auto& [first, last] = stays.try_emplace(o.packet.source, o.time, o.time).first->second;
    first = std::min(first, o.time);
    last = std::max(last, o.time);
  }
  const int64_t lasting = std::min((incident.end - incident.start) * 2 / 3, 5 * nic::kSecond);
  double from_stayers = 0;
  for (const Observation& o : incident.attack) {
    const auto [first, last] = stays.at(o.packet.source);
    from_stayers += last - first >= lasting ? o.weight : 0;
  }
  return from_stayers < total_weight(incident.attack) / 2;
}

bool is_noted(const Incident& incident, const std::string& subject, const Situation& situation) {
  const std::span<const Note> notes = situation.notes();
  return std::any_of(notes.begin(), notes.end(), [&](const Note& note) {
    return relevance(note, incident, {&subject, 1}).has_value();
  });
}

// Changes when the notes do, and when one's hours begin or end.
uint64_t notes_in_force(const Situation& situation) {
  const int64_t second = situation.unix_ns() / nic::kSecond;
  uint64_t hash = mix64(situation.notes_version() + 1);
  for (const Note& note : situation.notes())
    hash = mix64(hash + (note.schedule.holds_at(second) ? 1 : 2));
  return hash;
}

bool decides_the_same(const Concern& a, const Concern& b) {
  const auto same_steps = [](const Remedy& one, const Remedy& other) {
    return std::equal(one.steps.begin(), one.steps.end(), other.steps.begin(), other.steps.end(),
                      [](const Step& x, const Step& y) { return x.rule == y.rule; });
  };
  return a.kind == b.kind && a.stance == b.stance && a.decided_by == b.decided_by &&
         a.notes == b.notes &&
         std::equal(a.remedies.begin(), a.remedies.end(), b.remedies.begin(), b.remedies.end(),
                    same_steps);
}

class Defence final : public Job {
 public:
  explicit Defence(const JobSetup& setup)
      : settings_(setup.config.get<DefenceSettings>()),
        inputs_(setup.protect, setup.has_exports, settings_.flow_delay) {}

  void see(size_t /*port*/, std::span<const nic::Frame> frames) override { inputs_.see(frames); }
  void see_export(const nic::Export& message) override { inputs_.see(message); }
  std::string save() override { return inputs_.save(); }
  Status restore(std::string_view saved) override { return inputs_.restore(saved); }

  Status review(Situation& situation) override {
    const int64_t unix_ns = situation.unix_ns();
    const int64_t before = std::exchange(now_, kClockStart + clock_.advance(unix_ns));
    GANGLION_TRY(counsel_.follow_notes(situation));
    suggestions_ = situation.suggestions();
    inputs_.gather(unix_ns, now_, waves_, suggestions());
    waves_.update_rates(seconds_between(before, now_));
    const Stopwatch stopwatch;
    std::optional<Sighting> sighting;
    for (const bool only_early : {true, false}) {
      for (Lookout& lookout : inputs_.lookouts()) {
        while (lookout.look(now_, only_early, waves_, sighting)) {
          if (sighting) GANGLION_TRY(take_up(*sighting, lookout, situation));
          if (stopwatch.seconds() > kMostSecondsLooking) break;
        }
      }
    }
    if (now_ / nic::kSecond != before / nic::kSecond) keep_house(situation);
    return decide_one(situation);
  }

  Assessment assess(const Concern& concern, const Remedy& remedy, Seconds in_force,
                    std::span<const rules::Counters> counters) override {
    Wave* wave = waves_.find(concern.key);
    if (wave == nullptr)
      return {.verdict = Assessment::kNoLongerNeeded, .observation = "the attack has ended"};
    if (!wave->outcome || !wave->outcome->is_of(remedy, in_force))
      wave->outcome.emplace(remedy, in_force, counters,
                            wave->incident.evidence.peak_packets_per_second);
    Outcome& outcome = *wave->outcome;
    wave->dropped_rate = outcome.count(in_force, counters);
    // With no counters, the only way to learn whether it has ended is to lift the rules.
    if (!outcome.has_counters()) wave->patience = std::max(wave->patience, kSlowPatience);
    // A challenge counts real clients too, so a tap that shows the flood knows its end better.
    const bool tap_knows_better = outcome.challenges() && outcome.is_seen_through();
    if (!tap_knows_better && wave->dropped_rate > wave->idle_rate) wave->last_active = now_;
    if (now_ - wave->last_active < wave->patience) return outcome.assessment();
    return {.verdict = Assessment::kNoLongerNeeded,
            .observation = fmt::format(
                "{} no attack for {:.0f} s",
                outcome.has_counters() ? "its counters have shown" : "the tap has shown",
                seconds_between(wave->last_active, now_))};
  }

 private:
  // Leaves room for the times before it.
  static constexpr int64_t kClockStart = 86400 * nic::kSecond;

  Status take_up(Sighting& sighting, Lookout& lookout, Situation& situation) {
    Incident& incident = sighting.incident;
    const Evidence& evidence = incident.evidence;
    const bool may_be_known = !sighting.is_early || may_be_judged_at_once(incident);
    const Suggestion* suggestion = may_be_known ? recognise(suggestions(), incident) : nullptr;
    if (sighting.is_early && suggestion == nullptr &&
        (sighting.is_on_sight || !may_be_unmistakable(evidence))) {
      return {};
    }
    const Diagnosis diagnosis = diagnose_by_rule(evidence);
    if (diagnosis == Diagnosis::kHttpFlood && clients_come_and_go(incident)) return {};
    const std::string subject = subject_by_rule(evidence);
    Wave* known = waves_.continued_by(incident, subject);
    // Floods drag small ones along. Such a one needs its own decision only if a note may differ.
    if (known == nullptr && !is_noted(incident, subject, situation))
      known = waves_.dwarfing(incident);
    if (known != nullptr) {
      if (continue_wave(*known, std::move(incident), lookout, situation)) lookout.dismiss(sighting);
      return {};
    }
    if (waves_.is_echo(incident)) {
      lookout.dismiss(sighting);
      return {};
    }
    LivePlan plan = plan_for(incident, lookout, situation);
    const bool is_clear = suggestion != nullptr
                              ? has_clear_remedy(evidence, plan.plan, sighting.is_early)
                              : is_unmistakable(evidence, plan.plan, sighting.is_early);
    if (sighting.is_early && !is_clear) return {};
    lookout.dismiss(sighting);
    Wave* wave = waves_.add(!incident.found_by_source && is_flood(evidence.lead()));
    if (wave == nullptr) {
      ++waves_refused_;
      return {};
    }
    begin(*wave, incident, subject);
    if (suggestion != nullptr) wave->recognised = *suggestion;
    adopt(*wave, std::move(incident), std::move(plan));
    if (!is_clear || !settings_.reflex || counsel_.model(situation, now_) == nullptr) return {};
    GANGLION_ASSIGN(const auto reflex, counsel_.reflex(*wave, situation));
    if (reflex) situation.raise(wave->concern = *reflex);
    return {};
  }

  static LivePlan plan_for(const Incident& incident, const Lookout& lookout, Situation& situation) {
    if (diagnose_by_rule(incident.evidence) == Diagnosis::kBenignSurge) {
      return {.plan = {{{Choice::kAskOperator}, {Choice::kNothing}}}};
    }
    return make_live_plan(incident, lookout.strays_before(incident),
                          [&](const rules::Rule& rule) { return situation.admits({rule}); });
  }

  void begin(Wave& wave, const Incident& incident, const std::string& subject) {
    const Evidence& evidence = incident.evidence;
    std::string key = fmt::format("{} on {}", subject, evidence.target.to_string());
    if (incident.found_by_source) key += " from " + evidence.top_sources.front().key.to_string();
    while (waves_.find(key) != nullptr) key += "+";
    wave.concern.key = key;
    wave.subject = subject;
    wave.seen_rate = evidence.peak_packets_per_second;
    wave.patience = quiet_period();
    // Guesses and probes come slowly, and an exporter may hold a flow back for a minute.
    if (incident.found_by_source || !is_flood(evidence.lead()) ||
        evidence.basis >= Basis::kFlowRecords) {
      wave.patience = std::max(wave.patience, kSlowPatience);
    }
    // An attack that comes in pulses must not find its rules lifted between any two.
    for (const auto& [ended_key, when, patience] : ended_) {
      if (ended_key == key && now_ - when < kLongestPatience)
        wave.patience = std::max(wave.patience, std::min(2 * patience, kLongestPatience));
    }
  }

  void adopt(Wave& wave, Incident incident, LivePlan plan) {
    const Vector lead = incident.evidence.lead();
    // A rule may be wider than its signature, and what it takes needs no other.
    for (const rules::Rule& rule : plan.plan.candidates.front().rules) {
      if (std::count(plan.signatures.begin(), plan.signatures.end(), rule.match) == 0)
        plan.signatures.push_back(rule.match);
    }
    const bool is_slow = incident.found_by_source || is_session(lead);
    wave.idle_rate = is_slow ? 0 : std::min(traits(lead).threshold.rate / 2, 100.0F);
    for (const rules::Match& signature : plan.signatures)
      wave.idle_rate += is_slow ? 0 : 2 * rate_matched(signature, incident.normal);
    incident.normal = Sample();
    wave.incident = std::move(incident);
    wave.plan = std::move(plan);
    wave.needs_decision = true;
    wave.last_active = now_;
    // Each change of rules costs the data plane something, so they come ever more rarely.
    wave.next_refinement = now_ + (nic::kSecond / 8 << std::min(wave.refinements++, 6));
    for (Lookout& lookout : inputs_.lookouts()) lookout.forget(wave);
  }

  // Returns false if the incident must wait its turn.
  bool continue_wave(Wave& wave, Incident more, Lookout& lookout, Situation& situation) {
    const bool was_benign = diagnose_by_rule(wave.incident.evidence) == Diagnosis::kBenignSurge;
    if (diagnose_by_rule(more.evidence) == Diagnosis::kBenignSurge) {
      if (was_benign) wave.last_active = now_;
      return true;
    }
    wave.last_active = now_;
    if (now_ < wave.next_refinement) return false;
    const nic::Prefix seen_target = more.evidence.target;
    Incident whole = was_benign ? std::move(more) : merged(wave, std::move(more));
    if (whole.evidence.target != seen_target) {
      for (const Observation& o : lookout.good_traffic_to(whole.evidence.target)) {
        if (!seen_target.contains(o.packet.destination)) whole.normal.push_back(o);
      }
    }
    LivePlan plan = plan_for(whole, lookout, situation);
    const auto has_remedy = [&](const Plan& some) {
      return choose_by_rule(diagnose_by_rule(whole.evidence), some) < Choice::kAskOperator;
    };
    // Rules that stop a part are not given up because none stop the whole.
    if (has_remedy(wave.plan.plan) && !has_remedy(plan.plan)) {
      wave.next_refinement = now_ + 8 * nic::kSecond;
    } else {
      adopt(wave, std::move(whole), std::move(plan));
    }
    return true;
  }

  // One at a time, so that a new flood waits for one answer of the model at most.
  Status decide_one(Situation& situation) {
    Wave* next = nullptr;
    for (Wave& wave : waves_.all()) {
      if (wave.needs_decision && (next == nullptr || wave.rate() > next->rate())) next = &wave;
    }
    if (next == nullptr) {
      const auto& lookouts = inputs_.lookouts();
      if (std::none_of(lookouts.begin(), lookouts.end(), std::mem_fn(&Lookout::is_about_to_look)))
        counsel_.prepare(situation, now_);
      return {};
    }
    next->needs_decision = false;
    next->notes_in_force = notes_in_force(situation);
    // A note's hours are held against this.
    next->incident.evidence.start_unix_ns = situation.unix_ns();
    GANGLION_ASSIGN(Concern concern, counsel_.deliberate(*next, situation, now_));
    if (!decides_the_same(concern, next->concern)) situation.raise(next->concern = concern);
    return {};
  }

  void keep_house(Situation& situation) {
    const uint64_t in_force = waves_.all().empty() ? 0 : notes_in_force(situation);
    const bool has_model = counsel_.model(situation, now_) != nullptr;
    waves_.all().remove_if([&](Wave& wave) {
      wave.needs_decision |= wave.notes_in_force != in_force || (wave.awaits_model && has_model);
      // The extra second lets assess() release the rules first.
      if (now_ - wave.last_active < wave.patience + nic::kSecond) return false;
      if (ended_.size() == Waves::kMaxWaves) ended_.pop_front();
      ended_.emplace_back(wave.concern.key, now_, wave.patience);
      wave.concern.is_over = true;
      if (!wave.concern.kind.empty()) situation.raise(std::move(wave.concern));
      return true;
    });
    auto losses = inputs_.losses();
    losses.emplace_back("waves", waves_refused_);
    for (const auto& [table, count] : losses) {
      Counter("ganglion_defence_overflows_total", "Entries that a full table refused or evicted",
              {{"table", std::string(table)}})
          .raise_to(static_cast<double>(count));
    }
  }

  std::span<const Suggestion> suggestions() const {
    return suggestions_ ? std::span(*suggestions_) : std::span<const Suggestion>();
  }

  int64_t quiet_period() const {
    return static_cast<int64_t>(settings_.quiet_period.count() * nic::kSecond);
  }

  DefenceSettings settings_;
  Inputs inputs_;
  Waves waves_;
  Counsel counsel_;
  Suggestions suggestions_;  // As of this review.
  CaptureClock clock_;
  int64_t now_ = kClockStart;
  std::deque<std::tuple<std::string, int64_t, int64_t>> ended_;  // Key, time and patience.
  uint64_t waves_refused_ = 0;
};

}  // namespace
}  // namespace ganglion::agent::defend

namespace ganglion::agent {

std::vector<Setting> DefenceSettings::settings() {
  return {{"defence.reflex", "Stop an unmistakable flood before the model has answered", &reflex},
          {"defence.quiet_period", "How long a flood must have ceased for its rules to go",
           &quiet_period, 1, 600},
          {"defence.flow_delay", "How far behind the clock flow records are judged", &flow_delay, 0,
           600}};
}

Result<std::unique_ptr<Job>> make_defence_job(const JobSetup& setup) {
  return std::unique_ptr<Job>(std::make_unique<defend::Defence>(setup));
}

}  // namespace ganglion::agent
