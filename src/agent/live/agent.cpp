#include "agent/live/agent.h"

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>

#include "base/text.h"

namespace ganglion::agent::live {
namespace {

constexpr Seconds kReviewPeriod{0.05};
constexpr Seconds kTendPeriod{0.5};

Result<Descriptor> claim_folder(const std::string& folder) {
  std::error_code error;
  if (std::filesystem::create_directories(folder, error)) chmod(folder.c_str(), 0700);
  if (error) return failure(Code::kSystem, "cannot create {}: {}", folder, error.message());
  const std::string path = folder + "/agent.lock";
  Descriptor lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!lock.valid()) return errno_failure("cannot open " + path);
  // A process that was just killed takes a moment to let go.
  for (const Stopwatch waiting; flock(lock.get(), LOCK_EX | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK) return errno_failure("cannot lock " + path);
    if (waiting.seconds() > 0.5) return invalid("another agent is running with --state {}", folder);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return lock;
}

std::string_view model_phase(const Counsel* counsel) {
  constexpr std::array<std::string_view, 3> kPhases{"loading", "ready", "failed"};
  return counsel == nullptr ? "none" : kPhases.at(static_cast<size_t>(counsel->state().phase));
}

}  // namespace

Result<std::unique_ptr<Agent>> Agent::open(Config& config, const SiteFiles& files, Counsel* counsel,
                                           EventSink sink, const std::vector<JobKind>& kinds,
                                           Outside* outside) {
  const AgentSettings& settings = config.get<AgentSettings>();
  const rules::Settings& rule_settings = config.get<rules::Settings>();
  if (settings.interfaces.empty() && settings.collect.empty()) {
    return invalid("there is nothing to watch; give --interface or --collect");
  }
  for (const std::string& name : settings.enforce_on) {
    const bool may_be_a_port = !settings.wire.empty() || !settings.back_ends.empty();
    if (!may_be_a_port) GANGLION_TRY(nic::find_interface(name).status());
  }
  std::unique_ptr<Agent> agent(new Agent(settings, counsel));
  GANGLION_ASSIGN(agent->site_, Site::load(files));
  GANGLION_ASSIGN(agent->lock_, claim_folder(settings.state));
  GANGLION_ASSIGN(agent->memory_, memory::Memory::open(settings.state));
  agent->journal_ = std::make_unique<Journal>(*agent->memory_, std::move(sink));
  agent->outside_ = outside;
  GANGLION_ASSIGN(agent->inputs_, Inputs::open(settings, rule_settings));
  const std::vector<std::string> interfaces =
      settings.enforce_on.empty() ? agent->inputs_->interfaces() : settings.enforce_on;
  const auto open_enforcer = [&settings, &rule_settings](const Place& place) {
    return rules::Enforcer::open(place.back_end, place.interface, settings.limits(), rule_settings);
  };
  agent->loop_ = std::make_unique<Loop>(settings, interfaces, open_enforcer, *agent->memory_,
                                        *agent->journal_);
  const Desk::Office office{*agent->loop_,    *agent->site_, *agent->memory_,
                            *agent->journal_, counsel,       outside};
  JobSetup setup{.config = config,
                 .ports = agent->inputs_->ports(),
                 .is_wire = !settings.wire.empty(),
                 .has_exports = !settings.collect.empty(),
                 .interfaces = interfaces,
                 .mode = settings.parsed_mode(),
                 .state_dir = settings.state};
  GANGLION_ASSIGN(setup.protect, prefixes_from(settings.protect));
  for (const JobKind& kind : kinds) {
    const std::vector<std::string>& wanted = settings.jobs;
    if (!wanted.empty() && std::count(wanted.begin(), wanted.end(), kind.name) == 0) continue;
    Result<std::unique_ptr<Job>> job = kind.make(setup);
    GANGLION_TRY(job.status().within(kind.name));
    if (*job) agent->desks_.emplace_back(std::string(kind.name), *std::move(job), office);
  }
  return agent;
}

Status Agent::start() {
  if (outside_ != nullptr) {
    GANGLION_TRY(outside_->start(settings_.state));
    journal_->call_witness([this](const Event& event) { return outside_->witness(event); });
  }
  Result<std::vector<Place>> places = loop_->start(site_->allowlist());
  if (!places.ok()) loop_->stop();
  GANGLION_ASSIGN(places_, std::move(places));
  pulses_.emplace_back("tend", kTendPeriod, [this] { tend(); });
  pulses_.emplace_back("site", kTendPeriod / 4, [this] {
    follow_model();
    tell_news();
    (void)site_->reload(*loop_, *journal_, false);
  });
  std::vector<Job*> jobs;
  for (Desk& desk : desks_) {
    jobs.push_back(&desk.job());
    pulses_.emplace_back(desk.name(), kReviewPeriod, [&desk] { desk.work(); });
  }
  return inputs_->start(std::move(jobs), *journal_);
}

void Agent::announce(const std::string& url) {
  std::vector<std::string> watched = settings_.interfaces;
  watched.insert(watched.end(), settings_.collect.begin(), settings_.collect.end());
  std::string message =
      fmt::format("watching {} in {} mode", joined(watched, ", "), settings_.mode);
  std::vector<std::string> places;
  for (const auto& [interface, back_end] : places_) {
    places.push_back(JsonObject().add("interface", interface).add("backend", back_end).str());
    message += fmt::format("; rules for {} go to {} first", interface, back_end);
  }
  if (!url.empty())
    message += fmt::format("; the API is at {0}, the dashboard at {0}/dashboard", url);
  Event event("ready");
  event.json.add("mode", settings_.mode)
      .add("pid", getpid())
      .add("state", settings_.state)
      .raw("ports", inputs_->ports_json())
      .raw("collectors", inputs_->collectors_json())
      .raw("backends", json_list(places))
      .add_if_any("url", url);
  journal_->tell(std::move(event), message);
  awaits_model_ = counsel_ != nullptr;
  is_announced_ = true;
}

void Agent::tell_news() {
  if (outside_ == nullptr || !is_announced_) return;
  for (Outside::News& news : outside_->news()) journal_->tell(std::move(news.event), news.message);
}

void Agent::follow_model() {
  if (!awaits_model_) return;
  const Counsel::State state = counsel_->state();
  const bool is_ready = state.phase == Counsel::Phase::kReady;
  Gauge("ganglion_agent_model_ready", "Whether the decision model is loaded").set(is_ready ? 1 : 0);
  if (state.phase == Counsel::Phase::kLoading) return;
  awaits_model_ = false;
  Event event(is_ready ? "model_ready" : "model_failed");
  event.json.add_if_any("reason", state.failure);
  journal_->tell(std::move(event), is_ready ? "the model is loaded and warm"
                                            : state.failure + "; the heuristic decides");
}

void Agent::tend() {
  constexpr double kTrimEverySeconds = 30;
  loop_->tend();
  if (trimmed_ && trimmed_->seconds() < kTrimEverySeconds) return;
  trimmed_.emplace();
  const Result<int64_t> rows = memory_->trim(
      {settings_.max_episodes, settings_.max_audit_entries, settings_.max_memory.bytes});
  if (!journal_->tolerate(rows.status(), "memory")) return;
  Counter("ganglion_agent_forgotten_total", "Episodes and audit entries that made room")
      .add(static_cast<double>(*rows));
}

Status Agent::stop() {
  if (pulses_.empty()) return {};
  pulses_.clear();
  loop_->stop();
  Status status = inputs_->stop();
  for (Desk& desk : desks_) desk.save_baselines();
  journal_->tell(Event("stopped"), status.ok() ? "it leaves no rule of its own" : status.message());
  return status;
}

JsonObject Agent::status() {
  std::vector<std::string> jobs;
  for (const Desk& desk : desks_) jobs.push_back(desk.name());
  JsonObject json;
  json.add("running", true)
      .add("pid", getpid())
      .add("uptime_seconds", running_.seconds())
      .add("model", model_phase(counsel_))
      .raw("jobs", json_strings(jobs))
      .raw("protect", json_strings(settings_.protect))
      .raw("ports", inputs_->ports_json())
      .raw("collectors", inputs_->collectors_json())
      .add("notes", site_->notes()->size());
  std::vector<std::string> problems = site_->problems();
  if (counsel_ != nullptr && counsel_->state().phase == Counsel::Phase::kFailed) {
    problems.push_back(counsel_->state().failure);
  }
  if (outside_ != nullptr) outside_->describe(json, problems);
  loop_->describe(json.raw("problems", json_strings(problems)));
  return json;
}

}  // namespace ganglion::agent::live
