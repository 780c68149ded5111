#pragma once

#include <sys/types.h>

#include "packets/lab.h"
#include "rules/enforce/enforcer.h"
#include "support/helpers.h"

namespace ganglion::rules {

using test::fails_with;
using test::must;
using Frame = std::vector<uint8_t>;

constexpr Seconds kLife{600};

Rule drop(const std::string& filter);
nic::Prefix prefix(std::string_view text);
std::string output_of(const std::string& command);

Frame udp_to(std::string_view destination);
// Every framing, protocol and kind of fragment, in both IP versions.
std::vector<Frame> mixed_traffic();
nic::Packet packet_in(const Frame& frame);
// What the twin's matcher says.
bool takes(const Match& match, const Frame& frame);

// A filter that takes some of mixed_traffic(), and words from each refusal of it.
struct Row {
  std::string filter;
  std::string flow_table_lacks;  // OVS and tc.
  std::string nftables_lacks;
};
std::vector<Row> conformance_rows();

// A `protocol` of 0 receives nothing.
Descriptor packet_socket(const char* interface, uint16_t protocol);
// The next frame that arrives, or an empty one after `wait_ms`.
Frame next_frame(const Descriptor& socket, int wait_ms = 20'000);

// Runs `act` in a new process, which gets SIGKILL after `delay_us`, or else once `act` is true.
void die_during(const std::function<bool()>& act, std::optional<int> delay_us = {});

// It leaves no rule, reaper or daemon behind.
class RuleLab : public test::Lab {
 protected:
  void SetUp() override;
  void TearDown() override;

  bool is_ready() const { return !IsSkipped() && !HasFatalFailure(); }
  void start_daemon(const std::string& command);

  test::TempDir folder_;

 private:
  std::vector<pid_t> daemons_;
};

}  // namespace ganglion::rules
