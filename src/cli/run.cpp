#include <sys/resource.h>

#include <filesystem>

#include "agent/live/agent.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/judge_options.h"
#include "cli/links/link_options.h"
#include "cli/model_argument.h"
#include "cli/operate/agent_client.h"
#include "cli/operate/event_printer.h"
#include "cli/serving.h"
#include "nic/port/cpus.h"
#include "serve/api/front_end.h"
#include "serve/operate/control.h"
#include "serve/operate/model_counsel.h"
#include "serve/remote/links.h"

namespace ganglion::cli::run_command {
namespace {

using agent::live::Agent;
using agent::live::AgentSettings;

struct Arguments {
  std::string config;
  AgentSettings flags;
  std::string mode;
  std::string rule_life;
  std::string decision_timeout;
  int64_t queues = 0;
  JudgeOptions judge;
  LinkOptions links;
  std::string listen;
  bool anonymous_network = false;
  bool no_api = false;
  double seconds = 0;
  bool json = false;
  bool print_config = false;
};

Status take_duration(const std::string& text, Seconds& value, std::string_view flag) {
  if (text.empty()) return {};
  const Result<Seconds> parsed = parse_duration(text);
  if (parsed.ok()) value = *parsed;
  return parsed.status().within(flag);
}

// Flags override the file, except that allowlists add up.
Result<Config> read_config(const Arguments& arguments) {
  using S = AgentSettings;
  GANGLION_ASSIGN(Config config,
                  arguments.config.empty() ? Config() : Config::load(arguments.config));
  S& settings = config.get<S>();
  const S& flags = arguments.flags;
  for (const auto text : {&S::state, &S::notes, &S::goals, &S::wire, &S::cpus, &S::allowlist}) {
    if (!(flags.*text).empty()) settings.*text = flags.*text;
  }
  for (const auto list : {&S::protect, &S::jobs, &S::interfaces, &S::collect, &S::exporters,
                          &S::sampling_rates, &S::enforce_on, &S::back_ends, &S::dpdk_arguments}) {
    if (!(flags.*list).empty()) settings.*list = flags.*list;
  }
  if (!arguments.mode.empty()) settings.mode = arguments.mode;
  if (arguments.queues > 0) settings.queues = arguments.queues;
  if (flags.force) settings.force = true;
  GANGLION_TRY(take_duration(arguments.rule_life, settings.rule_life, "--rule-life"));
  GANGLION_TRY(
      take_duration(arguments.decision_timeout, settings.decision_timeout, "--decision-timeout"));
  const JudgeOptions& judge = arguments.judge;
  if (!judge.model.empty()) settings.model = judge.model;
  if (!judge.model.empty() || judge.no_model) settings.uses_model = !judge.no_model;
  if (judge.threads > 0) settings.threads = judge.threads;
  if (!arguments.listen.empty()) config.get<serve::ServerSettings>().listen = arguments.listen;
  if (arguments.anonymous_network)
    config.get<serve::ServerSettings>().allows_anonymous_network = true;
  if (!arguments.listen.empty() || arguments.no_api) settings.serves_api = !arguments.no_api;
  for (const auto list : {&S::allow_from, &S::allow_to}) {
    (settings.*list).insert((settings.*list).end(), (flags.*list).begin(), (flags.*list).end());
  }
  GANGLION_TRY(settings.check());
  GANGLION_TRY(arguments.links.apply_to(config.get<remote::LinkSettings>()));
  if (settings.state.empty()) {
    GANGLION_ASSIGN(settings.state, default_state_dir());
  }
  settings.state = std::filesystem::absolute(settings.state);
  GANGLION_TRY(take_environment(config));
  if (settings.serves_api) {
    GANGLION_TRY(serve::Access::from(config.get<serve::ServerSettings>()).status());
  }
  return config;
}

std::unique_ptr<serve::ModelCounsel> load_model(JudgeOptions judge, const AgentSettings& settings,
                                                const std::vector<int>& packet_cpus) {
  if (!settings.uses_model) return nullptr;
  judge.model = settings.model;
  judge.threads = settings.threads;
  const auto load = [judge, packet_cpus]() -> Result<std::unique_ptr<agent::PromptJudge>> {
    GANGLION_TRY(nic::stay_off(packet_cpus));
    GANGLION_ASSIGN(auto loaded, judge.load_and_warn());
    return std::unique_ptr<agent::PromptJudge>(std::move(loaded));
  };
  return std::make_unique<serve::ModelCounsel>(load, settings.decision_timeout,
                                               settings.decision_cache);
}

// All that `serve` offers over HTTP, and the agent's routes.
class Api {
 public:
  explicit Api(remote::Links& links) : links_(links) {}
  ~Api() { finish_chores(); }

