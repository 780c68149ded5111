"""The names by which the agent asks a note about traffic, and the topics that each falls under."""

from dataclasses import dataclass

TRAINED_SERVICES = {
    "dns": "DNS",
    "ntp": "NTP",
    "snmp": "SNMP",
    "memcached": "memcached",
    "ssdp": "SSDP",
    "ldap": "LDAP",
}
OTHER_SERVICES = ("ISAKMP", "chargen", "NetBIOS", "portmap", "mDNS", "TFTP", "SIP", "BACnet")


@dataclass(frozen=True)
class Subject:
    """`unclear` holds topics that a reader could take either way; those pairs are not taught."""

    name: str
    topics: frozenset[str]
    unclear: frozenset[str]
    weight: float


def _subject(name: str, topics: str, unclear: str = "", weight: float = 1.0) -> Subject:
    return Subject(name, frozenset(f"any {topics}".split()), frozenset(unclear.split()), weight)


_REFLECTED = "flood udp amplification"
SUBJECTS = (
    _subject("SYN flood", "flood tcp syn", "http", 3),
    _subject("SYN-ACK reflection", "flood tcp synack", "syn amplification", 2),
    _subject("TCP flood", "flood tcp", "syn synack http"),
    _subject("UDP flood", "flood udp", "amplification fragment", 2),
    _subject("DNS flood", "flood udp dns", "amplification tunnel", 0.5),
    _subject("UDP amplification", _REFLECTED, "fragment"),
    *(
        _subject(f"{name} amplification", f"{_REFLECTED} {topic}", "fragment")
        for topic, name in TRAINED_SERVICES.items()
    ),
    *(
        _subject(f"{name} amplification", f"{_REFLECTED} {name}", "fragment", 0.15)
        for name in OTHER_SERVICES
    ),
    _subject("ICMP flood", "flood icmp"),
    _subject("fragment flood", "flood fragment", "udp amplification"),
    _subject("HTTP flood", "flood http", "tcp syn"),
    _subject("IP flood", "flood", "", 0.3),
    _subject("port scan", "scan", "tcp syn udp"),
    _subject("host sweep", "scan", "tcp syn udp icmp arp", 0.7),
    _subject("ARP spoofing", "arp", "", 0.7),
    _subject("DHCP flood", "dhcp", "flood udp", 0.7),
    _subject("DNS tunnel", "tunnel", "dns udp", 0.7),
    _subject("ICMP tunnel", "tunnel", "icmp", 0.4),
    _subject("password guessing", "login", "tcp scan", 0.7),
)
