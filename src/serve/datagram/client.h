#pragma once

#include <functional>
#include <memory>

#include "serve/datagram/protocol/message.h"

namespace ganglion::datagram {

struct ClientOptions {
  // A request fails when the server has been silent for this long. A slow answer is not silence.
  double silence_seconds = 10;
};

// Asks a Ganglion server over UDP, one question at a time. For several at once, use several
// clients. Link with the CMake target `ganglion_client`.
class Client {
 public:
  // Gets the text as it comes. Returns false to cancel.
  using TextCallback = std::function<bool(std::string_view)>;

  // `server` is HOST[:PORT]. Nothing is sent until the first question.
  static Result<Client> create(const std::string& server, const Key& key,
                               const ClientOptions& options = {});
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  ~Client();

  // Waits for the whole response, sending again what is lost. The server runs the question at most
  // once. A refusal is a Response. After a failure it is not known whether the question ran, and
  // the client can be used again.
  Result<Response> ask(const Question& question, const TextCallback& on_text = {});

 private:
  class Connection;
  explicit Client(std::unique_ptr<Connection> connection);

  std::unique_ptr<Connection> connection_;
};

}  // namespace ganglion::datagram
