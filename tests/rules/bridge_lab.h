#pragma once

#include "nic/port/packet_loop.h"
#include "rules/enforce/wire/wire_rules.h"
#include "rules/rule_lab.h"

namespace ganglion::rules {

// A wire with its rules, as the agent runs one.
struct TestWire {
  TestWire(const std::string& first_port, const std::string& second_port);

  std::unique_ptr<nic::Port> first;
  std::unique_ptr<nic::Port> second;
  std::unique_ptr<WireRules> rules;
  std::unique_ptr<nic::PacketLoop> loop;
};

//   out ==== in [back end, bridge] on ==== far
class BridgeLab : public RuleLab {
 protected:
  virtual std::string back_end() const = 0;
  // For a wire: the kind of its ports, or "" to leave starting it to the test.
  virtual std::string port_kind() const { return "packet"; }
  void SetUp() override;
  void TearDown() override;

  bool is(std::string_view name) const { return back_end() == name; }
  Enforcer open(Limits limits = {kMaxRules, 8, 32}) const;
  // OVS brings its datapath and its counters up to date a moment after a change.
  void settle() const;

  // What comes out at the far end for each frame; empty for one that does not.
  std::vector<Frame> send_through(std::vector<Frame> frames);
  std::vector<bool> pass(std::vector<Frame> frames);
  bool passes(const Frame& frame) { return pass({frame})[0]; }
  // Checks the packets and the counters against the matcher. Returns how many were dropped.
  size_t expect_agreement(Enforcer& enforcer, const std::vector<Frame>& traffic,
                          const Allowlist& allowed = {});
  // All that the data plane holds, whoever's it is.
  std::string everything() const;

  std::string interface_ = "in";
  std::optional<TestWire> wire_;

 private:
  void start_ovs();
  void send_as(uint32_t number, Frame& frame);
  void drain(std::vector<Frame>& arrived);

  Descriptor sender_;
  Descriptor receiver_;
};

}  // namespace ganglion::rules
