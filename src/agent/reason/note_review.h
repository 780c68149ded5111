#pragma once

#include <span>

#include "agent/notes/note.h"
#include "agent/reason/judge.h"

namespace ganglion::agent {

struct SubjectReading {
  std::string subject;
  Reading reading = Reading::kNothing;
  double confidence = 0;
  bool is_sure = false;  // If not, such an incident goes to the operator.

  bool says_the_same(const SubjectReading& other) const {
    return reading == other.reading && is_sure == other.is_sure;
  }
};

// How a note reads for incidents on some of the hosts that it names.
struct NoteView {
  std::vector<std::string> hosts;  // Empty if the note names none, or only senders.
  std::vector<SubjectReading> readings;
};

// Beyond this many, a note's hosts are read together.
constexpr size_t kMaxHostsReadApart = 4;

// What the note would do to each common kind of incident whose own choice is a drop. There is more
// than one view only where the note treats its hosts differently.
Result<std::vector<NoteView>> review_note(const Note& note, Judge& judge);

}  // namespace ganglion::agent
