#include <cmath>
#include <cstdio>

#include "base/file.h"
#include "base/json_text.h"
#include "base/text.h"
#include "cli/command.h"
#include "models/json.h"
#include "rules/enforce/enforcer.h"
#include "rules/filter_parser.h"
#include "rules/tcpdump_filter.h"

namespace ganglion::cli::rules_command {
namespace {

using Texts = std::vector<std::string>;

struct Options {
  std::string back_end;
  std::string interface;
  bool json = false;
  std::string filter;
  std::string action = "drop";
  int64_t packets_per_second = 0;
  std::string analysis;
  std::string expires;
  Texts ids;
  Texts allow_from;
  Texts allow_to;
  int64_t max_rules = static_cast<int64_t>(rules::Limits().max_rules);
  int64_t widest_ipv4 = rules::Limits().widest_ipv4;
  int64_t widest_ipv6 = rules::Limits().widest_ipv6;
};

Result<rules::Allowlist> allowlist_of(const Options& options) {
  rules::Allowlist allowlist;
  for (const std::string& text : options.allow_from) {
    GANGLION_ASSIGN(allowlist.sources.emplace_back(), nic::Prefix::parse(text));
  }
  for (const std::string& text : options.allow_to) {
    GANGLION_ASSIGN(allowlist.destinations.emplace_back(), nic::Prefix::parse(text));
  }
  return allowlist;
}

Result<rules::Rule> rule_of(const std::string& action, const std::string& filter, uint64_t rate) {
  const auto known = rules::action_named(action);
  if (!known) return invalid("the action '{}' is not drop, rate_limit or challenge", action);
  GANGLION_ASSIGN(rules::Match match, rules::parse_filter(filter));
  return rules::Rule{*known, std::move(match),
                     static_cast<uint32_t>(std::min<uint64_t>(rate, UINT32_MAX))};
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
      const auto rule =
          rule_of(entry["action"].text(), entry["filter"].text(), entry["pps"].count().value_or(0));
      if (!rule.ok()) return rule.status().within(fmt::format("rule {}", found.size() + 1));
      found.push_back(*rule);
    }
  }
  return found;
}

Texts texts_of(const std::vector<nic::Prefix>& prefixes) {
  Texts texts;
  for (const nic::Prefix& prefix : prefixes) texts.push_back(prefix.to_string());
  return texts;
}

JsonObject json_head(const Options& options) {
  return JsonObject().add("backend", options.back_end).add("interface", options.interface);
}

void print_json(const Options& options, const rules::Holdings& holdings) {
  Texts entries;
  for (const rules::HeldRule& held : holdings.rules) {
    entries.push_back(JsonObject()
                          .add("id", held.id)
                          .add("action", name(held.rule.action))
                          .add("filter", tcpdump_filter(held.rule.match))
                          .add_if_any("pps", held.rule.packets_per_second)
                          .add("expires_in_seconds", std::ceil(held.remaining.count() * 1e3) / 1e3)
                          .add("packets", held.counters.packets)
                          .add("dropped", held.counters.dropped)
                          .str());
  }
  std::puts(json_head(options)
                .raw("rules", json_list(entries))
                .raw("allow_from", json_strings(texts_of(holdings.allowlist.sources)))
                .raw("allow_to", json_strings(texts_of(holdings.allowlist.destinations)))
                .str()
                .c_str());
}

void print(const Options& options, const rules::Holdings& holdings) {
  if (options.json) return print_json(options, holdings);
  constexpr std::string_view kRow = "{:16}  {:18}  {:>7}  {:>11}  {:>11}  {}\n";
  if (holdings.rules.empty()) {
    std::puts("No rules.");
  } else {
    fmt::print(kRow, "id", "action", "expires", "packets", "dropped", "filter");
  }
  for (const auto& [id, rule, remaining, counters] : holdings.rules) {
    std::string action(name(rule.action));
    if (rule.packets_per_second != 0) action += fmt::format(" {}/s", rule.packets_per_second);
    fmt::print(kRow, id, action, fmt::format("{:.0f}s", std::ceil(remaining.count())),
               with_commas(counters.packets), with_commas(counters.dropped),
               tcpdump_filter(rule.match));
  }
  const auto& [sources, destinations] = holdings.allowlist;
  if (!sources.empty()) fmt::print("Allowed from: {}\n", joined(texts_of(sources), ", "));
  if (!destinations.empty()) fmt::print("Allowed to: {}\n", joined(texts_of(destinations), ", "));
}

void print_removed(const Options& options, const Texts& ids) {
  if (options.json) {
    std::puts(json_head(options).raw("removed", json_strings(ids)).str().c_str());
  } else {
    fmt::print("Removed {} {}.\n", ids.size(), ids.size() == 1 ? "rule" : "rules");
  }
}

Status list(const Options& options, rules::Enforcer& enforcer) {
  GANGLION_ASSIGN(const rules::Holdings holdings, enforcer.list());
  print(options, holdings);
  return {};
}

