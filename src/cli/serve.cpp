#include "agent/live/settings.h"
#include "base/log.h"
#include "cli/judge_options.h"
#include "cli/links/link_options.h"
#include "cli/model_argument.h"
#include "cli/serving.h"
#include "serve/api/front_end.h"
#include "serve/datagram/front_end.h"
#include "serve/operate/model_counsel.h"
#include "serve/remote/links.h"

namespace ganglion::cli::serve_command {
namespace {

struct Arguments {
  std::string config;
  std::string listen;
  std::vector<std::string> models;
  int64_t threads = 0;
  bool anonymous_network = false;
  bool print_config = false;
  datagram::PacketSettings packets;
  LinkOptions links;
  std::string advise_model;
};

// Flags override the file.
Result<Config> read_config(const Arguments& arguments) {
  GANGLION_ASSIGN(Config config,
                  arguments.config.empty() ? Config() : Config::load(arguments.config));
  auto& server = config.get<serve::ServerSettings>();
  auto& service = config.get<serve::ServiceSettings>();
  if (!arguments.listen.empty()) server.listen = arguments.listen;
  if (arguments.anonymous_network) server.allows_anonymous_network = true;
  GANGLION_TRY(take_environment(config));
  if (!arguments.models.empty()) service.preload = arguments.models;
  if (arguments.threads > 0) service.threads = arguments.threads;
  auto& packets = config.get<datagram::PacketSettings>();
  if (!arguments.packets.listen.empty()) packets.listen = arguments.packets.listen;
  if (!arguments.packets.port.empty()) packets.port = arguments.packets.port;
  if (!arguments.packets.key_file.empty()) packets.key_file = arguments.packets.key_file;
  if (!arguments.packets.cpu.empty()) packets.cpu = arguments.packets.cpu;
  auto& deciding = config.get<agent::live::AgentSettings>();
  if (!arguments.advise_model.empty()) deciding.model = arguments.advise_model;
  if (arguments.threads > 0) deciding.threads = arguments.threads;
  auto& links = config.get<remote::LinkSettings>();
  links.advises |= !arguments.advise_model.empty();
  GANGLION_TRY(arguments.links.apply_to(links));
  if (!links.advises && !arguments.links.flags.fleet.servers.empty())
    return invalid("a server is in a fleet only to advise, so --fleet needs --advise");
  // The file may be an agent's too.
  if (!links.advises) links.fleet.servers.clear();
  return config;
}

// The decision model, loaded and warm. Null unless the server advises.
Result<std::unique_ptr<serve::ModelCounsel>> load_adviser(Config& config) {
  using Judge = std::unique_ptr<agent::PromptJudge>;
  if (!config.get<remote::LinkSettings>().advises) return std::unique_ptr<serve::ModelCounsel>();
  const auto& deciding = config.get<agent::live::AgentSettings>();
  const JudgeOptions options{.model = deciding.model, .threads = deciding.threads};
  const auto load = [options]() -> Result<Judge> {
    GANGLION_ASSIGN(Judge loaded, options.load_and_warn());
    return loaded;
  };
  auto counsel = std::make_unique<serve::ModelCounsel>(load, deciding.decision_timeout,
                                                       deciding.decision_cache);
  while (counsel->state().phase == serve::ModelCounsel::Phase::kLoading)
    std::this_thread::sleep_for(Seconds(0.01));
  if (!counsel->state().failure.empty()) return invalid("{}", counsel->state().failure);
  return counsel;
}

// Also returns if the packet thread fails, as it does when its interface is removed.
void wait_for_signal(const sigset_t& signals, const datagram::FrontEnd* packets) {
  const timespec second{1, 0};
  while (sigtimedwait(&signals, nullptr, packets != nullptr ? &second : nullptr) < 0) {
    if (packets != nullptr && packets->has_failed()) return;
  }
}

Status run(const Arguments& arguments) {
  GANGLION_ASSIGN(Config config, read_config(arguments));
  const auto& server = config.get<serve::ServerSettings>();
  const auto& service = config.get<serve::ServiceSettings>();
  GANGLION_TRY(serve::Access::from(server).status());  // Before any model is loaded.
  if (arguments.print_config) {
    fmt::print("{}", config.to_yaml());
    return {};
  }
  const sigset_t signals = prepare_process();
  GANGLION_TRY(start_logging(config.get<LogSettings>()));
  // Before the scheduler, whose threads must keep off the packet thread's CPU.
  GANGLION_ASSIGN(auto opened, datagram::FrontEnd::open(config.get<datagram::PacketSettings>()));
  GANGLION_ASSIGN(const auto catalog, open_catalog(service.ollama_store));
  GANGLION_ASSIGN(const auto scheduler, serve::Scheduler::start(service, *catalog));

  GANGLION_ASSIGN(const auto adviser, load_adviser(config));
  GANGLION_ASSIGN(const auto links,
                  remote::Links::open(config.get<remote::LinkSettings>(), {adviser.get()}));

  // Every front end starts here, and is destroyed before the scheduler.
  GANGLION_TRY(links->start(""));
  const auto packets = std::move(opened);
  if (packets) GANGLION_TRY(packets->start(*scheduler));
  GANGLION_ASSIGN(const auto http, serve::HttpFrontEnd::start(server, service.registry, *scheduler,
                                                              *catalog, {links->route()}));

  log_event(Level::kInfo, "listening", {{"url", http->url()}});
  fmt::print("{}\n", http->url());
  std::fflush(stdout);
  wait_for_signal(signals, packets.get());
  links->finish_requests();
  drain(*scheduler, server.drain_timeout, signals);
  return packets ? packets->stop() : Status();
}

const Registration kServe([] {
  const auto arguments = std::make_shared<Arguments>();
  Command command{
      "serve",
      "Serve models over Ollama's and OpenAI's APIs",
      {{"--listen", "HOST:PORT (default: 127.0.0.1:11434)", &arguments->listen},
       {"--config", "The YAML file", &arguments->config},
       {"--model", "A model or GGUF file to load now and keep; may be repeated",
        &arguments->models},
       {"-t,--threads", "For inference; 0 uses every CPU allowed", &arguments->threads, false, 0,
        256},
       {"--anonymous-network", "Need no token, even on an address other than loopback",
        &arguments->anonymous_network},
       {"--packet-listen", "ADDRESS[:PORT] at which to answer UDP requests too; may be repeated",
        &arguments->packets.listen},
       {"--packet-port", "The port for them, such as xdp:eth1; the default is the kernel's UDP",
        &arguments->packets.port},
       {"--packet-key-file", "Their key, from `ganglion packets key`",
        &arguments->packets.key_file},
       {"--packet-cpu", "A CPU for the packet thread alone", &arguments->packets.cpu},
       {"--advise-model", "Advise with this decision model, in place of the default",
        &arguments->advise_model},
       {"--print-config", "Check the configuration, and print every key",
        &arguments->print_config}},
      [arguments] { return run(*arguments); }};
  arguments->links.declare_advising(command.options);
  return command;
});

}  // namespace
}  // namespace ganglion::cli::serve_command
