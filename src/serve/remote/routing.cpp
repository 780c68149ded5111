#include "serve/remote/routing.h"

#include "agent/reason/decide.h"

namespace ganglion::remote {
namespace {

double confidence_of(const agent::Belief& belief) {
  return belief.empty() ? 0 : agent::likeliest<size_t>(belief).probability;
}

}  // namespace

Routing::State Routing::state() const {
  const bool is_ready = has_local() || std::any_of(remotes_.begin(), remotes_.end(),
                                                   std::mem_fn(&RemoteModel::is_up));
  return is_ready ? State{Phase::kReady} : State{Phase::kFailed, "no model answers"};
}

Result<Routing::Answer> Routing::ask_remotes(const agent::Prompt& prompt, Seconds limit,
                                             const char* reason) {
  std::multimap<Seconds, RemoteModel*> by_pace;
  for (RemoteModel& remote : remotes_) {
    if (const auto expected = remote.expected(prompt)) by_pace.emplace(*expected, &remote);
  }
  const Stopwatch asking;
  Result<Answer> answer = failure(Code::kNetwork, "no remote model could answer in time");
  bool was_sent = false;
  for (const auto& [expected, remote] : by_pace) {
    const Seconds left = limit - Seconds(asking.seconds());
    if (answer.ok() || expected > left) break;
    answer = remote->ask(prompt, left);
    was_sent = true;
  }
  Counter("ganglion_remote_wanted_total", "Questions that called for a remote model",
          {{"reason", reason}, {"sent", was_sent ? "true" : "false"}})
      .add();
  return answer;
}

Result<Routing::Answer> Routing::ask(const agent::Prompt& prompt) {
  const Seconds deadline = policy_.deadline;
  if (!has_local()) return ask_remotes(prompt, deadline, "no_local_model");
  const Stopwatch asking;
  // An operator's words are always read here first.
  const bool is_about_words = agent::live::reads_an_operator(prompt.matter);
  const Seconds here = local_->expected(prompt);
  const bool is_loaded = here > deadline / 4;
  std::optional<Result<Answer>> there;
  if (!is_about_words && (policy_.prefers_remote || is_loaded)) {
    // It leaves the local model time to step in, where that could still make the deadline.
    Seconds limit = here < deadline ? std::max(deadline - 2 * here, deadline / 4) : deadline;
    if (!policy_.prefers_remote) limit = std::min(limit, here);
    there = ask_remotes(prompt, limit, policy_.prefers_remote ? "preference" : "load");
    if (there->ok() && confidence_of((*there)->belief) >= policy_.sure_from) return *there;
  }
  Result<Answer> own = local_->ask(prompt);
  if (!own.ok()) return there && there->ok() ? *there : own;
  const double confidence = confidence_of(own->belief);
  const double enough =
      is_about_words ? std::min(policy_.sure_from, agent::kMinConfidence) : policy_.sure_from;
  if (own->belief.empty() || confidence >= enough) return own;
  if (!there || !there->ok())
    there = ask_remotes(prompt, deadline - Seconds(asking.seconds()), "confidence");
  if (!there->ok() || confidence_of((*there)->belief) <= confidence) return own;
  Answer surer = **there;
  surer.is_cached &= own->is_cached;
  surer.own = std::move(own->belief);
  return surer;
}

}  // namespace ganglion::remote
