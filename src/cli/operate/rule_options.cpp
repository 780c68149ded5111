#include "cli/operate/rule_options.h"

#include "base/file.h"
#include "base/json_text.h"
#include "models/json.h"
#include "rules/enforce/enforcer.h"
#include "serve/operate/operations.h"

namespace ganglion::cli {
namespace {

Result<rules::Rule> rule_in(const JsonObject& json) {
  GANGLION_ASSIGN(const serve::Fields fields, serve::Fields::parse(json.str()));
  return serve::rule_from(fields);
}

Result<std::vector<rules::Rule>> rules_in_analysis(const std::string& path) {
  constexpr size_t kMaxBytes = size_t{64} << 20;
  GANGLION_ASSIGN(const std::string text, read_file(path == "-" ? "/dev/stdin" : path, kMaxBytes));
  const auto report = models::Json::parse(text);
  if (!report.ok()) return report.status().within(path);
  const Status other_file = invalid("{} is not what 'ganglion analyze --json' prints", path);
  if (!(*report)["packets"].count() || (*report)["incidents"].is_null()) return other_file;
  std::vector<rules::Rule> found;
  for (const models::Json& incident : (*report)["incidents"].elements()) {
    if (incident["rules"].is_null()) return other_file;
    for (const models::Json& entry : incident["rules"].elements()) {
      const auto rule = rule_in(JsonObject()
                                    .add("action", entry["action"].text())
                                    .add("filter", entry["filter"].text())
                                    .add("pps", entry["pps"].count().value_or(0))
                                    .add("outer", entry["outer"].is_true()));
      if (!rule.ok()) return rule.status().within(fmt::format("rule {}", found.size() + 1));
      found.push_back(*rule);
    }
  }
  return found;
}

}  // namespace

void RuleOptions::declare(std::vector<Option>& options) {
  options.push_back({"--analysis",
                     "Take the rules that 'analyze --json' printed; - is standard input",
                     &analysis});
  for (Option option : std::initializer_list<Option>{
           {"--filter", "The packets of one rule, in tcpdump's syntax", &filter},
           {"--action", "drop, rate_limit, challenge, prioritize or reroute", &action},
           {"--pps", "The packets a second that a rate limit lets through", &packets_per_second,
            false, 1, rules::kMaxPacketsPerSecond},
           {"--bps", "The bits a second to shape to, or to prioritize at most", &bits_per_second,
            false, 1},
           {"--dscp", "Mark prioritized packets with this", &dscp, false, 0, 63},
           {"--via", "The next hop of a reroute", &via},
           {"--dev", "The interface that a reroute leaves by", &device},
           {"--direction", "in or out; the default is out for prioritize and --bps", &direction},
           {"--outer", "Match the outermost headers, whatever they carry", &outer}}) {
    option.excludes = "--analysis";
    options.push_back(std::move(option));
  }
}

Result<std::vector<rules::Rule>> RuleOptions::read() const {
  if (!analysis.empty()) return rules_in_analysis(analysis);
  if (filter.empty()) return std::vector<rules::Rule>();
  JsonObject json;
  json.add("action", action)
      .add("filter", filter)
      .add("pps", packets_per_second)
      .add("bps", bits_per_second)
      .add("via", via)
      .add("dev", device)
      .add("direction", direction)
      .add("outer", outer);
  if (dscp >= 0) json.add("dscp", dscp);
  GANGLION_ASSIGN(rules::Rule rule, rule_in(json));
  return std::vector{std::move(rule)};
}

}  // namespace ganglion::cli
