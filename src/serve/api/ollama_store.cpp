#include "base/stopwatch.h"
#include "models/hub/checksum.h"
#include "serve/api/inference_call.h"

namespace ganglion::serve {
namespace {

constexpr double kSecondsBetweenReports = 0.1;

std::string status_json(std::string_view status) {
  return JsonObject().add("status", status).str();
}

void post_success(const SharedExchange& exchange, bool is_streamed) {
  if (!is_streamed) return post_response(exchange, 200, status_json("success"));
  post_line(exchange, status_json("success"));
  exchange->post([exchange] { exchange->end(); });
}

Result<std::string> required_model(const Fields& body) {
  std::string name = model_of(body);
  GANGLION_TRY(body.status());
  if (name.empty()) return invalid("model is required");
  GANGLION_TRY(models::OllamaName::parse(name).status());
  return name;
}

std::function<void(const models::PullStep&)> reporter_for(const SharedExchange& exchange) {
  return
      [exchange, last = std::string(), since = Stopwatch()](const models::PullStep& step) mutable {
        if (step.status == last && step.completed < step.total &&
            since.seconds() < kSecondsBetweenReports)
          return;
        last = step.status;
        since = {};
        post_line(exchange, JsonObject()
                                .add("status", step.status)
                                .add_if_any("digest", step.digest)
                                .add_if_any("total", step.total)
                                .add_if_any("completed", step.completed)
                                .str());
      };
}

Status pull(Api& api, const Call& call) {
  const SharedExchange& exchange = call.exchange;
  const bool is_streamed = call.body.flag("stream").value_or(true);
  models::Registry registry{api.registry_mirror, call.body.flag("insecure").value_or(false)};
  GANGLION_ASSIGN(const std::string name, required_model(call.body));
  registry.is_cancelled = [&api, exchange] { return exchange->is_abandoned() || api.is_stopping; };
  if (is_streamed) registry.report = reporter_for(exchange);
  api.offload(api.changes, exchange, [&api, exchange, registry, name, is_streamed]() -> Status {
    GANGLION_TRY(api.catalog.pull(registry, name));
    post_success(exchange, is_streamed);
    return {};
  });
  return {};
}

// `files` and `adapters` map file names to digests.
Result<std::string> only_blob(const Fields& body, std::string_view key) {
  const Fields files = body.object(key);
  const std::vector<std::string> names = files.keys();
  if (names.empty()) return std::string();
  if (names.size() > 1 || names.front().ends_with(".safetensors"))
    return invalid("{} must be one GGUF file; `ganglion import` converts a safetensors folder",
                   key);
  return models::digits_of_digest(files.text(names.front()));
}

Status create(Api& api, const Call& call) {
  const Fields& body = call.body;
  if (!body.text("quantize").empty() || !body.text("quantization").empty())
    return invalid("quantizing is not supported here; use `ganglion quantize`");
  models::CreateRequest request{.from = body.text("from"),
                                .go_template = body.text("template"),
                                .system = body.text("system"),
                                .parameters = body.json("parameters"),
                                .messages = messages_of(body),
                                .licenses = body.texts("license")};
  GANGLION_ASSIGN(request.weights, only_blob(body, "files"));
  GANGLION_ASSIGN(request.adapter, only_blob(body, "adapters"));
  Sampling checked;
  read_options(body.object("parameters"), checked);
  const bool is_streamed = body.flag("stream").value_or(true);
  GANGLION_ASSIGN(request.name, required_model(body));
  api.offload(api.changes, call.exchange,
              [&api, exchange = call.exchange, request, is_streamed]() -> Status {
                GANGLION_TRY(api.catalog.create(request));
                if (is_streamed) post_line(exchange, status_json("writing manifest"));
                post_success(exchange, is_streamed);
                return {};
              });
  return {};
}

Status change(Api& api, const Call& call, std::function<Status()> work) {
  GANGLION_TRY(call.body.status());
  api.offload(api.changes, call.exchange,
              [exchange = call.exchange, work = std::move(work)]() -> Status {
                GANGLION_TRY(work());
                post_response(exchange, 200, "");
                return {};
              });
  return {};
}

Status copy(Api& api, const Call& call) {
  return change(
      api, call,
      [&api, source = call.body.text("source"), destination = call.body.text("destination")] {
        return api.catalog.copy(source, destination);
      });
}

Status remove(Api& api, const Call& call) {
  GANGLION_ASSIGN(const std::string name, required_model(call.body));
  return change(api, call, [&api, name] { return api.catalog.remove(name); });
}

Status has_blob(Api& api, const Call& call) {
  GANGLION_ASSIGN(const std::string sha256, models::digits_of_digest(call.argument));
  if (!api.catalog.layers().blob_size(sha256))
    return failure(Code::kNotFound, "blob sha256:{} not found", sha256);
  call.exchange->respond(200, "", "");
  return {};
}

Status upload_blob(Api& api, const Call& call) {
  const SharedExchange& exchange = call.exchange;
  const models::LayerStore& store = api.catalog.layers();
  GANGLION_ASSIGN(const std::string sha256, models::digits_of_digest(call.argument));
  const auto refuse_size = [&api, exchange] {
    send_error(*exchange, 413,
               fmt::format("the blob is over {} bytes; see server.max_upload", api.max_upload));
  };
  if (exchange->head().body_bytes > api.max_upload) {
    refuse_size();
    return {};
  }
  // A blob that is here already is still read, since clients send it without looking for a reply.
  std::shared_ptr<AtomicFile> blob;
  if (!store.blob_size(sha256)) {
    GANGLION_ASSIGN(AtomicFile file, store.start_blob(sha256));
    GANGLION_TRY(models::check_disk_space(store.root(), exchange->head().body_bytes.value_or(0)));
    blob = std::make_shared<AtomicFile>(std::move(file));
  }
  const auto on_piece = [&api, exchange, blob, refuse_size,
                         count = std::make_shared<uint64_t>()](std::string_view piece) {
    *count += piece.size();
    if (*count > api.max_upload) return refuse_size();
    if (const Status status = blob ? blob->write(models::as_byte_span(piece)) : Status();
        !status.ok())
      send_error(*exchange, status);
  };
  exchange->read_body(on_piece, [&api, exchange, blob, sha256] {
    if (!blob) return exchange->respond(200, "", "");
    api.offload(api.changes, exchange, [exchange, blob, sha256]() -> Status {
      AtomicFile file = std::move(*blob);  // So that it is let go before the client hears.
      GANGLION_TRY(models::LayerStore::finish_blob(file, sha256));
      post_response(exchange, 201, "");
      return {};
    });
  });
  return {};
}

}  // namespace

std::vector<Route> ollama_store_routes(Api& api) {
  Route upload = route(api, "POST", "/api/blobs/{digest}", kModels, upload_blob);
  upload.body = Route::Body::kStreamed;
  return {route(api, "POST", "/api/pull", kModels, pull),
          route(api, "POST", "/api/create", kModels, create),
          route(api, "POST", "/api/copy", kModels, copy),
          route(api, "DELETE", "/api/delete", kModels, remove),
          route(api, "HEAD", "/api/blobs/{digest}", kModels, has_blob),
          upload};
}

}  // namespace ganglion::serve
