#pragma once

#include "agent/live/outside.h"
#include "serve/http/router.h"
#include "serve/remote/settings.h"

namespace ganglion::remote {

// This process's links to other machines: the remote models that it asks, the agents that it
// advises, and its fleet.
class Links : public agent::live::Outside {
 public:
  struct Local {
    agent::live::Counsel* counsel = nullptr;  // Null with no model. It must outlive the links.
    Seconds deadline{};
    ByteSize cache{};
  };

  // Nothing is sent until start(). With no state folder, that only advises, and logs its news.
  static Result<std::unique_ptr<Links>> open(const LinkSettings& settings, const Local& local);

  // POST /api/decide.
  virtual serve::Route route() = 0;
  // Its requests post to the HTTP server, so call this before that goes.
  virtual void finish_requests() = 0;
};

}  // namespace ganglion::remote
