"""Frames for the defence labs, from public captures or made up, and a paced sender of them.

Each frame's DSCP says whether it is an attack's, so that what gets through can be counted. No rule
can match on that.
"""

import collections
import gzip
import itertools
import json
import random
import socket
import struct
import subprocess
import time

VICTIM, VICTIM6 = "10.10.10.10", "fd00:10::10"
SERVER_MAC, OUTSIDE_MAC = "02:00:00:00:00:02", "02:00:00:00:00:01"
ATTACK, GOOD = 1, 2
LINK_HEADER_SIZES = {1: 14, 113: 16}  # Ethernet and Linux cooked.
LINUX_SYN_OPTIONS = bytes.fromhex("020405b40402080a000000010000000001030307")


def checksum(data):
    return struct.pack("!H", 0xFFFF - int.from_bytes(data) % 0xFFFF)


def framed(packet, mark, to=SERVER_MAC, sender=OUTSIDE_MAC):
    packet = bytearray(packet)
    if packet[0] >> 4 == 6:
        packet[0:2] = struct.pack("!H", 0x6000 | mark << 6)
    else:
        packet[1], packet[10:12] = mark << 2, b"\0\0"
        packet[10:12] = checksum(packet[: (packet[0] & 15) * 4])
    kind = "86dd" if packet[0] >> 4 == 6 else "0800"
    return bytes.fromhex((to + sender + kind).replace(":", "")) + packet


def packets_in(path, selection="ip"):
    """The IPv4 packets that fit a cable, with zeros for what the capture cut off."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    command = ["tcpdump", "-r", "-", "-w", "-", selection]
    data = subprocess.run(command, input=content, capture_output=True, check=True).stdout
    skip, at = LINK_HEADER_SIZES[struct.unpack_from("I", data, 20)[0]], 24
    while at < len(data):
        size = struct.unpack_from("I", data, at + 8)[0]
        packet, at = data[at + 16 + skip : at + 16 + size], at + 16 + size
        length = int.from_bytes(packet[2:4])
        if len(packet) >= 20 and 20 <= length <= 1500:
            yield packet[:length].ljust(length, b"\0")


def public_flood(path, selection):
    victim = socket.inet_aton(VICTIM)
    return [framed(p[:16] + victim + p[20:], ATTACK) for p in packets_in(path, selection)]


def public_benign(folder):
    """What each capture's busiest host receives and sends, all at once and as the victim's."""
    victim, placed = socket.inet_aton(VICTIM), []
    for path in sorted(folder.iterdir()):
        packets = list(packets_in(path, "ip and not net 127.0.0.0/8 and not net 224.0.0.0/3"))
        for host, _ in collections.Counter(p[16:20] for p in packets).most_common(1):
            for index, p in enumerate(packets):
                if p[16:20] == host:
                    frame = framed(p[:16] + victim + p[20:], GOOD)
                elif p[12:16] == host:
                    frame = framed(p[:12] + victim + p[16:], 0, OUTSIDE_MAC, SERVER_MAC)
                else:
                    continue
                placed.append((index / len(packets), frame))
    return [frame for _, frame in sorted(placed, key=lambda pair: pair[0])]


def made_up(transport, checksum_at, protocol, mark, victim, source=None):
    """From a random address, unless one is given, and some hops away."""
    is_v6, ttl = ":" in victim, random.randint(44, 58)
    to = socket.inet_pton(socket.AF_INET6 if is_v6 else socket.AF_INET, victim)
    sender = (b"\x20\x01\x0d\xb8" if is_v6 else b"\xf0") + random.randbytes(12 if is_v6 else 3)
    ends = (source or sender) + to
    segment = bytearray(transport)
    pseudo = ends + struct.pack("!HH", protocol, len(segment))
    segment[checksum_at : checksum_at + 2] = checksum(pseudo + segment)
    if is_v6:
        header = struct.pack("!IHBB", 6 << 28, len(segment), protocol, ttl)
    else:
        header = struct.pack("!BBHIBBH", 0x45, 0, 20 + len(segment), 0x4000, ttl, protocol, 0)
    return framed(header + ends + segment, mark)


def udp_flood(from_port, victim=VICTIM, size=468, count=5000):
    datagram = struct.pack("!HHHH", from_port, 4000, 8 + size, 0) + bytes(size)
    return [made_up(datagram, 6, 17, ATTACK, victim) for _ in range(count)]


def syn_flood(victim=VICTIM, count=20000):
    """Just like the SYNs of Linux, so that no drop rule can tell them from real ones."""

    def syn():
        port, sequence = random.randint(32768, 60999), random.getrandbits(32)
        header = struct.pack("!HHIIBBHI", port, 80, sequence, 0, 0xA0, 2, 64240, 0)
        return made_up(header + LINUX_SYN_OPTIONS, 16, 6, ATTACK, victim)

    return [syn() for _ in range(count)]


def calls(victim=VICTIM, count=4000):
    """Good traffic that needs no captures: eight one-way UDP streams."""
    sources = [
        bytes([0x20, 1, 0xD, 0xB8, *bytes(11), n] if ":" in victim else [198, 51, 100, n])
        for n in range(1, 9)
    ]
    datagrams = (
        struct.pack("!HHHH", 40000, 5004, 208, 0) + random.randbytes(200) for _ in range(count)
    )
    return [made_up(d, 6, 17, GOOD, victim, s) for d, s in zip(datagrams, itertools.cycle(sources))]


def raw_socket(node, interface):
    with node.entered():
        made = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        made.bind((interface, 0))
        return made


class Gate:
    """Counts the marked packets that get past every rule on an interface."""

    def __init__(self, node, interface="eth0", hook=None, then="drop"):
        self.node = node
        hook = hook or f"ingress device {interface}"
        self.family = "netdev" if hook.startswith("ingress") else "inet"
        lines = [
            f"{family} dscp {mark} counter name mark{mark} {then}"
            for mark in (ATTACK, GOOD)
            for family in ("ip", "ip6")
        ]
        node.run(
            f"nft 'table {self.family} gate {{ counter mark{ATTACK} {{}}; counter mark{GOOD} {{}}; "
            f"chain gate {{ type filter hook {hook} priority 100; {'; '.join(lines)}; }}; }}'"
        )

    def passed(self):
        listed = json.loads(self.node.run(f"nft -j list counters table {self.family} gate"))
        counters = [item["counter"] for item in listed["nftables"] if "counter" in item]
        return collections.Counter({int(c["name"][4:]): c["packets"] for c in counters})


class Player:
    """Loops frames at steady rates. Those that the server sends go out of its own interface."""

    def __init__(self, inward, outward=None):
        self.inward, self.outward = inward, outward
        self.streams = {}
        self.sent = collections.Counter()

    def add(self, name, frames, rate, mark):
        self.streams[name] = (itertools.cycle(frames), rate, mark)

    def play(self, seconds, until=lambda: False):
        """`until` is asked ten times a second, and ends it early."""
        start, asked, done = time.monotonic(), 0, collections.Counter()
        while (now := time.monotonic() - start) < seconds:
            for name, (frames, rate, mark) in self.streams.items():
                # After a stall it does not catch up, which would be a burst.
                due = min(int(now * rate) - done[name], rate // 50 + 1)
                done[name] = int(now * rate)
                self.send(itertools.islice(frames, due), mark)
            if now - asked > 0.1:
                asked = now
                if until():
                    return
            time.sleep(0.002)

    def send(self, frames, mark):
        for frame in frames:
            if frame[5] == 1:
                if self.outward:
                    self.outward.send(frame)
                continue
            for inward in self.inward:
                inward.send(frame)
            self.sent[mark] += 1
