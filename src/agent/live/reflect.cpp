#include "agent/live/loop.h"
#include "base/text.h"

// What becomes of a rule once it is in.
namespace ganglion::agent::live {
namespace {

// For a rule that no job vouches for: an inherited one, or one whose job has stopped assessing.
constexpr Seconds kLongestUnassessed{300};
constexpr Seconds kRetryRefusedAfter{2};

uint64_t dropped_by(std::span<const Placed> placed) {
  uint64_t total = 0;
  for (const Placed& one : placed) total += one.counted.dropped;
  return total;
}

// The rest may be needed without any drop to show for it.
bool works_by_dropping(const Placed& placed) {
  const rules::Rule& rule = placed.rule;
  return placed.last_read.is_known &&
         (rule.action == rules::Action::kDrop || rule.action == rules::Action::kChallenge ||
          rule.packets_per_second != 0);
}

memory::Attempt* attempt_in_force(memory::Episode& episode) {
  for (memory::Attempt& attempt : episode.attempts) {
    if (!attempt.ended_ns) return &attempt;
  }
  return nullptr;
}

void add_relief(Event& event, const memory::Attempt& attempt) {
  event.json.raw("relief", memory::number_or_null(attempt.relief))
      .add("predicted_relief", attempt.remedy.predicted_relief);
}

}  // namespace

Result<std::vector<Place>> Loop::start(const rules::Allowlist& allowlist) {
  const std::lock_guard lock(mutex_);
  GANGLION_ASSIGN(next_episode_, memory_.next_episode());
  GANGLION_ASSIGN(added_, memory_.allowlist({}, "operator"));
  GANGLION_ASSIGN(const int64_t interrupted, memory_.interrupt_open(nic::unix_time_ns()));
  GANGLION_ASSIGN(auto inherited, keeper_.inherit());
  configured_ = allowlist;
  const Status allowed = keeper_.set_allowlist(united(configured_, added_));
  if (allowed.code() == Code::kInvalid) return allowed;
  journal_.tolerate(allowed, "rules");
  if (interrupted > 0 || !inherited.empty()) {
    Event event("reconciled");
    event.json.add("interrupted_episodes", interrupted).add("rules", keeper_.rule_count());
    journal_.tell(std::move(event),
                  fmt::format("the last agent did not stop cleanly; open episodes: {}, rules: {}",
                              interrupted, keeper_.rule_count()));
  }
  for (auto& [episode, placed] : inherited) adopt(episode, std::move(placed));
  if (mode_ != Mode::kObserve) return keeper_.prepare();
  keeper_.withdraw_allowlist();
  return std::vector<Place>();
}

// A flood that a rule drops early is hidden from the jobs, so only its counters can speak for it.
void Loop::adopt(int64_t episode, std::vector<Placed> placed) {
  const Key key{"", std::to_string(episode)};
  Open& open = open_[key];
  const Result<memory::Episode> heading = memory_.heading_of(episode);
  open.episode = heading.ok() ? *heading : memory::Episode{episode};
  open.episode.concern.is_over = open.is_inherited = true;
  const bool is_permitted =
      mode_ != Mode::kObserve && keeper_.rule_count() <= settings_.limits().max_rules &&
      std::all_of(placed.begin(), placed.end(), [&](const Placed& one) {
        return keeper_.admits({one.rule, one.place.interface, one.place.back_end}).ok();
      });
  Event event("adopted", open.episode);
  event.json.raw("rules", placed_json(placed));
  open.in_force =
      InForce{.remedy = {"inherited"}, .placed = std::move(placed), .busy_at = Seconds(0)};
  if (!is_permitted) return end(key, "the mode or a limit no longer permits it");
  journal_.tell(std::move(event), "its rules stay while their counters show that they are needed");
}

void Loop::stop() {
  const std::lock_guard lock(mutex_);
  while (!open_.empty()) end(Key(open_.begin()->first), "the agent stops");
  keeper_.withdraw_allowlist();
}

void Loop::lift(Open& open, const std::string& outcome, const std::string& reason) {
  if (!open.in_force) return;
  const InForce gone = *std::exchange(open.in_force, std::nullopt);
  keeper_.lift(gone.placed);
  Event event(outcome, open.episode);
  event.json.add("remedy", gone.remedy.name)
      .add("reason", reason)
      .add("dropped", dropped_by(gone.placed))
      .raw("rules", placed_json(gone.placed));
  if (memory::Attempt* attempt = attempt_in_force(open.episode)) {
    attempt->ended_ns = event.time_ns;
    attempt->outcome = open.episode.outcome = outcome;
    if (attempt->observation.empty()) attempt->observation = reason;
    add_relief(event, *attempt);
  }
  save(open);
  journal_.tell(std::move(event), fmt::format("{}: {}", gone.remedy.name, reason));
}

bool Loop::is_still_needed(const Open& open) const {
  if (!open.in_force) return false;
  const InForce& held = *open.in_force;
  if (std::none_of(held.placed.begin(), held.placed.end(), works_by_dropping)) {
    return open.is_inherited && held.read_at < settings_.rule_life;
  }
  // Counters lag, so a new rule has yet to show what it drops.
  if (held.read_at <= std::min(Seconds(1), settings_.release_after)) return true;
  return held.busy_at && held.read_at - *held.busy_at <= settings_.release_after;
}

void Loop::end(const Key& key, const std::string& reason) {
  Open& open = open_.at(key);
  lift(open, "released", reason);
  Event event("ended", open.episode);
  open.episode.ended_ns = event.time_ns;
  save(open);
  event.json.add("outcome", open.episode.outcome).add("reason", reason);
  if (!open.is_inherited) journal_.tell(std::move(event), reason);
  open_.erase(key);
}

void Loop::follow(Open& open) {
  if (!open.in_force) return;
  InForce& held = *open.in_force;
  const Seconds now(held.age.seconds());
  const uint64_t before = dropped_by(held.placed);
  if (keeper_.count(held.placed)) {
    const auto enough = static_cast<double>(settings_.release_pps) * (now - held.read_at).count();
    const auto fresh = static_cast<double>(dropped_by(held.placed) - before);
    dropped_.add(fresh);
    if (fresh >= enough) held.busy_at = now;
    held.read_at = now;
    held.is_due = !open.is_inherited;
  }
  if (now - held.assessed_at > kLongestUnassessed) lift(open, "released", "no job vouches for it");
}

void Loop::tend() {
  const std::lock_guard lock(mutex_);
  if (const std::vector<Placed> restored = keeper_.renew(); !restored.empty()) {
    Event event("restored");
    event.json.raw("rules", placed_json(restored));
    journal_.tell(std::move(event), "rules had gone from the data plane, and are back");
  }
  // Counting comes first, since a rule that is placed now is not in what renew() read.
  std::vector<Key> over;
  for (auto& [key, open] : open_) {
    follow(open);
    if (open.episode.concern.is_over && !is_still_needed(open)) over.push_back(key);
  }
  for (const Key& key : over) end(key, "the event is over, and its rules' counters agree");
  size_t proposals = 0;
  for (auto& [key, open] : open_) {
    if (open.refused && open.refused->seconds() >= kRetryRefusedAfter.count()) settle(open);
    proposals += open.proposal ? 1 : 0;
  }
  const auto show = [](const char* name, const char* help, size_t value) {
    Gauge(name, help).set(static_cast<double>(value));
  };
  show("ganglion_agent_rules", "The agent's rules in force", keeper_.rule_count());
  show("ganglion_agent_open_episodes", "Events that have not ended", open_.size());
  show("ganglion_agent_proposals", "Remedies that wait for the operator", proposals);
  show("ganglion_agent_mode", "0 observes, 1 waits for approval, 2 enforces",
       static_cast<size_t>(mode_));
}

std::vector<Checkup> Loop::checkups(const std::string& job) {
  const std::lock_guard lock(mutex_);
  std::vector<Checkup> due;
  for (auto& [key, open] : open_) {
    if (key.first != job || !open.in_force || !open.in_force->is_due) continue;
    InForce& held = *open.in_force;
    held.is_due = false;
    held.assessed_at = held.read_at;
    const memory::Attempt* attempt = attempt_in_force(open.episode);
    if (attempt == nullptr) continue;
    std::vector<rules::Counters> counters(held.remedy.steps.size());
    for (const Placed& one : held.placed) {
      rules::Counters& sum = counters.at(one.step);
      sum = {sum.packets + one.counted.packets, sum.dropped + one.counted.dropped,
             sum.bytes + one.counted.bytes, sum.is_known && one.counted.is_known,
             sum.in_hardware || one.counted.in_hardware};
    }
    due.push_back(
        {attempt->number, open.episode.concern, held.remedy, held.read_at, std::move(counters)});
  }
  return due;
}

void Loop::reflect(const std::string& job, const Checkup& checkup, const Assessment& assessment) {
  const std::lock_guard lock(mutex_);
  const auto found = open_.find({job, checkup.concern.key});
  if (found == open_.end() || assessment.verdict == Assessment::kTooEarly) return;
  Open& open = found->second;
  memory::Attempt* attempt = attempt_in_force(open.episode);
  if (attempt == nullptr || attempt->number != checkup.attempt) return;
  const std::string observation = printable(assessment.observation.substr(0, 1000));
  if (assessment.verdict == Assessment::kNoLongerNeeded) {
    return lift(open, "released", observation.empty() ? "it is no longer needed" : observation);
  }
  attempt->observation = observation;
  if (assessment.relief) attempt->relief = assessment.relief;
  if (assessment.verdict == Assessment::kHelps) {
    if (attempt->helped) return;
    attempt->helped = true;
    save(open);
    Event event("kept", open.episode);
    event.json.add("remedy", checkup.remedy.name).add("observation", observation);
    add_relief(event, *attempt);
    return journal_.tell(std::move(event),
                         fmt::format("{} helps. {}", checkup.remedy.name, observation));
  }
  // A remedy that worked until the trouble changed is not to blame for that.
  const bool harms = assessment.verdict == Assessment::kHarms;
  if (harms || !attempt->helped) attempt->helped = false;
  open.failed.insert(signature_of(checkup.remedy));
  lift(open, "rolled_back",
       fmt::format("{}. {}", harms ? "it does harm" : "it does not help", observation));
  settle(open);
}

}  // namespace ganglion::agent::live
