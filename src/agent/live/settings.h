#pragma once

#include "agent/live/job_setup.h"
#include "agent/twin/twin.h"
#include "rules/enforce/enforcer.h"

namespace ganglion::agent::live {

constexpr std::array<const char*, 3> kModeNames{"observe", "approve", "enforce"};
inline std::string_view mode_name(Mode mode) { return kModeNames.at(static_cast<size_t>(mode)); }

// The `agent` section. settings() says what each value means.
struct AgentSettings : ConfigSection {
  using Texts = std::vector<std::string>;

  std::string mode = "observe";
  std::string state;
  Texts protect;
  Texts jobs;
  std::string notes;
  std::string goals;

  Texts interfaces;
  std::string wire;
  int64_t queues = 1;
  int64_t ring_size = 4096;
  std::string cpus;
  bool busy_poll = false;
  bool force = false;
  Texts dpdk_arguments;
  Texts collect;
  Texts exporters;
  Texts sampling_rates;

  std::string model;
  bool uses_model = true;
  int64_t threads = 0;
  Seconds decision_timeout{2};
  ByteSize decision_cache{4 << 20};
  bool serves_api = true;

  Texts enforce_on;
  Texts back_ends;
  Seconds rule_life{30};
  int64_t release_pps = 100;
  Seconds release_after{3};
  Seconds retry_after{600};

  Texts allow_from;
  Texts allow_to;
  std::string allowlist;

  double max_collateral = kMaxCollateral;
  std::string unknown_collateral = "allow";
  int64_t max_rules = static_cast<int64_t>(rules::Limits().max_rules);
  int64_t widest_ipv4 = rules::Limits().widest_ipv4;
  int64_t widest_ipv6 = rules::Limits().widest_ipv6;

  int64_t max_episodes = 10'000;
  int64_t max_audit_entries = 100'000;
  ByteSize max_memory{256 << 20};

  std::vector<Setting> settings() override;
  // Holds values that flags set to what the file would accept.
  Status check();
  Mode parsed_mode() const;
  rules::Limits limits() const;
};

Result<std::vector<nic::Prefix>> prefixes_from(const std::vector<std::string>& texts);
Result<rules::Allowlist> allowlist_from(const std::vector<std::string>& sources,
                                        const std::vector<std::string>& destinations);
// Sorted, and with no entry twice.
rules::Allowlist united(rules::Allowlist one, const rules::Allowlist& other);
// Takes out just the entries that are in `unwanted`.
rules::Allowlist without(rules::Allowlist all, const rules::Allowlist& unwanted);

}  // namespace ganglion::agent::live
