#include "nic/device/qdisc.h"

#include <linux/gen_stats.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>

#include "nic/device/netlink.h"

namespace ganglion::nic {
namespace {

void read_counts(Bytes attributes, QueueReading& reading) {
  for_each_attribute(attributes, [&](int type, Bytes value) {
    if (type == TCA_STATS_BASIC) {
      const auto basic = leading<gnet_stats_basic>(value);
      reading.bytes = basic.bytes;
      reading.packets = std::max<uint64_t>(reading.packets, basic.packets);
    } else if (type == TCA_STATS_PKT64) {
      reading.packets = leading<uint64_t>(value);
    } else if (type == TCA_STATS_QUEUE) {
      const auto queue = leading<gnet_stats_queue>(value);
      reading.drops = queue.drops;
      reading.backlog_packets = queue.qlen;
      reading.backlog_bytes = queue.backlog;
    }
  });
}

// As tc writes it. The default qdiscs of a multi-queue device differ only in their parents.
std::string place_of(const tcmsg& qdisc) {
  if (qdisc.tcm_handle != 0) return fmt::format("{:x}:", qdisc.tcm_handle >> 16);
  if (qdisc.tcm_parent == TC_H_ROOT) return "root";
  return fmt::format("parent {:x}:{:x}", qdisc.tcm_parent >> 16, qdisc.tcm_parent & 0xffff);
}

}  // namespace

Result<std::vector<QueueReading>> read_qdiscs(const Interface& interface) {
  GANGLION_ASSIGN(Netlink netlink, Netlink::open(NETLINK_ROUTE));
  std::vector<QueueReading> readings;
  const tcmsg request{.tcm_ifindex = interface.index};
  GANGLION_TRY(netlink.ask({RTM_GETQDISC, true, bytes_of(request)}, [&](Bytes reply) {
    const auto qdisc = leading<tcmsg>(reply);
    // The drops of ingress and clsact are their filters' verdicts.
    if (qdisc.tcm_ifindex != interface.index || qdisc.tcm_parent == TC_H_INGRESS) return;
    QueueReading reading;
    std::string kind;
    for_each_attribute(after(reply, sizeof qdisc), [&](int type, Bytes value) {
      if (type == TCA_KIND) kind = text_of(value);
      if (type == TCA_STATS2) read_counts(value, reading);
    });
    reading.name = fmt::format("{} {} {}", interface.name, kind, place_of(qdisc));
    if (kind != "noqueue") readings.push_back(std::move(reading));
  }));
  return readings;
}

}  // namespace ganglion::nic
