#include "agent/defend/recognise.h"

#include "agent/reason/heuristic.h"
#include "agent/twin/fit.h"

namespace ganglion::agent::defend {
namespace {

constexpr double kRecognisedShare = 0.8;
constexpr size_t kGlancedAt = 16;
constexpr size_t kMostReplays = 8;

// Another site has its own addresses, VLANs and tunnels.
std::vector<rules::Rule> aimed_at(const Suggestion& suggestion, const nic::Prefix& target,
                                  const nic::Framing& framing) {
  std::vector<rules::Rule> aimed = suggestion.rules;
  for (rules::Rule& rule : aimed) {
    rule.match.destination = target;
    rule.match.framing = framing;
  }
  return aimed;
}

bool takes_half(const Suggestion& suggestion, const Sample& packets) {
  const size_t step = packets.size() / kGlancedAt + 1;
  std::vector<rules::Rule> aimed = suggestion.rules;
  int balance = 0;
  for (size_t index = 0; index < packets.size(); index += step) {
    const nic::Packet& packet = packets[index].packet;
    const bool is_taken = std::any_of(aimed.begin(), aimed.end(), [&](rules::Rule& rule) {
      rule.match.destination = nic::Prefix(packet.destination);
      rule.match.framing = packet.framing;
      return surely_takes(rule.match, packet);
    });
    balance += is_taken ? 1 : -1;
  }
  return balance > 0;
}

}  // namespace

bool looks_familiar(std::span<const Suggestion> suggestions, const Sample& packets) {
  return std::any_of(suggestions.begin(), suggestions.end(),
                     [&](const Suggestion& suggestion) { return takes_half(suggestion, packets); });
}

const Suggestion* recognise(std::span<const Suggestion> suggestions, const Incident& incident) {
  const std::string_view kind = words(diagnose_by_rule(incident.evidence)).name;
  size_t replays = 0;
  for (const Suggestion& suggestion : suggestions) {
    if (suggestion.kind != kind || !takes_half(suggestion, incident.attack)) continue;
    if (++replays > kMostReplays) break;
    const nic::Framing& framing = incident.attack.front().packet.framing;
    const Candidate tried{
        .effect = replay(aimed_at(suggestion, incident.evidence.target, framing), incident)};
    if (tried.is_harmless() && tried.effect.attack_removed >= kRecognisedShare) return &suggestion;
  }
  return nullptr;
}

}  // namespace ganglion::agent::defend
