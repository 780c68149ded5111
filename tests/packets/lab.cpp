#include "packets/lab.h"

#include <fcntl.h>
#include <sched.h>

#include "nic/port/port.h"

namespace ganglion::test {

void Lab::SetUp() {
  Descriptor home(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
  if (unshare(CLONE_NEWNET) != 0) {
    ASSERT_EQ(std::getenv("CI"), nullptr) << "cannot make a network namespace";
    GTEST_SKIP() << "a network namespace needs root";
  }
  home_ = std::move(home);
  shell("ip link set lo up");
}

void Lab::TearDown() {
  if (home_.valid()) {
    EXPECT_EQ(setns(home_.get(), CLONE_NEWNET), 0);
  }
}

void Lab::shell(const std::string& command) {
  // NOLINTNEXTLINE(bugprone-command-processor): the tests' own words.
  if (std::system(command.c_str()) != 0) throw std::runtime_error(command + " failed");
}

void Lab::add_cable(const std::string& one, const std::string& other, int queues) {
  shell(fmt::format(
      "ip link add {0} numrxqueues {2} numtxqueues {2} type veth peer {1} numrxqueues {2} "
      "numtxqueues {2} && for end in {0} {1}; do ip link set $end addrgenmode none && "
      "ip link set $end up || exit; done",
      one, other, queues));
  // The kernel drops what is sent until it has noticed the carrier.
  const std::string both_run = fmt::format(
      "ip link show {} | grep -q 'state UP' && ip link show {} | grep -q 'state UP'", one, other);
  shell("for try in $(seq 500); do " + both_run + " && exit; sleep 0.01; done; false");
}

std::string port_on(const std::string& kind, const std::string& interface) {
  if (kind != "dpdk") return kind + ":" + interface;
  return fmt::format("dpdk:net_af_packet_{0},iface={0}", interface);
}

std::vector<std::string> port_kinds() {
  if (nic::is_built_with_dpdk() || std::getenv("CI") != nullptr) return {"packet", "xdp", "dpdk"};
  return {"packet", "xdp"};
}

bool eventually(const std::function<bool()>& condition) {
  for (int tries = 0; tries < 10'000; ++tries) {
    if (condition()) return true;
    usleep(2000);
  }
  return false;
}

}  // namespace ganglion::test
