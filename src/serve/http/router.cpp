#include "serve/http/router.h"

#include <bit>
#include <charconv>
#include <cmath>

#include "base/json_text.h"
#include "base/text.h"

namespace ganglion::serve {
namespace {

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view digits = text.substr(at + 1, 2);
    uint8_t byte = 0;
    const bool is_escape =
        text[at] == '%' && digits.size() == 2 &&
        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
    decoded += is_escape ? static_cast<char>(byte) : text[at];
    at += is_escape ? 2 : 0;
  }
  return decoded;
}

const char* openai_type_of(int status) {
  return status == 401   ? "authentication_error"
         : status == 403 ? "permission_error"
         : status == 404 ? "not_found_error"
         : status < 500  ? "invalid_request_error"
                         : "api_error";
}

void answer_preflight(Exchange& exchange) {
  exchange.add_header("Access-Control-Allow-Methods", "GET, POST, DELETE, HEAD, OPTIONS");
  exchange.add_header("Access-Control-Allow-Headers",
                      exchange.head().header("access-control-request-headers"));
  exchange.add_header("Access-Control-Max-Age", "43200");
  exchange.respond(204, "", "");
}

void refuse_permission(Exchange& exchange, const Access::Client& client, Permissions needs) {
  if (!client.has_token) exchange.add_header("WWW-Authenticate", "Bearer");
  send_error(exchange, client.has_token ? 403 : 401,
             fmt::format("this needs a token with the permission '{}'",
                         kPermissionNames[std::countr_zero(needs)]));
}

void run(const Route& route, const Call& call) {
  if (const Status status = route.handle(call); !status.ok()) send_error(*call.exchange, status);
}

}  // namespace

int http_status_of(const Status& status) {
  switch (status.code()) {
    case Code::kOk:
      return 200;
    case Code::kNotFound:
      return 404;
    case Code::kSystem:
    case Code::kNetwork:
      return 500;
    default:
      return 400;
  }
}

void send_error(Exchange& exchange, int status, const std::string& message, Seconds retry_after) {
  const bool is_openai = exchange.head().path.starts_with("/v1/");
  JsonObject error;
  if (is_openai) {
    error.add("error", JsonObject()
                           .add("message", message)
                           .add("type", openai_type_of(status))
                           .raw("param", "null")
                           .raw("code", "null"));
  } else {
    error.add("error", message);
  }
  if (exchange.is_streaming()) {
    exchange.write(
        "", is_openai ? "data: " + error.str() + "\n\ndata: [DONE]\n\n" : error.str() + "\n");
    return exchange.end();
  }
  if (status == 503)
    exchange.add_header("Retry-After", std::to_string(std::lround(std::ceil(retry_after.count()))));
  exchange.respond(status, kJson, error.str());
}

// Responds itself if there is no such route.
const Route* Router::choose(Exchange& exchange, std::string& argument) const {
  const HttpHead& head = exchange.head();
  std::vector<std::string> methods;
  for (const Route& route : routes_) {
    const size_t open = route.path.find('{');
    if (open == std::string::npos ? head.path != route.path
                                  : head.path.compare(0, open, route.path, 0, open) != 0)
      continue;
    if (route.method == head.method || (route.method == "GET" && head.method == "HEAD")) {
      if (open != std::string::npos)
        argument = percent_decoded(std::string_view(head.path).substr(open));
      return &route;
    }
    methods.push_back(route.method);
  }
  if (!methods.empty()) exchange.add_header("Allow", joined(methods, ", "));
  send_error(exchange, methods.empty() ? 404 : 405,
             methods.empty() ? "page not found" : "method not allowed");
  return nullptr;
}

void Router::handle(const SharedExchange& exchange) {
  const HttpHead& head = exchange->head();
  const Access::Client client = access_.identify(head);
  if (const Status status = access_.check_origin_and_host(head, client); !status.ok())
    return send_error(*exchange, 403, status.message());
  if (const std::string_view origin = head.header("origin"); !origin.empty()) {
    exchange->add_header("Access-Control-Allow-Origin", origin);
    exchange->add_header("Vary", "Origin");
    if (head.method == "OPTIONS") return answer_preflight(*exchange);
  }
  Call call{exchange, client.permissions};
  const Route* route = choose(*exchange, call.argument);
  if (route == nullptr) return;
  if (route->needs != 0 && (route->needs & client.permissions) == 0)
    return refuse_permission(*exchange, client, route->needs);
  route->body == Route::Body::kParsed ? read_json(*route, std::move(call)) : run(*route, call);
}

void Router::read_json(const Route& route, Call call) {
  struct Buffer {
    explicit Buffer(size_t& all) : total(all) {}
    ~Buffer() { total -= bytes.size(); }
    size_t& total;
    std::string bytes;
  };
  Exchange& exchange = *call.exchange;
  const auto refuse_size = [this, &exchange] {
    send_error(exchange, 413,
               fmt::format("the request is over {} bytes; see server.max_body", max_body_));
  };
  if (exchange.head().body_bytes > max_body_) return refuse_size();
  const auto buffer = std::make_shared<Buffer>(buffered_bytes_);
  exchange.read_body(
      [this, &exchange, buffer, refuse_size](std::string_view piece) {
        if (buffer->bytes.size() + piece.size() > max_body_) return refuse_size();
        if (buffered_bytes_ > kMaxBufferedBytes)
          return send_error(exchange, 503,
                            "server busy, please try again: too many requests are arriving");
        buffer->bytes += piece;
        buffered_bytes_ += piece.size();
      },
      [&route, call = std::move(call), buffer]() mutable {
        auto body = Fields::parse(buffer->bytes);
        if (!body.ok()) return send_error(*call.exchange, body.status());
        call.body = *std::move(body);
        run(route, call);
      });
}

}  // namespace ganglion::serve
