#include "agent/notes/relevance.h"

#include "base/text.h"

namespace ganglion::agent {
namespace {

using Role = Mention::Role;

constexpr double kMost = 0.8;
constexpr double kSome = 0.2;

template <typename Predicate>
double share_of(const Sample& sample, Predicate predicate) {
  double weight = 0;
  for (const Observation& o : sample) weight += predicate(o.packet) ? o.weight : 0;
  return weight / total_weight(sample);
}

// How much of the attack goes to, and comes from, the addresses that a note names.
struct Reach {
  double to = 0;
  double from = 0;
};

Reach reach_of(std::span<const Mention> mentions, const Sample& attack) {
  const auto named = [&](nic::Address address) {
    bool inside = false;
    for (const Mention& m : mentions) {
      if (m.contains(address) && m.role == Role::kException && mentions.size() > 1) return false;
      inside |= m.contains(address);
    }
    return inside;
  };
  return {share_of(attack, [&](const nic::Packet& p) { return named(p.destination); }),
          share_of(attack, [&](const nic::Packet& p) { return named(p.source); })};
}

bool has_role(const Note& note, Role role) {
  return std::any_of(note.mentions.begin(), note.mentions.end(),
                     [role](const Mention& m) { return m.role == role; });
}

// The share of the incident that the note's addresses cover.
double address_coverage(const Note& note, const Sample& attack) {
  const Reach reach = reach_of(note.mentions, attack);
  const auto all_are = [&](auto predicate) {
    return std::all_of(note.mentions.begin(), note.mentions.end(), predicate);
  };
  if (all_are([](const Mention& m) { return m.role == Role::kException; })) {
    return 1 - std::max(reach.to, reach.from);
  }
  // A sender counts only where it sends a real part of the traffic, or one reflector among
  // thousands would bring its notes along.
  const double from = reach.from >= kSome ? reach.from : 0;
  const auto only = [&](Role role) {
    return all_are(
        [role](const Mention& m) { return m.role == role || m.role == Role::kException; });
  };
  if (only(Role::kReceiver)) return reach.to;
  if (only(Role::kSender)) return from;
  const bool names_both_ends = has_role(note, Role::kSender) || has_role(note, Role::kReceiver);
  return names_both_ends ? std::min(reach.to, from) : std::max(reach.to, from);
}

bool ports_fit(const Note& note, const Incident& incident, std::span<const std::string> subjects) {
  if (note.ports.empty()) return true;
  const auto listed = [&](uint16_t port) {
    return std::any_of(note.ports.begin(), note.ports.end(),
                       [port](PortRange r) { return port >= r.low && port <= r.high; });
  };
  const auto uses_one = [&](const nic::Packet& p) {
    return p.has_transport && (listed(p.source_port) || listed(p.destination_port));
  };
  if (share_of(incident.attack, uses_one) >= kSome) return true;
  // "Serves the shop on port 443; SNMP bursts are normal" is not limited to that port.
  return std::any_of(subjects.begin(), subjects.end(), [&](const std::string& subject) {
    const std::string service = ascii_lowercase(subject.substr(0, subject.find(' ')));
    return std::count(note.portless_words.begin(), note.portless_words.end(), service) > 0;
  });
}

std::string wording_for(const Note& note, const Sample& attack) {
  std::string wording;
  size_t copied = 0;
  for (const Mention& mention : note.mentions) {
    const Reach reach = reach_of({&mention, 1}, attack);
    const bool sends = reach.from >= kSome && (reach.to == 0 || mention.role == Role::kSender);
    wording += note.text.substr(copied, mention.begin - copied);
    wording += sends ? "this sender" : reach.to > 0 ? "this host" : "another host";
    copied = mention.end;
  }
  return wording + note.text.substr(copied);
}

}  // namespace

std::optional<RelevantNote> relevance(const Note& note, const Incident& incident,
                                      std::span<const std::string> subjects) {
  if (!note.schedule.holds_at(incident.evidence.start_unix_ns / nic::kSecond)) return std::nullopt;
  const double coverage = address_coverage(note, incident.attack);
  if (coverage <= 1e-6 || !ports_fit(note, incident, subjects)) return std::nullopt;
  return RelevantNote{&note, wording_for(note, incident.attack),
                      coverage < kMost || (note.mentions.empty() && !note.host_name.empty())};
}

}  // namespace ganglion::agent
