#include <algorithm>
#include <cctype>

#include "base/environment.h"
#include "base/text.h"
#include "study/scenarios.h"
#include "study/target.h"

namespace ganglion::study {
namespace {

std::string token_variable(std::string name) {
  for (char& c : name) c = c == '-' ? '_' : static_cast<char>(std::toupper(c));
  return "GANGLION_TOKEN_" + name;
}

Result<std::unique_ptr<Server>> open_remote(Client client, const Subject& subject,
                                            const RemoteOptions& options) {
  std::vector<std::string> names;
  for (const std::string& pair : options.names) {
    if (pair.starts_with(subject.name + "=")) names.push_back(pair.substr(subject.name.size() + 1));
  }
  names.push_back(subject.name);
  const auto try_model = [&] {
    return client.ask({std::string(kWarmUpPrompt), false, 1, options.context}).status();
  };
  Status status;
  for (const std::string& name : names) {
    client.model = name;
    status = try_model();
    if (status.code() != Code::kNotFound) break;
  }
  if (status.code() == Code::kNotFound) {
    if (!options.may_pull || subject.is_file() || client.api == Client::Api::kOpenAi)
      return failure(Code::kNotFound, "missing on that server");
    if (const Status pulled = client.pull(); !pulled.ok())
      return failure(Code::kNotFound, "missing on that server: {}", pulled.message());
    status = try_model();
  }
  // Neither Ollama nor Ganglion has a status code for this.
  if (status.message().find("memory") != std::string::npos)
    return failure(Code::kNotFound, "too large for that server: {}", status.message());
  GANGLION_TRY(status);
  return std::make_unique<Server>(std::move(client));
}

}  // namespace

Result<Target> remote_target(const std::string& argument, const RemoteOptions& options) {
  const size_t equals = argument.find('=');
  const std::string name = argument.substr(0, equals);
  std::string url = equals == std::string::npos ? "" : argument.substr(equals + 1);
  // The URL goes into the results, and into messages.
  if (argument.find('@') != std::string::npos)
    return invalid("--remote takes no password; put a token in GANGLION_TOKEN_NAME");
  const bool is_plain = std::ranges::all_of(
      name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; });
  if (name.empty() || name.size() > 32 || !is_plain || url != printable(url) ||
      !(url.starts_with("http://") || url.starts_with("https://"))) {
    return invalid("--remote {}: write NAME=URL, as in nic=http://192.0.2.7:11434", argument);
  }
  url.erase(url.find_last_not_of('/') + 1);
  Client client{.url = url,
                .token = first_variable({token_variable(name).c_str()}),
                .is_cancelled = options.is_cancelled};
  GANGLION_TRY(client.identify().within(url));
  return Target{name, true, [client, options](const Subject& subject, const Weights&) {
                  return open_remote(client, subject, options);
                }};
}

}  // namespace ganglion::study
