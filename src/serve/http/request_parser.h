#pragma once

#include "serve/http/exchange.h"

namespace ganglion::serve {

// Reads one HTTP/1 request from bytes that arrive in any pieces.
class RequestParser {
 public:
  static constexpr size_t kMaxHeadBytes = 16 << 10;

  RequestParser();
  ~RequestParser();

  // Takes what it can from the front of `input`, and returns the bytes of the body among that. A
  // call that finishes the head goes no further. Too long a head fails with Code::kUnsupported.
  Result<std::string> take(std::string& input);

  bool has_head() const;
  bool is_done() const;
  // These three once it has the head.
  HttpHead head() const;
  bool keeps_alive() const;
  bool takes_chunks() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// "Not Found" for 404.
std::string reason_phrase(int status);

}  // namespace ganglion::serve
