#include "agent/notes/relevance.h"

#include "agent/steer/goal.h"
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
  double to_or_from = 0;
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
          share_of(attack, [&](const nic::Packet& p) { return named(p.source); }),
          share_of(attack,
                   [&](const nic::Packet& p) { return named(p.destination) || named(p.source); })};
}

struct Coverage {
  double share = 0;
  bool in_doubt = false;
};

// The share of the incident that the note's addresses cover.
Coverage address_coverage(const Note& note, const Sample& attack) {
  const auto first_with = [&](Role role) {
    const auto found = std::find_if(note.mentions.begin(), note.mentions.end(),
                                    [role](const Mention& m) { return m.role == role; });
    return found == note.mentions.end() ? nullptr : &*found;
  };
  const Mention* sender = first_with(Role::kSender);
  const Mention* receiver = first_with(Role::kReceiver);
  const Mention* either = first_with(Role::kAny);
  const Reach all = reach_of(note.mentions, attack);
  if (sender == nullptr && receiver == nullptr && either == nullptr) {
    return {1 - std::max(all.to, all.from)};
  }
  // A sender counts only where it sends a real part of the traffic, or one reflector among
  // thousands would bring its notes along.
  const double from = all.from >= kSome ? all.from : 0;
  if (sender != nullptr)
    return {receiver == nullptr && either == nullptr ? from : std::min(all.to, from)};
  if (either == nullptr) return {all.to};
  if (receiver == nullptr) return {from > 0 ? all.to_or_from : all.to};

  // "A sends backups to B" needs both ends, but "A is a honeypot; floods on B are real" speaks of
  // each by itself.
  std::vector<Mention> subjects = note.mentions;
  std::erase_if(subjects, [](const Mention& m) { return m.role == Role::kReceiver; });
  const double certain = std::max(reach_of(subjects, attack).to, std::min(all.to, from));
  if (certain > 0 || either->clause == receiver->clause) return {certain};
  return {std::max(all.to, from), true};
}

// A broadcast has no address to go by, so a note on a DHCP server is found by its words.
bool is_about_dhcp_broadcasts(const Note& note, const Incident& incident) {
  const auto is_broadcast = [](const nic::Packet& p) {
    return p.destination.is_multicast_or_broadcast();
  };
  if (incident.evidence.lead() != Vector::kDhcp || share_of(incident.attack, is_broadcast) < kSome)
    return false;
  const std::vector<Word> words = split_words(note.text);
  return std::any_of(words.begin(), words.end(), [](const Word& word) {
    return word.text.starts_with("dhcp") ||
           word.is_one_of({"lease", "leases", "discovers", "bootp"});
  });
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

}  // namespace

std::string wording_for(const Note& note, const std::function<Party(const Mention&)>& party_of) {
  constexpr std::array<std::string_view, 3> kWords{"this host", "this sender", "another host"};
  std::string wording;
  size_t copied = 0;
  for (const Mention& mention : note.mentions) {
    wording += note.text.substr(copied, mention.begin - copied);
    wording += kWords.at(static_cast<size_t>(party_of(mention)));
    copied = mention.end;
  }
  return wording + note.text.substr(copied);
}

std::optional<RelevantNote> relevance(const Note& note, const Incident& incident,
                                      std::span<const std::string> subjects) {
  if (!note.schedule.holds_at(incident.evidence.start_unix_ns / nic::kSecond)) return std::nullopt;
  const bool by_words = is_about_dhcp_broadcasts(note, incident);
  const Coverage coverage = by_words ? Coverage{1} : address_coverage(note, incident.attack);
  if (coverage.share <= 1e-6 || !ports_fit(note, incident, subjects) || is_only_a_goal(note))
    return std::nullopt;
  const auto party_of = [&](const Mention& mention) {
    const Reach reach = reach_of({&mention, 1}, incident.attack);
    if (reach.from >= kSome && (reach.to == 0 || mention.role == Role::kSender))
      return Party::kSender;
    return reach.to > 0 || by_words ? Party::kHost : Party::kOther;
  };
  return RelevantNote{&note, wording_for(note, party_of),
                      coverage.in_doubt || coverage.share < kMost ||
                          (note.mentions.empty() && !note.host_name.empty())};
}

}  // namespace ganglion::agent
