#include "serve/api/api.h"

namespace ganglion::serve {

void Api::offload(Chores& chores, const SharedExchange& exchange, std::function<Status()> work) {
  const bool is_added = chores.add([exchange, work = std::move(work)] {
    if (exchange->is_abandoned()) return;
    if (Status status = work(); !status.ok())
      exchange->post([exchange, status = std::move(status)] { send_error(*exchange, status); });
  });
  if (!is_added)
    send_error(*exchange, 503, "server busy, please try again: the store has too much to do");
}

models::ModelDetails Api::details_of(const models::ModelCard& card) {
  if (card.details) return *card.details;
  if (const auto known = details.find(card.weights_stamp)) return *known;
  const auto read = models::ModelDetails::of_file(card.weights_path);
  if (!read.ok()) return {};
  details.put(card.weights_stamp, std::make_shared<const models::ModelDetails>(*read),
              sizeof *read + read->family.size());
  return *read;
}

void post_response(const SharedExchange& exchange, int status, std::string json) {
  exchange->post([exchange, status, json = std::move(json)] {
    exchange->respond(status, json.empty() ? "" : kJson, json);
  });
}

void post_line(const SharedExchange& exchange, std::string json) {
  exchange->post([exchange, json = std::move(json)] { exchange->write(kJsonLines, json + "\n"); });
}

Route route(Api& api, std::string method, std::string path, Permissions needs,
            Status (*handle)(Api&, const Call&)) {
  const bool has_body = method == "POST" || method == "DELETE";
  return {std::move(method), std::move(path), needs,
          has_body ? Route::Body::kParsed : Route::Body::kNone,
          [&api, handle](const Call& call) { return handle(api, call); }};
}

}  // namespace ganglion::serve
