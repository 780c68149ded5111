#include "agent/live/loop.h"
#include "base/text.h"

// What an operator may ask of the loop.
namespace ganglion::agent::live {
namespace {

void add_allowlist(JsonObject& json, const rules::Allowlist& allowlist) {
  json.raw("allow_from", json_strings(memory::prefix_texts(allowlist.sources)))
      .raw("allow_to", json_strings(memory::prefix_texts(allowlist.destinations)));
}

Event operators_event(std::string name, const std::string& actor) {
  Event event(std::move(name));
  event.json.add("actor", actor);
  return event;
}

}  // namespace

Loop::Open* Loop::find(int64_t episode) {
  for (auto& entry : open_) {
    if (entry.second.episode.id == episode) return &entry.second;
  }
  return nullptr;
}

rules::Allowlist Loop::allowlist() {
  const std::lock_guard lock(mutex_);
  return keeper_.allowlist();
}

Status Loop::set_allowlist(const rules::Allowlist& allowlist) {
  const std::lock_guard lock(mutex_);
  GANGLION_TRY(keeper_.set_allowlist(united(allowlist, added_)));
  configured_ = allowlist;
  return {};
}

std::string Loop::proposals_json() const {
  std::vector<std::string> entries;
  for (const auto& [key, open] : open_) {
    if (!open.proposal) continue;
    entries.push_back(JsonObject()
                          .add("proposal", proposal_id(open))
                          .add("episode", open.episode.id)
                          .add("kind", open.episode.concern.kind)
                          .add("target", open.episode.concern.target)
                          .add("remedy", open.proposal->name)
                          .add("prediction", open.proposal->prediction)
                          .raw("rules", memory::steps_json(open.proposal->steps))
                          .str());
  }
  return json_list(entries);
}

void Loop::describe(JsonObject& status) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> entries;
  for (const auto& [key, open] : open_) {
    const memory::Episode& episode = open.episode;
    entries.push_back(JsonObject()
                          .add("episode", episode.id)
                          .add("job", episode.job)
                          .add("kind", episode.concern.kind)
                          .add("target", episode.concern.target)
                          .add("outcome", open.is_inherited ? "inherited" : episode.outcome)
                          .add_if_any("remedy", open.in_force ? open.in_force->remedy.name : "")
                          .add_if_any("decided_by", episode.concern.decided_by)
                          .add_if_any("explanation", episode.concern.explanation)
                          .str());
  }
  status.add("mode", mode_name(mode_))
      .add("paused", mode_ != settings_.parsed_mode())
      .raw("enforces_on", json_strings(keeper_.interfaces()))
      .add("rules", keeper_.rule_count())
      .raw("open_episodes", json_list(entries))
      .raw("proposals", proposals_json());
  add_allowlist(status, keeper_.allowlist());
}

std::vector<memory::LiveRule> Loop::live_rules() {
  const std::lock_guard lock(mutex_);
  return keeper_.list();
}

std::string Loop::rules_json() {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> entries;
  for (const auto& [place, held, episode] : keeper_.list()) {
    entries.push_back(memory::held_json(held)
                          .add("backend", place.back_end)
                          .add("interface", place.interface)
                          .add("owner", episode != 0 ? "agent" : "operator")
                          .add_if_any("episode", episode)
                          .str());
  }
  JsonObject json;
  json.raw("rules", json_list(entries)).raw("proposals", proposals_json());
  add_allowlist(json, keeper_.allowlist());
  return json.str();
}

Status Loop::add(std::span<const Step> steps, Seconds life, const rules::Allowlist& allowed,
                 const std::string& actor) {
  const std::lock_guard lock(mutex_);
  if (!steps.empty() && mode_ == Mode::kObserve) {
    return invalid("the agent only observes, so it places no rule");
  }
  for (const Step& step : steps) GANGLION_TRY(keeper_.admits(step));
  if (allowed != rules::Allowlist()) {
    GANGLION_TRY(keeper_.set_allowlist(united(configured_, united(added_, allowed))));
    added_ = united(added_, allowed);
    GANGLION_TRY(memory_.save_allowlist({}, "operator", added_));
  }
  GANGLION_TRY(keeper_.add_manual(steps, life));
  Event event = operators_event("added", actor);
  event.json.raw("rules", memory::steps_json(steps));
  if (!steps.empty()) event.json.add("expires_in_seconds", life.count());
  add_allowlist(event.json, allowed);
  journal_.tell(std::move(event), fmt::format("{} added rules or allowlist entries", actor));
  return {};
}

