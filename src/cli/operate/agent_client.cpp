#include "cli/operate/agent_client.h"

#include "agent/live/settings.h"
#include "agent/memory/memory.h"
#include "base/text.h"
#include "models/store.h"
#include "serve/operate/control.h"

namespace ganglion::cli {

Result<std::string> default_state_dir() {
  GANGLION_ASSIGN(const models::Store store, models::Store::from_environment());
  return store.home() + "/agent";
}

void AgentClient::declare(std::vector<Option>& options) {
  options.push_back({"--state", "The agent's state folder, if several run or none does", &state});
  options.push_back({"--config", "The YAML file", &config});
  options.push_back({"--json", "Print JSON", &json});
}

Result<std::vector<std::string>> AgentClient::folders() const {
  if (!state.empty()) return std::vector{state};
  if (!config.empty()) {
    GANGLION_ASSIGN(Config loaded, Config::load(config));
    const std::string& named = loaded.get<agent::live::AgentSettings>().state;
    if (!named.empty()) return std::vector{named};
  }
  std::vector<std::string> found = serve::running_agents();
  if (const auto usual = default_state_dir(); found.empty() && usual.ok()) found.push_back(*usual);
  return found;
}

Result<std::string> AgentClient::folder() const {
  GANGLION_ASSIGN(const std::vector<std::string> found, folders());
  if (found.size() == 1) return found[0];
  if (found.empty()) return invalid("give --state");
  return invalid("several agents run here; give --state {}", joined(found, " or "));
}

Result<bool> AgentClient::is_running() const {
  GANGLION_ASSIGN(const std::string place, folder());
  GANGLION_ASSIGN(const auto answer, serve::call_agent(place, "status", "{}"));
  return answer.has_value();
}

Result<std::string> AgentClient::call(std::string_view operation, const JsonObject& request) const {
  using agent::memory::Memory;
  GANGLION_ASSIGN(const std::string place, folder());
  GANGLION_ASSIGN(auto answer, serve::call_agent(place, operation, request.str()));
  if (answer) return *std::move(answer);
  if (access(Memory::path_in(place).c_str(), F_OK) != 0) {
    return failure(Code::kNotFound, "no agent has run in {}; see `ganglion run` and --state",
                   place);
  }
  GANGLION_ASSIGN(const auto memory, Memory::open(place));
  GANGLION_ASSIGN(const serve::Fields body, serve::Fields::parse(request.str()));
  return serve::operate({memory.get()}, operation, body, fmt::format("user {}", geteuid()));
}

Status AgentClient::print(std::string_view operation, const JsonObject& request,
                          const AsText& as_text) const {
  GANGLION_ASSIGN(const std::string answer, call(operation, request));
  return show(answer, as_text);
}

Status AgentClient::show(const std::string& answer, const AsText& as_text) const {
  if (json) {
    std::puts(answer.c_str());
    return {};
  }
  GANGLION_ASSIGN(const serve::Fields fields, serve::Fields::parse(answer));
  as_text(fields);
  return {};
}

void print_line(std::string_view line) { std::puts(printable(line).c_str()); }

}  // namespace ganglion::cli
