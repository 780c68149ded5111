#pragma once

#include <map>
#include <span>

#include "agent/notes/note.h"
#include "agent/reason/judge.h"

namespace ganglion::agent::defend {

// A judge that never waits. It names and chooses by the heuristic, and reads each note as the model
// did after the notes were loaded. It is unsure of whatever it has no reading for, so that neither
// a reflex nor the heuristic overrides a note.
class NoteReadings final : public Judge {
 public:
  // Keeps the readings that still apply.
  Status load(std::span<const Note> notes);
  size_t unread() const { return unread_.size(); }
  // Puts one question to the model.
  Status read_next(Judge& model);
  // With no model to wait for, keywords read the notes in which they find an instruction.
  void trust_keywords(bool trust) { trusts_keywords_ = trust; }

  Result<Belief> diagnose(const Evidence& evidence) override;
  Result<Belief> choose(const Evidence& evidence, Diagnosis diagnosis, const Plan& plan) override;
  Result<Belief> read(std::string_view note, std::string_view subject) override;

 private:
  using Question = std::pair<std::string, std::string>;  // A wording and a subject.

  std::map<Question, Belief> readings_;
  std::vector<Question> unread_;  // The last is next.
  bool trusts_keywords_ = true;
};

}  // namespace ganglion::agent::defend
