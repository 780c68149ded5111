#pragma once

#include <sys/types.h>

#include <memory>

#include "study/client.h"
#include "study/subject.h"

namespace ganglion::study {

// A server that has one model. This class is a remote one; local ones run their own processes.
class Server {
 public:
  explicit Server(Client client) : client_(std::move(client)) {}
  virtual ~Server() = default;
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  // Before the first request, and after each forget().
  virtual Status start() { return {}; }
  // Frees the model. Returns whether earlier prompts and answers are known to be gone.
  virtual bool forget() { return client_.unload(); }
  // 0 for a remote server.
  virtual pid_t process() const { return 0; }
  const Client& client() const { return client_; }

 protected:
  Client client_;
};

// Something that reasons: an engine on this machine, or a server elsewhere.
struct Target {
  std::string name;
  bool is_remote = false;
  // The weights are empty for a remote target. kNotFound is a reason to skip the model.
  std::function<Result<std::unique_ptr<Server>>(const Subject&, const Weights&)> open;
};

struct RemoteOptions {
  std::vector<std::string> names;  // MODEL=NAME: another name to try a model by.
  bool may_pull = false;
  size_t context = 0;
  std::function<bool()> is_cancelled;
};

// From NAME=URL. Fails unless the server answers. Its token is $GANGLION_TOKEN_NAME.
Result<Target> remote_target(const std::string& argument, const RemoteOptions& options);

}  // namespace ganglion::study
