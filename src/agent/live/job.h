#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/notes/note.h"
#include "agent/reason/judge.h"
#include "nic/frame.h"
#include "rules/enforce/back_end.h"

namespace ganglion::nic {
struct Export;
}

namespace ganglion::agent {

// One rule, and where it goes.
struct Step {
  rules::Rule rule;
  std::string interface;  // Empty for those that the agent enforces on.
  std::string back_end;   // Empty for the first that can express the rule.
};

// One way to settle a concern. Its steps go in together or not at all.
struct Remedy {
  std::string name;  // What memory knows it by, such as "drop" or "reroute+prioritize".
  std::vector<Step> steps;
  double predicted_relief = 0;       // The share of the trouble that the twin expects to go.
  std::optional<double> collateral;  // The share of good traffic lost; empty if unknown.
  std::string prediction;            // The twin's figures, in words.
};

enum class Stance : uint8_t {
  kAct,   // Apply the first remedy, as far as the mode allows.
  kAsk,   // Offer the remedies to the operator.
  kTell,  // Only report it.
};

// Something that a job has found and decided on. Raising the same `key` again replaces the
// decision, which is how a reflex is confirmed, refined or lifted.
struct Concern {
  std::string key;   // The same for as long as one event lasts.
  std::string kind;  // "syn_flood", "congestion", "mtu_black_hole".
  std::string target;
  // What was seen, in coarse words. Episodes are similar as far as they share them.
  std::vector<std::string> traits;
  std::vector<std::string> evidence;  // Lines for people.
  Stance stance = Stance::kTell;
  std::vector<Remedy> remedies;  // Best first. The rest are tried in turn if it does not help.
  std::string decided_by;        // "model", "cache", "reflex" or "heuristic".
  std::optional<double> confidence;
  double decision_ms = 0;
  std::string explanation;
  std::vector<std::string> notes;  // Those that the decision rests on.
  bool is_over = false;            // The event has ended, so what was done about it may be undone.
  std::string training_case;       // The questions that were put, as `ganglion cases` writes them.
  std::string decided_where = "local";  // Or the remotes whose answers it rests on.
  std::string recognised_from;          // The agent whose suggestion passed the twin.
};

// How a remedy fared in a similar episode.
struct Precedent {
  std::string remedy;
  std::optional<bool> helped;
  std::optional<bool> operator_agreed;
  std::string comment;  // What the operator wrote about it, if it had the same target.
};

// Rules that stopped an attack at another agent. They help to recognise it, and are never placed.
struct Suggestion {
  std::string agent;
  int64_t episode = 0;
  std::string kind;
  std::vector<rules::Rule> rules;
};
using Suggestions = std::shared_ptr<const std::vector<Suggestion>>;

// What the loop lends a job for one call.
class Situation {
 public:
  virtual ~Situation() = default;

  virtual int64_t unix_ns() const = 0;
  // Goals are among them. They change when the file is reloaded, which raises the version.
  virtual std::span<const Note> notes() const = 0;
  virtual uint64_t notes_version() const = 0;
  // Null with no model. It answers with an error once it is too slow, and the heuristic decides.
  virtual Judge* model() = 0;
  // The same, but it never asks another machine. For work that no decision waits on.
  virtual Judge* local_model() { return model(); }
  // Newest first; null with no fleet.
  virtual Suggestions suggestions() { return nullptr; }
  // Newest first.
  virtual std::vector<Precedent> precedents(const Concern& concern) = 0;
  // Whether some back end would take the step.
  virtual Status admits(const Step& step) = 0;
  // Takes effect at once, while the job goes on.
  virtual void raise(Concern concern) = 0;
  // The data plane lets this traffic through whatever a rule says. It can change at a reload.
  virtual rules::Allowlist allowlist() const { return {}; }
};

// What came of a remedy that is in force.
struct Assessment {
  enum Verdict : uint8_t { kTooEarly, kHelps, kDoesNotHelp, kHarms, kNoLongerNeeded };

  Verdict verdict = kTooEarly;
  std::optional<double> relief;  // As measured; compare Remedy::predicted_relief.
  std::string observation;
};

// One of the agent's jobs. It perceives, plans and decides; the loop guards, acts and remembers.
// All but see() and see_export() is called from one thread, which each job has to itself.
class Job {
 public:
  virtual ~Job() = default;

  // From any packet thread, so it must never wait for the model. `port` counts the watched ports.
  virtual void see(size_t port, std::span<const nic::Frame> frames) = 0;
  // One datagram of sFlow, NetFlow or IPFIX, from a collector's thread. It must not wait either.
  virtual void see_export(const nic::Export& /*message*/) {}
  // About 20 times a second.
  virtual Status review(Situation& situation) = 0;
  // About twice a second for each remedy in force. `counters` are its steps', since it went in.
  virtual Assessment assess(const Concern& concern, const Remedy& remedy, Seconds in_force,
                            std::span<const rules::Counters> counters) = 0;
  // Baselines, to be kept over a restart. restore() must accept what any earlier version saved.
  virtual std::string save() { return {}; }
  virtual Status restore(std::string_view /*saved*/) { return {}; }
};

}  // namespace ganglion::agent
