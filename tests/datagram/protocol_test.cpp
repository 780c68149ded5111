#include <sys/stat.h>

#include <set>

#include "base/random.h"
#include "datagram/echo_service.h"
#include "nic/packet/builder.h"
#include "serve/datagram/host.h"
#include "serve/datagram/responder.h"
#include "support/helpers.h"

namespace ganglion::datagram {
namespace {

using std::chrono::seconds;
using test::fails_with;
using test::must;
using Fate = Responder::Fate;

Buffer copy_of(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

std::string hex(Bytes bytes) {
  std::string text;
  for (const uint8_t byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

// The example in docs/packet-inference.md. Python's hmac and cryptography give the same bytes.
TEST(Packets, AreAsTheSpecificationShows) {
  Key key{};
  SessionId session{};
  for (size_t index = 0; index < key.size(); ++index) key[index] = index;
  session.fill(0xaa);
  Codec codec(key);
  EXPECT_EQ(hex(codec.sign(Type::kHello, session, SessionId{}).last(kTagSize)),
            "01af93640fbc405079226deee9270db0");
  Buffer body{0, 0, 0, 1, 0, 1};
  for (const uint8_t byte : must(encode(Question{.turns = {{Role::kUser, "Hi"}}})))
    body.push_back(byte);
  EXPECT_EQ(hex(codec.seal(codec.keys_of(session).client, {Type::kRequest, session, 1}, body)),
            "474e0105aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa0000000000000001"
            "eb17ba44ec48fec8107906137988ea6473efccab7400b09a850dc8");
}

TEST(Packets, TheReplayWindowAgreesWithASet) {
  Random random(1);
  ReplayWindow window;
  std::set<uint64_t> seen{0};
  for (int round = 0; round < 20'000; ++round) {
    const uint64_t newest = *seen.rbegin();
    const uint64_t ahead = newest + random.below(random.chance(0.05) ? 200 : 40);
    const uint64_t number = ahead - std::min<uint64_t>(ahead, random.below(100));
    ASSERT_EQ(window.accept(number), number + 64 > newest && seen.insert(number).second);
  }
}

TEST(Keys, ComeFromAFileThatIsPrivateAndNeverReplaced) {
  const test::TempDir dir;
  const std::string path = dir.path() + "/key";
  must(create_key_file(path));
  struct stat status {};
  ASSERT_EQ(stat(path.c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0600U);
  const Key key = must(load_key(path));
  EXPECT_TRUE(fails_with(create_key_file(path), "exists"));
  EXPECT_EQ(must(load_key(dir.write("windows", "\xef\xbb\xbf" + hex(key) + "\r\n"))), key);
  EXPECT_TRUE(fails_with(load_key(dir.write("blank", "\n")).status(), "blank is empty"));
  for (const std::string& bad :
       {std::string("hunter2"), hex(key).substr(2), hex(key) + "00", "zz" + hex(key).substr(2)}) {
    EXPECT_TRUE(fails_with(load_key(dir.write("bad", bad)).status(), "64 hexadecimal digits"));
  }
}

TEST(Messages, SurviveTheRoundTripAndAnyDamage) {
  const Question question{"m",
                          {{Role::kSystem, "a"}, {Role::kUser, ""}, {Role::kAssistant, "c"}},
                          "",
                          {"yes", "no"},
                          "{}",
                          {"\n"},
                          12,
                          0.7,
                          123456789012345,
                          2.5,
                          true,
                          true};
  const Buffer bytes = must(encode(question));
  EXPECT_TRUE(must(decode_question(bytes)) == question);
  const Response response{Outcome::kBusy, "why", std::string(70'000, 'x'), {0.25, 0.75}, 3, 4, 1.5,
                          true,           true};
  const Buffer stream = encode(response);

  Random random(2);
  ResponseReader reader;
  std::string text;
  for (Bytes rest = stream; !rest.empty();) {
    EXPECT_FALSE(reader.is_whole());
    const size_t size = std::min<size_t>(rest.size(), random.between(1, 999));
    text += must(reader.add(rest.first(size)));
    rest = rest.subspan(size);
  }
  EXPECT_TRUE(reader.is_whole() && reader.response() == response && text == response.text);

  for (int round = 0; round < 5000; ++round) {
    Buffer damaged(bytes.begin(), bytes.begin() + random.between(1, bytes.size()));
    damaged[random.below(damaged.size())] = random.below(256);
    if (const auto decoded = decode_question(damaged); decoded.ok()) {
      ASSERT_TRUE(must(decode_question(must(encode(*decoded)))) == *decoded);
    }
  }
  EXPECT_TRUE(
      fails_with(encode(Question{.raw_prompt = std::string(65533, 'x')}).status(), "limit"));
  EXPECT_TRUE(fails_with(decode_question({}).status(), "either turns or a raw prompt"));
  EXPECT_TRUE(fails_with(decode_question(Buffer{10, 0, 3, 'n', 'a', 'n'}).status(), "temperature"));
}

// Plays the client by hand, with a clock of its own.
class Server : public ::testing::Test {
 protected:
  Server() { restart(); }

  void restart() {
    const auto keep = [this](const Peer&, Bytes datagram) {
      replies_.push_back(copy_of(datagram));
    };
    responder_.emplace(key_, service_, 2, Responder::Hooks{keep, [] {}}, now_);
  }
  Fate deliver(Bytes datagram, uint16_t from = 1) {
    replies_.clear();
    return responder_->receive({{nic::Address::v4(0x0a000002), from}}, datagram, now_);
  }
  SessionId open_session() {
    EXPECT_EQ(deliver(codec_.sign(Type::kHello, {}, SessionId{})), Fate::kHello);
    return read_header(replies_.at(0))->session;
  }
  Buffer packet(const SessionId& session, Type type, uint32_t id, const Buffer& rest) {
    Buffer body;
    put_number(body, id, 4);
    body.insert(body.end(), rest.begin(), rest.end());
    return copy_of(codec_.seal(codec_.keys_of(session).client, {type, session, ++number_}, body));
  }
  Buffer request(const SessionId& session, uint32_t id, const std::string& prompt) {
    Buffer rest = must(encode(Question{.raw_prompt = prompt}));
    rest.insert(rest.begin(), {0, 1});
    return packet(session, Type::kRequest, id, rest);
  }
  Response ask_again(const SessionId& session, uint32_t id) {
    deliver(packet(session, Type::kAcknowledge, id, {0, 0, 0, 0, 1}));
    ResponseReader reader;
    const Bytes body = codec_.open(codec_.keys_of(session).server, replies_.at(0)).value();
    must(reader.add(body.subspan(kAnswerFields)));
    EXPECT_TRUE(reader.is_whole());
    return reader.response();
  }
  size_t reply_bytes() const {
    size_t bytes = 0;
    for (const Buffer& reply : replies_) bytes += reply.size();
    return bytes;
  }

  Key key_{7};
  Codec codec_{key_};
  test::EchoService service_;
  Responder::Time now_;
  std::vector<Buffer> replies_;
  std::optional<Responder> responder_;
  uint64_t number_ = 0;
};

TEST_F(Server, ARetryGetsTheSameAnswerWithoutASecondRun) {
  const SessionId session = open_session();
  deliver(request(session, 1, "once"));
  deliver(request(session, 1, "once"));
  EXPECT_EQ(ask_again(session, 1).text, "once");
  deliver(request(session, 2, "next"));
  EXPECT_EQ(deliver(request(session, 1, "once")), Fate::kReplayed);
  EXPECT_EQ(service_.runs("once"), 1);
  EXPECT_EQ(service_.runs("next"), 1);
}

TEST_F(Server, AReplayNeverRunsEvenAfterAnEvictionOrARestart) {
  const Buffer recorded = request(open_session(), 1, "once");
  EXPECT_EQ(deliver(recorded, 2), Fate::kUnknownSession);
  EXPECT_EQ(service_.runs("once"), 0);
  EXPECT_EQ(deliver(recorded), Fate::kAccepted);
  EXPECT_EQ(deliver(recorded), Fate::kReplayed);
  EXPECT_EQ(reply_bytes(), 0U);
  EXPECT_EQ(deliver(recorded, 2), Fate::kWrongAddress);
  EXPECT_EQ(reply_bytes(), 0U);

  deliver(request(open_session(), 1, "second"));
  const Buffer third = request(open_session(), 1, "third");
  EXPECT_EQ(deliver(third), Fate::kNoRoom);
  EXPECT_EQ(read_header(replies_.at(0))->type, Type::kFull);
  now_ += seconds(11);
  EXPECT_EQ(deliver(third), Fate::kAccepted);
  EXPECT_EQ(deliver(recorded), Fate::kUnknownSession);
  EXPECT_EQ(read_header(replies_.at(0))->type, Type::kReset);

  restart();
  open_session();
  EXPECT_EQ(deliver(recorded), Fate::kUnknownSession);
  EXPECT_EQ(service_.runs("once"), 1);

  const Buffer held_back = request(open_session(), 1, "late");
  now_ += seconds(61);
  EXPECT_EQ(deliver(held_back), Fate::kUnknownSession);
}

TEST_F(Server, NoChangedBitRunsAndNoStrangerGetsMoreThanItSent) {
  const Buffer hello = copy_of(codec_.sign(Type::kHello, {}, SessionId{}));
  const SessionId session = open_session();
  EXPECT_EQ(reply_bytes(), hello.size());
  for (const Buffer& genuine : {hello, request(session, 1, "secret")}) {
    for (size_t bit = 0; bit < genuine.size() * 8; ++bit) {
      Buffer forged = genuine;
      forged[bit / 8] ^= 1 << bit % 8;
      EXPECT_GT(deliver(forged), Fate::kHello);
      EXPECT_LE(reply_bytes(), 4U);
      EXPECT_GT(deliver(Bytes(genuine).first(bit / 8)), Fate::kHello);
      EXPECT_EQ(reply_bytes(), 0U);
    }
  }
  EXPECT_EQ(service_.runs("secret"), 0);

  EXPECT_EQ(deliver(Codec(Key{8}).sign(Type::kHello, {}, SessionId{})), Fate::kForged);
  EXPECT_EQ(deliver(codec_.sign(Type::kHello, {})), Fate::kMalformed);
  EXPECT_EQ(reply_bytes(), 0U);
  const Buffer shortest =
      copy_of(codec_.seal(codec_.keys_of({}).client, {Type::kCancel, {}, 1}, {}));
  EXPECT_EQ(deliver(shortest), Fate::kUnknownSession);
  EXPECT_LE(reply_bytes(), shortest.size());
  EXPECT_EQ(deliver(Buffer{'G', 'N', 2, 1}), Fate::kOtherVersion);
  EXPECT_EQ(replies_.at(0), other_version_notice());
  deliver(Buffer{'G', 'N', 2, 0});
  EXPECT_EQ(reply_bytes(), 0U);
}

TEST_F(Server, StopsWorkThatNobodyWaitsFor) {
  const SessionId session = open_session();
  deliver(request(session, 1, "wait"));
  deliver(packet(session, Type::kCancel, 1, {}));
  EXPECT_EQ(service_.cancelled(), 1);
  // A cancellation that overtakes its request.
  deliver(packet(session, Type::kCancel, 2, {}));
  deliver(request(session, 2, "overtaken"));
  EXPECT_EQ(service_.runs("overtaken"), 0);

  deliver(request(session, 3, "wait"));
  deliver(request(session, 4, "wait"));
  EXPECT_EQ(service_.cancelled(), 2);
  responder_->tend(now_ += seconds(9));
  EXPECT_EQ(service_.cancelled(), 2);
  responder_->tend(now_ += seconds(2));
  EXPECT_EQ(service_.cancelled(), 3);
  EXPECT_EQ(ask_again(session, 4).outcome, Outcome::kExpired);
  deliver(request(session, 5, "wait"));
  responder_.reset();
  EXPECT_EQ(service_.cancelled(), 4);
}

TEST_F(Server, NamesWhatIsWrongWithARequest) {
  const SessionId session = open_session();
  deliver(packet(session, Type::kRequest, 1, {0, 1, 63, 0, 0}));
  EXPECT_EQ(ask_again(session, 1).reason, "this server does not know records of kind 63");
  for (const Buffer& fields : {Buffer{}, Buffer{1, 1}, Buffer{0, 2, 9}, Buffer{63, 64}}) {
    EXPECT_EQ(deliver(packet(session, Type::kRequest, 2, fields)), Fate::kMalformed);
  }
  EXPECT_EQ(deliver(packet(session, Type::kAcknowledge, 2, {0, 0, 0, 1, 1})), Fate::kMalformed);
}

TEST(HostStack, AnswersOnlyForItselfOnTheSameVlanAndNeverWithMore) {
  const nic::Address own = nic::Address::v4(0x0a000001);
  Host host({2, 0, 0, 0, 0, 1}, {{own, 99}});
  nic::Packet udp{.source = own.plus(1),
                  .destination = own,
                  .framing = {.vlans = {5}, .vlan_count = 1},
                  .payload_length = 2,
                  .source_port = 7,
                  .destination_port = 99,
                  .source_mac = {2, 0, 0, 0, 0, 9},
                  .protocol = nic::protocol::kUdp,
                  .ttl = 64};
  nic::Packet arp = udp;
  arp.is_arp = arp.to_group_mac = true;
  arp.type = 1;
  const Buffer payload{1, 2};
  const Buffer question = build_frame(udp, payload).bytes;
  const Host::Datagram datagram = host.receive({question}).value();
  EXPECT_EQ(copy_of(datagram.payload), payload);
  host.send(datagram.peer, payload);
  EXPECT_EQ(hex(host.take_frames()[0].bytes.first(18)), "020000000009020000000001810000050800");

  for (const auto change : {+[](nic::Packet& p) { p.destination_port = 98; },
                            +[](nic::Packet& p) { p.destination = p.destination.plus(2); },
                            +[](nic::Packet& p) { p.source = p.destination; },
                            +[](nic::Packet& p) { p.source = nic::Address::v4(0xe0000001); },
                            +[](nic::Packet& p) { p.fragment = nic::Fragment::kFirst; },
                            +[](nic::Packet& p) { p.to_group_mac = true; }}) {
    nic::Packet other = udp;
    change(other);
    EXPECT_FALSE(host.receive({build_frame(other, payload).bytes}));
  }

  arp.protocol = 0;
  arp.payload_length = 0;
  const std::array genuine{question, build_frame(arp).bytes};
  Random random(3);
  size_t replies = 0;
  for (int round = 0; round < 20'000; ++round) {
    Buffer frame = genuine[round % 2];
    frame[random.below(frame.size())] = random.below(256);
    if (random.chance(0.3)) frame.resize(random.below(frame.size()));
    if (const auto found = host.receive({frame})) host.send(found->peer, found->payload);
    for (const nic::Frame& reply : host.take_frames()) {
      ASSERT_LE(reply.bytes.size(), frame.size());
      ++replies;
    }
  }
  EXPECT_GT(replies, 1000U);
}

}  // namespace
}  // namespace ganglion::datagram
