"""A router with real htb bottlenecks, and paced UDP through it whose delay and loss are measured.

sender -- in0 [router] out0 -- receiver      nets 2 (the video) and 3 lie behind out0
                       alt0 -- receiver      net 4 lies behind alt0, and net 2 can be reached by it
"""

import contextlib
import heapq
import random
import socket
import struct
import time

SO_RCVBUFFORCE, SO_TIMESTAMPNS = 33, 35
FRAME_BYTES = 1250
VIDEO, BULK, CROSS = (2, 5004), (3, 9000), (4, 9001)


class Flow:
    """`rate` gives Mbit/s at a time. Packets leave `burst` at a time."""

    def __init__(self, rig, place, rate, burst):
        self.rate, self.burst, self.sent, self.delays = rate, burst, [], {}
        family = socket.AF_INET6 if rig.v6 else socket.AF_INET
        self.padding = bytes(FRAME_BYTES - (62 if rig.v6 else 42) - 4)
        address = (rig.address(place[0], 5), place[1])
        with rig.receiver.entered():
            self.sink = socket.socket(family, socket.SOCK_DGRAM)
        # It is read afterwards, with the kernel's times, so a busy machine adds no delay.
        self.sink.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 27)
        self.sink.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        self.sink.bind(address)
        self.sink.setblocking(False)
        with rig.sender.entered():
            self.source = socket.socket(family, socket.SOCK_DGRAM)
        self.source.connect(address)

    def send(self):
        for _ in range(self.burst):
            packet = struct.pack("I", len(self.sent)) + self.padding
            self.sent.append(time.time())
            self.source.send(packet)

    def collect(self):
        with self.source, self.sink, contextlib.suppress(BlockingIOError):
            while True:
                data, ancillary, *_ = self.sink.recvmsg(4, 64)
                (number,), (seconds, nanoseconds) = (
                    struct.unpack("I", data),
                    struct.unpack("qq", ancillary[0][2]),
                )
                self.delays[number] = seconds + nanoseconds / 1e9 - self.sent[number]

    def quality(self, start=0, end=float("inf")):
        """The 99th percentile of delay, and the share lost, of what was sent in that time."""
        numbers = [n for n, at in enumerate(self.sent) if start <= at < end]
        delays = sorted(self.delays[n] for n in numbers if n in self.delays)
        return delays[len(delays) * 99 // 100], 1 - len(delays) / len(numbers)

    def lasting_violation(self, limit):
        """From when on every packet was late or lost."""
        good = [number for number, delay in self.delays.items() if delay <= limit]
        return self.sent[max(good) + 1]

    def first_violation(self, limit):
        """When three packets in a row were first late or lost. One alone may be the machine."""
        bad = [self.delays.get(n, float("inf")) > limit for n in range(len(self.sent))]
        return next((self.sent[n] for n in range(len(bad) - 2) if all(bad[n : n + 3])), None)


class Rig:
    """Rates are in Mbit/s, and `queue` in packets."""

    def __init__(self, lab, rate, alternative=None, queue=None, v6=False):
        self.v6, self.flows = v6, {}
        self.sender, self.router, self.receiver = map(lab.node, ("sender", "router", "receiver"))
        at, bits = self.address, 64 if v6 else 24
        ends = (self.sender, f"eth0 {at(1, 2)}/{bits}", self.router, f"in0 {at(1, 1)}/{bits}")
        lab.cable(*ends, offloads=False)
        self.router.forward()
        steps = []
        links = [("out0", 10, rate, 3), *([("alt0", 11, alternative, 4)] if alternative else [])]
        for name, net, megabits, beyond in links:
            ends = [f"{name} {at(net, host)}/{bits}" for host in (1, 2)]
            lab.cable(self.router, ends[0], self.receiver, ends[1])
            steps += [
                f"tc qdisc add dev {name} root handle 1: htb default 10",
                f"tc class add dev {name} parent 1: classid 1:10 htb rate {megabits}mbit",
                f"ip route add {at(2, 0)}/{bits} via {at(net, 2)} metric {net}",
                f"ip route add {at(beyond, 0)}/{bits} via {at(net, 2)}",
            ]
        if queue:
            steps.append(f"tc qdisc add dev out0 parent 1:10 pfifo limit {queue}")
        self.router.run("; ".join(steps))
        self.sender.run(f"ip route add default via {at(1, 1)}")
        self.receiver.run(
            "for f in /proc/sys/net/ipv4/conf/*/rp_filter; do echo 0 > $f; done; "
            + "; ".join(f"ip address add {at(net, 5)} dev lo" for net in (2, 3, 4))
        )

    def address(self, net, host):
        return f"fd00:{net}::{host}" if self.v6 else f"10.0.{net}.{host}"

    def add(self, place, rate, burst=1):
        self.flows[place] = Flow(self, place, rate if callable(rate) else lambda _: rate, burst)
        return self

    @property
    def video(self):
        return self.flows[VIDEO]


def play(rigs, seconds, before_end=lambda: None):
    """Sends all flows of all rigs side by side, and returns when that began."""
    flows = [flow for rig in rigs for flow in rig.flows.values()]
    jitter = random.Random(1)
    due = [(jitter.uniform(0, 0.02), index) for index in range(len(flows))]
    heapq.heapify(due)
    start = time.time()
    while due[0][0] < seconds:
        at, index = due[0]
        now = time.time() - start
        if at > now:
            time.sleep(max(at - now, 0.0005))
            continue
        flow = flows[index]
        flow.send()
        gap = flow.burst * FRAME_BYTES * 8 / (flow.rate(at) * 1e6) * jitter.uniform(0.8, 1.2)
        # Catching up after a stall would send a burst that the scenario does not have.
        heapq.heapreplace(due, (max(at, now - 0.005) + gap, index))
    before_end()
    for rig in rigs:
        deadline = time.monotonic() + 5
        while time.monotonic() < deadline and any(
            line.split()[1] != "0b"
            for line in rig.router.run("tc -s qdisc show").splitlines()
            if line.startswith(" backlog")
        ):
            time.sleep(0.05)
    for flow in flows:
        flow.collect()
    return start
