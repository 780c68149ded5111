#pragma once

#include <map>
#include <set>
#include <span>

#include "agent/troubleshoot/service_history.h"

namespace ganglion::agent {

// The histories of the services that were seen lately.
class CaseBook {
 public:
  static constexpr size_t kMaxServices = 8192;
  static constexpr size_t kMaxSuspects = 256;

  void add(std::span<const SliceTally> tallies, int64_t now);
  std::vector<Suspect> suspects(Proof proof, int64_t now) const;
  uint64_t left_out() const { return left_out_; }

 private:
  Suspect describe(const Service& service, Proof proof, int64_t now) const;

  std::map<Service, ServiceHistory> histories_;
  std::set<Service> suspects_;
  int64_t swept_at_ = 0;
  uint64_t left_out_ = 0;
};

}  // namespace ganglion::agent
