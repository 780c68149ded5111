#include "agent/troubleshoot/link_watch.h"

#include <linux/rtnetlink.h>
#include <net/if.h>

#include "base/text.h"
#include "nic/device/netlink.h"

namespace ganglion::agent {
namespace {

// A neighbour that restarts takes its link down twice: for its firmware, and for its driver.
constexpr size_t kLossesOfFlapping = 3;
constexpr size_t kMostLossesKept = 1000;
constexpr int64_t kFlapMemory = 60 * nic::kSecond;
constexpr int64_t kSteadyAfter = 15 * nic::kSecond;
// Longer than autonegotiation takes.
constexpr int64_t kDownAfter = 5 * nic::kSecond;

}  // namespace

Result<std::vector<CarrierReading>> read_carriers() {
  constexpr uint32_t kLowerUp = 1 << 16;  // <linux/if.h> clashes with <net/if.h>.
  GANGLION_ASSIGN(nic::Netlink netlink, nic::Netlink::open(NETLINK_ROUTE));
  std::vector<CarrierReading> links;
  const ifinfomsg all{};
  GANGLION_TRY(netlink.ask({RTM_GETLINK, true, nic::bytes_of(all)}, [&](nic::Bytes reply) {
    const auto header = nic::leading<ifinfomsg>(reply);
    if ((header.ifi_flags & IFF_LOOPBACK) != 0 || links.size() == LinkWatch::kMaxLinks) return;
    CarrierReading link{"", header.ifi_index, (header.ifi_flags & IFF_UP) != 0,
                        (header.ifi_flags & kLowerUp) != 0};
    nic::for_each_attribute(nic::after(reply, sizeof header), [&](int type, nic::Bytes value) {
      if (type == IFLA_IFNAME) link.name = nic::text_of(value);
      if (type == IFLA_CARRIER_DOWN_COUNT) link.carrier_losses = nic::leading<uint32_t>(value);
    });
    links.push_back(std::move(link));
  }));
  return links;
}

void LinkWatch::observe(std::span<const CarrierReading> links,
                        std::span<const nic::QueueReading> queues, int64_t now) {
  for (const CarrierReading& reading : links) {
    Link& link = links_[reading.name];
    if (link.last.index != reading.index) link = {reading};
    const bool fell = link.last.has_carrier && !reading.has_carrier;
    const size_t losses = std::max<size_t>(reading.carrier_losses - link.last.carrier_losses, fell);
    std::erase_if(link.losses, [&](int64_t time) { return now - time > kFlapMemory; });
    link.losses.resize(std::min(link.losses.size() + losses, kMostLossesKept), now);
    // A link that never had a carrier is unused, and one that was switched off is meant to be.
    if (losses > 0) link.down_since = now;
    if (reading.has_carrier || !reading.is_enabled) link.down_since.reset();
    link.last = reading;
    link.seen_at = now;
  }
  std::erase_if(links_, [&](const auto& entry) { return entry.second.seen_at != now; });
  queues_.observe(now, queues);
  congestion_ = queues_.all();
  std::erase_if(congestion_, [&](const Congestion& congestion) {
    return congestion.seconds() < 1 || now - congestion.end_unix_ns > 3 * nic::kSecond;
  });
}

bool LinkWatch::is_steady(const std::string& interface, int64_t now) const {
  const auto found = links_.find(interface);
  if (found == links_.end()) return false;
  const Link& link = found->second;
  return link.last.has_carrier && link.losses.size() < kLossesOfFlapping &&
         (link.losses.empty() || now - link.losses.back() > kSteadyAfter);
}

std::vector<std::string> LinkWatch::flapping() const {
  std::vector<std::string> names;
  for (const auto& [name, link] : links_) {
    if (link.losses.size() >= kLossesOfFlapping) names.push_back(name);
  }
  return names;
}

void LinkWatch::add_signs(const std::string& interface, Suspect& suspect, int64_t now) const {
  const auto found = links_.find(interface);
  if (found == links_.end()) return;
  const Link& link = found->second;
  const auto add = [&](Symptom symptom, std::string evidence) {
    if (suspect.interface.empty() || symptom >= Symptom::kCarrierFlaps) {
      suspect.interface = interface;
    }
    suspect.signs.add(symptom, std::move(evidence));
  };
  if (link.losses.size() >= kLossesOfFlapping) {
    return add(Symptom::kCarrierFlaps,
               fmt::format("{} lost its carrier {} times in the last minute", interface,
                           link.losses.size()));
  }
  if (link.down_since && now - *link.down_since >= kDownAfter) {
    return add(Symptom::kNoCarrier, fmt::format("{} has had no carrier for {} s", interface,
                                                (now - *link.down_since) / nic::kSecond));
  }
  if (!link.losses.empty() && now - link.losses.back() <= kSteadyAfter) {
    suspect.link_bounced = true;
    return;
  }
  for (const Congestion& congestion : congestion_) {
    if (!congestion.queue.starts_with(interface + " ")) continue;
    const uint64_t offered = congestion.drops + congestion.passed;
    if (congestion.drops >= 10 && congestion.drops >= offered / 200) {
      add(Symptom::kQueueDrops,
          fmt::format("{} dropped {} of {} packets in {:.1f} s", congestion.queue,
                      with_commas(congestion.drops), with_commas(offered), congestion.seconds()));
    }
    if (congestion.peak_delay_seconds.value_or(0) >= 0.005) {
      add(Symptom::kQueueStands,
          fmt::format("{} holds packets for up to {:.0f} ms", congestion.queue,
                      *congestion.peak_delay_seconds * 1e3));
    }
  }
}

}  // namespace ganglion::agent
