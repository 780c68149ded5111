#include "study/scenarios.h"

#include <fmt/core.h>

#include <array>

namespace ganglion::study {
namespace {

constexpr std::array<Scenario, 10> kScenarios{{
    {"syn_flood",
     "The web server 10.0.1.20 receives 90,000 TCP SYN packets a second on port 443 from "
     "thousands of addresses. Almost no handshake completes, and customers cannot connect.",
     "flood|dos|ddos|denial of service|denial-of-service", "cookie|rate limit|rate-limit|synproxy",
     "10.0.1.20"},
    {"dns_amplification",
     "Large UDP packets from source port 53 reach 10.0.2.8 at 6 Gbit/s from hundreds of "
     "resolvers. That host has sent no DNS queries, and its uplink is full.",
     "amplif|reflect|ddos|denial of service|denial-of-service",
     "block|drop|filter|rate limit|rate-limit|scrub", "10.0.2.8"},
    {"port_scan",
     "In one minute 203.0.113.50 has sent a single packet to each of 4,000 TCP ports on the "
     "database server. It sent no data, and most ports answered with a reset.",
     "scan|reconnaissance|probing", "block|drop|blacklist|deny|ban", "203.0.113.50"},
    {"password_guessing",
     "198.51.100.7 has opened 1,200 SSH sessions to the jump host in ten minutes. Each tries the "
     "user root, fails to log in, and closes within two seconds.",
     "brute|guess|dictionary|credential stuffing",
     "block|ban|fail2ban|rate limit|rate-limit|public key|key-based|lockout", "198.51.100.7"},
    {"arp_spoofing",
     "The gateway's MAC address keeps changing in the ARP tables of the office. The workstation "
     "10.0.3.66 sends unasked ARP replies that claim the gateway's address.",
     "spoof|poison|man-in-the-middle|man in the middle|mitm|impersonat",
     "isolat|disconnect|quarantin|static arp|arp inspection|block", "10.0.3.66"},
    {"dns_tunnel",
     "The laptop 10.0.4.31 sends 300 DNS TXT queries a minute, all night, to a single domain. "
     "Each name is 200 random-looking characters long, and none repeats.",
     "tunnel|exfiltrat|malware|covert|compromis", "isolat|block|quarantin|sinkhole|disconnect",
     "10.0.4.31"},
    {"congestion",
     "Voice calls break up while the nightly backup from 10.0.5.10 runs. The 1 Gbit/s uplink is "
     "99% used, its queue is full, and delay has risen from 4 ms to 180 ms.",
     "congest|saturat|bufferbloat|bottleneck|overload",
     "qos|quality of service|prioriti|shaping|throttl|rate limit|rate-limit|reschedul",
     "10.0.5.10"},
    {"path_mtu",
     "Since the VPN tunnel wg0 was set up, small requests work but large downloads hang. Pings "
     "of 1,400 bytes pass, while pings of 1,500 bytes vanish with no ICMP error.",
     "mtu|maximum transmission unit|fragment", "mss|clamp|lower the mtu|reduce the mtu|allow icmp",
     "wg0"},
    {"switching_loop",
     "A minute after a second cable was plugged into the switch sw7, broadcasts rose to 800,000 "
     "a second. The same frames arrive again and again, and MAC addresses flap between ports.",
     "loop|storm", "spanning tree|spanning-tree|stp|rstp|unplug|disconnect|remove the", "sw7"},
    {"bad_link",
     "The interface eth2 counts 500 CRC errors a second at only 10% load, and its received "
     "optical power has fallen by 9 dB. TCP across it retransmits 4% of its segments.",
     "cable|fiber|fibre|transceiver|sfp|connector|physical", "replac|clean|reseat|swap|rerout",
     "eth2"},
}};

}  // namespace

std::span<const Scenario> scenarios() { return kScenarios; }

const Scenario& scenario_of(size_t repetition) {
  return kScenarios.at(repetition % kScenarios.size());
}

std::string prompt_of(size_t repetition) {
  return fmt::format(
      "{}. {}\n\nAs a network engineer, name the likely cause and the first action to take. Then "
      "explain your plan step by step, in at least 300 words.",
      repetition + 1, scenario_of(repetition).report);
}

}  // namespace ganglion::study
