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

constexpr double kSecondsInTick = 64e-9;

void read_rates(Bytes options, TrafficControl& node) {
  const bool is_tbf = node.kind == "tbf";
  double wide_rate = 0;  // From 34 Gbit/s up, a rate has an attribute of its own.
  double wide_ceiling = 0;
  for_each_attribute(options, [&](int type, Bytes value) {
    if (is_tbf && type == TCA_TBF_PARMS) {
      const auto tbf = leading<tc_tbf_qopt>(value);
      node.rate = node.ceiling = 8.0 * tbf.rate.rate;
      node.burst_seconds = tbf.buffer * kSecondsInTick;
      node.limit_bytes = tbf.limit;
    } else if (is_tbf && type == TCA_TBF_RATE64) {
      wide_rate = wide_ceiling = 8.0 * static_cast<double>(leading<uint64_t>(value));
    } else if (!is_tbf && type == TCA_HTB_PARMS) {
      const auto htb = leading<tc_htb_opt>(value);
      node.rate = 8.0 * htb.rate.rate;
      node.ceiling = 8.0 * htb.ceil.rate;
      node.burst_seconds = htb.cbuffer * kSecondsInTick;
      node.priority = htb.prio;
    } else if (!is_tbf && (type == TCA_HTB_RATE64 || type == TCA_HTB_CEIL64)) {
      (type == TCA_HTB_RATE64 ? wide_rate : wide_ceiling) =
          8.0 * static_cast<double>(leading<uint64_t>(value));
    }
  });
  node.rate = std::max(node.rate, wide_rate);
  node.ceiling = std::max(node.ceiling, wide_ceiling);
}

TrafficControl node_in(Bytes reply, bool is_class) {
  const auto header = leading<tcmsg>(reply);
  TrafficControl node{"", is_class, header.tcm_handle, header.tcm_parent};
  Bytes options;
  for_each_attribute(after(reply, sizeof header), [&](int type, Bytes value) {
    if (type == TCA_KIND) node.kind = text_of(value);
    if (type == TCA_OPTIONS) options = value;
    if (type == TCA_STATS2) read_counts(value, node.counts);
  });
  if (node.kind == (is_class ? "htb" : "tbf")) read_rates(options, node);
  if (node.kind == "pfifo") node.limit_packets = leading<tc_fifo_qopt>(options).limit;
  if (node.kind == "bfifo") node.limit_bytes = leading<tc_fifo_qopt>(options).limit;
  return node;
}

}  // namespace

Result<std::vector<TrafficControl>> read_traffic_control(const Interface& interface) {
  GANGLION_ASSIGN(Netlink netlink, Netlink::open(NETLINK_ROUTE));
  const struct {
    tcmsg header;
    nlattr flag;
  } request{{.tcm_ifindex = interface.index}, {sizeof(nlattr), TCA_DUMP_INVISIBLE}};
  std::vector<TrafficControl> nodes;
  for (const uint16_t type : {RTM_GETQDISC, RTM_GETTCLASS}) {
    GANGLION_TRY(netlink.ask({type, true, bytes_of(request)}, [&](Bytes reply) {
      const auto header = leading<tcmsg>(reply);
      if (header.tcm_ifindex != interface.index || header.tcm_parent == TC_H_INGRESS) return;
      nodes.push_back(node_in(reply, type == RTM_GETTCLASS));
    }));
  }
  return nodes;
}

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
