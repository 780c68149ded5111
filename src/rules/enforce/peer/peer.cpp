#include "rules/enforce/peer/peer.h"

#include "base/process.h"

namespace ganglion::rules {

std::string beyond_blackhole(const Rule& rule) {
  const Match& match = rule.match;
  if (rule.action != Action::kDrop) return "anything but a drop";
  if (std::string missing = beyond_filtering(rule); !missing.empty()) return missing;
  if (match != Match{.destination = match.destination, .headers = match.headers}) {
    return "a test of anything but the destination";
  }
  return match.is_outer() ? "" : "a rule that spares tunnels; it takes only one on outer headers";
}

Result<std::string> call_peer(std::vector<std::string> arguments, std::string_view input,
                              Seconds limit) {
  const std::string program = arguments.at(0);
  Result<Finished> run = run_program(std::move(arguments), input, limit);
  if (run.status().code() == Code::kSystem) return Status(Code::kNetwork, run.status().message());
  if (!run.ok()) return run.status();
  if (run->succeeded) return std::move(run->output);
  const std::string& complaint = run->errors.empty() ? run->output : run->errors;
  return failure(Code::kSystem, "{} failed: {}", program,
                 complaint.substr(0, std::min<size_t>(complaint.find('\n'), 300)));
}

void mark_uncounted(std::vector<HeldRule>& rules) {
  for (HeldRule& held : rules) held.counters.is_known = false;
}

std::string with_length(const nic::Prefix& prefix) {
  return fmt::format("{}/{}", prefix.first().to_string(),
                     prefix.bits() - (prefix.is_v4() ? nic::Prefix::kV4Offset : 0));
}

}  // namespace ganglion::rules
