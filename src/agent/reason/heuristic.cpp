#include "agent/reason/heuristic.h"

#include "agent/reason/traits.h"

namespace ganglion::agent {
namespace {

template <typename Enum>
Belief certainly(Enum answer, size_t count) {
  Belief belief(count);
  belief[static_cast<size_t>(answer)] = 1;
  return belief;
}

std::optional<Diagnosis> diagnose_probing(const Traits& t) {
  if (t.senders != Count::kOne) return std::nullopt;
  const bool is_gentle = t.pace == Pace::kSlow || (t.size <= Size::kSmall && !t.repeats);
  if (!is_gentle) return std::nullopt;
  if (t.ports == Count::kMany) {
    // Flood tools forge bare SYNs from ever-changing ports. Scanners keep a port or use the stack.
    const bool like_a_scanner = t.pace != Pace::kFast || t.fixed_source_port || t.has_tcp_options;
    return like_a_scanner ? std::optional(Diagnosis::kPortScan) : std::nullopt;
  }
  return t.hosts == Count::kMany ? std::optional(Diagnosis::kHostSweep) : std::nullopt;
}

Diagnosis diagnose_flood(Vector lead, const Traits& t) {
  if (t.hosts == Count::kMany) return Diagnosis::kCarpetBombing;
  if (lead == Vector::kSyn) return Diagnosis::kSynFlood;
  if (lead == Vector::kSynAck) return Diagnosis::kTcpReflection;
  if (lead == Vector::kReset && t.fixed_source_port) return Diagnosis::kTcpReflection;
  if (lead == Vector::kReset || lead == Vector::kStrayTcp) return Diagnosis::kTcpFlood;
  if (lead == Vector::kIcmp) return Diagnosis::kIcmpFlood;
  if (is_udp(lead) && t.size > Size::kTiny &&
      (lead == Vector::kReflected || (t.fixed_source_port && t.senders == Count::kMany))) {
    return Diagnosis::kUdpAmplification;
  }
  if (t.fragmented) return Diagnosis::kFragmentFlood;
  return is_udp(lead) ? Diagnosis::kUdpFlood : Diagnosis::kIpFlood;
}

}  // namespace

Diagnosis diagnose_by_rule(const Evidence& evidence) {
  const Traits t = traits_of(evidence);
  switch (evidence.lead()) {
    case Vector::kForgedArp:
      return Diagnosis::kArpSpoofing;
    case Vector::kArpRequest:
      return Diagnosis::kHostSweep;
    case Vector::kDhcp:
      return Diagnosis::kDhcpFlood;
    case Vector::kOddDns:
      return Diagnosis::kDnsTunnel;
    case Vector::kOddEcho:
      return Diagnosis::kIcmpTunnel;
    case Vector::kShortLogin:
      return Diagnosis::kPasswordGuessing;
    case Vector::kHttpRequest:
      // A crowd is many light clients, and a proxy is one heavy client with many paths.
      return t.heavy_clients && (t.same_path || t.above_baseline) ? Diagnosis::kHttpFlood
                                                                  : Diagnosis::kBenignSurge;
    default:
      return diagnose_probing(t).value_or(diagnose_flood(evidence.lead(), t));
  }
}

Choice choose_by_rule(Diagnosis diagnosis, const Plan& plan) {
  if (diagnosis == Diagnosis::kBenignSurge) return Choice::kNothing;
  for (const Candidate& candidate : plan.candidates) {
    const bool acceptable =
        candidate.choice == Choice::kRateLimit ? candidate.is_permitted() : candidate.is_harmless();
    if (acceptable && candidate.effect.attack_removed >= kUsefulShare) return candidate.choice;
  }
  return Choice::kAskOperator;
}

Result<Belief> HeuristicJudge::diagnose(const Evidence& evidence) {
  return certainly(diagnose_by_rule(evidence), kDiagnosisCount);
}

Result<Belief> HeuristicJudge::choose(const Evidence& /*evidence*/, Diagnosis diagnosis,
                                      const Plan& plan) {
  return certainly(choose_by_rule(diagnosis, plan), kChoiceCount);
}

Result<Belief> HeuristicJudge::read(std::string_view note, std::string_view subject) {
  return certainly(read_by_keyword(note, subject), kReadingCount);
}

Result<Belief> HeuristicJudge::consult(Matter matter, std::string_view words,
                                       std::string_view subject) {
  if (matter == Matter::kMove) return certainly(leave_by_keyword(words, subject), kLeaveCount);
  if (matter == Matter::kFault)
    return certainly(handling_by_keyword(words, subject), kHandlingCount);
  if (matter == Matter::kFeedback) return certainly(feedback_by_keyword(words), kReadingCount);
  return Belief();
}

}  // namespace ganglion::agent
