#include "agent/evaluate/traffic_types.h"

#include <algorithm>
#include <array>

namespace ganglion::agent {
namespace {

using enum Diagnosis;

constexpr auto kTypes = std::to_array<TrafficType>({
    {kSynFlood, "any flood tcp syn", "http"},
    {kTcpReflection, "any flood tcp synack", "syn amplification"},
    {kTcpFlood, "any flood tcp", "syn synack http"},
    {kUdpFlood, "any flood udp", "amplification fragment"},
    {kUdpAmplification, "any flood udp amplification dns", "fragment", 53},
    {kUdpAmplification, "any flood udp amplification ntp", "fragment", 123},
    {kUdpAmplification, "any flood udp amplification snmp", "fragment", 161},
    {kUdpAmplification, "any flood udp amplification ldap", "fragment", 389},
    {kUdpAmplification, "any flood udp amplification ssdp", "fragment", 1900},
    {kUdpAmplification, "any flood udp amplification memcached", "fragment", 11211},
    // Training has no traffic from these three services, and no note about them.
    {kUdpAmplification, "any flood udp amplification", "fragment", 1434},
    {kUdpAmplification, "any flood udp amplification", "fragment", 3702},
    {kUdpAmplification, "any flood udp amplification", "fragment", 5683},
    {kIcmpFlood, "any flood icmp", "fragment"},
    {kFragmentFlood, "any flood fragment", "udp amplification"},
    {kHttpFlood, "any flood http", "tcp syn"},
    {kIpFlood, "any flood", ""},
    {kCarpetBombing, "any flood",
     "tcp syn synack udp amplification dns ntp snmp ldap ssdp memcached icmp fragment http"},
    {kPortScan, "any scan", "tcp syn udp"},
    {kHostSweep, "any scan", "tcp syn udp icmp arp"},
    {kArpSpoofing, "any arp", ""},
    // It is mostly broadcast, so a note on all of one host's traffic may not reach it.
    {kDhcpFlood, "dhcp", "any flood udp"},
    {kDnsTunnel, "any tunnel", "dns udp"},
    {kIcmpTunnel, "any tunnel", "icmp"},
    {kPasswordGuessing, "any login", "tcp scan"},
});

bool lists(std::string_view list, std::string_view word) {
  return (" " + std::string(list) + " ").find(" " + std::string(word) + " ") != std::string::npos;
}

}  // namespace

bool TrafficType::is_covered_by(std::string_view topic) const { return lists(topics, topic); }

bool TrafficType::is_outside(std::string_view topic) const {
  return !lists(topics, topic) && !lists(unclear, topic);
}

std::span<const TrafficType> traffic_types() { return kTypes; }

bool is_topic(std::string_view topic) {
  return topic.find(' ') == std::string_view::npos &&
         std::any_of(kTypes.begin(), kTypes.end(),
                     [&](const TrafficType& type) { return type.is_covered_by(topic); });
}

}  // namespace ganglion::agent
