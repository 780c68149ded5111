#include <cstdlib>

#include "serve/datagram/host.h"
#include "serve/datagram/responder.h"

namespace {

using namespace ganglion;
using namespace ganglion::datagram;

struct Refuser : serve::Service {
  serve::Job submit(serve::Request /*request*/, serve::Priority /*priority*/,
                    serve::Clock::time_point /*deadline*/, serve::Callbacks callbacks) override {
    callbacks.on_reply({serve::Ending::kBusy, invalid("busy")});
    return 1;
  }
  void cancel(serve::Job /*job*/) override {}
};

void as_frame(Bytes input) {
  Host host({2, 0, 0, 0, 0, 1}, {{nic::Address::v4(0x0a000001), 1}, {{0xfd00ULL << 48, 1}, 1}});
  host.receive({input, 0, static_cast<uint32_t>(input.size())});
  for (const nic::Frame& reply : host.take_frames()) {
    if (reply.bytes.size() > input.size()) std::abort();
  }
}

// As what a client that has the key sends: each packet is a type, a length and a body.
void as_session(Bytes input) {
  Refuser service;
  Codec codec({});
  Buffer reply;
  const auto keep = [&](const Peer&, Bytes sent) { reply.assign(sent.begin(), sent.end()); };
  Responder responder({}, service, 1, {keep, [] {}}, {});
  responder.receive({}, input, {});
  if (reply.size() > input.size()) std::abort();
  responder.receive({}, codec.sign(Type::kHello, {}, SessionId{}), {});
  const SessionId session = read_header(reply)->session;
  const Key key = codec.keys_of(session).client;
  for (uint64_t number = 1; input.size() >= 2; ++number) {
    const Bytes body = input.subspan(2, std::min<size_t>(input[1], input.size() - 2));
    responder.receive({}, codec.seal(key, {static_cast<Type>(input[0]), session, number}, body),
                      {});
    input = input.subspan(2 + body.size());
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const Bytes input(data, size);
  as_frame(input);
  as_session(input);
  (void)decode_question(input);
  (void)ResponseReader().add(input);
  return 0;
}
