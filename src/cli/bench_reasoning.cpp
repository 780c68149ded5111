#include <algorithm>
#include <atomic>
#include <csignal>
#include <set>

#include "base/cpu_count.h"
#include "base/environment.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/bench/local_targets.h"
#include "cli/command.h"
#include "cli/model_argument.h"
#include "cli/progress_bar.h"
#include "models/pull.h"
#include "study/published.h"
#include "study/reports.h"

namespace ganglion::cli::bench_reasoning_command {
namespace {

struct Arguments {
  std::vector<std::string> models;
  std::string out = "reasoning-results";
  std::string ollama;
  std::vector<std::string> remotes;
  std::vector<std::string> remote_names;
  std::string memory;
  std::string time_limit;
  bool ollama_gpu = false;
  bool plain = false;
  bool remote_only = false;
  bool pull = false;
  bool json = false;
  int64_t repetitions = 30;
  int64_t loss_repetitions = 3;
  int64_t packet_rate = 20'000;
  int64_t tokens = 180;
  int64_t threads = 0;
  double temperature = 0.8;
};

std::atomic<bool> was_signalled = false;

// So that the servers and their copies of the model go, and the results so far are written.
void catch_first_signal() {
  struct sigaction action {};
  action.sa_handler = [](int) { was_signalled = true; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

Status fetch(const models::Catalog& catalog, const std::string& name, uint64_t most_bytes) {
  ProgressBar bar;
  if (std::ranges::count(name, '/') == 1) {
    GANGLION_ASSIGN(const models::Store store, models::Store::from_environment());
    return models::pull(store, models::Hub::from_environment(), {name}, std::ref(bar)).status();
  }
  uint64_t largest = 0;
  models::Registry registry{first_variable({"GANGLION_REGISTRY"})};
  registry.report = [&](const models::PullStep& step) {
    largest = std::max(largest, step.total);
    if (step.total > 0) bar(name, step.completed, step.total);
  };
  registry.is_cancelled = [&] { return was_signalled || largest > most_bytes; };
  const Status status = catalog.pull(registry, name);
  return largest > most_bytes ? study::too_large(largest, most_bytes) : status;
}

Status add_targets(const Arguments& arguments, study::Experiment& experiment) {
  std::vector<study::Target>& targets = experiment.targets;
  if (!arguments.remote_only) targets.push_back(ganglion_target(experiment, true));
  if (arguments.ollama_gpu && arguments.ollama.empty())
    return invalid("--ollama-gpu needs --ollama");
  for (const bool uses_gpu : {false, true}) {
    if (arguments.ollama.empty() || (uses_gpu && !arguments.ollama_gpu)) continue;
    GANGLION_ASSIGN(targets.emplace_back(), ollama_target(experiment, arguments.ollama, uses_gpu));
  }
  if (arguments.plain) targets.push_back(ganglion_target(experiment, false));
  for (const std::string& pair : arguments.remote_names) {
    const auto is_named = [&](const study::Subject& subject) {
      return pair.starts_with(subject.name + "=") && !pair.ends_with('=');
    };
    if (std::ranges::none_of(experiment.subjects, is_named))
      return invalid("--remote-name {}: write MODEL=NAME, with one of the models to run", pair);
  }
  const study::RemoteOptions options{arguments.remote_names, arguments.pull, experiment.context(),
                                     experiment.is_cancelled};
  for (const std::string& remote : arguments.remotes) {
    GANGLION_ASSIGN(targets.emplace_back(), study::remote_target(remote, options));
  }
  return targets.empty() ? invalid("--remote-only needs a --remote") : Status();
}

template <typename Named>
Status check_distinct(const std::vector<Named>& items, std::string_view kind) {
  std::set<std::string> names;
  for (const Named& item : items) {
    if (item.name.empty() || item.name != printable(item.name))
      return invalid("'{}' is not a name", item.name);
    if (!names.insert(item.name).second) return invalid("two {} are named {}", kind, item.name);
  }
  return {};
}

Result<study::Experiment> experiment_of(const Arguments& arguments) {
  study::Experiment experiment;
  experiment.repetitions = arguments.repetitions;
  experiment.loss_repetitions = arguments.loss_repetitions;
  experiment.packets_per_second = arguments.packet_rate;
  experiment.tokens = arguments.tokens;
  experiment.threads = arguments.threads > 0 ? arguments.threads : usable_cpus();
  experiment.temperature = arguments.temperature;
  experiment.is_cancelled = [] { return was_signalled.load(); };
  experiment.report = [](const std::string& line) { fmt::print(stderr, "{}\n", printable(line)); };
  if (!arguments.memory.empty()) {
    const auto memory = parse_byte_size(arguments.memory);
    GANGLION_TRY(memory.status().within("--memory"));
    experiment.memory = memory->bytes;
  }
  if (!arguments.time_limit.empty()) {
    const auto limit = parse_duration(arguments.time_limit);
    GANGLION_TRY(limit.status().within("--time-limit"));
    if (limit->count() < 0) return invalid("--time-limit is negative");
    experiment.is_out_of_time = [watch = Stopwatch(), seconds = limit->count()] {
      return watch.seconds() >= seconds;
    };
  }
  for (const std::string& model : arguments.models)
    experiment.subjects.push_back(study::Subject::of(model));
  for (const study::Published& each : study::kPublished) {
    const std::string name(each.model);
    if (arguments.models.empty()) experiment.subjects.push_back({name, name});
  }
  GANGLION_TRY(check_distinct(experiment.subjects, "models"));
  GANGLION_TRY(add_targets(arguments, experiment));
  GANGLION_TRY(check_distinct(experiment.targets, "targets"));
  return experiment;
}

Status verdict_on(const study::Results& results) {
  if (was_signalled) return failure(Code::kSystem, "interrupted; the same command resumes");
  bool is_all_skipped = true;
  for (const study::Cell& cell : results.cells) {
    if (!cell.failed.empty()) {
      return failure(Code::kSystem, "{} failed on {}: {}; the same command resumes", cell.target,
                     cell.model, cell.failed);
    }
    is_all_skipped = is_all_skipped && results.state_of(cell) == "skipped";
  }
  return is_all_skipped ? failure(Code::kNotFound, "every model was skipped") : Status();
}

Status run(const Arguments& arguments) {
  GANGLION_ASSIGN(const study::Experiment experiment, experiment_of(arguments));
  GANGLION_ASSIGN(const auto catalog, open_catalog());
  study::WeightsSource source{*catalog};
  if (arguments.pull) source.pull = std::bind_front(fetch, std::cref(*catalog));
  GANGLION_ASSIGN(study::Journal journal, study::Journal::open(arguments.out));
  catch_first_signal();
  GANGLION_ASSIGN(const study::Results results, experiment.run(source, journal));
  GANGLION_TRY(study::write_reports(results, arguments.out));
  fmt::print("{}", arguments.json ? study::json_report(results) : study::text_report(results));
  std::fflush(stdout);
  experiment.report("The tables and charts are in " + arguments.out);
  return verdict_on(results);
}

const Registration kBenchReasoning([] {
  const auto a = std::make_shared<Arguments>();
  return Command{
      "bench reasoning",
      "Repeat the published SmartNIC study: time, speed, CPU, memory, quality and packet loss",
      {{"MODEL", "Store names or GGUF files (default: the study's nine)", &a->models},
       {"--out", "The folder for the results; what it holds is resumed", &a->out},
       {"--pull", "Fetch missing models, here and on remote servers", &a->pull},
       {"--ollama", "The ollama program to compare with, on the CPU", &a->ollama},
       {"--ollama-gpu", "Also run it with this machine's GPU", &a->ollama_gpu},
       {"--plain", "Also run this engine without speculation", &a->plain},
       {"--remote",
        "NAME=URL of a Ganglion or Ollama, or with /v1 of OpenAI's API; may be repeated",
        &a->remotes},
       {"--remote-name", "MODEL=NAME: what a remote server calls a model; may be repeated",
        &a->remote_names},
       {"--remote-only", "Leave out this engine", &a->remote_only, false, 0, 0, "--plain"},
       {"--repetitions", "Timed answers for each model and target", &a->repetitions, false, 1,
        1000},
       {"--loss-repetitions", "Further answers, with traffic on loopback", &a->loss_repetitions,
        false, 0, 1000},
       {"--packet-rate", "Of that traffic, in packets a second", &a->packet_rate, false, 100,
        100'000},
       {"--tokens", "In an answer", &a->tokens, false, 2, 4096},
       {"--temperature", "0 is greedy", &a->temperature, false, 0, 2},
       {"-t,--threads", "For each local server; 0 uses every CPU allowed", &a->threads, false, 0,
        256},
       {"--memory", "The most for local servers, such as 8GB (default: what is free)", &a->memory},
       {"--time-limit", "Start no round after this long, such as 30m", &a->time_limit},
       {"--json", "Print JSON", &a->json}},
      [a] { return run(*a); }};
});

}  // namespace
}  // namespace ganglion::cli::bench_reasoning_command
