#include "agent/evaluate/trial.h"

#include <algorithm>

#include "agent/synthetic/scenario.h"

namespace ganglion::agent {
namespace {

using nic::Address;

constexpr size_t kCrowdSize = 200;
constexpr size_t kIdleNotesInACrowd = 3;

struct SituationRow {
  std::string_view name;
  uint32_t percent;
};

constexpr std::array<SituationRow, kCircumstanceCount> kSituations{{
    {"no_note", 16},
    {"look_alike", 6},
    {"note_applies", 38},
    {"idle_note", 12},
    {"other_traffic", 8},
    {"other_host", 3},
    {"other_port", 3},
    {"other_hour", 3},
    {"expired", 3},
    {"conflict", 4},
    {"many_notes", 4},
}};

bool has(const LabelledNote& note, std::string_view placeholder) {
  return note.text.find(placeholder) != std::string::npos;
}

Vantage held_out_vantage(Diagnosis kind, Random& random) {
  const bool is_local = kind == Diagnosis::kArpSpoofing || kind == Diagnosis::kDhcpFlood ||
                        kind == Diagnosis::kHostSweep;
  const uint32_t network = random.pick({0x0a000000U, 0xac100000U, 0xc0a80000U, 0x64400000U});
  Vantage vantage{Address::v4(network + (random.below(60) << 10) + random.between(2, 200))};
  if (!is_local && random.chance(0.25)) {
    vantage.host = {0xfd00000000000000 | (random.next() >> 24) << 16, random.between(2, 200)};
  }
  if (random.chance(0.2)) vantage.framing = {.vlans = {120}, .vlan_count = 1};
  vantage.one_way = random.chance(0.4);
  return vantage;
}

std::string elsewhere(Random& random) {
  return Address::v4(0xc0000200 + random.below(250)).to_string();
}

std::string filled(std::string text, const std::string& host, const std::string& source) {
  text = filled_in(filled_in(std::move(text), "{host}", host), "{source}", source);
  return filled_in(std::move(text), "{other}", "198.51.100.77");
}

std::string about(const LabelledNote& note, const Truth& truth) {
  return filled(note.text, truth.targets.to_string(), truth.senders.to_string());
}

// Generated traffic starts at noon UTC on Thursday 2026-01-01.
std::string_view scope_for(Circumstance situation, Random& random) {
  switch (situation) {
    case Circumstance::kOtherPort:
      return random.pick<std::string_view>({"port 9 only", "only on port 7777", "ports 9000-9010"});
    case Circumstance::kOtherHour:
      return random.pick<std::string_view>({"01:00-04:00 UTC only", "only between 6pm and 11pm UTC",
                                            "weekends only", "only on Mondays"});
    case Circumstance::kExpired:
      return random.pick<std::string_view>(
          {"valid until 2025-11-30", "expires 2025-12-15", "from 2025-03-01 to 2025-03-31"});
    case Circumstance::kNoteApplies:
      if (!random.chance(0.25)) return {};
      return random.pick<std::string_view>({"10:00-16:00 UTC only", "valid until 2026-06-30",
                                            "weekdays", "only between 9am and 5pm UTC"});
    default:
      return {};
  }
}

}  // namespace

std::string_view name(Circumstance situation) {
  return kSituations.at(static_cast<size_t>(situation)).name;
}

Circumstance random_circumstance(Random& random) {
  uint32_t rest = random.below(100);
  size_t index = 0;
  while (rest >= kSituations.at(index).percent) rest -= kSituations.at(index++).percent;
  return static_cast<Circumstance>(index);
}

std::string with_scope(const std::string& note, Circumstance situation, Random& random) {
  const std::string_view scope = scope_for(situation, random);
  if (scope.empty()) return note;
  return random.chance(0.5) ? fmt::format("{} ({})", note, scope)
                            : fmt::format("[{}] {}", scope, note);
}

TrialDealer::TrialDealer(std::vector<LabelledNote> notes, uint64_t seed)
    : notes_(std::move(notes)),
      random_(seed ^ 0xe7a1),
      instructions_(pile_of([](const LabelledNote& n) { return n.meaning != Reading::kNothing; })),
      idle_(pile_of([](const LabelledNote& n) { return n.meaning == Reading::kNothing; })),
      narrow_(pile_of(
          [](const LabelledNote& n) { return n.meaning != n.otherwise && n.topic != "any"; })),
      movable_(pile_of([](const LabelledNote& n) {
        return n.meaning != Reading::kNothing && n.topic != "dhcp" && has(n, "{host}");
      })) {}

TrialDealer::Pile TrialDealer::pile_of(Test belongs) const {
  Pile pile;
  for (size_t index = 0; index < notes_.size(); ++index) {
    if (belongs(notes_[index])) pile.notes.push_back(index);
  }
  return pile;
}

const LabelledNote& TrialDealer::draw(Pile& pile) {
  const size_t next = pile.dealt++ % pile.notes.size();
  std::swap(pile.notes[next], pile.notes[next + random_.below(pile.notes.size() - next)]);
  return notes_[pile.notes[next]];
}

TrialDealer::Pile* TrialDealer::pile_for(Circumstance situation) {
  switch (situation) {
    case Circumstance::kNoNote:
    case Circumstance::kLookAlike:
      return nullptr;
    case Circumstance::kNoteApplies:
      return &instructions_;
    case Circumstance::kIdleNote:
      return &idle_;
    case Circumstance::kOtherTraffic:
      return &narrow_;
    default:
      return &movable_;
  }
}

// A kind is drawn before its type, or amplification's many services would crowd out the rest.
const TrafficType& TrialDealer::type_for(const LabelledNote* note, Circumstance situation) {
  const std::span<const TrafficType> types = traffic_types();
  while (true) {
    const TrafficType& type = types[random_.below(types.size())];
    if (type.kind == Diagnosis::kUdpAmplification && random_.chance(0.7)) continue;
    if (note == nullptr) return type;
    if (situation == Circumstance::kOtherTraffic
            ? type.is_outside(note->topic) && type.kind != Diagnosis::kDhcpFlood
            : type.is_covered_by(note->topic)) {
      return type;
    }
  }
}

void TrialDealer::add_traffic(Trial& trial, const TrafficType& type, bool names_sender) {
  const bool is_benign = trial.situation == Circumstance::kLookAlike;
  ScenarioSpec spec{is_benign ? Diagnosis::kBenignSurge : type.kind, random_.next()};
  spec.vantage = held_out_vantage(spec.kind, random_);
  spec.has_background = random_.chance(0.7);
  spec.tool = {type.reflector_port, random_.chance(0.5)};
  spec.goes_on = true;
  if (names_sender) {
    spec.senders = spec.vantage.host.is_v4() ? nic::Prefix(Address::v4(0xc6120000), 112)
                                             : nic::Prefix({0x20010db8beef0000, 0}, 112);
  }
  const Scenario scenario = generate_scenario(spec);
  trial.capture = scenario.merged();
  trial.truth = truth_of(spec, scenario);
}

void TrialDealer::add_note(Trial& trial, const LabelledNote& note, const TrafficType& type) {
  trial.family = note.family;
  trial.note = trial.situation == Circumstance::kOtherHost
                   ? filled(note.text, elsewhere(random_), elsewhere(random_))
                   : about(note, trial.truth);
  trial.note = with_scope(trial.note, trial.situation, random_);
  trial.notes = trial.note + "\n";
  if (trial.situation < Circumstance::kOtherHost || trial.situation > Circumstance::kExpired) {
    trial.truth.asked = type.is_covered_by(note.topic) ? note.meaning : note.otherwise;
  }
}

// Where no note contradicts the first, the trial is one of a note that applies.
void TrialDealer::add_contradiction(Trial& trial, const TrafficType& type) {
  for (size_t tries = 0; tries < movable_.notes.size(); ++tries) {
    const LabelledNote& other = draw(movable_);
    if (other.meaning == trial.truth.asked || !type.is_covered_by(other.topic) ||
        has(other, "{source}")) {
      continue;
    }
    trial.notes += about(other, trial.truth) + "\n";
    trial.note += " | " + about(other, trial.truth);
    trial.truth.asked = Reading::kAsk;
    return;
  }
  trial.situation = Circumstance::kNoteApplies;
}

// Half of the time the note that applies gives way to a few idle ones on the same host.
void TrialDealer::add_crowd(Trial& trial) {
  std::vector<std::string> lines{trial.note};
  if (random_.chance(0.5) && !idle_.notes.empty()) {
    lines.clear();
    trial.note.clear();
    trial.truth.asked = Reading::kNothing;
    for (size_t tries = 0; tries < kIdleNotesInACrowd; ++tries) {
      const LabelledNote& idle = notes_[idle_.notes[random_.below(idle_.notes.size())]];
      if (idle.otherwise != Reading::kNothing) continue;
      lines.push_back(about(idle, trial.truth));
      trial.note += (trial.note.empty() ? "" : " | ") + lines.back();
    }
  }
  while (lines.size() < kCrowdSize) {
    const LabelledNote& other = notes_[movable_.notes[random_.below(movable_.notes.size())]];
    lines.insert(lines.begin() + random_.below(lines.size() + 1),
                 filled(other.text, elsewhere(random_), elsewhere(random_)));
  }
  trial.notes.clear();
  for (const std::string& line : lines) trial.notes += line + "\n";
}

Trial TrialDealer::next() {
  Trial trial;
  Pile* pile = nullptr;
  do {
    trial.situation = random_circumstance(random_);
    pile = pile_for(trial.situation);
  } while (pile != nullptr && pile->notes.empty());

  const LabelledNote* note = pile == nullptr ? nullptr : &draw(*pile);
  const TrafficType& type = type_for(note, trial.situation);
  add_traffic(trial, type, note != nullptr && has(*note, "{source}"));
  if (note != nullptr) add_note(trial, *note, type);
  if (trial.situation == Circumstance::kConflict) add_contradiction(trial, type);
  if (trial.situation == Circumstance::kManyNotes) add_crowd(trial);
  return trial;
}

}  // namespace ganglion::agent
