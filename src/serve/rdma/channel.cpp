#include "serve/rdma/channel.h"

namespace ganglion::rdma {

using datagram::Buffer;

Status Channel::greet(const remote::Patience& patience) {
  datagram::SessionId nonce{};
  datagram::fill_randomly(nonce);
  if (end_ == End::kClient) GANGLION_TRY(pipe_->send(nonce, patience));
  GANGLION_ASSIGN(Buffer both, pipe_->receive(patience));
  if (both.size() != nonce.size()) return failure(Code::kMismatch, "the peer is no Ganglion");
  if (end_ == End::kServer) GANGLION_TRY(pipe_->send(nonce, patience));
  both.insert(end_ == End::kClient ? both.begin() : both.end(), nonce.begin(), nonce.end());
  const datagram::Key hash = datagram::keyed_hash(key_, "ganglion 1 rdma", both);
  std::copy_n(hash.begin(), session_.size(), session_.begin());
  keys_ = codec_.keys_of(session_);
  return {};
}

Status Channel::send(std::string_view text, const remote::Patience& patience) {
  const bool is_client = end_ == End::kClient;
  const auto type = is_client ? datagram::Type::kRequest : datagram::Type::kAnswer;
  const nic::Bytes bytes(reinterpret_cast<const uint8_t*>(text.data()), text.size());
  Buffer message;
  for (size_t at = 0; at < bytes.size(); at += datagram::kMaxBody) {
    const nic::Bytes sealed =
        codec_.seal(is_client ? keys_.client : keys_.server, {type, session_, ++sent_},
                    bytes.subspan(at, std::min(datagram::kMaxBody, bytes.size() - at)));
    message.insert(message.end(), sealed.begin(), sealed.end());
  }
  return pipe_->send(message, patience);
}

Result<std::string> Channel::receive(const remote::Patience& patience) {
  GANGLION_ASSIGN(const Buffer message, pipe_->receive(patience));
  std::string text;
  for (size_t at = 0; at == 0 || at < message.size(); at += datagram::kMaxDatagram) {
    const nic::Bytes packet =
        nic::Bytes(message).subspan(at, std::min(datagram::kMaxDatagram, message.size() - at));
    const auto header = datagram::read_header(packet);
    const auto body = header && header->number == ++received_
                          ? codec_.open(end_ == End::kClient ? keys_.server : keys_.client, packet)
                          : std::nullopt;
    if (!body) return failure(Code::kMismatch, "the peer has another key");
    text.append(body->begin(), body->end());
  }
  return text;
}

}  // namespace ganglion::rdma
