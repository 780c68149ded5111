#pragma once

#include "serve/datagram/protocol/packet.h"
#include "serve/rdma/fabric.h"

namespace ganglion::rdma {

// Encrypted texts over a pipe. Each end first sends 16 random bytes, which name the session. A
// message is then a run of the datagram protocol's packets, numbered without a gap.
class Channel {
 public:
  enum class End : uint8_t { kClient, kServer };

  Channel(std::unique_ptr<Pipe> pipe, const datagram::Key& key, End end)
      : pipe_(std::move(pipe)), key_(key), codec_(key), end_(end) {}

  Status greet(const remote::Patience& patience);
  Status send(std::string_view text, const remote::Patience& patience);
  // Fails with kMismatch on what was not sealed with the key, for this place in this session.
  Result<std::string> receive(const remote::Patience& patience);

 private:
  std::unique_ptr<Pipe> pipe_;
  datagram::Key key_;
  datagram::Codec codec_;
  End end_;
  datagram::SessionId session_{};
  datagram::SessionKeys keys_{};
  uint64_t sent_ = 0;
  uint64_t received_ = 0;
};

}  // namespace ganglion::rdma
