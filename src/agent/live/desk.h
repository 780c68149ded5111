#pragma once

#include "agent/live/counsel.h"
#include "agent/live/site.h"
#include "agent/reason/prompt_judge.h"

namespace ganglion::agent::live {

// One job, with all that the loop lends it. For the job's own thread.
class Desk final : public Situation, private PromptJudge {
 public:
  struct Office {
    Loop& loop;
    Site& site;
    memory::Memory& memory;
    Journal& journal;
    Counsel* counsel;  // Null with no model.
  };

  // Gives the job the baselines that it last saved.
  Desk(std::string name, std::unique_ptr<Job> job, const Office& office);

  const std::string& name() const { return name_; }
  Job& job() { return *job_; }
  // One review, and the assessments that are due.
  void work();
  void save_baselines();

  int64_t unix_ns() const override { return nic::unix_time_ns(); }
  std::span<const Note> notes() const override { return *notes_; }
  uint64_t notes_version() const override { return notes_version_; }
  Judge* model() override { return has_model_ ? this : nullptr; }
  std::vector<Precedent> precedents(const Concern& concern) override {
    return office_.loop.precedents(name_, concern);
  }
  Status admits(const Step& step) override { return office_.loop.admits(step); }
  void raise(Concern concern) override;
  rules::Allowlist allowlist() const override { return office_.loop.allowlist(); }

 private:
  Result<Belief> answer(const Prompt& prompt) override;
  void refresh();

  std::string name_;
  std::unique_ptr<Job> job_;
  Office office_;
  Site::Notes notes_;
  uint64_t notes_version_ = 0;
  bool has_model_ = false;
  std::string without_model_;
  // Of the model's answers since the last decision.
  size_t computed_ = 0;
  size_t cached_ = 0;
  Stopwatch saved_;
};

}  // namespace ganglion::agent::live
