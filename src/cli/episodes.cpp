#include "cli/operate/agent_client.h"

namespace ganglion::cli::episodes_command {
namespace {

using serve::Fields;

struct Options {
  int64_t limit = 20;
  bool exports = false;
  AgentClient client;
};

void show_episode(const Fields& episode) {
  print_line(fmt::format("{:>5}  {}  {} at {}: {}, decided by the {}",
                         episode.integer("episode").value_or(0), episode.text("started"),
                         episode.text("kind"), episode.text("target"), episode.text("outcome"),
                         episode.text("decided_by")));
}

void show_entry(const Fields& entry) {
  const auto episode = entry.integer("episode");
  print_line(fmt::format("{} {}{}: {}", entry.text("time"), entry.text("event"),
                         episode ? fmt::format(" #{}", *episode) : "", entry.text("message")));
}

// In small pages, so that a running agent never waits long for its memory.
Status export_all(const AgentClient& client, const std::string& table, std::string_view id_key) {
  for (int64_t after = 0;;) {
    GANGLION_ASSIGN(const std::string answer,
                    client.call(table, JsonObject().add("after", after).add("limit", 50)));
    GANGLION_ASSIGN(const Fields page, Fields::parse(answer));
    const std::vector<Fields> rows = page.objects(table);
    if (rows.empty()) return page.status();
    for (const llm::JsonValue& row : *page.find(table)->as<llm::jinja::List>()) {
      std::puts(row.json(llm::JsonValue::kCompact).c_str());
    }
    after = rows.back().integer(id_key).value_or(INT64_MAX);
  }
}

Command command_for(const std::string& table, std::string summary, std::string_view id_key,
                    void (*show_row)(const Fields&)) {
  const auto options = std::make_shared<Options>();
  const auto show = [table, show_row](const Fields& page) {
    if (page.objects(table).empty()) print_line("There are none.");
    for (const Fields& row : page.objects(table)) show_row(row);
  };
  Command command{table,
                  std::move(summary),
                  {{"--limit", "How many of the latest to show", &options->limit, false, 1, 200},
                   {"--export", "Print all of them, each as one line of JSON", &options->exports}},
                  [=] {
                    if (options->exports) return export_all(options->client, table, id_key);
                    return options->client.print(table, JsonObject().add("limit", options->limit),
                                                 show);
                  }};
  options->client.declare(command.options);
  return command;
}

const Registration kEpisodes([] {
  return command_for("episodes", "List what the agent remembers, or export it for training",
                     "episode", show_episode);
});
const Registration kAudit([] {
  return command_for("audit", "List what the agent and its operators did", "id", show_entry);
});

}  // namespace
}  // namespace ganglion::cli::episodes_command