  Status start(Config& config, const serve::Operated& operated) {
    const auto& server = config.get<serve::ServerSettings>();
    const auto& service = config.get<serve::ServiceSettings>();
    GANGLION_ASSIGN(catalog_, open_catalog(service.ollama_store));
    // Threads inherit this priority, so chat gives way to packets and decisions.
    Result<std::unique_ptr<serve::Scheduler>> started = Status();
    std::thread([&] {
      setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, gettid()) + 15);
      started = serve::Scheduler::start(service, *catalog_);
    }).join();
    GANGLION_ASSIGN(scheduler_, std::move(started));
    std::vector<serve::Route> routes = agent_routes(operated, lookups_, changes_);
    routes.push_back(links_.route());
    GANGLION_ASSIGN(http_, serve::HttpFrontEnd::start(server, service.registry, *scheduler_,
                                                      *catalog_, std::move(routes)));
    return {};
  }

  std::string url() const { return http_ ? http_->url() : ""; }

  void stop(Seconds timeout, const sigset_t& signals) {
    finish_chores();
    if (http_) drain(*scheduler_, timeout, signals);
  }

 private:
  // They post to the server, so they end first.
  void finish_chores() {
    lookups_.finish();
    changes_.finish();
    links_.finish_requests();
  }

  remote::Links& links_;
  serve::Chores lookups_{1};
  serve::Chores changes_{1};
  std::unique_ptr<models::Catalog> catalog_;
  std::unique_ptr<serve::Scheduler> scheduler_;
  std::unique_ptr<serve::HttpFrontEnd> http_;
};

void follow(Agent& agent, sigset_t signals, double seconds) {
  sigaddset(&signals, SIGHUP);
  const timespec tick{0, 100'000'000};
  for (const Stopwatch running; seconds == 0 || running.seconds() < seconds;) {
    const int signal = sigtimedwait(&signals, nullptr, &tick);
    if (signal == SIGHUP) {
      (void)agent.reload();  // It tells what failed.
    } else if (signal > 0) {
      return;
    } else if (agent.has_ended()) {
      sleep(1);  // For the jobs to conclude on the last of a capture.
      return;
    }
  }
}

Status operate(const Arguments& arguments, Config& config, agent::live::Counsel* counsel,
               const std::vector<int>& packet_cpus, const sigset_t& signals) {
  const AgentSettings& settings = config.get<AgentSettings>();
  const auto& server = config.get<serve::ServerSettings>();
  GANGLION_ASSIGN(
      const rules::Allowlist allowed,
      agent::live::allowlist_from(arguments.flags.allow_from, arguments.flags.allow_to));
  GANGLION_ASSIGN(const auto links, remote::Links::open(config.get<remote::LinkSettings>(),
                                                        {counsel, settings.decision_timeout,
                                                         settings.decision_cache}));
  EventPrinter printer;
  const auto print = [&](std::string json, std::string text) {
    printer.print(arguments.json ? std::move(json) : std::move(text));
  };
  GANGLION_ASSIGN(const auto agent, Agent::open(config,
                                                {arguments.config, settings.notes, settings.goals,
                                                 settings.allowlist, allowed},
                                                counsel, print, agent::job_kinds(), links.get()));
  GANGLION_TRY(nic::stay_off(packet_cpus));
  GANGLION_TRY(agent->start());
  // A connection of their own, so that an operator's long query holds up no decision.
  GANGLION_ASSIGN(const auto memory, agent::memory::Memory::open(settings.state));
  const serve::Operated operated{memory.get(), agent.get()};
  GANGLION_ASSIGN(auto control, serve::ControlSocket::open(settings.state, operated));
  Api api(*links);
  if (const Status status = settings.serves_api ? api.start(config, operated) : Status();
      !status.ok()) {
    // Ollama may have the usual port, and that is no reason to leave the network unguarded.
    if (!arguments.listen.empty() || server.listen != serve::ServerSettings().listen) return status;
    log_event(Level::kWarning, "running without the HTTP API", {{"error", status.message()}});
  }
  agent->announce(api.url());
  follow(*agent, signals, arguments.seconds);
  control.reset();
  api.stop(server.drain_timeout, signals);
  return agent->stop();
}

