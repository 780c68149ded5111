#include "rules/enforce/tc/tree.h"

#include <linux/gen_stats.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>

#include "base/process.h"
#include "nic/device/netlink.h"
#include "rules/enforce/printed.h"

namespace ganglion::rules {
namespace {

using nic::Bytes;
using nic::for_each_attribute;
using nic::leading;

Qdisc qdisc_in(const tcmsg& header, Bytes attributes) {
  Qdisc qdisc{header.tcm_handle, header.tcm_parent};
  Bytes options;
  for_each_attribute(attributes, [&](int type, Bytes value) {
    if (type == TCA_KIND) qdisc.kind = nic::text_of(value);
    if (type == TCA_OPTIONS) options = value;
  });
  if (qdisc.kind.find("fifo") == 1 && qdisc.kind != "pfifo_fast") {
    qdisc.limit = leading<tc_fifo_qopt>(options).limit;
  }
  if (qdisc.kind != "htb") return qdisc;
  for_each_attribute(options, [&](int type, Bytes value) {
    if (type == TCA_HTB_INIT)
      qdisc.default_class = qdisc.handle | leading<tc_htb_glob>(value).defcls;
  });
  return qdisc;
}

void read_htb_options(Bytes options, HtbClass& entry) {
  tc_htb_opt htb{};
  uint64_t rate = 0;
  uint64_t ceiling = 0;
  for_each_attribute(options, [&](int type, Bytes value) {
    if (type == TCA_HTB_PARMS) htb = leading<tc_htb_opt>(value);
    if (type == TCA_HTB_RATE64) rate = leading<uint64_t>(value);
    if (type == TCA_HTB_CEIL64) ceiling = leading<uint64_t>(value);
  });
  rate = std::max<uint64_t>(rate, htb.rate.rate);
  ceiling = std::max<uint64_t>(ceiling, htb.ceil.rate);
  // The kernel keeps a burst as the time that it takes, in ticks of 64 ns.
  const auto burst = [](uint64_t bytes_per_second, uint32_t ticks) {
    return std::max(static_cast<double>(bytes_per_second) * ticks * 64e-9, 1.0);
  };
  entry.is_leaf = htb.level == 0;
  entry.parameters = fmt::format(
      "rate {}bps ceil {}bps burst {:.0f} cburst {:.0f} prio {} quantum {} overhead {} mpu {}",
      rate, ceiling, burst(rate, htb.buffer), burst(ceiling, htb.cbuffer), htb.prio, htb.quantum,
      htb.rate.overhead, htb.rate.mpu);
}

std::optional<HtbClass> class_in(const tcmsg& header, Bytes attributes) {
  HtbClass entry{header.tcm_handle, header.tcm_parent, header.tcm_info};
  bool is_htb = false;
  for_each_attribute(attributes, [&](int type, Bytes value) {
    if (type == TCA_KIND) is_htb = nic::text_of(value) == "htb";
    if (type == TCA_OPTIONS && is_htb) read_htb_options(value, entry);
    if (type != TCA_STATS2) return;
    for_each_attribute(value, [&](int kind, Bytes counts) {
      if (kind == TCA_STATS_BASIC) entry.bytes = leading<gnet_stats_basic>(counts).bytes;
      if (kind == TCA_STATS_QUEUE) entry.drops = leading<gnet_stats_queue>(counts).drops;
    });
  });
  return is_htb ? std::optional(entry) : std::nullopt;
}

template <typename Item>
const Item* item_with(const std::vector<Item>& items, uint32_t Item::*member, uint32_t value) {
  for (const Item& item : items) {
    if (item.*member == value) return &item;
  }
  return nullptr;
}

}  // namespace

Result<QueueTree> QueueTree::read(int interface_index) {
  QueueTree tree;
  if (interface_index == 0) return tree;
  GANGLION_ASSIGN(nic::Netlink netlink, nic::Netlink::open(NETLINK_ROUTE));
  const tcmsg request{.tcm_ifindex = interface_index};
  for (const uint16_t type : {RTM_GETQDISC, RTM_GETTCLASS}) {
    GANGLION_TRY(netlink.ask({type, true, nic::bytes_of(request)}, [&](Bytes reply) {
      const auto header = leading<tcmsg>(reply);
      const Bytes attributes = nic::after(reply, sizeof header);
      if (header.tcm_ifindex != interface_index) return;
      if (type == RTM_GETQDISC) {
        tree.qdiscs.push_back(qdisc_in(header, attributes));
      } else if (const auto entry = class_in(header, attributes)) {
        tree.classes.push_back(*entry);
      }
    }));
  }
  return tree;
}

const Qdisc* QueueTree::qdisc_under(uint32_t parent) const {
  return item_with(qdiscs, &Qdisc::parent, parent);
}
const Qdisc* QueueTree::find_qdisc(uint32_t handle) const {
  return item_with(qdiscs, &Qdisc::handle, handle);
}
const HtbClass* QueueTree::find_class(uint32_t handle) const {
  return item_with(classes, &HtbClass::handle, handle);
}

std::string tc_handle(uint32_t handle) {
  const uint32_t minor = handle & 0xffff;
  return fmt::format("{:x}:{}", handle >> 16, minor == 0 ? "" : fmt::format("{:x}", minor));
}

Status run_tc(const std::string& lines) {
  if (lines.empty()) return {};
  GANGLION_ASSIGN(const Finished run, run_program({"tc", "-batch", "-"}, lines, Seconds(120)));
  if (run.succeeded) return {};
  // The last line only says where.
  std::string_view cause = "no reason";
  for (const std::string_view line : lines_of(run.errors)) {
    if (!line.starts_with("Command failed") && !line.starts_with("We have an error")) cause = line;
  }
  return failure(Code::kSystem, "tc refused: {}", cause.substr(0, 300));
}

void try_tc(const std::string& lines) {
  if (!lines.empty()) (void)run_program({"tc", "-force", "-batch", "-"}, lines, Seconds(120));
}

}  // namespace ganglion::rules
