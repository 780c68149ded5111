#include "serve/http/settings.h"

#include <arpa/inet.h>

#include <charconv>

#include "base/text.h"
#include "serve/http/access.h"

namespace ganglion::serve {
namespace {

const Config::Registration<ServerSettings> kRegistration;

}  // namespace

Result<ListenAddress> ListenAddress::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  const std::string_view port = text.substr(colon + 1);
  ListenAddress address{std::string(text.substr(0, colon))};
  const auto [end, error] = std::from_chars(port.begin(), port.end(), address.port);
  if (address.ip == "localhost") address.ip = "127.0.0.1";
  if (address.ip.empty()) address.ip = "0.0.0.0";
  bool is_valid = colon != std::string_view::npos && error == std::errc() && end == port.end();
  if (address.ip.starts_with('[') && address.ip.ends_with(']')) {
    address.ip = address.ip.substr(1, address.ip.size() - 2);
    in6_addr ip{};
    is_valid = is_valid && inet_pton(AF_INET6, address.ip.c_str(), &ip) == 1;
    address.is_loopback = IN6_IS_ADDR_LOOPBACK(&ip);
  } else {
    in_addr ip{};
    is_valid = is_valid && inet_pton(AF_INET, address.ip.c_str(), &ip) == 1;
    address.is_loopback = ntohl(ip.s_addr) >> 24 == 127;
  }
  if (is_valid) return address;
  return invalid("'{}' is not an address such as 127.0.0.1:11434 or [::1]:11434",
                 printable(text.substr(0, 80)));
}

std::vector<Setting> ServerSettings::settings() {
  const std::vector<std::string> all(kPermissionNames.begin(), kPermissionNames.end());
  const auto add_token = [this, all]() -> std::vector<Setting> {
    TokenSettings& added = tokens.emplace_back();
    return {{.key = "token",
             .target = &added.token,
             .check = [&added] { return check_token(added.token); }},
            {.key = "token_file", .target = &added.token_file},
            {.key = "permissions", .target = &added.permissions, .choices = all}};
  };
  return {
      {.key = "server.listen",
       .help = "HOST:PORT; anything but loopback needs a token, or server.anonymous_network",
       .target = &listen,
       .check = [this] { return ListenAddress::parse(listen).status(); }},
      {"server.tls.certificate", "A PEM file with the chain; with it, only TLS is spoken",
       &certificate},
      {"server.tls.key", "A PEM file with the private key", &private_key},
      {"server.tokens", "Bearer tokens, each with a token or token_file, and permissions",
       ListOf{add_token}},
      {.key = "server.anonymous",
       .help = "What a client without a token may do",
       .target = &anonymous,
       .choices = {all.begin(), all.end() - 1}},
      {"server.anonymous_network", "Allow that much on an address other than loopback, too",
       &allows_anonymous_network},
      {"server.hosts", "Further names that a Host header may give; * matches anything", &hosts},
      {"server.origins", "Further web origins that may call; * matches anything", &origins},
      {"server.max_connections", "Open at once", &max_connections, 1, 1 << 16},
      {"server.max_body", "The largest JSON request", &max_body, 1024, 64 << 20},
      {"server.max_upload", "The largest blob", &max_upload},
      {"server.client_timeout", "For a request to arrive, and for a response to be taken",
       &client_timeout, 0.1, 86400},
      {"server.drain_timeout", "How long requests may go on after SIGTERM", &drain_timeout, 0,
       86400},
  };
}

}  // namespace ganglion::serve
