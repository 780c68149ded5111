#include "agent/reason/explain.h"

#include <cmath>

#include "agent/perceive/services.h"
#include "base/text.h"

namespace ganglion::agent {
namespace {

std::string counted(double number, std::string_view noun) {
  const auto whole = static_cast<uint64_t>(std::llround(number));
  return fmt::format("{} {}{}", with_commas(whole), noun, whole == 1 ? "" : "s");
}

std::string describe_part(const Part& part) {
  std::string text(traits(part.vector).description);
  if (part.reflector_port == 0) return text;
  return text + fmt::format(", from port {} ({})", part.reflector_port,
                            reflector_name(part.reflector_port));
}

std::string describe_ports(std::string_view side, const PortUse& ports) {
  return ports.top_share >= 0.5
             ? fmt::format("{} port {} ({})", side, ports.top, percent(ports.top_share))
             : fmt::format("{} ports spread over {} or more", side, with_commas(ports.distinct));
}

std::string_view verb(Choice choice) {
  constexpr std::array<std::string_view, kChoiceCount> kVerbs{
      "drop it", "challenge its SYNs", "rate-limit it", "ask the operator", "do nothing"};
  return kVerbs[static_cast<size_t>(choice)];
}

std::string why_not_drop(const Plan& plan) {
  const Candidate* drop = plan.find(Choice::kDrop);
  if (drop == nullptr) return "No packet filter can safely single this traffic out.";
  if (drop->effect.locks_out)
    return "The attack looks like real clients, so a drop would shut them out too.";
  return fmt::format("A drop {}.", describe_effect(drop->effect));
}

std::string reason_from_evidence(const Plan& plan, const Decision& decision) {
  if (decision.diagnosis == Diagnosis::kBenignSurge) return "It looks like real clients.";
  return decision.choice == Choice::kDrop ? "" : why_not_drop(plan);
}

std::string reason(const Plan& plan, const Decision& decision) {
  const size_t line = decision.notes.empty() ? 0 : decision.notes.front()->line;
  switch (decision.ground) {
    case Ground::kEvidence:
      return reason_from_evidence(plan, decision);
    case Ground::kNote:
      return fmt::format("The note on line {} {}.", line,
                         decision.choice == Choice::kNothing ? "says to leave this traffic alone"
                                                             : "asks for this") +
             (decision.choice == decision.choice_without_notes
                  ? ""
                  : fmt::format(" Without it, the choice would be to {}.",
                                verb(decision.choice_without_notes)));
    case Ground::kUnclearNote:
      return fmt::format("The model is unsure what the note on line {} asks for this traffic.",
                         line);
    case Ground::kDoubtfulNote:
      return fmt::format("The note on line {} may cover only a part of this traffic, or none.",
                         line);
    case Ground::kImpossibleNote:
      return fmt::format(
          "The note on line {} asks for a rule, and none can single this traffic out.", line);
    case Ground::kConflictingNotes:
      return fmt::format("The notes on lines {} and {} disagree.", line,
                         decision.notes.back()->line);
    case Ground::kUnsureWithNotes:
      return fmt::format("The model is unsure, and the note on line {} may apply.", line);
    case Ground::kCollateralLimit:
      return "The rule that was chosen first would remove more good traffic than is ever allowed.";
    case Ground::kLockoutGuard:
      return "The rule that was chosen first would shut real clients out.";
    case Ground::kFailedBefore:
      return "The first choice did not help in a similar episode.";
    case Ground::kRejectedBefore:
      return "The operator turned the first choice down in a similar episode.";
    case Ground::kFeedback:
      return "That follows from what the operator wrote about a similar episode.";
  }
  return {};
}

}  // namespace

std::string describe_congestion(const Congestion& c) {
  const auto drops = static_cast<double>(c.drops);
  std::string text = fmt::format(
      "{} dropped {} ({}) in {:.1f} s", printable(c.queue), counted(drops, "packet"),
      percent(drops / std::max(drops + static_cast<double>(c.passed), 1.0)), c.seconds());
  if (c.peak_backlog_packets > 0)
    text += fmt::format(", with up to {} waiting", with_commas(c.peak_backlog_packets));
  if (c.peak_delay_seconds) text += fmt::format(" ({:.1f} ms)", *c.peak_delay_seconds * 1e3);
  return text;
}

std::vector<std::string> describe_evidence(const Evidence& e) {
  std::vector<std::string> facts;
  const double rate = e.peak_packets_per_second;
  facts.push_back(fmt::format("{} in {:.{}f} s, at up to {} ({})", counted(e.packets, "packet"),
                              e.seconds, e.seconds < 1 ? 3 : 1, with_si_prefix(rate, "pps"),
                              with_si_prefix(rate * e.mean_wire_bytes * 8, "bit/s")));
  if (e.baseline_packets_per_second) {
    facts.back() += "; usually " + with_si_prefix(*e.baseline_packets_per_second, "pps");
  }
  for (const Part& part : e.parts) {
    if (part.share >= 0.01)
      facts.push_back(fmt::format("{}: {}", percent(part.share), describe_part(part)));
  }
  const auto& top = e.top_sources.front();
  if (e.lead() == Vector::kForgedArp) {
    facts.push_back(
        fmt::format("{} claims to be {}", nic::to_string(e.top_mac), top.key.to_string()));
    return facts;
  }
  facts.push_back(fmt::format("{}{}; the largest is {} ({})", e.sources > 200 ? "about " : "",
                              counted(e.sources, "source"), top.key.to_string(),
                              percent(top.share)));
  if (e.hosts > 1 && !e.target.is_host())
    facts.push_back("aimed at " + counted(static_cast<double>(e.hosts), "host"));
  if (e.source_port.distinct > 0) {
    facts.push_back(describe_ports("source", e.source_port) + "; " +
                    describe_ports("destination", e.destination_port));
  }
  if (e.fragment_share >= 0.01) facts.push_back(percent(e.fragment_share) + " are fragments");
  for (const Congestion& congestion : e.congestion)
    facts.push_back("meanwhile, " + describe_congestion(congestion));
  return facts;
}

std::string describe_effect(const Effect& effect) {
  return fmt::format("removes {} of the attack{}", percent(effect.attack_removed),
                     effect.normal_removed
                         ? fmt::format(" and {} of good traffic", percent(*effect.normal_removed))
                         : "; its harm to good traffic is unknown");
}

std::string lockout_warning(const Candidate& chosen) {
  if (!chosen.effect.locks_out) return {};
  return "This would also lock real clients out of the attacked service: it is an outage, not a "
         "mitigation.";
}

std::string explain(const Evidence& evidence, const Plan& plan, const Decision& decision) {
  const Candidate& chosen = *plan.find(decision.choice);
  std::vector<std::string> sentences{
      fmt::format("{} {} {}: mostly {}.", words(decision.diagnosis).title,
                  decision.diagnosis == Diagnosis::kBenignSurge ? "to" : "against",
                  evidence.target.to_string(), describe_part(evidence.parts.front())),
      decision.deferred && decision.decided_by == Decider::kHeuristic
          ? "The model was unsure and no note applies, so the heuristic decided."
          : "",
      fmt::format("The choice is to {}.", verb(decision.choice)),
      reason(plan, decision),
      chosen.rules.empty() ? ""
                           : fmt::format("On the twin, this {}.", describe_effect(chosen.effect)),
      lockout_warning(chosen)};
  std::erase(sentences, "");
  return joined(sentences, " ");
}

}  // namespace ganglion::agent
