#include "agent/troubleshoot/neighbour_watch.h"

#include <linux/neighbour.h>
#include <linux/rtnetlink.h>

#include "agent/troubleshoot/fault_tracker.h"
#include "base/stopwatch.h"
#include "nic/device/netlink.h"
#include "nic/device/route.h"

namespace ganglion::agent {

std::vector<SliceTally> NeighbourWatch::changes(std::span<const nic::Prefix> protect, int64_t now) {
  std::vector<SliceTally> tallies;
  if (now >= read_at_ && now - read_at_ < rest_) return tallies;
  auto netlink = nic::Netlink::open(NETLINK_ROUTE);
  if (!netlink.ok()) return tallies;
  const Stopwatch stopwatch;
  const ndmsg all{};
  const Status read = netlink->ask({RTM_GETNEIGH, true, nic::bytes_of(all)}, [&](nic::Bytes reply) {
    const auto header = nic::leading<ndmsg>(reply);
    std::optional<nic::Address> address;
    nic::Mac mac{};
    nic::for_each_attribute(nic::after(reply, sizeof header), [&](int type, nic::Bytes value) {
      if (type == NDA_DST) address = nic::routed_address(value);
      if (type == NDA_LLADDR && value.size() == mac.size()) mac = nic::leading<nic::Mac>(value);
    });
    const auto holds_it = [&](const nic::Prefix& prefix) { return prefix.contains(*address); };
    if (!address || mac == nic::Mac() || (header.ndm_state & (NUD_NOARP | NUD_PERMANENT)) != 0 ||
        (!protect.empty() && std::none_of(protect.begin(), protect.end(), holds_it))) {
      return;
    }
    const std::pair key(header.ndm_ifindex, *address);
    if (neighbours_.size() == kMaxNeighbours && !neighbours_.contains(key)) return;
    Neighbour& known = neighbours_.try_emplace(key, Neighbour{mac}).first->second;
    known.seen_at = now;
    if (known.owner == mac) return;
    const bool comes_back = known.earlier == mac && now - known.changed_at < kComesBackWithin;
    tallies.push_back({.service = {*address}, .client = *address, .owners = {known.owner, mac}});
    tallies.back().counts[comes_back ? SliceTally::kRivalOwners : SliceTally::kNewOwners] = 1;
    known = {mac, known.owner, now, now};
  });
  if (read.ok()) {
    std::erase_if(neighbours_,
                  [&](const auto& entry) { return now - entry.second.seen_at > kComesBackWithin; });
  }
  read_at_ = now;
  rest_ = static_cast<int64_t>(20 * stopwatch.seconds() * nic::kSecond);
  return tallies;
}

}  // namespace ganglion::agent
