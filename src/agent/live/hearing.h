#pragma once

#include <set>

#include "agent/live/counsel.h"
#include "agent/reason/prompt_judge.h"

namespace ganglion::agent::live {

// The answers that one decision rests on.
struct Testimony {
  size_t computed = 0;
  size_t cached = 0;
  std::set<std::string> remotes;  // Those whose answer counted.
  std::string failure;
};

// Puts a job's questions to a counsel, and holds a remote's answers to what they may decide.
//
// A remote never unsettles what the local model has read in an operator's words, and by itself its
// reading can only withhold a rule. Where the site has notes, it cannot name a kind that nothing
// here suspects, since the kind decides which notes are read.
class Hearing final : public Judge {
 public:
  Hearing(Counsel* counsel, Testimony& testimony) : counsel_(counsel), testimony_(testimony) {}

  void set_site_has_notes(bool has_notes) { site_has_notes_ = has_notes; }

  Result<Belief> diagnose(const Evidence& evidence) override;
  Result<Belief> choose(const Evidence& evidence, Diagnosis diagnosis, const Plan& plan) override;
  Result<Belief> read(std::string_view note, std::string_view subject) override;
  Result<Belief> consult(Matter matter, std::string_view words, std::string_view subject) override;

 private:
  class Asker;

  Counsel* counsel_;
  Testimony& testimony_;
  bool site_has_notes_ = false;
};

}  // namespace ganglion::agent::live
