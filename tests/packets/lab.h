#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "base/descriptor.h"

namespace ganglion::test {

// Runs each test, with the threads and programs that it starts, in a new network namespace.
// That takes root: without it the test is skipped, or fails in CI.
class Lab : public ::testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  // Throws if the command fails.
  static void shell(const std::string& command);
  // A veth pair that is up and sends nothing by itself.
  static void add_cable(const std::string& one, const std::string& other, int queues = 1);

 private:
  Descriptor home_;
};

// The name of a port on an interface. `kind` is "packet", "xdp" or "dpdk".
std::string port_on(const std::string& kind, const std::string& interface);
// Those that this build has. All three in CI.
std::vector<std::string> port_kinds();

// Whether `condition` comes true in a time that even a loaded machine needs no more than.
bool eventually(const std::function<bool()>& condition);

}  // namespace ganglion::test
