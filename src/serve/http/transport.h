#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "serve/http/settings.h"

namespace ganglion::serve {

// A connection's bytes, after any TLS. It may have one read and one write under way.
class Stream {
 public:
  // Gets how many bytes moved, or 0 for the end or an error. It must keep the stream and the buffer
  // alive.
  using Done = std::function<void(size_t)>;

  virtual ~Stream() = default;
  virtual void read(std::span<char> buffer, Done done) = 0;
  virtual void write(std::string_view bytes, Done done) = 0;  // Perhaps only some of them.
  virtual void finish_writing() = 0;
  virtual void close() = 0;
  virtual std::string peer() const = 0;
};

// A listening socket and its event loop. All but post() is for the loop's thread.
class Transport {
 public:
  static Result<std::unique_ptr<Transport>> listen(const ServerSettings& settings);
  virtual ~Transport() = default;

  // Calls `on_tick` many times a second, and returns after it has returned false.
  virtual void run(std::function<void(std::unique_ptr<Stream>)> on_accept,
                   std::function<bool()> on_tick) = 0;
  virtual void post(std::function<void()> work) = 0;
  virtual const std::string& url() const = 0;
};

}  // namespace ganglion::serve
