#include "serve/http/access.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "models/hub/checksum.h"

namespace ganglion::serve {
namespace {

constexpr size_t kMinTokenBytes = 16;
constexpr size_t kMaxTokenBytes = 1024;

// Digests are compared, so the time that takes says nothing of a token.
std::string digest_of(std::string_view token) {
  return models::sha256(models::as_byte_span(token));
}

Permissions permissions_named(const std::vector<std::string>& names) {
  Permissions permissions = 0;
  for (size_t bit = 0; bit < kPermissionNames.size(); ++bit) {
    if (std::find(names.begin(), names.end(), kPermissionNames[bit]) != names.end())
      permissions |= 1U << bit;
  }
  return permissions;
}

Result<std::string> secret_of(const TokenSettings& token) {
  if (token.token.empty() == token.token_file.empty())
    return invalid("each needs either a token or a token_file");
  if (token.token_file.empty()) return token.token;
  return read_secret(token.token_file);
}

bool matches_any(const std::vector<std::string>& patterns, const std::string& text) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return pattern == text || fnmatch(pattern.c_str(), text.c_str(), FNM_CASEFOLD) == 0;
  });
}

std::string_view without_port(std::string_view host) {
  const size_t colon = host.find_last_not_of("0123456789");
  return colon != std::string_view::npos && host[colon] == ':' ? host.substr(0, colon) : host;
}

bool is_address(std::string_view host) {
  return ListenAddress::parse(std::string(without_port(host)) + ":0").ok();
}

// Pages on this machine, and desktop applications.
bool is_local_origin(std::string_view origin) {
  const size_t split = origin.find("://");
  if (split == std::string_view::npos) return false;
  const std::string_view scheme = origin.substr(0, split);
  const std::string_view host = without_port(origin.substr(split + 3));
  if (scheme == "http" || scheme == "https")
    return host == "localhost" || host == "127.0.0.1" || host == "0.0.0.0" || host == "[::1]";
  return scheme == "app" || scheme == "file" || scheme == "tauri" || scheme == "vscode-webview" ||
         scheme == "vscode-file";
}

}  // namespace

Status check_token(std::string_view token) {
  if (token.size() >= kMinTokenBytes && token.size() <= kMaxTokenBytes &&
      std::all_of(token.begin(), token.end(), [](char c) { return c > ' ' && c <= '~'; })) {
    return {};
  }
  return invalid("a token must be {} to {} ASCII characters, with no space", kMinTokenBytes,
                 kMaxTokenBytes);
}

Result<Access> Access::from(const ServerSettings& settings) {
  GANGLION_ASSIGN(const ListenAddress address, ListenAddress::parse(settings.listen));
  Access access;
  for (const TokenSettings& token : settings.tokens) {
    const auto secret = secret_of(token);
    GANGLION_TRY((secret.ok() ? check_token(*secret) : secret.status()).within("server.tokens"));
    access.tokens_.emplace_back(digest_of(*secret), permissions_named(token.permissions));
  }
  access.is_loopback_ = address.is_loopback;
  if (address.is_loopback || settings.allows_anonymous_network) {
    access.anonymous_ = permissions_named(settings.anonymous) & ~Permissions{kAdmin};
  } else if (access.tokens_.empty()) {
    return invalid(
        "{} is not a loopback address, so it needs a token: set GANGLION_TOKEN or server.tokens, "
        "or "
        "let anyone in with --anonymous-network",
        settings.listen);
  }
  access.origins_ = settings.origins;
  access.hosts_ = settings.hosts;
  std::array<char, 256> own_name{};
  gethostname(own_name.data(), own_name.size() - 1);
  access.hosts_.insert(access.hosts_.end(),
                       {"localhost", "*.localhost", "*.local", "*.internal", own_name.data()});
  return access;
}

Access::Client Access::identify(const HttpHead& head) const {
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view given = head.header("authorization");
  Client client{anonymous_};
  if (tokens_.empty() || ascii_lowercase(given.substr(0, kScheme.size())) != kScheme) return client;
  const std::string digest = digest_of(trimmed(given.substr(kScheme.size())));
  for (const auto& [known, permissions] : tokens_) {
    if (known == digest) client = {client.permissions | permissions, true};
  }
  return client;
}

// Rebinding takes a name in the public DNS. A container's name has no dot.
bool Access::is_known_host(std::string_view host) const {
  const std::string name(without_port(host));
  return name.empty() || is_address(host) || matches_any(hosts_, name) ||
         (!is_loopback_ && name.find('.') == std::string::npos);
}

Status Access::check_origin_and_host(const HttpHead& head, const Client& client) const {
  const std::string origin(head.header("origin"));
  const std::string host(head.header("host"));
  // The dashboard, opened from another machine. Under a name it could be a page that rebinds, so
  // then it may use only what its token gives it.
  const bool is_own_page = (origin == "http://" + host || origin == "https://" + host) &&
                           (client.has_token || anonymous_ == 0 || is_address(host));
  if (!origin.empty() && !is_own_page && !is_local_origin(origin) && !matches_any(origins_, origin))
    return invalid("the origin {} is not allowed; see server.origins", origin.substr(0, 200));
  // A page that rebinds a name gains only what a client without a token has.
  if (!client.has_token && anonymous_ != 0 && !is_known_host(host))
    return invalid("the host {} is not allowed; see server.hosts", host.substr(0, 200));
  return {};
}

}  // namespace ganglion::serve
