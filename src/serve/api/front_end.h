#pragma once

#include "serve/http/router.h"
#include "serve/schedule/scheduler.h"

namespace ganglion::serve {

struct Api;
class HttpServer;

// Ollama's and OpenAI's APIs over HTTP. Drain the scheduler before destroying this, or unfinished
// requests lose their connections.
class HttpFrontEnd {
 public:
  // `scheduler` and `catalog` must outlive it. `more_routes` are served under the same checks; one
  // that can change a rule must need kAdmin alone.
  static Result<std::unique_ptr<HttpFrontEnd>> start(const ServerSettings& settings,
                                                     const std::string& registry_mirror,
                                                     Scheduler& scheduler,
                                                     const models::Catalog& catalog,
                                                     std::vector<Route> more_routes = {});
  ~HttpFrontEnd();

  const std::string& url() const;
  const std::vector<Route>& routes() const { return router_->routes(); }

 private:
  HttpFrontEnd() = default;

  std::unique_ptr<Api> api_;
  std::unique_ptr<Router> router_;
  std::unique_ptr<HttpServer> server_;
};

}  // namespace ganglion::serve
