// Real TCP clients in one namespace, and a server behind a challenge in another.

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sched.h>

#include "base/process.h"
#include "packets/lab.h"
#include "rules/bridge_lab.h"
#include "rules/enforce/printed.h"
#include "rules/filter_parser.h"
#include "support/helpers.h"

namespace ganglion::rules {
namespace {

// The back end; the IP version; and whether the server is behind a router.
using Setting = std::tuple<std::string, std::string, bool>;

class Challenge : public test::Lab, public ::testing::WithParamInterface<Setting> {
 protected:
  void SetUp() override {
    Lab::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    clients_ = here();
    guard_ = link_new_namespace("out", "in", 1);
    shell(
        "ethtool -K in rxvlan off >/dev/null && "
        "echo 1 | tee /proc/sys/net/ipv4/ip_forward >/proc/sys/net/ipv6/conf/all/forwarding");
    shell("ip route add default via " + host(1, 1));
    if (std::get<0>(GetParam()) == "wire") {
      shell("ip address flush dev in");
      server_ = link_new_namespace("on", "far", 1);
      enter(guard_);
      shell("ip address flush dev on");
      wire_.emplace("in", "on");
      enter(server_);
      shell("ip route add default via " + host(1, 1));
    } else {
      server_ = is_routed() ? link_new_namespace("on", "far", 2) : here();
    }
    if (is_routed()) shell("ip route add default via " + host(2, 1));
    listener_ = socket_at(server(), "80");
    ASSERT_EQ(listen(listener_.get(), 128), 0);
    enter(clients_);
    shell("ip route add default via " + host(1, 2));
  }

  void TearDown() override {
    if (wire_) enter(guard_);
    wire_.reset();
    Lab::TearDown();
  }

  static bool is_routed() { return std::get<2>(GetParam()); }
  static bool is_v4() { return std::get<1>(GetParam()) == "ipv4"; }
  static std::string host(int network, int number) {
    return is_v4() ? fmt::format("10.0.{}.{}", network, number)
                   : fmt::format("2001:db8:{}::{}", network, number);
  }
  static std::string server() { return host(is_routed() ? 2 : 1, 2); }
  static void enter(const Descriptor& space) { ASSERT_EQ(setns(space.get(), CLONE_NEWNET), 0); }

  // Starts to connect from any address. An answer reaches only a client whose address is its own.
  Descriptor call_from(const std::string& source, bool waits) {
    enter(clients_);
    Descriptor client = socket_at(source, "0");
    if (!waits) fcntl(client.get(), F_SETFL, O_NONBLOCK);
    const auto address = resolved(server(), "80");
    const int outcome = connect(client.get(), address->ai_addr, address->ai_addrlen);
    EXPECT_TRUE(waits ? outcome == 0 : errno == EINPROGRESS) << std::strerror(errno);
    return client;
  }

  std::pair<Descriptor, Descriptor> connection() {
    Descriptor client = call_from(host(1, 1), true);
    return {std::move(client), Descriptor(accept(listener_.get(), nullptr, nullptr))};
  }

  static void expect_talk(const std::pair<Descriptor, Descriptor>& ends) {
    std::string words(8000, 'x');
    for (const auto& [from, to] :
         {std::pair(&ends.first, &ends.second), std::pair(&ends.second, &ends.first)}) {
      ASSERT_EQ(send(from->get(), words.data(), words.size(), MSG_NOSIGNAL), std::ssize(words));
      ASSERT_EQ(recv(to->get(), words.data(), words.size(), MSG_WAITALL), std::ssize(words));
    }
  }

  void spoof(int first, int count) {
    for (int number = first; number < first + count; ++number) call_from(host(7, number), false);
  }

