#include "agent/perceive/services.h"

#include <algorithm>
#include <array>

namespace ganglion::agent {
namespace {

struct Reflector {
  uint16_t port;
  std::string_view name;
  bool plain = true;
};

// Ordered by port.
constexpr auto kReflectors = std::to_array<Reflector>({
    {17, "QOTD"},
    {19, "chargen"},
    {53, "DNS"},
    {69, "TFTP"},
    {111, "portmap"},
    {123, "NTP"},
    {137, "NetBIOS"},
    {161, "SNMP"},
    {389, "LDAP"},
    {427, "SLP"},
    {500, "ISAKMP", false},
    {520, "RIP"},
    {1194, "OpenVPN", false},
    {1434, "MSSQL"},
    {1900, "SSDP"},
    {3283, "ARMS"},
    {3478, "STUN", false},
    {3702, "WSD"},
    {4500, "ISAKMP", false},
    {5060, "SIP", false},
    {5353, "mDNS"},
    {5683, "CoAP", false},
    {11211, "memcached"},
    {47808, "BACnet", false},
});

const Reflector* find_reflector(uint16_t port) {
  const auto* found = std::lower_bound(kReflectors.begin(), kReflectors.end(), port,
                                       [](const Reflector& r, uint16_t p) { return r.port < p; });
  return found != kReflectors.end() && found->port == port ? found : nullptr;
}

constexpr auto kPlainPorts = [] {
  std::array<uint64_t, 1024> bits{};
  for (const Reflector& r : kReflectors) bits[r.port / 64] |= (r.plain ? 1ULL : 0) << r.port % 64;
  return bits;
}();

}  // namespace

std::string_view reflector_name(uint16_t port) {
  const Reflector* reflector = find_reflector(port);
  return reflector != nullptr ? reflector->name : "";
}

bool is_plain_reflector(uint16_t port) { return (kPlainPorts[port / 64] >> port % 64 & 1) != 0; }

}  // namespace ganglion::agent
