#pragma once

#include <memory>

#include "nic/port/port.h"
#include "rules/enforce/settings.h"

namespace ganglion::rules {

// The data plane of the "wire" back end, whose interfaces are the two ports' names. It follows what
// any process's Enforcer installs there. It also keeps a bypass, by which the kernel joins the two
// interfaces once this is destroyed, or has been dead or stuck for a second.
class WireRules {
 public:
  // The ports must outlive it, and it must outlive the threads that call judge().
  static Result<std::unique_ptr<WireRules>> attach(nic::Port& first, nic::Port& second,
                                                   const Settings& settings = {});
  virtual ~WireRules() = default;

  // A nic::WireHook. It waits only to pick up a pointer, after the rules have changed.
  virtual void judge(size_t queue, size_t side, std::span<const nic::Frame> frames,
                     std::span<nic::Verdict> verdicts) = 0;
  // For the operator, at the start: that there is no bypass, and why.
  virtual std::vector<std::string> warnings() const = 0;
};

}  // namespace ganglion::rules
