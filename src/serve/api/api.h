#pragma once

#include <atomic>

#include "serve/http/chores.h"
#include "serve/http/router.h"
#include "serve/schedule/lru_cache.h"
#include "serve/schedule/scheduler.h"

namespace ganglion::serve {

// What the routes work with.
struct Api {
  Scheduler& scheduler;
  const models::Catalog& catalog;
  std::string registry_mirror;
  uint64_t max_upload;

  std::atomic<bool> is_stopping{false};
  LruCache<const models::ModelDetails> details{"details", 1 << 20};  // By the weights' stamp.
  Chores lookups{1};
  Chores changes{4};  // To the store. A pull can take hours, so these never hold up a lookup.

  // Runs `work` on one of those threads, and sends any failure as the response.
  void offload(Chores& chores, const SharedExchange& exchange, std::function<Status()> work);
  // Reads the weights' header if it must, so it is for one of those threads.
  models::ModelDetails details_of(const models::ModelCard& card);
};

// These two may be called from any thread.
void post_response(const SharedExchange& exchange, int status, std::string json);
void post_line(const SharedExchange& exchange, std::string json);

// One file each. `api` must outlive the routes.
std::vector<Route> ollama_inference_routes(Api& api);
std::vector<Route> ollama_listing_routes(Api& api);
std::vector<Route> ollama_store_routes(Api& api);
std::vector<Route> openai_routes(Api& api);
std::vector<Route> operation_routes(Api& api);

// A route whose handler is a plain function.
Route route(Api& api, std::string method, std::string path, Permissions needs,
            Status (*handle)(Api&, const Call&));

}  // namespace ganglion::serve
