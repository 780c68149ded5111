#include "agent/live/settings.h"

#include "base/text.h"
#include "nic/telemetry/decoder.h"

namespace ganglion::agent::live {
namespace {

const Config::Registration<AgentSettings> kAgentSection;

Setting prefix_list(std::string key, std::string help, std::vector<std::string>& texts) {
  return {.key = std::move(key), .help = std::move(help), .target = &texts, .check = [&texts] {
            return prefixes_from(texts).status();
          }};
}

Status check_value(const Setting& setting) {
  std::vector<std::string> texts;
  if (auto* const* text = std::get_if<std::string*>(&setting.target)) texts = {**text};
  if (auto* const* list = std::get_if<std::vector<std::string>*>(&setting.target)) texts = **list;
  const std::vector<std::string>& choices = setting.choices;
  for (const std::string& text : texts) {
    if (choices.empty() || std::count(choices.begin(), choices.end(), text) > 0) continue;
    return invalid("'{}' is not one of: {}", text, joined(choices, ", "));
  }
  auto* const* time = std::get_if<Seconds*>(&setting.target);
  if (time != nullptr && !((*time)->count() >= setting.min && (*time)->count() <= setting.max)) {
    return invalid("it must be between {}s and {}s", setting.min, setting.max);
  }
  return setting.check ? setting.check() : Status();
}

}  // namespace

std::vector<Setting> AgentSettings::settings() {
  using nic::PortOptions;
  Texts job_names;
  for (const JobKind& kind : job_kinds()) job_names.emplace_back(kind.name);
  const auto check_rates = [this]() -> Status {
    for (const auto& text : sampling_rates) GANGLION_TRY(nic::RateOverride::parse(text).status());
    return {};
  };
  return {
      {.key = "agent.mode",
       .help = "What is done with a decision",
       .target = &mode,
       .choices = {kModeNames.begin(), kModeNames.end()}},
      {"agent.state", "The folder for its memory; empty for `agent` in the model store's", &state},
      prefix_list("agent.protect", "The prefixes to protect; empty for every address", protect),
      {.key = "agent.jobs", .help = "Empty for all", .target = &jobs, .choices = job_names},
      {"agent.notes", "A file of site notes, one a line", &notes},
      {"agent.goals", "A file of goals, one a line", &goals},
      {"agent.api", "Serve HTTP at server.listen", &serves_api},

      {"agent.input.interfaces", "The ports to watch, such as eth0 or dpdk:DEVICE", &interfaces},
      {"agent.input.wire", "Forward between the one watched port and this", &wire},
      {"agent.input.queues", "For each port, each with a thread", &queues, 1,
       PortOptions::kMaxQueues},
      {"agent.input.ring_size", "Packets in each ring; a power of two", &ring_size,
       PortOptions::kMinRing, PortOptions::kMaxRing},
      {"agent.input.cpus", "For the packet threads, such as 2,4-6; empty to choose", &cpus},
      {"agent.input.busy_poll", "Never sleep when idle", &busy_poll},
      {"agent.input.force", "Let AF_XDP take an interface that is in use", &force},
      {"agent.input.dpdk_arguments", "More arguments for DPDK's EAL", &dpdk_arguments},
      {"agent.input.collect", "Each ADDRESS:PORT for sFlow, NetFlow and IPFIX", &collect},
      prefix_list("agent.input.exporters", "Who may send those; needed beyond loopback", exporters),
      {.key = "agent.input.sampling_rates",
       .help = "N or CIDR=N: one packet in N, whatever the exporter says",
       .target = &sampling_rates,
       .check = check_rates},

      {"agent.decision.use_model", "With false, the heuristic decides alone", &uses_model},
      {"agent.decision.model", "A store name or GGUF file; empty for the default", &model},
      {"agent.decision.threads", "0 uses each CPU that packets do not", &threads, 0, 256},
      {"agent.decision.timeout", "For one question; then the heuristic decides", &decision_timeout,
       1e-6, 60},
      {"agent.decision.cache", "For answers to repeated questions; 0 keeps none", &decision_cache},

      {"agent.act.interfaces", "Where rules go; empty for the watched ones", &enforce_on},
      {.key = "agent.act.backends",
       .help = "Those to try, in order; empty to choose",
       .target = &back_ends,
       .choices = rules::back_end_names()},
      {"agent.act.rule_life", "How long a rule outlasts the agent", &rule_life, 2, 3600},
      {"agent.act.release_pps", "A rule that drops this much outlasts its event", &release_pps, 1},
      {"agent.act.release_after", "It goes once it has dropped less for this long", &release_after,
       0, 3600},
      {"agent.act.retry_after", "A remedy that failed on a target is no first choice for this long",
       &retry_after, 0, 30 * 86400},

      prefix_list("agent.allow.from", "Sources whose packets no rule may touch", allow_from),
      prefix_list("agent.allow.to", "Destinations that packets always reach", allow_to),
      {"agent.allow.file", "More of both, as lines of 'from CIDR' or 'to CIDR'", &allowlist},

      {"agent.limits.collateral", "The largest share of good traffic that a remedy may cost",
       &max_collateral, 0, 1},
      {.key = "agent.limits.unknown_collateral",
       .help = "For a remedy that the twin had no good traffic to try on",
       .target = &unknown_collateral,
       .choices = {"allow", "ask"}},
      {"agent.limits.rules", "The most that the agent holds", &max_rules, 1, rules::kMaxRules},
      {"agent.limits.widest_ipv4", "The shortest prefix length of a rule", &widest_ipv4, 8, 32},
      {"agent.limits.widest_ipv6", "The same for IPv6", &widest_ipv6, 16, 128},

      {"agent.memory.episodes", "The most that are kept", &max_episodes, 1, 100'000},
      {"agent.memory.audit_entries", "The most that are kept", &max_audit_entries, 1, 1e7},
      {"agent.memory.size", "Above this, the oldest of both go sooner", &max_memory, 1 << 20}};
}

Status AgentSettings::check() {
  for (const Setting& setting : settings()) GANGLION_TRY(check_value(setting).within(setting.key));
  if (!wire.empty() && interfaces.size() != 1) {
    return invalid("--wire needs exactly one --interface as its other end");
  }
  return {};
}

Mode AgentSettings::parsed_mode() const {
  return mode == "enforce" ? Mode::kEnforce : mode == "approve" ? Mode::kApprove : Mode::kObserve;
}

rules::Limits AgentSettings::limits() const {
  return {static_cast<size_t>(max_rules), static_cast<int>(widest_ipv4),
          static_cast<int>(widest_ipv6)};
}

Result<std::vector<nic::Prefix>> prefixes_from(const std::vector<std::string>& texts) {
  std::vector<nic::Prefix> prefixes;
  for (const std::string& text : texts) {
    GANGLION_ASSIGN(prefixes.emplace_back(), nic::Prefix::parse(text));
  }
  return prefixes;
}

Result<rules::Allowlist> allowlist_from(const std::vector<std::string>& sources,
                                        const std::vector<std::string>& destinations) {
  rules::Allowlist allowlist;
  GANGLION_ASSIGN(allowlist.sources, prefixes_from(sources));
  GANGLION_ASSIGN(allowlist.destinations, prefixes_from(destinations));
  return allowlist;
}

rules::Allowlist united(rules::Allowlist one, const rules::Allowlist& other) {
  for (const auto side : {&rules::Allowlist::sources, &rules::Allowlist::destinations}) {
    std::vector<nic::Prefix>& list = one.*side;
    list.insert(list.end(), (other.*side).begin(), (other.*side).end());
    std::sort(list.begin(), list.end());
    list.erase(std::unique(list.begin(), list.end()), list.end());
  }
  return one;
}

rules::Allowlist without(rules::Allowlist all, const rules::Allowlist& unwanted) {
  for (const auto side : {&rules::Allowlist::sources, &rules::Allowlist::destinations}) {
    for (const nic::Prefix& prefix : unwanted.*side) std::erase(all.*side, prefix);
  }
  return all;
}

}  // namespace ganglion::agent::live
