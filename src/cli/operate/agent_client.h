#pragma once

#include "base/json_text.h"
#include "cli/command.h"
#include "serve/http/fields.h"

namespace ganglion::cli {

// "agent" in the model store's folder.
Result<std::string> default_state_dir();

// The options of every command that talks to the agent.
struct AgentClient {
  std::string state;
  std::string config;
  bool json = false;

  void declare(std::vector<Option>& options);
  // From --state, or --config, or the one agent that runs here, or else the default.
  Result<std::string> folder() const;
  // That one, or with neither option those of all the agents that run here.
  Result<std::vector<std::string>> folders() const;
  Result<bool> is_running() const;
  // Goes to the agent's memory if it is not running. Returns JSON.
  Result<std::string> call(std::string_view operation, const JsonObject& request = {}) const;
  using AsText = std::function<void(const serve::Fields&)>;
  // Prints an answer as it is for --json, and otherwise by `as_text`.
  Status show(const std::string& answer, const AsText& as_text) const;
  // Both.
  Status print(std::string_view operation, const JsonObject& request, const AsText& as_text) const;
};

// Text from notes and packets cannot drive the terminal.
void print_line(std::string_view line);

}  // namespace ganglion::cli