Status add(const Options& options, rules::Enforcer& enforcer) {
  GANGLION_ASSIGN(const rules::Allowlist allowlist, allowlist_of(options));
  std::vector<rules::Rule> wanted;
  if (!options.analysis.empty()) {
    GANGLION_ASSIGN(wanted, rules_in_analysis(options.analysis));
  } else if (!options.filter.empty()) {
    GANGLION_ASSIGN(wanted.emplace_back(),
                    rule_of(options.action, options.filter, options.packets_per_second));
  } else if (allowlist == rules::Allowlist()) {
    return invalid("give --filter, --analysis, --allow-from or --allow-to");
  } else if (!options.expires.empty()) {
    return invalid("--expires is for rules; the allowlist lasts until it is removed");
  }
  Seconds life = rules::kShortestLife;
  if (!options.analysis.empty() || !options.filter.empty()) {
    if (options.expires.empty()) return invalid("every rule needs --expires, such as 10m");
    GANGLION_ASSIGN(life, parse_duration(options.expires));
  }
  GANGLION_TRY(enforcer.install(wanted, life, allowlist).status());
  return list(options, enforcer);
}

Status remove(const Options& options, rules::Enforcer& enforcer) {
  GANGLION_ASSIGN(const rules::Allowlist allowlist, allowlist_of(options));
  if (options.ids.empty() && allowlist == rules::Allowlist()) {
    return invalid("give a rule's id, --allow-from or --allow-to");
  }
  GANGLION_TRY(enforcer.remove(options.ids, allowlist));
  print_removed(options, options.ids);
  return {};
}

Status clear(const Options& options, rules::Enforcer& enforcer) {
  // Rules that cannot be read must still go.
  const Result<rules::Holdings> before = enforcer.list();
  GANGLION_TRY(enforcer.clear());
  Texts ids;
  if (before.ok()) {
    for (const rules::HeldRule& held : before->rules) ids.push_back(held.id);
  }
  print_removed(options, ids);
  return {};
}

Command command_for(const std::string& verb, std::string summary,
                    Status (*act)(const Options&, rules::Enforcer&),
                    std::vector<Option> (*more)(Options&) = nullptr) {
  const auto options = std::make_shared<Options>();
  Command command{
      "rules " + verb,
      std::move(summary),
      {{"--backend", "One of " + joined(rules::back_end_names(), ", "), &options->back_end, true},
       {"--interface", "Where the packets arrive", &options->interface, true},
       {"--json", "Print one JSON object", &options->json}},
      [options, act]() -> Status {
        const rules::Limits limits{static_cast<size_t>(options->max_rules),
                                   static_cast<int>(options->widest_ipv4),
                                   static_cast<int>(options->widest_ipv6)};
        GANGLION_ASSIGN(auto enforcer,
                        rules::Enforcer::open(options->back_end, options->interface, limits));
        return act(*options, enforcer);
      }};
  if (more != nullptr) {
    for (Option& option : more(*options)) command.options.push_back(std::move(option));
  }
  return command;
}

std::vector<Option> add_options(Options& o) {
  return {
      {"--expires", "When the rules end: 1s to 12h. Every rule needs it", &o.expires},
      {"--analysis", "Take the rules that 'analyze --json' printed; - is standard input",
       &o.analysis},
      {"--filter", "The packets of one rule, in tcpdump's syntax", &o.filter, false, 0, 0,
       "--analysis"},
      {"--action", "drop, rate_limit or challenge", &o.action, false, 0, 0, "--analysis"},
      {"--pps", "The packets a second that a rate limit lets through", &o.packets_per_second, false,
       1, rules::kMaxPacketsPerSecond, "--analysis"},
      {"--allow-from", "A prefix whose packets no rule may touch", &o.allow_from},
      {"--allow-to", "A prefix to which packets always get through", &o.allow_to},
      {"--max-rules", "Refuse to hold more rules than this", &o.max_rules, false, 1,
       rules::kMaxRules},
      {"--widest-ipv4", "Refuse an IPv4 prefix shorter than this", &o.widest_ipv4, false, 8, 32},
      {"--widest-ipv6", "Refuse an IPv6 prefix shorter than this", &o.widest_ipv6, false, 16, 128}};
}

std::vector<Option> remove_options(Options& o) {
  return {{"ID", "A rule's id, from 'rules list'", &o.ids},
          {"--allow-from", "A source prefix to take off the allowlist", &o.allow_from},
          {"--allow-to", "A destination prefix to take off the allowlist", &o.allow_to}};
}

const Registration kRules([] { return Command{"rules", "Enforce rules on an interface"}; });
const Registration kList([] {
  return command_for("list", "Read the rules in force back, with their counters", list);
});
const Registration kAdd([] {
  return command_for("add", "Install rules that expire, or renew them", add, add_options);
});
const Registration kRemove([] {
  return command_for("remove", "Remove rules or allowlist entries", remove, remove_options);
});
const Registration kClear([] {
  return command_for("clear", "Remove all that is Ganglion's, and nothing else", clear);
});

}  // namespace
}  // namespace ganglion::cli::rules_command
