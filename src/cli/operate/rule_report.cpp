#include "cli/operate/rule_report.h"

#include <cmath>

#include "base/text.h"
#include "cli/operate/agent_client.h"
#include "rules/label.h"
#include "serve/operate/operations.h"

namespace ganglion::cli {

void print_proposals(const serve::Fields& answer) {
  for (const serve::Fields& proposal : answer.objects("proposals")) {
    print_line(fmt::format("Proposal {}: {} for {} at {}. {}", proposal.text("proposal"),
                           proposal.text("remedy"), proposal.text("kind"), proposal.text("target"),
                           proposal.text("prediction")));
    for (const serve::Fields& rule : proposal.objects("rules")) {
      const Result<rules::Rule> parsed = serve::rule_from(rule);
      print_line(fmt::format("  {} {}", parsed.ok() ? action_text(*parsed) : rule.text("action"),
                             rule.text("filter")));
    }
  }
}

void print_allowlist(const serve::Fields& answer) {
  for (const char* side : {"from", "to"}) {
    const std::vector<std::string> prefixes = answer.texts(fmt::format("allow_{}", side));
    if (!prefixes.empty()) print_line(fmt::format("Allowed {}: {}", side, joined(prefixes, ", ")));
  }
}

void show_rules(const serve::Fields& answer) {
  constexpr std::string_view kRow = "{:16}  {:18}  {:>7}  {:>11}  {:>11}  {}";
  const std::vector<serve::Fields> held = answer.objects("rules");
  print_line(held.empty()
                 ? "No rules."
                 : fmt::format(kRow, "id", "action", "expires", "packets", "dropped", "filter"));
  for (const serve::Fields& rule : held) {
    const auto count = [&](std::string_view key) {
      const auto number = rule.integer(key);
      return number ? with_commas(static_cast<uint64_t>(*number)) : "unknown";
    };
    std::string filter = rule.text("filter");
    if (!answer.has("backend") || !answer.has("interface")) {
      const auto episode = rule.integer("episode");
      filter += fmt::format("  ({} on {}{})", rule.text("backend"), rule.text("interface"),
                            episode ? fmt::format(", episode {}", *episode) : "");
    }
    print_line(fmt::format(
        kRow, rule.text("id"), rule.text("description"),
        fmt::format("{:.0f}s", std::ceil(rule.number("expires_in_seconds").value_or(0))),
        count("packets"), count("dropped"), filter));
  }
  print_allowlist(answer);
  print_proposals(answer);
}

void show_removed(const serve::Fields& answer) {
  const size_t count = answer.texts("removed").size();
  fmt::print("Removed {} {}.\n", count, count == 1 ? "rule" : "rules");
}

}  // namespace ganglion::cli
