#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace ganglion::models {

struct HttpRequest {
  std::string url;
  std::string bearer_token;  // Not sent on to another host or port after a redirect.
  std::string json_body;     // Makes the request a POST.
  uint64_t from_byte = 0;
  bool direct = false;  // Ignore the proxy variables.
  int stall_seconds = 60;
  std::string accept;                  // A media type.
  std::function<bool()> is_cancelled;  // Asked at least once a second.
};

// Gets the body of a successful reply in pieces, each with its offset in the whole resource. A
// server that ignores `from_byte` starts again at 0.
using BodySink = std::function<Status(uint64_t offset, std::string_view bytes)>;

// Follows up to 8 redirects, never from HTTPS to HTTP, and honours the usual proxy and CA
// variables. Fails with kNetwork if trying again might help, kNotFound for 404, kInvalid for any
// other refusal, or whatever the sink failed with.
Status http_stream(const HttpRequest& request, const BodySink& sink);

// The whole body, which may be at most 16 MB.
Result<std::string> http_fetch(const HttpRequest& request);

}  // namespace ganglion::models
