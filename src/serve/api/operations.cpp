#include "base/embed.h"
#include "base/json_text.h"
#include "serve/api/api.h"

GANGLION_EMBED(openapi_description, GANGLION_OPENAPI);

namespace ganglion::serve {
namespace {

// Clients choose features by Ollama's version, and some look for its greeting.
constexpr std::string_view kOllamaVersion = "0.24.0";
constexpr std::string_view kGreeting = "Ollama is running";

Route page(std::string path, Permissions needs, std::string_view type,
           std::function<std::string()> text) {
  return {"GET", std::move(path), needs, Route::Body::kNone,
          [type, text = std::move(text)](const Call& call) {
            call.exchange->respond(200, type, text());
            return Status();
          }};
}

Status readiness(Api& api, const Call& call) {
  if (api.scheduler.is_draining()) {
    send_error(*call.exchange, 503, "the server is shutting down");
  } else {
    call.exchange->respond(200, kJson, R"({"status":"ready"})");
  }
  return {};
}

}  // namespace

std::vector<Route> operation_routes(Api& api) {
  return {page("/", 0, kPlainText, [] { return std::string(kGreeting); }),
          page("/api/version", 0, kJson,
               [] {
                 return JsonObject()
                     .add("version", kOllamaVersion)
                     .add("ganglion", GANGLION_VERSION)
                     .str();
               }),
          page("/healthz", 0, kJson, [] { return R"({"status":"ok"})"; }),
          route(api, "GET", "/readyz", 0, readiness),
          page("/metrics", kRead, "text/plain; version=0.0.4; charset=utf-8", metrics_text),
          page("/openapi.json", 0, kJson, [] {
            return std::string(openapi_description().begin(), openapi_description().end());
          })};
}

}  // namespace ganglion::serve
