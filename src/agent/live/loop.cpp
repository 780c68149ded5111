#include "agent/live/loop.h"

#include "base/text.h"

// From a job's decision to a rule.
namespace ganglion::agent::live {
namespace {

void cut_to_size(Concern& concern) {
  constexpr size_t kMaxItems = 64;
  constexpr size_t kMaxRemedies = 16;
  constexpr size_t kMaxTextBytes = 4096;
  for (auto* list : {&concern.traits, &concern.evidence, &concern.notes}) {
    list->resize(std::min(list->size(), kMaxItems));
    for (std::string& text : *list) text = printable(text.substr(0, kMaxTextBytes));
  }
  for (std::string* text : {&concern.kind, &concern.target, &concern.explanation}) {
    *text = printable(text->substr(0, kMaxTextBytes));
  }
  std::erase_if(concern.remedies, [](const Remedy& remedy) { return remedy.steps.empty(); });
  concern.remedies.resize(std::min(concern.remedies.size(), kMaxRemedies));
  if (concern.training_case.size() > 16 * kMaxTextBytes) concern.training_case.clear();
}

std::string steps_text(const Remedy& remedy) {
  std::vector<std::string> texts;
  texts.reserve(remedy.steps.size());
  for (const Step& step : remedy.steps) texts.push_back(memory::rule_text(step.rule));
  return joined(texts, "; ");
}

}  // namespace

Loop::Loop(const AgentSettings& settings, std::vector<std::string> interfaces, OpenEnforcer open,
           memory::Memory& memory, Journal& journal)
    : settings_(settings),
      memory_(memory),
      journal_(journal),
      keeper_(settings, std::move(interfaces), std::move(open), memory, journal),
      mode_(settings.parsed_mode()) {}

std::string Loop::signature_of(const Remedy& remedy) {
  std::string signature = remedy.name;
  for (const Step& step : remedy.steps) {
    signature += fmt::format(" {}@{}/{}", id_of(step.rule), step.interface, step.back_end);
  }
  return signature;
}

std::string Loop::placed_json(std::span<const Placed> placed) {
  std::vector<Step> steps;
  for (const Placed& one : placed) {
    steps.push_back({one.rule, one.place.interface, one.place.back_end});
  }
  return memory::steps_json(steps);
}

std::string Loop::proposal_id(const Open& open) {
  return fmt::format("{}.{}", open.episode.id, open.proposals);
}

void Loop::save(const Open& open) {
  if (!open.is_inherited) journal_.tolerate(memory_.save(open.episode), "memory");
}

void Loop::make_room() {
  if (open_.size() < kMaxOpenEpisodes) return;
  const auto oldest = std::min_element(open_.begin(), open_.end(), [](auto& a, auto& b) {
    return std::pair(a.second.in_force.has_value(), a.second.episode.id) <
           std::pair(b.second.in_force.has_value(), b.second.episode.id);
  });
  Counter("ganglion_agent_episodes_evicted_total", "Episodes ended to make room").add();
  end(Key(oldest->first), "too many episodes are open");
}

void Loop::raise(const std::string& job, Concern concern, std::string without_model) {
  cut_to_size(concern);
  const Key key{job, concern.key};
  const std::lock_guard lock(mutex_);
  if (concern.is_over) {
    const auto found = open_.find(key);
    if (found == open_.end()) return;
    Concern& last = found->second.episode.concern;
    last.is_over = true;
    if (!concern.evidence.empty()) last.evidence = std::move(concern.evidence);
    found->second.proposal.reset();
    if (!is_still_needed(found->second)) end(key, "the event is over");
    return;
  }
  if (!open_.contains(key)) {
    make_room();
    open_[key].episode = {.id = next_episode_++,
                          .job = job,
                          .started_ns = nic::unix_time_ns(),
                          .outcome = "reported"};
  }
  Open& open = open_.at(key);
  const auto gist = [](const Concern& c) {
    std::string text = fmt::format("{} {} {} {} {} {}", memory::stance_name(c.stance), c.kind,
                                   c.target, c.decided_by, c.explanation, joined(c.notes, "\n"));
    for (const Remedy& remedy : c.remedies) text += signature_of(remedy);
    return text;
  };
  const bool is_news = gist(concern) != gist(open.episode.concern);
  open.episode.concern = std::move(concern);
  open.episode.without_model = std::move(without_model);
  save(open);
  if (is_news) announce(open);
  settle(open);

  std::vector<Key> superseded;
  for (const auto& [other_key, other] : open_) {
    const Concern &old = other.episode.concern, &now = open.episode.concern;
    if (other.is_inherited && other.episode.job == job && old.target == now.target &&
        old.kind == now.kind && (open.in_force || now.stance == Stance::kTell)) {
      superseded.push_back(other_key);
    }
  }
  for (const Key& other : superseded) end(other, "it has been decided afresh");
}

void Loop::announce(const Open& open) {
  const memory::Episode& episode = open.episode;
  const Concern& concern = episode.concern;
  const Labels labels{{"job", episode.job}, {"decided_by", concern.decided_by}};
  ganglion::Histogram("ganglion_agent_decision_seconds", "The time that a decision took", labels)
      .observe(concern.decision_ms / 1e3);
  Event event("decided", episode);
  event.json.add("stance", memory::stance_name(concern.stance))
      .add("decided_by", concern.decided_by)
      .add("decided_where", concern.decided_where)
      .add_if_any("recognised_from", concern.recognised_from)
      .add_if_any("without_model", episode.without_model)
      .raw("confidence", memory::number_or_null(concern.confidence))
      .add("decision_ms", concern.decision_ms)
      .add("explanation", concern.explanation)
      .raw("evidence", json_strings(concern.evidence))
      .raw("notes", json_strings(concern.notes))
      .raw("remedies", memory::remedies_json(concern.remedies));
  std::string why = episode.without_model.empty() ? "" : " (" + episode.without_model + ")";
  if (concern.decided_where != "local") why += " at " + concern.decided_where;
  journal_.tell(std::move(event),
                fmt::format("{}, by the {}{}. {}", memory::stance_name(concern.stance),
                            concern.decided_by, why, concern.explanation));
}

// The job's order stands, except where the latest word on a remedy in like episodes was against it
// or was the operator's for it.
std::vector<Loop::Ranked> Loop::ranked(const Open& open) {
  const Concern& concern = open.episode.concern;
  Result<std::vector<memory::Recollection>> past = memory_.recall(concern, open.episode.id);
  if (!journal_.tolerate(past.status(), "memory")) past = std::vector<memory::Recollection>();
  std::vector<Ranked> order;
  for (const Remedy& remedy : concern.remedies) {
    Ranked& entry = order.emplace_back(Ranked{&remedy});
    const auto latest = std::find_if(past->begin(), past->end(), [&](const auto& recollection) {
      return recollection.precedent.remedy == remedy.name;
    });
    if (latest == past->end()) continue;
    const std::optional<bool> helped = latest->precedent.helped;
    const std::optional<bool> agreed = latest->precedent.operator_agreed;
    const Seconds age = std::chrono::nanoseconds(nic::unix_time_ns() - latest->time_ns);
    if (agreed == false) {
      entry.standing = -2;
      if (latest->is_same_target) entry.objection = "the operator rejected it here before";
    } else if (helped == false) {
      entry.standing = -1;
      if (latest->is_same_target && age < settings_.retry_after && open.failed.empty()) {
        entry.objection = "it did not help here last time";
      }
    } else if (agreed == true && concern.notes.empty()) {
      entry.standing = 1;
    }
  }
  std::stable_sort(order.begin(), order.end(),
                   [](const Ranked& a, const Ranked& b) { return a.standing > b.standing; });
  return order;
}

Status Loop::guard(const Remedy& remedy) const {
  if (!remedy.collateral) {
    return settings_.unknown_collateral == "ask" ? invalid("its collateral is unknown") : Status();
  }
  if (*remedy.collateral <= settings_.max_collateral) return {};
  return invalid("it would cost {} of good traffic, and the limit is {}",
                 percent(*remedy.collateral), percent(settings_.max_collateral));
}

void Loop::settle(Open& open) {
  open.refused.reset();
  if (open.said.size() > 4 * kMaxAttempts) open.said.clear();
  const Concern& concern = open.episode.concern;
  if (open.is_inherited || open.is_vetoed || concern.is_over) return;
  const bool is_settled = concern.stance != Stance::kTell && act(open);
  if (!is_settled) open.proposal.reset();
  if (open.in_force && !open.in_force->is_approved) {
    // Where its like could not replace it, the old remedy is better than none.
    const std::string& name = open.in_force->remedy.name;
    const bool is_wanted = concern.stance == Stance::kAct &&
                           std::any_of(concern.remedies.begin(), concern.remedies.end(),
                                       [&](const Remedy& remedy) { return remedy.name == name; });
    if (!is_wanted) lift(open, "released", "the decision has changed");
  }
  save(open);
}

// Returns whether some remedy is now in force, proposed or noted.
bool Loop::act(Open& open) {
  const Concern& concern = open.episode.concern;
  const bool is_automatic = concern.stance == Stance::kAct && mode_ != Mode::kApprove &&
                            open.failed.size() < kMaxAttempts;
  std::optional<Ranked> for_operator;
  for (Ranked& entry : ranked(open)) {
    const Remedy& remedy = *entry.remedy;
    const std::string signature = signature_of(remedy);
    if (open.failed.contains(signature)) continue;
    if (open.in_force && signature_of(open.in_force->remedy) == signature &&
        (open.in_force->is_approved || (is_automatic && guard(remedy).ok()))) {
      open.in_force->remedy = remedy;
      open.proposal.reset();
      return true;
    }
    Status status;
    for (const Step& step : remedy.steps) {
      if (status.ok() && !keeper_.interfaces().empty()) status = keeper_.admits(step);
    }
    if (status.ok()) {
      status = guard(remedy);
      if (!status.ok()) entry.objection = status.message();
      if (!entry.objection.empty() && !for_operator) for_operator = entry;
      if (status.ok() && !entry.objection.empty()) continue;
    }
    if (status.ok() && !is_automatic) {
      propose(open, remedy,
              concern.stance == Stance::kAsk ? "the agent asks" : "it needs approval");
      return true;
    }
    if (status.ok() && mode_ == Mode::kObserve) {
      open.episode.outcome = "would_apply";
      open.proposal.reset();
      if (!open.said.insert("would " + signature).second) return true;
      Event event("would_apply", open.episode);
      event.json.add("remedy", remedy.name)
          .add("decided_by", concern.decided_by)
          .raw("rules", memory::steps_json(remedy.steps));
      journal_.tell(std::move(event), steps_text(remedy));
      return true;
    }
    if (status.ok()) {
      status = apply(open, remedy, "");
      if (status.ok()) open.refused.reset();
      if (status.ok()) return true;
      open.refused.emplace();
    }
    if (!open.said.insert("refused " + signature).second) continue;
    if (open.episode.attempts.empty()) open.episode.outcome = "refused";
    Event event("refused", open.episode);
    event.json.add("remedy", remedy.name).add("reason", status.message());
    journal_.tell(std::move(event), status.within(remedy.name).message());
  }
  if (for_operator) propose(open, *for_operator->remedy, for_operator->objection);
  return for_operator.has_value();
}

void Loop::propose(Open& open, const Remedy& remedy, const std::string& why) {
  const bool is_known = open.proposal && signature_of(*open.proposal) == signature_of(remedy);
  open.proposal = remedy;
  if (is_known) return;
  ++open.proposals;
  if (!open.in_force) open.episode.outcome = "proposed";
  Event event("proposed", open.episode);
  event.json.add("proposal", proposal_id(open))
      .add("remedy", remedy.name)
      .add("reason", why)
      .raw("rules", memory::steps_json(remedy.steps));
  journal_.tell(std::move(event), fmt::format("{} waits for `ganglion rules approve {}`: {}",
                                              steps_text(remedy), proposal_id(open), why));
}

memory::Attempt& Loop::start_attempt(Open& open, const Remedy& remedy) {
  std::vector<memory::Attempt>& attempts = open.episode.attempts;
  const int64_t number = attempts.empty() ? 1 : attempts.back().number + 1;
  if (attempts.size() >= kMaxAttempts) attempts.erase(attempts.begin());
  return attempts.emplace_back(memory::Attempt{number, remedy, nic::unix_time_ns()});
}

Status Loop::apply(Open& open, const Remedy& remedy, const std::string& approver) {
  // The new rules go in before the old come out, so that nothing slips between.
  GANGLION_ASSIGN(std::vector<Placed> placed, keeper_.place(remedy.steps, open.episode.id));
  Event event("applied", open.episode);
  lift(open, "released", "it is replaced by " + remedy.name);
  memory::Attempt& attempt = start_attempt(open, remedy);
  attempt.outcome = open.episode.outcome = "in_force";
  if (!approver.empty()) attempt.operator_agreed = true;
  event.json.add("remedy", remedy.name)
      .add("decided_by", open.episode.concern.decided_by)
      .add_if_any("approved_by", approver)
      .raw("rules", placed_json(placed));
  const std::string message = fmt::format("{}, on {} ({})", steps_text(remedy),
                                          placed[0].place.interface, placed[0].place.back_end);
  open.in_force = InForce{remedy, std::move(placed), !approver.empty()};
  open.proposal.reset();
  save(open);
  journal_.tell(std::move(event), message);
  return {};
}

std::vector<Precedent> Loop::precedents(const std::string& job, const Concern& concern) {
  std::unique_lock lock(mutex_);
  const auto open = open_.find({job, concern.key});
  const int64_t own_episode = open == open_.end() ? 0 : open->second.episode.id;
  lock.unlock();
  Result<std::vector<memory::Recollection>> past = memory_.recall(concern, own_episode);
  std::vector<Precedent> found;
  if (!journal_.tolerate(past.status(), "memory")) return found;
  std::stable_sort(past->begin(), past->end(),
                   [](const auto& a, const auto& b) { return a.time_ns > b.time_ns; });
  for (const memory::Recollection& recollection : *past) found.push_back(recollection.precedent);
  return found;
}

Status Loop::admits(const Step& step) {
  const std::lock_guard lock(mutex_);
  return keeper_.interfaces().empty() ? Status() : keeper_.admits(step);
}

}  // namespace ganglion::agent::live
