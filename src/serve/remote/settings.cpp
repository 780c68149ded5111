#include "serve/remote/settings.h"

#include "base/text.h"
#include "nic/address.h"
#include "serve/fleet/bus.h"
#include "serve/rdma/fabric.h"

namespace ganglion::remote {
namespace {

const Config::Registration<LinkSettings> kLinkSection;
constexpr size_t kMaxRemotes = 8;

// Returns the URL's host.
Result<std::string> check_url(const std::string& url, const std::vector<std::string>& schemes) {
  if (url.find_first_of("@?#") != std::string::npos)
    return invalid("a URL must hold no user, password or query; secrets belong in a file");
  const size_t start = url.find("://");
  const bool is_known = start != std::string::npos &&
                        std::count(schemes.begin(), schemes.end(), url.substr(0, start)) > 0;
  std::string host = is_known ? url.substr(start + 3, url.find('/', start + 3) - start - 3) : "";
  host =
      host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
  if (!host.empty() && url.find_first_of(" ,") == std::string::npos && printable(url) == url)
    return host;
  return invalid("'{}' must be a URL that starts with {}://", printable(url.substr(0, 80)),
                 joined(schemes, ":// or "));
}

bool is_loopback(const std::string& host) {
  const auto address = nic::Address::parse(host);
  if (!address) return host == "localhost";
  return address->is_v4() ? (address->low >> 24 & 0xff) == 127 : *address == nic::Address{0, 1};
}

Status check_remotes(const LinkSettings& settings) {
  if (settings.remotes.size() > kMaxRemotes) return invalid("at most {} fit", kMaxRemotes);
  for (const std::string& url : settings.remotes) {
    if (url != "fleet") GANGLION_TRY(check_url(url, {"http", "https", "rdma"}).status());
  }
  return {};
}

Status check_servers(const FleetSettings& fleet) {
  for (const std::string& url : fleet.servers)
    GANGLION_TRY(check_url(url, {"tls", "nats"}).status());
  return {};
}

Status check_name(const std::string& name) {
  if (is_fleet_name(name)) return {};
  return invalid("'{}' must be 1 to 64 letters, digits, '-' or '_'", printable(name.substr(0, 80)));
}

Status check_fleet(const FleetSettings& fleet) {
  GANGLION_TRY(check_servers(fleet).within("--fleet"));
  if (!fleet.name.empty()) GANGLION_TRY(check_name(fleet.name).within("--fleet-name"));
  if (fleet.certificate.empty() != fleet.private_key.empty())
    return invalid("fleet.tls.certificate and fleet.tls.key go together");
  for (const std::string& url : fleet.servers) {
    const bool is_plain = url.starts_with("nats:") && fleet.authority.empty();
    if (is_plain && !fleet.allows_plain_text && !is_loopback(*check_url(url, {"nats"}))) {
      return invalid("{} is not encrypted; use tls://, or else --fleet-plain-text", url);
    }
  }
  return fleet::check_nats(fleet);
}

}  // namespace

bool is_fleet_name(std::string_view name) {
  const auto fits = [](char c) {
    return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '-' || c == '_';
  };
  return !name.empty() && name.size() <= 64 && std::all_of(name.begin(), name.end(), fits);
}

std::vector<Setting> LinkSettings::settings() {
  return {
      {.key = "remote.urls",
       .help = "Remote models: http://, https:// or rdma:// URLs, or `fleet`",
       .target = &remotes,
       .check = [this] { return check_remotes(*this); }},
      {"remote.model", "The model at an Ollama or OpenAI URL; empty for a Ganglion's", &model},
      {"remote.token_file", "Holds their token; else $GANGLION_REMOTE_TOKEN does", &token_file},
      {"remote.below", "A local answer that is less sure goes to a remote too", &sure_from, 0, 1},
      {"remote.first", "Ask a remote first whenever it is in time", &prefers_remote},
      {"remote.check_every", "How often an idle remote is tried", &check_every, 1, 240},
      {"remote.advise", "Answer other agents' questions with the decision model", &advises},

      {"rdma.listen", "ADDRESS:PORT at which to advise over libfabric", &rdma.listen},
      {.key = "rdma.provider",
       .help = "libfabric's provider",
       .target = &rdma.provider,
       .choices = {"verbs", "tcp"}},
      {"rdma.key_file", "The key of both ends, from `ganglion packets key`", &rdma.key_file},

      {.key = "fleet.servers",
       .help = "NATS servers, as tls://HOST:PORT; empty for no fleet",
       .target = &fleet.servers,
       .check = [this] { return check_servers(fleet); }},
      {.key = "fleet.name",
       .help = "This agent's; empty for the host's",
       .target = &fleet.name,
       .check = [this] { return fleet.name.empty() ? Status() : check_name(fleet.name); }},
      {.key = "fleet.stream",
       .help = "Names the JetStream stream, and starts each subject",
       .target = &fleet.stream,
       .check = [this] { return check_name(fleet.stream); }},
      {"fleet.credentials", "A NATS .creds file, or one with USER:PASSWORD or a token",
       &fleet.credentials},
      {"fleet.tls.ca", "Whom to trust, in place of the system's authorities", &fleet.authority},
      {"fleet.tls.certificate", "This agent's, if the server asks for one", &fleet.certificate},
      {"fleet.tls.key", "Its private key", &fleet.private_key},
      {"fleet.plain_text", "Allow nats:// beyond loopback", &fleet.allows_plain_text},
      {"fleet.replicas", "Of the stream, if this agent creates it", &fleet.replicas, 1, 5},
      {"fleet.outbox", "Reports that may wait for the fleet", &fleet.outbox, 1, 100'000},
      {"fleet.trust_for", "How long another agent's episode helps to recognise an attack",
       &fleet.trust_for, 0, 30 * 86400}};
}

Status LinkSettings::check() const {
  GANGLION_TRY(check_remotes(*this).within("--remote"));
  const auto has = [&](std::string_view start) {
    return std::any_of(remotes.begin(), remotes.end(),
                       [&](const std::string& url) { return url.starts_with(start); });
  };
  if (!model.empty() && !has("http")) return invalid("--remote-model needs an HTTP --remote");
  if (has("fleet") && fleet.servers.empty()) return invalid("--remote fleet needs --fleet");
  if (!rdma.listen.empty() && !advises) return invalid("--rdma-listen needs --advise");
  if (has("rdma") || !rdma.listen.empty()) {
    if (rdma.provider != "verbs" && rdma.provider != "tcp")
      return invalid("--rdma-provider is verbs or tcp");
    if (rdma.key_file.empty())
      return invalid("RDMA needs --rdma-key-file; `ganglion packets key` makes one");
    GANGLION_TRY(rdma::check_fabric());
  }
  return fleet.servers.empty() ? Status() : check_fleet(fleet);
}

}  // namespace ganglion::remote
