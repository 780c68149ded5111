#pragma once

#include "base/config.h"

namespace ganglion::serve {

struct ListenAddress {
  std::string ip;
  uint16_t port = 0;  // 0 takes any free one.
  bool is_loopback = false;

  // "127.0.0.1:11434", "[::1]:11434", "localhost:11434", or ":11434" for every address.
  static Result<ListenAddress> parse(std::string_view text);
};

struct TokenSettings {
  std::string token;
  std::string token_file;
  std::vector<std::string> permissions{"inference"};
};

// The `server` section. settings() says what each value means.
struct ServerSettings : ConfigSection {
  std::string listen = "127.0.0.1:11434";
  std::string certificate;
  std::string private_key;

  std::vector<TokenSettings> tokens;
  std::vector<std::string> anonymous{"inference", "read", "models"};
  bool allows_anonymous_network = false;
  std::vector<std::string> hosts;
  std::vector<std::string> origins;

  int64_t max_connections = 1024;
  ByteSize max_body{4 << 20};
  ByteSize max_upload{uint64_t{64} << 30};
  Seconds client_timeout{30};
  Seconds drain_timeout{25};

  std::vector<Setting> settings() override;
};

}  // namespace ganglion::serve
