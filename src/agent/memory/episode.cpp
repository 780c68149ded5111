#include "agent/memory/episode.h"

#include <cmath>

#include "rules/tcpdump_filter.h"

namespace ganglion::agent::memory {

std::string_view stance_name(Stance stance) {
  constexpr std::array<std::string_view, 3> kNames{"act", "ask", "tell"};
  return kNames.at(static_cast<size_t>(stance));
}

std::string rule_text(const rules::Rule& rule) {
  return fmt::format("{} {}", action_text(rule), tcpdump_filter(rule.match));
}

JsonObject rule_json(const rules::Rule& rule) {
  JsonObject json;
  json.add("id", id_of(rule))
      .add("action", name(rule.action))
      .add("filter", tcpdump_filter(rule.match))
      .add_if_any("pps", rule.packets_per_second)
      .add_if_any("bps", rule.bits_per_second)
      .add_if_any("dev", rule.next_interface)
      .add_if_any("outer", rule.match.is_outer());
  if (rule.dscp) json.add("dscp", *rule.dscp);
  if (rule.next_hop) json.add("via", rule.next_hop->to_string());
  if (rule.direction == rules::Direction::kOut) json.add("direction", "out");
  return json;
}

JsonObject held_json(const rules::HeldRule& held) {
  const auto count = [&](uint64_t number) {
    return held.counters.is_known ? std::to_string(number) : "null";
  };
  return rule_json(held.rule)
      .add("description", action_text(held.rule))
      .add("expires_in_seconds", std::ceil(held.remaining.count() * 1e3) / 1e3)
      .raw("packets", count(held.counters.packets))
      .raw("dropped", count(held.counters.dropped))
      .add_if_any("in_hardware", held.counters.in_hardware);
}

std::string steps_json(std::span<const Step> steps) {
  std::vector<std::string> entries;
  for (const Step& step : steps) {
    entries.push_back(rule_json(step.rule)
                          .add_if_any("backend", step.back_end)
                          .add_if_any("interface", step.interface)
                          .str());
  }
  return json_list(entries);
}

std::string remedies_json(std::span<const Remedy> remedies) {
  std::vector<std::string> entries;
  for (const Remedy& remedy : remedies) {
    entries.push_back(JsonObject()
                          .add("name", remedy.name)
                          .add("predicted_relief", remedy.predicted_relief)
                          .raw("collateral", number_or_null(remedy.collateral))
                          .add("prediction", remedy.prediction)
                          .raw("rules", steps_json(remedy.steps))
                          .str());
  }
  return json_list(entries);
}

std::string number_or_null(const std::optional<double>& number) {
  return number ? json_number(*number) : "null";
}

std::vector<std::string> prefix_texts(std::span<const nic::Prefix> prefixes) {
  std::vector<std::string> texts;
  for (const nic::Prefix& prefix : prefixes) texts.push_back(prefix.to_string());
  return texts;
}

std::vector<nic::Prefix> prefixes_of(const rules::Match& match) {
  std::vector<nic::Prefix> named(match.sources.begin(), match.sources.end());
  if (match.source_net) named.push_back(*match.source_net);
  const nic::Prefix& destination = match.destination;
  const bool is_anywhere = destination.bits() == (destination.is_v4() ? nic::Prefix::kV4Offset : 0);
  if (!is_anywhere || named.empty()) named.push_back(destination);
  return named;
}

std::vector<nic::Prefix> prefixes_in(std::string_view text) {
  constexpr std::string_view kLetters = "0123456789abcdefABCDEF.:/";
  std::vector<nic::Prefix> found;
  for (size_t at = 0; (at = text.find_first_of(kLetters, at)) != std::string_view::npos;) {
    std::string_view word = text.substr(at, text.find_first_not_of(kLetters, at) - at);
    at += word.size();
    while (word.ends_with('.')) word.remove_suffix(1);
    // As it stands, or else without a port or a closing colon.
    for (const std::string_view form : {word, word.substr(0, word.rfind(':'))}) {
      const auto prefix = nic::Prefix::parse(form);
      if (!prefix.ok()) continue;
      found.push_back(*prefix);
      break;
    }
  }
  return found;
}

}  // namespace ganglion::agent::memory
