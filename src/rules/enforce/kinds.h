#pragma once

#include <span>

#include "rules/enforce/back_end.h"

namespace ganglion::rules {

using MadeBackEnd = Result<std::unique_ptr<BackEnd>>;

// An interface that the kernel does not have, or no longer has, has only a name.
MadeBackEnd nftables_back_end(const nic::Interface& interface, const Settings& settings);
MadeBackEnd ovs_back_end(const nic::Interface& interface, const Settings& settings);
MadeBackEnd xdp_back_end(const nic::Interface& interface, const Settings& settings);
MadeBackEnd flower_back_end(const nic::Interface& interface, const Settings& settings);
MadeBackEnd qdisc_back_end(const nic::Interface& interface, const Settings& settings);
MadeBackEnd route_back_end(const nic::Interface& interface, const Settings& settings);
MadeBackEnd wire_back_end(const nic::Interface& interface, const Settings& settings);
MadeBackEnd flowspec_back_end(const nic::Interface& interface, const Settings& settings);
MadeBackEnd blackhole_back_end(const nic::Interface& interface, const Settings& settings);
MadeBackEnd script_back_end(const nic::Interface& interface, const Settings& settings);
MadeBackEnd webhook_back_end(const nic::Interface& interface, const Settings& settings);

enum class Expiry : uint8_t {
  kOwn,
  kOwnThenReaper,  // A rule stops acting by itself, and the reaper removes what it needed.
  kReaper,
};

struct Kind {
  std::string_view name;
  MadeBackEnd (*make)(const nic::Interface&, const Settings&);
  Expiry expiry;
  bool is_on_kernel_interface;
};
std::span<const Kind> kinds();
// Null if there is none.
const Kind* kind_named(std::string_view name);

// These name something in the rule for cannot_express(), or are "".

// For a back end that only drops, limits or challenges the packets that arrive.
std::string beyond_filtering(const Rule& rule);
// For one that sees nothing but VLAN tags around an IP header.
std::string beyond_tags(const Match& match);
// For one that finds an IPv6 packet's protocol behind its extension headers.
std::string beyond_last_header(const Match& match, const Settings& settings);

// Whether the name can go into a tool's language as it is.
bool is_plain_name(std::string_view name);

}  // namespace ganglion::rules
