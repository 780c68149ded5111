#include <thread>

#include "cli/program.h"
#include "nic/port/port.h"
#include "packets/lab.h"
#include "support/helpers.h"
#include "tiny_model.h"

namespace ganglion::test {
namespace {

using PacketCommands = Lab;

TEST_F(PacketCommands, AskAServerUntilItsInterfaceGoes) {
  add_cable("client", "server");
  shell("ip address add 192.0.2.1/24 dev client");
  const TempDir dir;
  const std::string model = dir.write("tiny.gguf", llm::tiny_model().bytes());
  const std::string key = dir.path() + "/key";
  ASSERT_EQ(ganglion({"packets", "key", key}).exit_code, 0);
  expect_refused({"serve", "--packet-listen", "192.0.2.2"}, "needs a key");
  Ran served;
  std::thread server([&] {
    served = ganglion({"serve", "--model", model, "--packet-port", "xdp:server", "--packet-listen",
                       "192.0.2.2", "--packet-key-file", key});
  });
  const auto ask = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {"packets", "ask", "192.0.2.2", "abc", "--raw", "-n", "6",
                                 "--key-file", key, "--timeout", "60"});
    return words;
  };

  const Ran first = ganglion(ask({}));
  EXPECT_EQ(first.exit_code, 0) << first.error;
  EXPECT_GT(first.out.size(), 1U);
  expect_has(ganglion(ask({"--json"})).out, R"("reply_tokens":6,"cached":true,"cut":true)");
  expect_has(ganglion(ask({"--json", "--fresh"})).out, R"("cached":false)");
  expect_has(ganglion(ask({"--option", "a", "--option", "b"})).out, "  a\n0.");
  expect_refused(ask({"--model", "nonesuch"}), "nonesuch");

  shell("ip link delete server");
  server.join();
  EXPECT_EQ(served.exit_code, 1);
  expect_has(served.error, "server is gone");
}

TEST(BenchPackets, MeasuresEachWorkload) {
  const Ran ran =
      ganglion({"bench", "packets", "--no-model", "--rounds", "1", "--seconds", "0.01"});
  if (!nic::is_built_with_dpdk()) return expect_has(ran.error, "this build has no DPDK");
  EXPECT_EQ(ran.exit_code, 0) << ran.error;
  expect_has(ran.out, "spoofed SYN flood");
  expect_has(ran.out, "half flood, half benign");
}

}  // namespace
}  // namespace ganglion::test
