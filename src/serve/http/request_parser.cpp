#include "serve/http/request_parser.h"

#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>

#include "base/text.h"

namespace ganglion::serve {

namespace http = boost::beast::http;

struct RequestParser::State : http::request_parser<http::buffer_body> {};

RequestParser::RequestParser() : state_(std::make_unique<State>()) {
  state_->header_limit(kMaxHeadBytes);
  state_->body_limit(UINT64_MAX);  // Each route has its own.
}

RequestParser::~RequestParser() = default;

Result<std::string> RequestParser::take(std::string& input) {
  const bool had_head = has_head();
  std::string body(had_head ? input.size() : 0, '\0');
  auto& room = state_->get().body();
  room.data = body.data();
  room.size = body.size();
  size_t taken = 0;
  boost::beast::error_code error;
  while (!error && taken < input.size() && !is_done() && has_head() == had_head)
    taken +=
        state_->put(boost::asio::const_buffer(input.data() + taken, input.size() - taken), error);
  input.erase(0, taken);
  // Beast's limit does not cover a chunk's header or the trailer.
  if (error == http::error::header_limit ||
      (error == http::error::need_more && input.size() > kMaxHeadBytes))
    return failure(Code::kUnsupported, "the headers are over {} bytes", kMaxHeadBytes);
  if (error && error != http::error::need_more)
    return invalid("this is not HTTP: {}", error.message());
  if (has_head() && !had_head) {
    // Two readers could disagree about where such a request ends, or whom it is for.
    const auto& head = state_->get();
    if (head.count(http::field::transfer_encoding) > (state_->chunked() ? 1 : 0) ||
        head.count(http::field::host) > 1)
      return invalid("the request's length or host is ambiguous");
  }
  body.resize(body.size() - room.size);
  return body;
}

bool RequestParser::has_head() const { return state_->is_header_done(); }
bool RequestParser::is_done() const { return state_->is_done(); }
bool RequestParser::keeps_alive() const { return state_->keep_alive(); }
bool RequestParser::takes_chunks() const { return state_->get().version() >= 11; }

HttpHead RequestParser::head() const {
  const auto& request = state_->get();
  const std::string target(request.target());
  HttpHead head{std::string(request.method_string()), target.substr(0, target.find('?'))};
  for (const auto& field : request)
    head.headers.emplace_back(ascii_lowercase(std::string(field.name_string())),
                              std::string(field.value()));
  if (!state_->chunked()) head.body_bytes = state_->content_length().value_or(0);
  return head;
}

std::string reason_phrase(int status) {
  return std::string(http::obsolete_reason(static_cast<http::status>(status)));
}

}  // namespace ganglion::serve
