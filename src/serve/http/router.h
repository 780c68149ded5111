#pragma once

#include "base/units.h"
#include "serve/http/access.h"
#include "serve/http/fields.h"

namespace ganglion::serve {

constexpr std::string_view kJson = "application/json; charset=utf-8";
constexpr std::string_view kJsonLines = "application/x-ndjson";
constexpr std::string_view kEvents = "text/event-stream";
constexpr std::string_view kPlainText = "text/plain; charset=utf-8";

struct Call {
  SharedExchange exchange;
  Permissions permissions = 0;
  std::string argument;  // What stood for the {...} of the route's path, decoded.
  Fields body;
};

struct Route {
  enum class Body : uint8_t { kNone, kParsed, kStreamed };  // The handler reads the last itself.

  std::string method;  // GET serves HEAD too.
  std::string path;    // May end in "{name}", which matches anything.
  Permissions needs;   // Any one of them will do. With none, the route is open.
  Body body;
  // Runs on the server's thread, and responds then or later. A failure becomes the response.
  std::function<Status(const Call&)> handle;
};

int http_status_of(const Status& status);
// In OpenAI's form under /v1, and otherwise in Ollama's. A stream gets it as its last record.
void send_error(Exchange& exchange, int status, const std::string& message,
                Seconds retry_after = Seconds(1));
inline void send_error(Exchange& exchange, const Status& status) {
  send_error(exchange, http_status_of(status), status.message());
}

// Checks who is calling, reads the body, and hands over to a route.
class Router {
 public:
  static constexpr size_t kMaxBufferedBytes = 128 << 20;  // Of all bodies that are still arriving.

  Router(std::vector<Route> routes, Access access, uint64_t max_body)
      : routes_(std::move(routes)), access_(std::move(access)), max_body_(max_body) {}

  void handle(const SharedExchange& exchange);
  const std::vector<Route>& routes() const { return routes_; }

 private:
  const Route* choose(Exchange& exchange, std::string& argument) const;
  void read_json(const Route& route, Call call);

  std::vector<Route> routes_;
  Access access_;
  uint64_t max_body_;
  size_t buffered_bytes_ = 0;
};

}  // namespace ganglion::serve
