#include "agent/troubleshoot/fault_job.h"

#include "agent/troubleshoot/inquiry.h"
#include "agent/troubleshoot/repair.h"
#include "agent/troubleshoot/ruling_on_fault.h"
#include "base/text.h"

namespace ganglion::agent {
namespace {

const Config::Registration<FaultSettings> kFaultSettingsRegistration;

// The first symptoms of most faults look like plain loss, so a diagnosis must stand for a while.
constexpr int64_t kDiagnosisSettles = 1500 * kMillisecond;
constexpr int64_t kLongestDoubt = 8 * nic::kSecond;
constexpr int64_t kFaultEndsAfter = 5 * nic::kSecond;
constexpr int64_t kProbeAgainAfter = 10 * nic::kSecond;
// What was lost before a reroute is still being sent again, or timing out, for this long after it.
constexpr Seconds kDetourSettles{2.5};
constexpr size_t kMaxOpenFaults = 32;

Result<std::vector<nic::Prefix>> prefixes_to_probe(const std::vector<std::string>& texts) {
  std::vector<nic::Prefix> prefixes;
  for (const std::string& text : texts) {
    GANGLION_ASSIGN(const nic::Prefix prefix, nic::Prefix::parse(text));
    prefixes.push_back(prefix);
  }
  return prefixes;
}

class FaultJob final : public Job {
 public:
  FaultJob(InquirySetup setup, Seconds detour_hold)
      : inquiry_(std::move(setup)), detour_hold_(detour_hold) {}

  void see(size_t port, std::span<const nic::Frame> frames) override { inquiry_.see(port, frames); }

  Status review(Situation& situation) override {
    const int64_t now = situation.unix_ns();
    if (now >= now_ && now - now_ < kFaultSlice) return {};
    now_ = now;
    take_stock();
    for (auto entry = faults_.begin(); entry != faults_.end();) {
      entry =
          attend(entry->first, entry->second, situation) ? std::next(entry) : faults_.erase(entry);
    }
    inquiry_.probe_the_rest(now);
    return {};
  }

  Assessment assess(const Concern& concern, const Remedy& remedy, Seconds in_force,
                    std::span<const rules::Counters> /*counters*/) override {
    const auto found = faults_.find(concern.key);
    if (found == faults_.end()) return {Assessment::kNoLongerNeeded, {}, "the fault has ended"};
    Open& open = found->second;
    open.assessed_at = now_;
    open.was_rerouted = true;
    if (in_force < kDetourSettles) {
      open.after = {};
      return {};
    }
    if (in_force >= detour_hold_ && has_healed(open, remedy)) {
      open.is_released = true;
      return {
          Assessment::kNoLongerNeeded, {}, "nothing shows the usual route to be still at fault"};
    }
    return judge_detour(open.before, open.after, in_force - kDetourSettles);
  }

 private:
  struct Open {
    FaultFinding finding;
    int64_t since = 0;
    int64_t seen_at = 0;
    int64_t decided_at = 0;
    int64_t assessed_at = 0;
    uint64_t notes_version = 0;
    std::optional<Concern> raised;
    Symptoms decided_on;
    FailureRate before;
    FailureRate after;
    bool was_rerouted = false;
    bool is_released = false;

    bool touches(nic::Address host) const {
      const auto moves = [&](const Step& step) {
        return step.rule.match.destination.contains(host);
      };
      return std::count(finding.hosts.begin(), finding.hosts.end(), host) > 0 ||
             (raised && !raised->remedies.empty() &&
              std::ranges::any_of(raised->remedies.front().steps, moves));
    }
  };

  bool is_rerouted(const Open& open) const { return now_ - open.assessed_at < 3 * nic::kSecond; }

  void take_stock() {
    std::vector<Suspect> followed;
    followed.reserve(faults_.size());
    for (const auto& [key, open] : faults_) followed.push_back(open.finding.suspect);
    const std::vector<SliceTally> tallies = inquiry_.take_stock(followed, now_);
    for (const FaultFinding& finding : inquiry_.findings()) {
      const std::string key = finding.key();
      if (faults_.size() >= kMaxOpenFaults && !faults_.contains(key)) {
        ++unreported_;
        continue;
      }
      Open& open = faults_.try_emplace(key, Open{.since = now_}).first->second;
      // A link's own symptoms outlast those of its users, who are still to be followed.
      if (!finding.hosts.empty() || !open.was_rerouted) open.finding = finding;
      open.seen_at = now_;
    }
    for (auto& [key, open] : faults_) {
      for (const SliceTally& tally : tallies) {
        if (!open.touches(tally.service.host)) continue;
        (open.was_rerouted ? open.after : open.before).add(tally);
      }
    }
  }

