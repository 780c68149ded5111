#include "serve/datagram/client.h"

#include <unistd.h>

#include "base/random.h"
#include "datagram/echo_service.h"
#include "packets/lab.h"
#include "serve/datagram/front_end.h"
#include "support/helpers.h"

namespace ganglion::datagram {
namespace {

using test::fails_with;
using test::must;

// A loopback address that no other test has.
std::string own_address() { return nic::Address::v4(0x7f400000 + getpid()).to_string() + ":11435"; }

// Loses, repeats and delays datagrams.
class BadLink {
 public:
  using Deliver = std::function<void(const Peer&, Bytes)>;
  BadLink(uint64_t seed, Deliver deliver) : random_(seed), deliver_(std::move(deliver)) {}

  void operator()(const Peer& peer, Bytes datagram) {
    if (random_.chance(0.15)) return;
    const bool is_delayed = random_.chance(0.1);
    if (!is_delayed) deliver_(peer, datagram);
    if (is_delayed || random_.chance(0.1)) {
      const Buffer late = std::exchange(held_, Buffer(datagram.begin(), datagram.end()));
      if (!late.empty()) deliver_(peer, late);
    }
  }

 private:
  Random random_;
  Deliver deliver_;
  Buffer held_;
};

TEST(Client, GetsEachAnswerWholeAndRunOnceOverABadLink) {
  test::EchoService service;
  const auto socket = must(socket_transport({own_address()}));
  const BadLink out(1, [&](const Peer& peer, Bytes datagram) { socket->send(peer, datagram); });
  Responder responder({1}, service, 4, {out, [] {}}, serve::Clock::now());
  const BadLink in(2, [&](const Peer& peer, Bytes datagram) {
    responder.receive(peer, datagram, serve::Clock::now());
  });
  const auto loop = must(nic::PacketLoop::create({socket->work(in)}, {}));
  loop->start();

  Client client = must(Client::create(own_address(), {1}));
  Random random(3);
  for (const size_t size : {1, 2, 30, 500, 1146, 1147, 1148, 2297, 5000, 20'000, 65'529}) {
    std::string prompt(size, ' ');
    for (char& letter : prompt) letter = static_cast<char>(random.between('a', 'z'));
    std::string streamed;
    const Response response = must(
        client.ask({.raw_prompt = prompt, .streams = size % 2 == 1}, [&](std::string_view text) {
          streamed += text;
          return true;
        }));
    EXPECT_TRUE(response.text == prompt && streamed == prompt) << size;
    EXPECT_EQ(service.runs(prompt), 1) << size;
  }
}

class OverUdp : public ::testing::Test {
 protected:
  OverUdp() {
    settings_.listen = {own_address()};
    settings_.key_file = dir_.path() + "/key";
    must(create_key_file(settings_.key_file));
    restart();
  }
  void restart() {
    front_.reset();
    front_ = must(FrontEnd::open(settings_));
    must(front_->start(service_));
  }
  Client client() const {
    return must(Client::create(own_address(), must(load_key(settings_.key_file))));
  }

  test::TempDir dir_;
  PacketSettings settings_;
  test::EchoService service_;
  std::unique_ptr<FrontEnd> front_;
};

TEST_F(OverUdp, BusyComesBackWithATimeToWait) {
  const Response response = must(client().ask({.raw_prompt = "busy"}));
  EXPECT_EQ(response.outcome, Outcome::kBusy);
  EXPECT_EQ(response.reason, "full");
  EXPECT_EQ(response.retry_after_seconds, 1.5);
}

TEST_F(OverUdp, TextArrivesBeforeTheEndAndCanCancel) {
  Client asker = client();
  const auto result = asker.ask({.raw_prompt = "wait", .streams = true},
                                [](std::string_view text) { return text != "wait"; });
  EXPECT_TRUE(fails_with(result.status(), "cancelled"));
  EXPECT_TRUE(test::eventually([&] { return service_.cancelled() == 1; }));
  EXPECT_EQ(must(asker.ask({.raw_prompt = "again"})).text, "again");
}

TEST_F(OverUdp, ARequestIsNotRepeatedToARestartedServer) {
  Client asker = client();
  const auto result = asker.ask({.raw_prompt = "wait", .streams = true}, [&](std::string_view) {
    restart();
    return true;
  });
  EXPECT_TRUE(fails_with(result.status(), "may or may not have run"));
  EXPECT_EQ(service_.runs("wait"), 1);
  EXPECT_EQ(must(asker.ask({.raw_prompt = "after"})).text, "after");
}

TEST_F(OverUdp, SilenceIsExplained) {
  Client stranger = must(Client::create(own_address(), {9}, {0.1}));
  EXPECT_TRUE(fails_with(stranger.ask({.raw_prompt = "hi"}).status(), "another key"));
  EXPECT_EQ(service_.runs("hi"), 0);
  front_.reset();
  EXPECT_TRUE(fails_with(stranger.ask({.raw_prompt = "hi"}).status(), "nothing listens there"));
}

TEST_F(OverUdp, BadSettingsAreRefused) {
  EXPECT_EQ(must(FrontEnd::open({})), nullptr);
  EXPECT_TRUE(fails_with(FrontEnd::open(settings_).status(), "cannot listen"));
  for (const char* listen : {"0.0.0.0", "[::]:5", "224.0.0.1:5"}) {
    settings_.listen = {listen};
    EXPECT_TRUE(fails_with(FrontEnd::open(settings_).status(), "address of one host")) << listen;
  }
  settings_.listen = {"127.0.0.1:70000"};
  EXPECT_TRUE(fails_with(FrontEnd::open(settings_).status(), "1 to 65535"));
  settings_.listen.clear();
  EXPECT_TRUE(fails_with(FrontEnd::open(settings_).status(), "needs an address"));
  settings_.listen = {"127.0.0.1"};
  settings_.key_file.clear();
  EXPECT_TRUE(fails_with(FrontEnd::open(settings_).status(), "needs a key"));
}

}  // namespace
}  // namespace ganglion::datagram
