#include "base/text.h"
#include "cli/operate/agent_client.h"
#include "cli/operate/rule_report.h"

namespace ganglion::cli::status_command {
namespace {

using serve::Fields;

std::string count_of(const Fields& fields, std::string_view key) {
  return with_commas(static_cast<uint64_t>(fields.integer(key).value_or(0)));
}

void show_links(const Fields& status) {
  for (const Fields& remote : status.objects("remotes")) {
    print_line(fmt::format("Remote {}: {}, {:.1f} ms a question; {} answered, {} late, {} failed",
                           remote.text("name"), remote.text("state"),
                           remote.number("answer_ms").value_or(0), count_of(remote, "answered"),
                           count_of(remote, "late"), count_of(remote, "failed")));
  }
  if (!status.has("fleet")) return;
  const Fields fleet = status.object("fleet");
  print_line(fmt::format("Fleet: {} as {}; {} reports sent, {} waiting, {} heard; {} known attacks",
                         fleet.flag("connected") == true ? "joined" : "cut off", fleet.text("name"),
                         count_of(fleet, "sent"), count_of(fleet, "unsent"),
                         count_of(fleet, "heard"), count_of(fleet, "suggestions")));
  for (const Fields& report : fleet.objects("latest")) {
    const std::string kind = report.text("kind");
    print_line(fmt::format("Heard from {}: episode {} {}{}", report.text("agent"),
                           report.integer("episode").value_or(0), report.text("type"),
                           kind.empty() ? "" : ", " + kind + " at " + report.text("target")));
  }
}

void show_running(const Fields& status) {
  print_line(fmt::format("Running for {:.0f} s as process {}, in {} mode{}.",
                         status.number("uptime_seconds").value_or(0),
                         status.integer("pid").value_or(0), status.text("mode"),
                         status.flag("paused") == true ? " until `ganglion rules resume`" : ""));
  const std::string model = status.text("model");
  const std::vector<Fields> remotes = status.objects("remotes");
  const bool has_remote = std::any_of(remotes.begin(), remotes.end(),
                                      [](const Fields& one) { return one.text("state") == "up"; });
  const char* stand_in = has_remote ? ", so a remote decides" : ", so the heuristic decides";
  print_line(fmt::format("Model: {}{}", model, model == "ready" ? "" : stand_in));
  show_links(status);
  print_line(fmt::format("Jobs: {}", joined(status.texts("jobs"), ", ")));
  const std::vector<std::string> protect = status.texts("protect");
  print_line("Protects: " + (protect.empty() ? "every address" : joined(protect, ", ")));
  for (const char* kind : {"ports", "collectors"}) {
    for (const Fields& input : status.objects(kind)) {
      print_line(fmt::format("Input {}: {} received, {} lost", input.text("name"),
                             count_of(input, "received"), count_of(input, "lost")));
    }
  }
  print_line(fmt::format("Notes and goals: {}", count_of(status, "notes")));
  print_line(fmt::format("Rules in force: {}", count_of(status, "rules")));
  print_allowlist(status);
  for (const Fields& open : status.objects("open_episodes")) {
    print_line(fmt::format("Episode {}: {} at {}, {} {}", open.integer("episode").value_or(0),
                           open.text("kind"), open.text("target"), open.text("outcome"),
                           open.text("remedy")));
  }
  print_proposals(status);
  for (const std::string& problem : status.texts("problems")) print_line("Problem: " + problem);
}

void show(const Fields& status) {
  status.flag("running") == true ? show_running(status) : print_line("The agent is not running.");
  const Fields memory = status.object("memory");
  print_line(fmt::format("Memory: {} episodes, {} audit entries, {}", count_of(memory, "episodes"),
                         count_of(memory, "audit_entries"),
                         with_si_prefix(memory.number("bytes").value_or(0), "B")));
}

const Registration kStatus([] {
  const auto client = std::make_shared<AgentClient>();
  Command command{"status", "Show what the agent sees and does", {}, [client] {
                    return client->print("status", {}, show);
                  }};
  client->declare(command.options);
  return command;
});

}  // namespace
}  // namespace ganglion::cli::status_command