  // Returns whether to go on following it.
  bool attend(const std::string& key, Open& open, Situation& situation) {
    const Suspect& suspect = open.finding.suspect;
    const bool shows = open.seen_at == now_;
    if (!open.raised) {
      if (shows && suspect.signs.symptoms != open.decided_on && is_settled(open)) {
        decide(key, open, situation);
      }
      return now_ - open.seen_at < nic::kSecond;
    }
    if (open.is_released || (now_ - open.seen_at > kFaultEndsAfter && !is_rerouted(open))) {
      open.raised->is_over = true;
      situation.raise(*open.raised);
      return false;
    }
    inquiry_.has_probed(suspect, now_ - kProbeAgainAfter, now_);
    // A probe may have confirmed it since, or a note's hours may have begun or ended.
    const bool has_news = shows && suspect.signs.symptoms != open.decided_on;
    const bool is_stale = now_ - open.decided_at > (has_news ? 5 : 60) * nic::kSecond;
    if (open.notes_version != situation.notes_version() || (is_stale && !is_rerouted(open))) {
      decide(key, open, situation);
    }
    return true;
  }

  bool is_settled(const Open& open) {
    const FaultFinding& finding = open.finding;
    const Suspect& suspect = finding.suspect;
    const Symptoms& seen = suspect.signs.symptoms;
    if (seen.has_any({Symptom::kCarrierFlaps, Symptom::kNoCarrier})) {
      return now_ - open.since >= 2 * kFaultSlice;
    }
    const bool has_probed = inquiry_.has_probed(suspect, open.since, now_);
    if (suspect.link_bounced || now_ - open.since < kDiagnosisSettles) return false;
    // It takes four tries at one long segment to tell a black hole.
    const bool may_be_black_hole = finding.fault == Fault::kPathLoss && !suspect.delivers_large &&
                                   !seen.has_any({Symptom::kSmallLost, Symptom::kPingsLost});
    const bool is_in_doubt =
        may_be_black_hole ||
        (suspect.may_be_flapping && !seen.has_any({Symptom::kOutages, Symptom::kTwoOwners}));
    return (has_probed && !is_in_doubt) || now_ - open.since >= kLongestDoubt;
  }

  bool has_healed(const Open& open, const Remedy& remedy) const {
    const ProbeReport* probes = inquiry_.probes_of(open.finding.suspect);
    if (probes != nullptr && probes->pings.sent > 0 && probes->pings.loss() > 0.03 &&
        (probes->pings.answered > 0 || probes->detour_pings.answered > 0)) {
      return false;
    }
    return std::all_of(remedy.steps.begin(), remedy.steps.end(), [&](const Step& step) {
      return inquiry_.links().is_steady(step.interface, now_);
    });
  }

  std::vector<Remedy> remedies_for(const FaultFinding& finding, Situation& situation) const {
    std::vector<Remedy> remedies =
        detours_for(finding, inquiry_.routes(), inquiry_.probes_of(finding.suspect));
    std::erase_if(remedies, [&](const Remedy& remedy) {
      return std::any_of(remedy.steps.begin(), remedy.steps.end(), [&](const Step& step) {
        return !inquiry_.links().is_steady(step.rule.next_interface, now_) ||
               !situation.admits(step).ok();
      });
    });
    return remedies;
  }

