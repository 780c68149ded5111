#pragma once

#include <array>

#include "serve/http/exchange.h"
#include "serve/http/settings.h"

namespace ganglion::serve {

// None implies another.
enum Permission : uint8_t {
  kInference = 1,
  kRead = 2,    // State: loaded models, metrics.
  kModels = 4,  // Pull, create, copy and delete.
  // Whatever bears on the network's rules. Only a token can carry it, even on loopback.
  kAdmin = 8,
};
using Permissions = unsigned;

constexpr std::array<const char*, 4> kPermissionNames{"inference", "read", "models", "admin"};

Status check_token(std::string_view token);

// Who may do what. Immutable.
class Access {
 public:
  struct Client {
    Permissions permissions = 0;
    bool has_token = false;
  };

  // Fails for an address beyond loopback that has neither a token nor the opt-out.
  static Result<Access> from(const ServerSettings& settings);

  // An unknown token counts as none, since OpenAI's clients always send one.
  Client identify(const HttpHead& head) const;
  // Keeps out web pages, whether they call directly or rebind a name of their own to this address.
  Status check_origin_and_host(const HttpHead& head, const Client& client) const;

 private:
  bool is_known_host(std::string_view host) const;

  std::vector<std::pair<std::string, Permissions>> tokens_;  // By SHA-256.
  Permissions anonymous_ = 0;
  bool is_loopback_ = false;
  std::vector<std::string> hosts_;
  std::vector<std::string> origins_;
};

}  // namespace ganglion::serve
