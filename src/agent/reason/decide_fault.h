#pragma once

#include "agent/notes/scope.h"
#include "agent/reason/precedents.h"
#include "agent/troubleshoot/fault.h"

namespace ganglion::agent {

struct FaultFacts {
  Symptoms symptoms;
  TrafficScope traffic;               // The hosts and ports at fault, if any.
  LinkScope link;                     // The interface at fault, if any.
  std::vector<std::string> remedies;  // Their names; empty if there is no fix.
  int64_t unix_ns = 0;
};

struct FaultDecision : Ruling {
  Belief causes;  // By Fault.
  Fault cause = Fault::kNone;
  Handling handling = Handling::kTell;  // Never kSilent; kFix and kAsk only with a remedy.
  Handling leaning = Handling::kTell;   // Had every reading been sure.
};

// The weights rank the causes. Only where their first has less than this share is the model asked.
constexpr double kClearCause = 0.9;

// The symptoms as the model reads them.
std::string symptom_words(Symptoms symptoms);
NoteScope scope_of(const FaultFacts& facts);

// With nothing said, a fault is fixed if it can be and else told. Only a note, or the cause kNone,
// makes it quiet. Doubt never hides a fault or fixes it. With a null `model` keywords are matched.
// It fails only if the model does.
Result<FaultDecision> decide_fault(const FaultFacts& facts, std::span<const Note> notes,
                                   std::span<const Precedent> precedents, Judge* model);

}  // namespace ganglion::agent
