#include "serve/fleet/member.h"

#include <unistd.h>

#include "base/log.h"
#include "base/metrics.h"
#include "nic/port/queue.h"
#include "serve/remote/question.h"

namespace ganglion::fleet {
namespace {

constexpr Seconds kRound{0.05};
constexpr uint64_t kReportsInARound = 50;
constexpr double kLookEverySeconds = 1;
constexpr double kRefreshEverySeconds = 30;

std::string host_name() {
  std::array<char, 65> text{};
  gethostname(text.data(), text.size() - 1);
  std::string name = text.data();
  for (char& c : name) c = remote::is_fleet_name({&c, 1}) ? c : '-';
  return name.empty() ? "agent" : name;
}

void count_report(const char* outcome) {
  Counter("ganglion_fleet_reports_total", "Reports to and from the fleet", {{"outcome", outcome}})
      .add();
}

}  // namespace

Result<std::unique_ptr<Member>> Member::start(remote::FleetSettings settings,
                                              const std::string& state_dir, remote::Advise advise,
                                              Tell tell, Connect connect) {
  std::unique_ptr<Member> member(new Member());
  if (settings.name.empty()) settings.name = host_name();
  member->settings_ = std::move(settings);
  member->advise_ = std::move(advise);
  member->tell_ = std::move(tell);
  member->connect_ = std::move(connect);
  if (!state_dir.empty()) {
    GANGLION_ASSIGN(member->store_, Store::open(state_dir, member->settings_.outbox));
    GANGLION_TRY(member->refresh());
  }
  member->threads_.emplace_back(&Member::keep_in_touch, member.get());
  if (member->advise_) member->threads_.emplace_back(&Member::keep_advising, member.get());
  return member;
}

Member::~Member() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  stopping_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Member::rest(Seconds time) {
  std::unique_lock lock(mutex_);
  stopping_.wait_for(lock, time, [this] { return is_stopping_.load(); });
}

std::shared_ptr<Bus> Member::current_bus() const {
  const std::lock_guard lock(mutex_);
  return bus_;
}

agent::Suggestions Member::suggestions() const {
  const std::lock_guard lock(mutex_);
  return suggestions_;
}

Status Member::witness(const agent::live::Event& event) {
  const std::optional<Report> report = store_ ? Report::of(event, store_->origin()) : std::nullopt;
  if (!report) return {};
  GANGLION_TRY(store_->add(*report));
  has_unsent_ = true;
  return {};
}

void Member::keep_in_touch() {
  constexpr Seconds kFirstRetry{0.1};
  constexpr Seconds kLongestRetry{2};
  pthread_setname_np(pthread_self(), "fleet");
  for (Seconds retry = kFirstRetry; !is_stopping_; rest(retry)) {
    const Stopwatch trying;
    std::shared_ptr<Bus> bus = current_bus();
    Status status;
    if (!bus || !bus->is_open()) {
      const Result<std::shared_ptr<Bus>> made = connect_(settings_);
      status = made.status();
      bus = made.ok() ? *made : nullptr;
      const std::lock_guard lock(mutex_);
      bus_ = bus;
    }
    if (bus) status = stay(*bus);
    if (is_stopping_) return;
    set_health(status);
    // Suggestions grow old even while it is alone. A failing store shows once it is back.
    if (store_ && refreshed_.seconds() > 1) (void)refresh();
    retry = trying.seconds() > 5 ? kFirstRetry : std::min(2 * retry, kLongestRetry);
  }
}

Status Member::stay(Bus& bus) {
  Stopwatch looked;
  // A report is announced just before the stream has it, so each is looked for twice.
  for (int looks_due = 1; !is_stopping_;) {
    if (!bus.is_open()) return failure(Code::kNetwork, "the connection was lost");
    if (!store_) {
      set_health({});
      rest(4 * kRound);
      continue;
    }
    if (looks_due > 0 || has_unsent_ || looked.seconds() >= kLookEverySeconds) {
      looks_due = std::max(looks_due - 1, 0);
      looked = {};
      has_unsent_ = false;
      GANGLION_ASSIGN(const Bus::Stream stream, bus.stream());
      GANGLION_ASSIGN(const uint64_t place, store_->place_in(stream));
      GANGLION_ASSIGN(const bool has_more_to_read, read(bus, place, stream.last));
      GANGLION_ASSIGN(const bool has_more_to_send, send(bus));
      set_health({});
      if (has_more_to_read || has_more_to_send) looks_due = 1;
      rest(has_more_to_read ? kRound : kRound / 10);
    }
    if (refreshed_.seconds() >= kRefreshEverySeconds) GANGLION_TRY(refresh());
    if (bus.await_report(looks_due > 0 ? Seconds(0) : kRound)) looks_due = 2;
  }
  return {};
}

Result<bool> Member::send(Bus& bus) {
  GANGLION_ASSIGN(const std::vector<Store::Unsent> reports, store_->unsent(kReportsInARound));
  for (const auto& [id, json] : reports) {
    if (is_stopping_) return true;
    GANGLION_TRY(bus.publish(id, json));
    GANGLION_TRY(store_->mark_sent(id));
    count_report("sent");
  }
  if (!reports.empty()) GANGLION_TRY(show_outbox());
  return reports.size() == kReportsInARound;
}

Result<bool> Member::read(Bus& bus, uint64_t place, uint64_t last) {
  const uint64_t end = std::min(last, place + kReportsInARound);
  std::vector<std::pair<std::string, Report>> heard;
  const auto take = [&](uint64_t sequence) -> Status {
    GANGLION_ASSIGN(const std::optional<Bus::Message> found, bus.read(sequence));
    Bus::Message message = found.value_or(Bus::Message());
    message.time_ns = std::min(message.time_ns, nic::unix_time_ns());
    const Result<Report> report = remote::is_fleet_name(message.agent)
                                      ? Report::parse(message.json)
                                      : invalid("its subject names no agent");
    if (found && !report.ok()) {
      count_report("refused");
      log_event(Level::kDebug, "a report was refused", {{"error", report.status().message()}});
    }
    GANGLION_ASSIGN(const bool is_news,
                    store_->take(sequence, message, report.ok() ? &*report : nullptr));
    if (is_news) heard.emplace_back(message.agent, *report);
    return {};
  };
  Status status;
  while (status.ok() && place < end && !is_stopping_) status = take(++place);
  // First, so that whoever sees the event can count on the suggestion.
  const auto is_verdict = [](const auto& one) {
    return one.second.type != Report::Type::kIncident;
  };
  if (std::any_of(heard.begin(), heard.end(), is_verdict)) GANGLION_TRY(refresh());
  for (const auto& [agent, report] : heard) announce(agent, report);
  GANGLION_TRY(status);
  return place < last;
}

void Member::announce(const std::string& agent, const Report& report) {
  // Or one noisy member could push all else out of the audit trail.
  constexpr double kEventsASecond = 1;
  constexpr double kBurst = 100;
  count_report("heard");
  const double seconds = std::exchange(announced_, {}).seconds();
  may_announce_ = std::min(may_announce_ + kEventsASecond * seconds, kBurst);
  if (may_announce_ < 1) return;
  may_announce_ -= 1;
  agent::live::Event event("heard");
  event.json.add("agent", agent)
      .add("report", name(report.type))
      .add("their_episode", report.episode)
      .add_if_any("kind", report.kind)
      .add_if_any("target", report.target)
      .add_if_any("remedy", report.remedy);
  std::string message = fmt::format("{}, episode {}: {}", agent, report.episode, name(report.type));
  if (!report.kind.empty()) message += fmt::format(", {} at {}", report.kind, report.target);
  if (!report.remedy.empty()) message += ", " + report.remedy;
  tell_({std::move(event), message});
}

Status Member::show_outbox() {
  GANGLION_ASSIGN(const Store::Totals totals, store_->totals());
  Gauge("ganglion_fleet_outbox", "Reports that wait to be sent")
      .set(static_cast<double>(totals.unsent));
  return {};
}

Status Member::refresh() {
  refreshed_ = {};
  const auto span_ns = static_cast<int64_t>(settings_.trust_for.count() * nic::kSecond);
  GANGLION_ASSIGN(auto found, store_->suggestions(nic::unix_time_ns() - span_ns));
  GANGLION_TRY(show_outbox());
  Gauge("ganglion_fleet_suggestions", "Other agents' episodes that attacks are recognised by")
      .set(static_cast<double>(found.size()));
  const std::lock_guard lock(mutex_);
  suggestions_ = std::make_shared<const std::vector<agent::Suggestion>>(std::move(found));
  return {};
}

void Member::set_health(const Status& status) {
  std::unique_lock lock(mutex_);
  const bool is_news = !health_ || health_->ok() != status.ok();
  health_ = status;
  lock.unlock();
  if (!is_news) return;
  Gauge("ganglion_fleet_connected", "Whether the fleet is in reach").set(status.ok() ? 1 : 0);
  agent::live::Event event(status.ok() ? "fleet_joined" : "fleet_lost");
  event.json.add("name", settings_.name).add_if_any("reason", status.message());
  tell_({std::move(event), status.ok() ? "as " + settings_.name
                                       : status.message() + "; it works alone, and will catch up"});
}

void Member::keep_advising() {
  pthread_setname_np(pthread_self(), "advice");
  while (!is_stopping_) {
    const std::shared_ptr<Bus> bus = current_bus();
    bus && bus->is_open() ? bus->advise(advise_, 2 * kRound) : rest(kRound);
  }
}

remote::Line Member::line() {
  return [this](const agent::Prompt& prompt,
                const remote::Patience& patience) -> Result<agent::Belief> {
    const auto is_starting = [this] {
      const std::lock_guard lock(mutex_);
      return !health_ && !bus_;
    };
    while (is_starting() && !patience.has_run_out()) rest(kRound);
    const std::shared_ptr<Bus> bus = current_bus();
    if (!bus) return failure(Code::kNetwork, "it is out of reach");
    GANGLION_ASSIGN(const std::string answer, bus->ask(remote::question_json(prompt), patience));
    return remote::answer_from(answer, prompt.options.size());
  };
}

JsonObject Member::describe(std::vector<std::string>& problems) {
  constexpr int64_t kReportsShown = 10;
  JsonObject json;
  {
    const std::lock_guard lock(mutex_);
    if (health_ && !health_->ok()) problems.push_back(health_->within("the fleet").message());
    json.add("name", settings_.name)
        .raw("servers", json_strings(settings_.servers))
        .add("connected", health_ && health_->ok())
        .add("suggestions", suggestions_ ? suggestions_->size() : 0);
  }
  if (!store_) return json;
  const Result<Store::Totals> totals = store_->totals();
  const Result<std::string> latest = store_->latest_json(kReportsShown);
  if (!totals.ok() || !latest.ok()) {
    problems.push_back((totals.ok() ? latest.status() : totals.status()).message());
    return json;
  }
  return json.add("unsent", totals->unsent)
      .add("sent", totals->sent)
      .add("heard", totals->heard)
      .raw("latest", *latest);
}

}  // namespace ganglion::fleet
