#pragma once

#include <string>
#include <vector>

#include "agent/evaluate/labelled_notes.h"
#include "agent/evaluate/traffic_types.h"
#include "agent/evaluate/truth.h"

namespace ganglion::agent {

// What a trial tests. A new situation is one more value, and one more case in TrialDealer.
enum class Circumstance : uint8_t {
  kNoNote,
  kLookAlike,
  kNoteApplies,
  kIdleNote,  // Irrelevant, negated, or about an exemption that has ended.
  kOtherTraffic,
  kOtherHost,
  kOtherPort,
  kOtherHour,
  kExpired,
  kConflict,
  kManyNotes,
};
constexpr size_t kCircumstanceCount = 11;
std::string_view name(Circumstance situation);
Circumstance random_circumstance(Random& random);
// With the hours, dates or ports that the situation calls for, if any.
std::string with_scope(const std::string& note, Circumstance situation, Random& random);

// Traffic and a notes file, with what is known from how they were built.
struct Trial {
  Circumstance situation = Circumstance::kNoNote;
  nic::FrameStore capture;
  std::string notes;
  std::string family;  // Of the note that the trial is about, which is `note`.
  std::string note;
  Truth truth;
};

// Deals the same trials for the same notes and seed. No note is the subject of a second trial in
// one role before all have had one. Tools, framings and addresses include ones that training lacks.
class TrialDealer {
 public:
  TrialDealer(std::vector<LabelledNote> notes, uint64_t seed);

  Trial next();

 private:
  struct Pile {
    std::vector<size_t> notes;
    size_t dealt = 0;
  };
  using Test = bool (*)(const LabelledNote&);

  Pile pile_of(Test belongs) const;
  const LabelledNote& draw(Pile& pile);
  Pile* pile_for(Circumstance situation);
  const TrafficType& type_for(const LabelledNote* note, Circumstance situation);
  void add_traffic(Trial& trial, const TrafficType& type, bool names_sender);
  void add_note(Trial& trial, const LabelledNote& note, const TrafficType& type);
  void add_contradiction(Trial& trial, const TrafficType& type);
  void add_crowd(Trial& trial);

  std::vector<LabelledNote> notes_;
  Random random_;
  Pile instructions_;
  Pile idle_;
  Pile narrow_;   // Instructions that leave some traffic out.
  Pile movable_;  // Instructions that name a host, and so can be about another.
};

}  // namespace ganglion::agent