  // The server's half-open connections, once there are `expected` or patience runs out.
  size_t half_open(size_t expected) {
    enter(server_);
    for (int tries = 0;; ++tries) {
      const size_t count = lines_of(must(run_tool({"ss", "-Htn", "state", "syn-recv"}))).size();
      if (count >= expected || tries == 50) return count;
      usleep(100'000);
    }
  }

  Enforcer guard() {
    enter(guard_);
    return must(Enforcer::open(std::get<0>(GetParam()), "in"));
  }

 private:
  static Descriptor here() {
    return Descriptor(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
  }

  // Ends inside the new one, which has the second address of the network.
  static Descriptor link_new_namespace(const std::string& near, const std::string& far,
                                       int network) {
    const Descriptor old = here();
    EXPECT_EQ(unshare(CLONE_NEWNET), 0);
    Descriptor made = here();
    shell(fmt::format("ip link set lo up && ip link add {} type veth peer {} netns /proc/{}/fd/{}",
                      far, near, getpid(), old.get()));
    for (const int number : {1, 2}) {
      enter(number == 1 ? old : made);
      // With no offload, a wrong checksum in a challenge is noticed.
      shell(fmt::format(
          "ethtool -K {0} tx off rx off >/dev/null && "
          "echo 0 >/proc/sys/net/ipv6/conf/{0}/accept_dad && "
          "ip address add {1}/{2} dev {0} && ip link set {0} up",
          number == 1 ? near : far, host(network, number), is_v4() ? "24" : "64 nodad"));
    }
    return made;
  }

  static std::unique_ptr<addrinfo, void (*)(addrinfo*)> resolved(const std::string& address,
                                                                 const char* port) {
    const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (getaddrinfo(address.c_str(), port, &hints, &found) != 0) throw std::runtime_error(address);
    return {found, freeaddrinfo};
  }

  static Descriptor socket_at(const std::string& address, const char* port) {
    const auto local = resolved(address, port);
    Descriptor made(socket(local->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int on = 1;
    const timeval patience{20, 0};
    setsockopt(made.get(), SOL_IP, IP_TRANSPARENT, &on, sizeof on);
    setsockopt(made.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(made.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    EXPECT_EQ(bind(made.get(), local->ai_addr, local->ai_addrlen), 0) << address;
    return made;
  }

  Descriptor clients_;
  Descriptor guard_;
  Descriptor server_;
  Descriptor listener_;
  std::optional<TestWire> wire_;
};

TEST_P(Challenge, StopsSpoofedSynsWhileRealClientsConnect) {
  const auto older = connection();
  spoof(1, 5);
  ASSERT_EQ(half_open(5), 5U);

  const Rule rule{Action::kChallenge,
                  must(parse_filter("tcp dst port 80 and dst host " + server()))};
  must(guard().install({rule}, Seconds(600), {{must(nic::Prefix::parse(host(7, 99)))}}));
  spoof(10, 50);
  expect_talk(older);
  std::vector<std::pair<Descriptor, Descriptor>> newer;
  for (int count = 0; count < 20; ++count) expect_talk(newer.emplace_back(connection()));
  EXPECT_EQ(half_open(5), 5U);
  const HeldRule held = must(guard().list()).rules.at(0);
  EXPECT_GT(held.counters.dropped, 50U);
  EXPECT_GE(held.counters.packets, 70U);
  spoof(99, 1);
  EXPECT_EQ(half_open(6), 6U);

  must(guard().remove({held.id}));
  expect_talk(newer.front());
  expect_talk(connection());
  spoof(60, 5);
  EXPECT_EQ(half_open(11), 11U);
}

INSTANTIATE_TEST_SUITE_P(BackEnds, Challenge,
                         ::testing::ValuesIn(std::vector<Setting>{{"nftables", "ipv4", false},
                                                                  {"nftables", "ipv6", false},
                                                                  {"nftables", "ipv4", true},
                                                                  {"nftables", "ipv6", true},
                                                                  {"wire", "ipv4", false},
                                                                  {"wire", "ipv6", false},
                                                                  {"xdp", "ipv4", true},
                                                                  {"xdp", "ipv6", false}}));

}  // namespace
}  // namespace ganglion::rules
