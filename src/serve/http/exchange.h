#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace ganglion::serve {

struct HttpHead {
  std::string method;
  std::string path;                                          // Without its query, and not decoded.
  std::vector<std::pair<std::string, std::string>> headers;  // The names are in lowercase.
  std::optional<uint64_t> body_bytes;                        // Empty if it comes in chunks.
  std::string peer;

  // Empty if there is none.
  std::string_view header(std::string_view name) const {
    for (const auto& [key, value] : headers) {
      if (key == name) return value;
    }
    return {};
  }
};

// One request and its response. The first three methods are thread-safe; the others are for the
// server's thread, and do nothing once the response has ended or the client has gone.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual const HttpHead& head() const = 0;
  // Runs `work` soon on the server's thread, in the order of the calls.
  virtual void post(std::function<void()> work) = 0;
  virtual bool is_abandoned() const = 0;

  // `on_piece` may respond, which stops the reading. Without this call the body is never read.
  virtual void read_body(std::function<void(std::string_view)> on_piece,
                         std::function<void()> on_end) = 0;
  // For when the client goes before the response has ended.
  virtual void on_abandoned(std::function<void()> action) = 0;

  virtual void add_header(std::string_view name, std::string_view value) = 0;
  virtual void respond(int status, std::string_view type, std::string_view body) = 0;
  // Or, for status 200 and a body in pieces:
  virtual void write(std::string_view type, std::string_view piece) = 0;
  virtual void end() = 0;
  virtual bool is_streaming() const = 0;
};

using SharedExchange = std::shared_ptr<Exchange>;

}  // namespace ganglion::serve
