#pragma once

#include "base/config.h"

namespace ganglion::remote {

struct RdmaSettings {
  std::string listen;
  std::string provider = "verbs";
  std::string key_file;
};

struct FleetSettings {
  std::vector<std::string> servers;
  std::string name;
  std::string stream = "ganglion";
  std::string credentials;
  std::string authority;
  std::string certificate;
  std::string private_key;
  bool allows_plain_text = false;
  int64_t replicas = 1;
  int64_t outbox = 10'000;
  Seconds trust_for{7 * 86400};
};

// The sections `remote`, `rdma` and `fleet`. settings() says what each value means.
struct LinkSettings : ConfigSection {
  std::vector<std::string> remotes;
  std::string model;
  std::string token_file;
  double sure_from = 0.7;
  bool prefers_remote = false;
  Seconds check_every{60};
  bool advises = false;
  RdmaSettings rdma;
  FleetSettings fleet;

  std::vector<Setting> settings() override;
  // Also what the flags set, and whether the parts fit together. No error quotes a secret.
  Status check() const;
};

// For an agent or a stream, whose names become parts of NATS subjects.
bool is_fleet_name(std::string_view name);

}  // namespace ganglion::remote
