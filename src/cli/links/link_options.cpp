#include "cli/links/link_options.h"

#include <cstdlib>

namespace ganglion::cli {

void LinkOptions::declare_advising(std::vector<Option>& options) {
  options.insert(
      options.end(),
      {{"--advise", "Answer other agents' questions with the decision model", &flags.advises},
       {"--rdma-listen", "ADDRESS:PORT at which to advise over libfabric too", &flags.rdma.listen},
       {"--rdma-key-file", "The key of both ends, from `ganglion packets key`",
        &flags.rdma.key_file},
       {"--rdma-provider", "verbs (the default) or tcp", &provider},
       {"--fleet", "A NATS server, as tls://HOST:PORT; may be repeated", &flags.fleet.servers},
       {"--fleet-name", "This member's name; the default is the host's", &flags.fleet.name},
       {"--fleet-credentials", "A NATS .creds file, or one with USER:PASSWORD or a token",
        &flags.fleet.credentials},
       {"--fleet-ca", "The certificate that the NATS servers' must lead to",
        &flags.fleet.authority},
       {"--fleet-plain-text", "Allow nats:// beyond loopback", &flags.fleet.allows_plain_text}});
}

void LinkOptions::declare_asking(std::vector<Option>& options) {
  options.insert(
      options.end(),
      {{"--remote", "A remote model: an http://, https:// or rdma:// URL, or `fleet`",
        &flags.remotes},
       {"--remote-model", "The model at an Ollama URL, or an OpenAI one such as http://HOST/v1",
        &flags.model},
       {"--remote-token-file", "Holds its token; else $GANGLION_REMOTE_TOKEN does",
        &flags.token_file},
       {"--remote-below", "Ask it too where the local model is less sure (default: 0.7)",
        &sure_from},
       {"--remote-first", "Ask it first whenever it is in time", &flags.prefers_remote}});
}

Status LinkOptions::apply_to(remote::LinkSettings& settings) const {
  const auto take = [](auto& value, const auto& flag) {
    if (!flag.empty()) value = flag;
  };
  take(settings.remotes, flags.remotes);
  take(settings.model, flags.model);
  take(settings.token_file, flags.token_file);
  take(settings.rdma.listen, flags.rdma.listen);
  take(settings.rdma.key_file, flags.rdma.key_file);
  take(settings.rdma.provider, provider);
  take(settings.fleet.servers, flags.fleet.servers);
  take(settings.fleet.name, flags.fleet.name);
  take(settings.fleet.credentials, flags.fleet.credentials);
  take(settings.fleet.authority, flags.fleet.authority);
  if (!sure_from.empty()) {
    char* end = nullptr;
    settings.sure_from = std::strtod(sure_from.c_str(), &end);
    if (*end != 0 || !(settings.sure_from >= 0 && settings.sure_from <= 1))
      return invalid("--remote-below must be a number from 0 to 1");
  }
  settings.prefers_remote |= flags.prefers_remote;
  settings.advises |= flags.advises;
  settings.fleet.allows_plain_text |= flags.fleet.allows_plain_text;
  return settings.check();
}

}  // namespace ganglion::cli
