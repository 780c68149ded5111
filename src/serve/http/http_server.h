#pragma once

#include "serve/http/exchange.h"
#include "serve/http/settings.h"

namespace ganglion::serve {

// Both run on the server's thread, and must not block it.
struct HttpHandler {
  std::function<void(const SharedExchange&)> on_request;  // Once the head has arrived.
  // Responds to a request that the server itself turns down. Its head may be empty.
  std::function<void(Exchange&, int status, const std::string& why)> refuse;
};

// HTTP/1.1, plain or over TLS, on one thread.
class HttpServer {
 public:
  static Result<std::unique_ptr<HttpServer>> start(const ServerSettings& settings,
                                                   HttpHandler handler);
  // Gives responses that have ended a second to leave, and abandons the rest.
  virtual ~HttpServer() = default;

  // "http://127.0.0.1:11434"
  virtual const std::string& url() const = 0;
};

}  // namespace ganglion::serve