Result<std::vector<std::string>> Loop::remove(const std::vector<std::string>& ids,
                                              const rules::Allowlist& no_longer_allowed,
                                              bool only_own, const std::string& actor) {
  const std::lock_guard lock(mutex_);
  if (without(no_longer_allowed, added_) != rules::Allowlist()) {
    return failure(Code::kNotFound,
                   "no such entry was added with `rules add`; flags and files keep their own");
  }
  const auto is_named = [&](const std::string& id) {
    return std::count(ids.begin(), ids.end(), id) > 0;
  };
  std::set<std::string> removed;
  std::vector<memory::LiveRule> named = keeper_.list();
  std::erase_if(named, [&](const memory::LiveRule& rule) {
    return !is_named(rule.held.id) || (only_own && rule.episode == 0);
  });
  for (const memory::LiveRule& rule : named) removed.insert(rule.held.id);
  for (const std::string& id : ids) {
    if (!only_own && !removed.contains(id))
      return failure(Code::kNotFound, "there is no rule {}", id);
  }
  for (auto& [key, open] : open_) {
    if (!open.in_force) continue;
    const std::vector<Placed>& placed = open.in_force->placed;
    if (std::none_of(placed.begin(), placed.end(), [&](auto& one) { return is_named(one.id); })) {
      continue;
    }
    for (const Placed& one : placed) {
      if (!only_own || !is_named(one.id)) removed.insert(one.id);
    }
    open.is_vetoed = true;
    open.proposal.reset();
    lift(open, "released", actor + " removed it");
  }
  for (const memory::LiveRule& rule : named) {
    if (rule.episode == 0) GANGLION_TRY(keeper_.remove_manual(rule.place, rule.held.id));
  }
  if (no_longer_allowed != rules::Allowlist()) {
    added_ = without(added_, no_longer_allowed);
    GANGLION_TRY(memory_.save_allowlist({}, "operator", added_));
    GANGLION_TRY(keeper_.set_allowlist(united(configured_, added_)));
  } else if (removed.empty()) {
    return std::vector<std::string>();
  }
  std::vector<std::string> list(removed.begin(), removed.end());
  Event event = operators_event("removed", actor);
  event.json.raw("ids", json_strings(list));
  add_allowlist(event.json, no_longer_allowed);
  journal_.tell(std::move(event), fmt::format("{} removed rules or allowlist entries", actor));
  return list;
}

Status Loop::approve(const Approval& approval, const std::string& actor) {
  const std::lock_guard lock(mutex_);
  const std::string number = approval.proposal.substr(0, approval.proposal.find('.'));
  Open* open = find(std::strtoll(number.c_str(), nullptr, 10));
  if (open == nullptr || !open->proposal || number != std::to_string(open->episode.id)) {
    return failure(Code::kNotFound, "there is no proposal {}; see `ganglion rules list`",
                   approval.proposal.substr(0, 80));
  }
  if (approval.proposal != number && approval.proposal != proposal_id(*open)) {
    return invalid("the proposal has changed, and is now {}", proposal_id(*open));
  }
  Remedy remedy = *open->proposal;
  if (!approval.remedy.empty() && approval.remedy != remedy.name) {
    const std::vector<Remedy>& all = open->episode.concern.remedies;
    const auto named = std::find_if(all.begin(), all.end(),
                                    [&](const Remedy& one) { return one.name == approval.remedy; });
    if (named == all.end()) return invalid("it has no remedy '{}'", approval.remedy.substr(0, 80));
    remedy = *named;
  }
  if (!approval.rejects) {
    if (mode_ == Mode::kObserve) return invalid("the agent only observes, so it places no rule");
    if (const Status status = guard(remedy);
        !status.ok() && remedy.collateral && !approval.forces) {
      return invalid("{}; force it to apply it even so", status.message());
    }
    return apply(*open, remedy, actor);
  }
  if (open->failed.size() + 1 >= kMaxAttempts) open->is_vetoed = true;
  memory::Attempt& attempt = start_attempt(*open, remedy);
  attempt.ended_ns = attempt.started_ns;
  attempt.operator_agreed = false;
  attempt.outcome = "rejected";
  if (!open->in_force) open->episode.outcome = "rejected";
  open->failed.insert(signature_of(remedy));
  open->proposal.reset();
  save(*open);
  Event event("rejected", open->episode);
  event.json.add("remedy", remedy.name).add("actor", actor);
  journal_.tell(std::move(event), fmt::format("{} rejected {}", actor, remedy.name));
  settle(*open);
  return {};
}

void Loop::heed(const memory::Feedback& feedback) {
  const std::lock_guard lock(mutex_);
  Open* open = find(feedback.episode);
  if (open == nullptr) return;
  if (feedback.was_right) {
    if (std::exchange(open->is_vetoed, false)) settle(*open);
    return;
  }
  const std::vector<Remedy>& all = open->episode.concern.remedies;
  const auto better = std::find_if(all.begin(), all.end(),
                                   [&](const Remedy& one) { return one.name == feedback.remedy; });
  open->is_vetoed = true;
  open->proposal.reset();
  if (open->in_force && open->in_force->remedy.name == feedback.remedy) return;
  lift(*open, "rolled_back", "the operator called the decision wrong");
  if (better != all.end()) propose(*open, *better, "the operator named it");
}

std::vector<std::string> Loop::pause(const std::string& actor) {
  const std::lock_guard lock(mutex_);
  mode_ = Mode::kObserve;
  std::vector<std::string> ids;
  for (auto& [key, open] : open_) {
    if (!open.in_force) continue;
    for (const Placed& one : open.in_force->placed) ids.push_back(one.id);
    lift(open, "released", actor + " cleared all rules");
  }
  keeper_.withdraw_allowlist();
  journal_.tell(operators_event("paused", actor),
                "it only observes until `ganglion rules resume` or a restart");
  return ids;
}

Status Loop::resume(const std::string& actor) {
  const std::lock_guard lock(mutex_);
  if (mode_ == settings_.parsed_mode()) return invalid("the agent is not paused");
  GANGLION_TRY(keeper_.prepare().status());
  mode_ = settings_.parsed_mode();
  journal_.tell(operators_event("resumed", actor), fmt::format("the mode is {}", mode_name(mode_)));
  for (auto& entry : open_) settle(entry.second);
  return {};
}

}  // namespace ganglion::agent::live
