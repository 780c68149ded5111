#pragma once

#include <list>
#include <thread>

#include "serve/datagram/protocol/key.h"
#include "serve/rdma/fabric.h"
#include "serve/remote/settings.h"

// Questions of decisions between Ganglions, over libfabric.
namespace ganglion::rdma {

// It keeps its connection, and makes a new one after a failure.
Result<remote::Line> line_to(const std::string& address, const remote::RdmaSettings& settings);

// Answers each connection on a thread of its own.
class Server {
 public:
  static constexpr size_t kMaxConnections = 64;

  static Result<std::unique_ptr<Server>> start(const remote::RdmaSettings& settings,
                                               remote::Advise advise);
  ~Server();

 private:
  struct Connection {
    std::atomic<bool> has_ended{false};
    std::thread thread;
  };

  Server() = default;
  void accept_all();
  Status converse(std::unique_ptr<Pipe> pipe);

  datagram::Key key_{};
  remote::Advise advise_;
  std::unique_ptr<Listener> listener_;
  std::atomic<bool> is_stopping_{false};
  std::list<Connection> connections_;  // For the accepting thread.
  std::thread thread_;
};

}  // namespace ganglion::rdma
