#include "agent/live/desk.h"

#include "base/text.h"

namespace ganglion::agent::live {

Desk::Desk(std::string name, std::unique_ptr<Job> job, const Office& office)
    : name_(std::move(name)),
      job_(std::move(job)),
      office_(office),
      router_(office.outside != nullptr ? office.outside->counsel() : nullptr),
      here_(office.counsel, testimony_),
      anywhere_(router_ != nullptr ? router_ : office.counsel, testimony_) {
  const Result<std::string> saved = office_.memory.baseline(name_);
  if (!office_.journal.tolerate(saved.status(), "memory") || saved->empty()) return;
  office_.journal.tolerate(job_->restore(*saved).within("it learns its baselines anew"), name_);
}

void Desk::refresh() {
  using enum Counsel::Phase;
  const Counsel::State state =
      office_.counsel != nullptr ? office_.counsel->state() : Counsel::State{kFailed};
  without_model_ = office_.counsel == nullptr ? "the agent runs with no model"
                   : state.phase == kLoading  ? "the model is still loading"
                   : state.phase == kFailed   ? "the model could not be loaded"
                                              : "";
  const bool has_local_model = state.phase == kReady;
  const bool has_model =
      has_local_model || (router_ != nullptr && router_->state().phase == kReady);
  if (has_model) without_model_.clear();
  if (!has_model && router_ != nullptr) without_model_ += ", and no remote answers";
  Site::Notes notes = office_.site.notes();
  // What was read without the model is worth reading again with it.
  if (notes != notes_ || has_local_model_ != has_local_model) ++notes_version_;
  notes_ = std::move(notes);
  has_model_ = has_model;
  has_local_model_ = has_local_model;
  anywhere_.set_site_has_notes(!notes_->empty());
  testimony_ = {};
}

void Desk::work() {
  constexpr double kSaveEverySeconds = 60;
  refresh();
  try {
    office_.journal.tolerate(job_->review(*this), name_);
    for (const Checkup& checkup : office_.loop.checkups(name_)) {
      office_.loop.reflect(
          name_, checkup,
          job_->assess(checkup.concern, checkup.remedy, checkup.in_force, checkup.counters));
    }
  } catch (const std::exception& error) {
    // The other jobs, and a wire's traffic, must not end with this one.
    office_.journal.tolerate({Code::kSystem, error.what()}, name_);
  }
  if (saved_.seconds() >= kSaveEverySeconds) save_baselines();
}

void Desk::save_baselines() {
  saved_ = {};
  std::string baselines = job_->save();
  if (baselines.empty()) return;
  office_.journal.tolerate(office_.memory.save_baseline(name_, std::move(baselines), unix_ns()),
                           "memory");
}

void Desk::raise(Concern concern) {
  if (!testimony_.failure.empty()) without_model_ = testimony_.failure;
  if (concern.decided_by == "model") {
    const std::set<std::string>& remotes = testimony_.remotes;
    if (!remotes.empty()) concern.decided_where = joined({remotes.begin(), remotes.end()}, ", ");
    if (testimony_.computed == 0 && testimony_.cached > 0) concern.decided_by = "cache";
  }
  if (concern.decided_by != "reflex") testimony_ = {};
  std::string why = concern.decided_by == "heuristic" ? without_model_ : "";
  office_.loop.raise(name_, std::move(concern), std::move(why));
}

}  // namespace ganglion::agent::live
