#include "agent/perceive/incident_log.h"

#include <utility>

namespace ganglion::agent {
namespace {

constexpr int64_t kSlack = 2 * nic::kSecond;

bool mainly_from(const Evidence& e, const nic::Prefix& prefix) {
  return e.top_sources.front().share >= 0.8 && prefix.contains(e.top_sources.front().key);
}

bool sends_much_of(const Evidence& e, nic::Address source) {
  return std::any_of(e.top_sources.begin(), e.top_sources.end(),
                     [&](const auto& top) { return top.key == source && top.share >= 0.1; });
}

// Many machines that guess passwords on one host are one campaign.
bool join_campaign(Incident& campaign, const Incident& member) {
  const Evidence before = campaign.evidence;
  if (before.lead() != Vector::kShortLogin || member.evidence.lead() != Vector::kShortLogin ||
      before.target != member.evidence.target || member.start > campaign.end + kSlack ||
      campaign.start > member.end + kSlack || campaign.attack.size() > 16384) {
    return false;
  }
  campaign.attack.insert(campaign.attack.end(), member.attack.begin(), member.attack.end());
  const nic::Address source = member.evidence.top_sources.front().key;
  std::erase_if(campaign.normal, [&](const Observation& o) { return o.packet.source == source; });
  campaign.start = std::min(campaign.start, member.start);
  campaign.end = std::max(campaign.end, member.end);
  campaign.evidence = measure(campaign.attack);
  campaign.evidence.start_unix_ns = std::min(before.start_unix_ns, member.evidence.start_unix_ns);
  return true;
}

}  // namespace

bool is_part_of(const Incident& minor, const Incident& major) {
  if (minor.start > major.end + kSlack || major.start > minor.end + kSlack) return false;
  const Evidence& a = minor.evidence;
  const Evidence& b = major.evidence;
  const bool is_reply = a.lead() == Vector::kIcmp || a.lead() == Vector::kReset ||
                        a.lead() == Vector::kSynAck || a.lead() == Vector::kOddEcho;
  if (is_reply && mainly_from(a, b.target) && a.packets <= 6 * b.packets) {
    return b.lead() != a.lead() || a.packets <= b.packets;
  }
  if (!a.target.overlaps(b.target)) return false;
  if (minor.found_by_source == major.found_by_source) {
    return !minor.found_by_source && a.lead() == b.lead() && a.packets <= b.packets;
  }
  // Of a sender's view and a victim's, keep the wider one.
  if (minor.found_by_source) {
    const bool same_packets = std::any_of(b.parts.begin(), b.parts.end(), [&](const Part& part) {
      return part.vector == a.lead() || !is_flood(a.lead());
    });
    return b.target.contains(a.target) && same_packets && a.lead() != Vector::kShortLogin &&
           (sends_much_of(b, a.top_sources.front().key) || a.lead() == b.lead()) &&
           a.packets <= 1.2 * b.packets;
  }
  return mainly_from(a, nic::Prefix(b.top_sources.front().key)) && a.packets < b.packets;
}

bool IncidentLog::add(Incident incident) {
  for (Incident& known : incidents_) {
    if (is_part_of(incident, known) || join_campaign(known, incident)) return false;
  }
  std::erase_if(incidents_, [&](const Incident& known) { return is_part_of(known, incident); });
  incidents_.push_back(std::move(incident));
  if (incidents_.size() <= kMaxIncidents) return true;
  incidents_.erase(std::min_element(incidents_.begin(), incidents_.end(),
                                    [](const Incident& a, const Incident& b) {
                                      return a.evidence.packets < b.evidence.packets;
                                    }));
  ++dropped_;
  return true;
}

std::vector<Incident> IncidentLog::take() {
  std::stable_sort(incidents_.begin(), incidents_.end(),
                   [](const Incident& a, const Incident& b) { return a.start < b.start; });
  return std::exchange(incidents_, {});
}

}  // namespace ganglion::agent