  void decide(const std::string& key, Open& open, Situation& situation) {
    FaultFinding finding = open.finding;
    const Symptoms seen = finding.suspect.signs.symptoms;
    Concern concern{
        .key = key,
        .kind = std::string(words(finding.fault).name),
        .target = finding.target(),
        .traits = seen.names(),
        .remedies = is_rerouted(open) ? open.raised->remedies : remedies_for(finding, situation)};
    std::vector<std::string> names;
    names.reserve(concern.remedies.size());
    for (const Remedy& remedy : concern.remedies) names.push_back(remedy.name);
    const FaultRuling decision = rule_on(finding, std::move(names), situation.notes(),
                                         situation.precedents(concern), situation.model(), now_);
    open.decided_at = now_;
    open.notes_version = situation.notes_version();
    open.decided_on = seen;
    if (finding.fault == Fault::kNone) return;
    if (finding.fault != open.finding.fault) {
      concern.kind = words(finding.fault).name;
      concern.target = finding.target();
      concern.remedies.clear();
    }
    // Anyone can forge resent segments, so they alone do not move traffic.
    const bool is_confirmed =
        (is_rerouted(open) && open.raised->stance == Stance::kAct) ||
        seen.has_any({Symptom::kPingsLost, Symptom::kCarrierFlaps, Symptom::kNoCarrier}) ||
        (seen.has(Symptom::kPingsDead) && detour_answers(finding.suspect));
    if (decision.handling >= Handling::kTell) concern.remedies.clear();
    if (!concern.remedies.empty()) {
      concern.stance =
          decision.handling == Handling::kFix && is_confirmed ? Stance::kAct : Stance::kAsk;
    }
    describe(concern, finding, decision);
    if (open.raised && open.raised->stance == concern.stance && open.raised->kind == concern.kind &&
        open.raised->notes == concern.notes && open.raised->decided_by == concern.decided_by) {
      return;
    }
    open.raised = concern;
    situation.raise(std::move(concern));
  }

  bool detour_answers(const Suspect& suspect) const {
    const ProbeReport* probes = inquiry_.probes_of(suspect);
    return probes != nullptr && probes->detour_pings.answered > 0;
  }

  void describe(Concern& concern, const FaultFinding& finding, const FaultRuling& decision) const {
    concern.evidence = finding.evidence();
    concern.evidence.push_back("causes: " + finding.ranking());
    const ProbeReport* probes = inquiry_.probes_of(finding.suspect);
    if (probes != nullptr && !probes->problem.empty()) concern.evidence.push_back(probes->problem);
    if (const uint64_t missed = inquiry_.left_out() + unreported_; missed > 0) {
      concern.evidence.push_back(
          fmt::format("full tables have left out {} observations", with_commas(missed)));
    }
    concern.decided_by = name(decision.decided_by);
    concern.confidence = decision.confidence;
    concern.decision_ms = decision.milliseconds;
    concern.training_case = decision.training_case;
    concern.explanation = explanation_of(finding, decision);
    if (concern.stance == Stance::kAsk && decision.handling == Handling::kFix) {
      concern.explanation += " No probe or carrier count confirms it, so the operator is asked.";
    }
    if (decision.handling != Handling::kQuiet) concern.explanation += " " + finding.advice();
    for (const Note* note : decision.notes) concern.notes.push_back(note->text);
  }

  Inquiry inquiry_;
  Seconds detour_hold_;
  std::map<std::string, Open> faults_;
  int64_t now_ = 0;
  uint64_t unreported_ = 0;
};

}  // namespace

std::vector<Setting> FaultSettings::settings() {
  return {
      {.key = "faults.probes",
       .help = "Whether to send pings and other probes; auto sends none in observe mode",
       .target = &probes,
       .choices = {"auto", "always", "never"}},
      {.key = "faults.probe_hosts",
       .help = "Addresses or prefixes that may be probed, besides the protected ones",
       .target = &probe_hosts,
       .check = [this] { return prefixes_to_probe(probe_hosts).status(); }},
      {"faults.detour_hold", "The least time for which a reroute that helps is kept", &detour_hold,
       3, 86400},
  };
}

Result<std::unique_ptr<Job>> make_fault_job(const JobSetup& setup) {
  if (setup.ports.empty() && setup.interfaces.empty()) return std::unique_ptr<Job>();
  const FaultSettings& settings = setup.config.get<FaultSettings>();
  InquirySetup inquiry{setup.protect, {}, setup.ports, setup.is_wire, setup.interfaces};
  // The addresses in a replayed file are not this network's.
  const bool is_live = std::all_of(setup.ports.begin(), setup.ports.end(),
                                   [](const nic::Port* port) { return port->is_live(); });
  if (is_live && (settings.probes == "always" ||
                  (settings.probes == "auto" && setup.mode != Mode::kObserve))) {
    GANGLION_ASSIGN(inquiry.may_probe, prefixes_to_probe(settings.probe_hosts));
    // To protect everything is not to name anything.
    std::copy_if(setup.protect.begin(), setup.protect.end(), std::back_inserter(inquiry.may_probe),
                 [](const nic::Prefix& prefix) {
                   return prefix.bits() > (prefix.is_v4() ? nic::Prefix::kV4Offset : 0);
                 });
  }
  return std::unique_ptr<Job>(std::make_unique<FaultJob>(std::move(inquiry), settings.detour_hold));
}

}  // namespace ganglion::agent
