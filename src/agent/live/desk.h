#pragma once

#include "agent/live/hearing.h"
#include "agent/live/outside.h"
#include "agent/live/site.h"

namespace ganglion::agent::live {

// One job, with all that the loop lends it. For the job's own thread.
class Desk final : public Situation {
 public:
  struct Office {
    Loop& loop;
    Site& site;
    memory::Memory& memory;
    Journal& journal;
    Counsel* counsel;  // Null with no model.
    Outside* outside = nullptr;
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
  Judge* model() override { return has_model_ ? &anywhere_ : nullptr; }
  Judge* local_model() override { return has_local_model_ ? &here_ : nullptr; }
  Suggestions suggestions() override {
    return office_.outside != nullptr ? office_.outside->suggestions() : nullptr;
  }
  std::vector<Precedent> precedents(const Concern& concern) override {
    return office_.loop.precedents(name_, concern);
  }
  Status admits(const Step& step) override { return office_.loop.admits(step); }
  void raise(Concern concern) override;
  rules::Allowlist allowlist() const override { return office_.loop.allowlist(); }

 private:
  void refresh();

  std::string name_;
  std::unique_ptr<Job> job_;
  Office office_;
  Site::Notes notes_;
  uint64_t notes_version_ = 0;
  bool has_model_ = false;
  bool has_local_model_ = false;
  std::string without_model_;
  Counsel* router_;      // Null with no remote.
  Testimony testimony_;  // Since the last decision.
  Hearing here_;
  Hearing anywhere_;
  Stopwatch saved_;
};

}  // namespace ganglion::agent::live
