#include "rules/enforce/kinds.h"

#include "base/text.h"
#include "nic/device/offload.h"
#include "rules/enforce/enforcer.h"
#include "rules/enforce/place.h"
#include "rules/enforce/xdp/program.h"

namespace ganglion::rules {

std::span<const Kind> kinds() {
  static constexpr std::array kKinds{
      Kind{"nftables", nftables_back_end, Expiry::kOwn, true},
      Kind{"ovs", ovs_back_end, Expiry::kOwn, true},
      Kind{"xdp", xdp_back_end, Expiry::kOwn, true},
      Kind{"tc", flower_back_end, Expiry::kReaper, true},
      Kind{"wire", wire_back_end, Expiry::kOwn, false},
      Kind{"qdisc", qdisc_back_end, Expiry::kOwnThenReaper, true},
      Kind{"route", route_back_end, Expiry::kOwnThenReaper, true},
      Kind{"flowspec", flowspec_back_end, Expiry::kReaper, false},
      Kind{"blackhole", blackhole_back_end, Expiry::kReaper, false},
      Kind{"script", script_back_end, Expiry::kReaper, false},
      Kind{"webhook", webhook_back_end, Expiry::kReaper, false},
  };
  return kKinds;
}

const Kind* kind_named(std::string_view name) {
  for (const Kind& kind : kinds()) {
    if (kind.name == name) return &kind;
  }
  return nullptr;
}

std::vector<std::string> back_end_names() {
  std::vector<std::string> names;
  names.reserve(kinds().size());
  for (const Kind& kind : kinds()) names.emplace_back(kind.name);
  return names;
}

std::vector<std::string> automatic_back_ends(const std::string& interface) {
  const Result<nic::Interface> found = nic::find_interface(interface);
  const Result<Place> wire = Place::of("wire", interface);
  if (!found.ok() || (wire.ok() && is_claimed(wire->file(".alive")))) return {"wire"};
  std::vector<std::string> names;
  // OVS's userspace datapath takes its copy before nftables, and a card's never shows the packets.
  if (ovs_back_end(*found, Settings()).ok()) {
    names.emplace_back("ovs");
  } else if (nic::offloads_tc(interface)) {
    names.emplace_back("tc");
  }
  if (may_load_xdp()) names.emplace_back("xdp");
  names.insert(names.end(), {"nftables", "qdisc", "route"});
  return names;
}

std::string beyond_filtering(const Rule& rule) {
  if (rule.action == Action::kPrioritize) return "a priority";
  if (rule.action == Action::kReroute) return "a reroute";
  if (rule.bits_per_second != 0) return "a rate in bits";
  return rule.direction == Direction::kOut ? "a rule on outgoing packets" : "";
}

std::string beyond_tags(const Match& match) {
  const nic::Framing& framing = match.framing;
  if (framing.tunnel != nic::Tunnel::kNone) return "headers inside a tunnel";
  if (framing.mpls_count > 0) return "MPLS";
  if (framing.pppoe) return "PPPoE";
  return is_wrapped(framing) ? "this wrapping" : "";
}

std::string beyond_last_header(const Match& match, const Settings& settings) {
  const Condition* protocol = match.find(Field::kProtocol);
  if (match.destination.is_v4() || protocol == nullptr) return "";
  if (!settings.ipv6_past_extension_headers) {
    return "an IPv6 protocol, as it would also take that protocol behind extension headers; "
           "rules.ipv6_past_extension_headers allows that";
  }
  for (const uint32_t extension : {0, 43, 44, 51, 60}) {
    for (const Range range : protocol->ranges) {
      if (range.contains(extension)) return "an IPv6 extension header";
    }
  }
  return "";
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.front() != '-' &&
         ascii_lowercase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.-") ==
             std::string::npos;
}

}  // namespace ganglion::rules