Status run(const Arguments& arguments) {
  GANGLION_ASSIGN(Config config, read_config(arguments));
  if (arguments.print_config) {
    fmt::print("{}", config.to_yaml());
    return {};
  }
  const AgentSettings& settings = config.get<AgentSettings>();
  GANGLION_ASSIGN(const std::vector<int> cpus, agent::live::Inputs::packet_cpus(settings));
  const sigset_t signals = prepare_process();
  sigset_t hangup;
  sigemptyset(&hangup);
  sigaddset(&hangup, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &hangup, nullptr);
  GANGLION_TRY(start_logging(config.get<LogSettings>()));
  const auto counsel = load_model(arguments.judge, settings, cpus);
  Status status = operate(arguments, config, counsel.get(), cpus, signals);
  if (!counsel || counsel->state().phase != serve::ModelCounsel::Phase::kLoading) return status;
  // A download may take minutes, and its thread must not meet the destructors of statics.
  if (!status.ok()) fmt::print(stderr, "ganglion: {}\n", printable(status.message()));
  std::_Exit(status.ok() ? 0 : 1);
}

const Registration kRun([] {
  const auto arguments = std::make_shared<Arguments>();
  AgentSettings& flags = arguments->flags;
  Command command{
      "run",
      "The live agent: watch, decide, act, and learn from the result",
      {{"--config", "The YAML file", &arguments->config},
       {"--interface", "A port to watch: IF, xdp:IF, dpdk:DEVICE, psample:[GROUP] or file:CAPTURE",
        &flags.interfaces},
       {"--wire", "Forward between that port and this one", &flags.wire},
       {"--collect", "ADDRESS:PORT at which to take sFlow, NetFlow and IPFIX", &flags.collect},
       {"--exporter", "Take those only from this address or prefix", &flags.exporters},
       {"--sampling-rate", "N or CIDR=N, whatever the exporter says", &flags.sampling_rates},
       {"--protect", "A prefix to protect. The default is every address", &flags.protect},
       {"--mode", "observe (the default), approve or enforce", &arguments->mode},
       {"--state", "The folder for its memory", &flags.state},
       {"--notes", "Site notes in plain language, one a line", &flags.notes},
       {"--goals", "Goals in plain language, one a line", &flags.goals},
       {"--job", "Run only this job", &flags.jobs},
       {"--enforce-on", "An interface for the rules, if not the watched one", &flags.enforce_on},
       {"--backend", "A back end to try; the default is to choose", &flags.back_ends},
       {"--rule-life", "How long a rule outlasts the agent (default: 30s)", &arguments->rule_life},
       {"--allow-from", "A prefix whose packets no rule may touch", &flags.allow_from},
       {"--allow-to", "A prefix to which packets always get through", &flags.allow_to},
       {"--allowlist", "A file of 'from CIDR' and 'to CIDR' lines", &flags.allowlist},
       {"--decision-timeout", "For a question to the model (default: 2s)",
        &arguments->decision_timeout},
       {"--queues", "For each port, each with a thread", &arguments->queues, false, 1,
        nic::PortOptions::kMaxQueues},
       {"--cpus", "For the packet threads, such as 2,4-6", &flags.cpus},
       {"--force", "Let AF_XDP take an interface that is in use", &flags.force},
       {"--dpdk-argument", "One more argument for DPDK's EAL", &flags.dpdk_arguments},
       {"--listen", "HOST:PORT of the API (default: 127.0.0.1:11434)", &arguments->listen},
       {"--anonymous-network", "Need no token but for admin, even beyond loopback",
        &arguments->anonymous_network},
       {"--no-api", "Serve no HTTP", &arguments->no_api, false, 0, 0, "--listen"},
       {"--seconds", "Stop after this long; 0 waits for a signal", &arguments->seconds},
       {"--json", "Print each event as one line of JSON", &arguments->json},
       {"--print-config", "Check the configuration, and print every key",
        &arguments->print_config}},
      [arguments] { return run(*arguments); }};
  arguments->judge.declare(command.options);
  arguments->links.declare_asking(command.options);
  arguments->links.declare_advising(command.options);
  return command;
});

}  // namespace
}  // namespace ganglion::cli::run_command
