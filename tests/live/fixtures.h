#pragma once

#include "agent/live/loop.h"
#include "rules/filter_parser.h"
#include "serve/http/fields.h"
#include "support/helpers.h"

namespace ganglion::agent::live {

using test::fails_with;
using test::must;
using Texts = std::vector<std::string>;

// Drops the UDP that goes to one port of `target`.
inline Remedy remedy(const std::string& name, int port, const std::string& target = "10.0.0.5") {
  const char* kind = target.find('/') == std::string::npos ? "host" : "net";
  const std::string filter = fmt::format("dst {} {} and udp dst port {}", kind, target, port);
  return {name, {{{.match = must(rules::parse_filter(filter))}}}, 0.9, 0.0, "as tried"};
}

inline Concern concern(std::vector<Remedy> remedies, const std::string& target = "10.0.0.5") {
  return {.key = target,
          .kind = "udp_flood",
          .target = target,
          .traits = {"udp", "many senders", "small", "fast"},
          .evidence = {"9,000 packets a second"},
          .stance = Stance::kAct,
          .remedies = std::move(remedies),
          .decided_by = "heuristic",
          .explanation = "It is a flood."};
}

inline serve::Fields fields(const std::string& json) { return must(serve::Fields::parse(json)); }

inline bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace ganglion::agent::live
