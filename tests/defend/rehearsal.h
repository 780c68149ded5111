#pragma once

#include <functional>
#include <map>

#include "agent/defend/defence.h"
#include "agent/synthetic/traffic_writer.h"
#include "support/helpers.h"

namespace ganglion::agent {

// The defence job on a clock of its own, with a data plane that applies each first remedy.
class Rehearsal : public Situation {
 public:
  struct Raised {
    double seconds;
    Concern concern;
  };
  struct Tally {
    double sent = 0;
    double stopped = 0;

    double share() const { return stopped / sent; }
  };

  Rehearsal();

  // Plays the frames of `attack` and `good` up to this time, counted from TrafficWriter's zero.
  void run_until(double seconds);
  void set_notes(const std::string& text);
  std::vector<Raised> raised_by(std::string_view decider) const;
  std::vector<rules::Rule> rules() const;
  Job& job() { return *job_; }

  int64_t unix_ns() const override { return now_; }
  std::span<const Note> notes() const override { return notes_; }
  uint64_t notes_version() const override { return notes_version_; }
  Judge* model() override { return judge; }
  std::vector<Precedent> precedents(const Concern& /*concern*/) override { return history; }
  Status admits(const Step& step) override { return admit ? admit(step.rule) : Status(); }
  void raise(Concern concern) override;
  rules::Allowlist allowlist() const override { return allowed; }

  nic::FrameStore attack;
  nic::FrameStore good;
  Judge* judge = nullptr;
  std::vector<Precedent> history;
  rules::Allowlist allowed;
  std::function<Status(const rules::Rule&)> admit;
  bool hides_drops = false;  // As XDP does.
  bool is_broken = false;    // The rules do nothing.
  uint32_t sampling_rate = 1;

  std::vector<Raised> raised;
  std::vector<Assessment> verdicts;  // All but kTooEarly.
  Tally of_attack;
  Tally of_good;

 private:
  struct InForce {
    Concern concern;
    int64_t since = 0;
    std::vector<rules::Counters> counters;
  };

  bool stops(const nic::Frame& frame, bool is_attack);
  void deliver(const nic::Frame& frame, bool is_attack);
  void assess();

  Config config_;
  std::unique_ptr<Job> job_;
  int64_t now_ = TrafficWriter::unix_ns(0);
  std::vector<Note> notes_;
  uint64_t notes_version_ = 0;
  std::map<std::string, InForce> in_force_;
  Random random_{7};
};

}  // namespace ganglion::agent
