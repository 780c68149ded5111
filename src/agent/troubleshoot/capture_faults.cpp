#include "agent/troubleshoot/capture_faults.h"

#include <algorithm>
#include <functional>

#include "agent/troubleshoot/case_book.h"
#include "agent/troubleshoot/fault_tracker.h"

namespace ganglion::agent {
namespace {

bool is_explained_by(const CapturedFault& fault, const Evidence& attack) {
  const Suspect& suspect = fault.finding.suspect;
  const auto end = attack.start_unix_ns + static_cast<int64_t>(attack.seconds * nic::kSecond);
  if (fault.end_unix_ns < attack.start_unix_ns || fault.start_unix_ns > end + kTroubleMemory) {
    return false;
  }
  return attack.target.contains(suspect.service.host) || attack.target.contains(suspect.client);
}

}  // namespace

struct CaptureDiagnosis::State {
  explicit State(std::vector<nic::Prefix> protect) : tracker(std::move(protect), 0) {}

  void end_slice(int64_t next_unix_ns) {
    const std::vector<SliceTally> tallies = tracker.end_slice(next_unix_ns);
    book.add(tallies, clock.now());
    slice_start = clock.now();
    if (std::any_of(tallies.begin(), tallies.end(), std::mem_fn(&SliceTally::shows_trouble))) {
      record(Proof::kRepeated);
    }
  }

  // The diagnosis of one service may change as evidence comes in. The clearest stands.
  void record(Proof proof) {
    for (Suspect& suspect : book.suspects(proof, clock.now())) {
      suspect.weigh_takeover();
      const std::vector<double> belief = rank_by_rule(suspect.signs.symptoms);
      const Fault fault = likeliest_fault(belief);
      if (fault == Fault::kNone) continue;
      const double clarity =
          belief[static_cast<size_t>(fault)] / belief[static_cast<size_t>(Fault::kNone)];
      const auto spell = std::find_if(spells.rbegin(), spells.rend(), [&](const Spell& one) {
        return one.suspect.service == suspect.service &&
               (one.fault == fault ||
                (one.suspect.signs.symptoms.bits() & ~suspect.signs.symptoms.bits()) == 0);
      });
      if (spell == spells.rend()) {
        if (spells.size() < kMaxFaults) {
          spells.push_back({suspect, fault, clarity, last_unix_ns, last_unix_ns});
        } else {
          ++left_out;
        }
        continue;
      }
      spell->end = std::max(spell->end, last_unix_ns);
      if (clarity >= spell->clarity) *spell = {suspect, fault, clarity, spell->start, spell->end};
    }
  }

  struct Spell {
    Suspect suspect;
    Fault fault = Fault::kNone;
    double clarity = 0;
    int64_t start = 0;
    int64_t end = 0;
  };

  FaultTracker tracker;
  CaseBook book;
  CaptureClock clock;
  uint64_t packets = 0;
  int64_t slice_start = 0;
  int64_t last_unix_ns = 0;
  std::vector<Spell> spells;
  uint64_t left_out = 0;
};

CaptureDiagnosis::CaptureDiagnosis(std::vector<nic::Prefix> protect)
    : state_(std::make_unique<State>(std::move(protect))) {}

CaptureDiagnosis::~CaptureDiagnosis() = default;

void CaptureDiagnosis::observe(std::span<const nic::Frame> frames) {
  constexpr int64_t kLongestSilence = 120 * nic::kSecond;
  State& state = *state_;
  state.packets += frames.size();
  for (const nic::Frame& frame : frames) {
    const int64_t pause = frame.time_ns - state.last_unix_ns;
    if (pause > kFaultSlice || state.clock.now() - state.slice_start >= kFaultSlice) {
      // A longer step is the clock's, and says nothing of what went unanswered.
      state.end_slice(pause > 0 && pause < kLongestSilence ? frame.time_ns : state.last_unix_ns);
    }
    state.clock.advance(frame.time_ns);
    state.last_unix_ns = frame.time_ns;
    state.tracker.see(frame);
  }
}

CapturedFaults CaptureDiagnosis::finish(std::span<const Incident> incidents) {
  // Among hundreds of conversations one mishap is chance. If there is no other, it is the story.
  constexpr uint64_t kPacketsInExcerpt = 200;
  State& state = *state_;
  state.end_slice(state.last_unix_ns);
  if (state.spells.empty() && state.tracker.is_sparse() && state.packets <= kPacketsInExcerpt) {
    state.record(Proof::kSingle);
  }
  std::vector<Suspect> suspects;
  suspects.reserve(state.spells.size());
  for (const State::Spell& spell : state.spells) suspects.push_back(spell.suspect);

  CapturedFaults found{{}, state.left_out + state.tracker.left_out() + state.book.left_out()};
  for (FaultFinding& finding : find_faults(suspects)) {
    CapturedFault fault{std::move(finding), INT64_MAX, 0};
    const FaultFinding& kept = fault.finding;
    for (const State::Spell& spell : state.spells) {
      const Service& service = spell.suspect.service;
      if (spell.fault != kept.fault ||
          (service != kept.suspect.service &&
           (kept.port() != 0 ||
            std::count(kept.hosts.begin(), kept.hosts.end(), service.host) == 0))) {
        continue;
      }
      fault.start_unix_ns = std::min(fault.start_unix_ns, spell.start);
      fault.end_unix_ns = std::max(fault.end_unix_ns, spell.end);
    }
    if (std::none_of(incidents.begin(), incidents.end(), [&](const Incident& incident) {
          return is_explained_by(fault, incident.evidence);
        })) {
      found.faults.push_back(std::move(fault));
    }
  }
  std::stable_sort(found.faults.begin(), found.faults.end(),
                   [](const CapturedFault& a, const CapturedFault& b) {
                     return a.start_unix_ns < b.start_unix_ns;
                   });
  return found;
}

}  // namespace ganglion::agent
