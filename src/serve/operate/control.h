#pragma once

#include <thread>

#include "base/descriptor.h"
#include "serve/operate/operations.h"

// How the commands reach a running agent: by a socket in its state folder, which only its own user
// and root may use. It needs no token, and works when HTTP is off or overloaded.
namespace ganglion::serve {

class ControlSocket {
 public:
  // For the holder of the folder's lock. `on` must outlive it.
  static Result<std::unique_ptr<ControlSocket>> open(const std::string& state_dir,
                                                     const Operated& on);
  ~ControlSocket();

 private:
  ControlSocket() = default;
  void answer(const Descriptor& client, const Operated& on);

  std::string path_;
  Descriptor socket_;
  std::thread thread_;
};

// Empty if no agent runs there.
Result<std::optional<std::string>> call_agent(const std::string& state_dir, std::string_view name,
                                              std::string_view request_json);
// The state folders of this user's agents in this network namespace, and for root the service's.
std::vector<std::string> running_agents();

}  // namespace ganglion::serve
