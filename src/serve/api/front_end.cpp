#include "serve/api/front_end.h"

#include "serve/api/api.h"
#include "serve/http/http_server.h"

namespace ganglion::serve {

Result<std::unique_ptr<HttpFrontEnd>> HttpFrontEnd::start(const ServerSettings& settings,
                                                          const std::string& registry_mirror,
                                                          Scheduler& scheduler,
                                                          const models::Catalog& catalog,
                                                          std::vector<Route> more_routes) {
  GANGLION_ASSIGN(Access access, Access::from(settings));
  std::unique_ptr<HttpFrontEnd> front(new HttpFrontEnd());
  front->api_.reset(new Api{scheduler, catalog, registry_mirror, settings.max_upload.bytes});
  for (const auto make : {ollama_inference_routes, openai_routes, ollama_listing_routes,
                          ollama_store_routes, operation_routes}) {
    for (Route& each : make(*front->api_)) more_routes.push_back(std::move(each));
  }
  front->router_ =
      std::make_unique<Router>(std::move(more_routes), std::move(access), settings.max_body.bytes);
  const HttpHandler handler{
      [&router = *front->router_](const SharedExchange& exchange) { router.handle(exchange); },
      [](Exchange& exchange, int status, const std::string& why) {
        send_error(exchange, status, why);
      }};
  GANGLION_ASSIGN(front->server_, HttpServer::start(settings, handler));
  return front;
}

// Chores post to the server, so they end first.
HttpFrontEnd::~HttpFrontEnd() {
  api_->is_stopping = true;
  api_->lookups.finish();
  api_->changes.finish();
}

const std::string& HttpFrontEnd::url() const { return server_->url(); }

}  // namespace ganglion::serve
