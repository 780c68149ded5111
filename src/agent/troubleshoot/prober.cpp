#include "agent/troubleshoot/prober.h"

namespace ganglion::agent {

bool Prober::allows(nic::Address host) const {
  return !host.is_multicast_or_broadcast() &&
         std::any_of(allowed_.begin(), allowed_.end(),
                     [&](const nic::Prefix& prefix) { return prefix.contains(host); });
}

void Prober::request(nic::Address subject, const ProbeOrder& order, int64_t fresh_since,
                     int64_t now) {
  if ((!order.host && !order.service) || (order.host && !allows(*order.host)) ||
      (order.service && !allows(order.service->host)) || running_.size() == kMaxAtOnce ||
      starts_.size() == kMaxRoundsInMinute || running_.contains(subject) ||
      latest(subject, fresh_since) != nullptr) {
    return;
  }
  starts_.push_back(now);
  running_[subject] =
      std::async(std::launch::async, [this, order] { return run_probes(order, ports_, stop_); });
}

void Prober::collect(int64_t now) {
  constexpr int64_t kReportsLast = 35 * nic::kSecond;
  for (auto round = running_.begin(); round != running_.end();) {
    if (round->second.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      ++round;
      continue;
    }
    reports_[round->first] = {round->second.get(), now};
    round = running_.erase(round);
  }
  std::erase_if(starts_, [&](int64_t start) { return now - start > 60 * nic::kSecond; });
  std::erase_if(reports_,
                [&](const auto& entry) { return now - entry.second.time > kReportsLast; });
}

const ProbeReport* Prober::latest(nic::Address subject, int64_t fresh_since) const {
  const auto found = reports_.find(subject);
  return found != reports_.end() && found->second.time >= fresh_since ? &found->second.report
                                                                      : nullptr;
}

}  // namespace ganglion::agent
