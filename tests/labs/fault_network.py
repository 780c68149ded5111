"""A small site, and the ways to break it.

    client ---- eth0 [router, with the agent] eth1 ---- hop ---- server

The seed picks the IP version, the watched interface, the traffic, and where and how hard a fault
strikes.
"""

import random
import signal

WEB, DNS, STREAM = 8080, 53, 9000


class Site:
    def __init__(self, lab, seed, bridged=False, v6=None):
        """With `bridged`, the hop is a switch and the server is the router's neighbour."""
        self.lab, self.random = lab, random.Random(seed)
        self.v6 = seed % 3 == 2 if v6 is None else v6
        self.client, self.router, self.hop, self.server = map(
            lab.node, ("client", "router", "hop", "server")
        )
        far = 2 if bridged else 3
        self.address = self.host(far, 9)
        self.router.forward()
        self.hop.forward()
        self.hop.run("sysctl -qw net.ipv6.conf.all.keep_addr_on_down=1")
        self.cable(self.client, self.end("eth0", 1, 9), self.router, self.end("eth0", 1, 1))
        near_end = "eth0" if bridged else self.end("eth0", 2, 2)
        far_end = "eth1" if bridged else self.end("eth1", 3, 1)
        self.cable(self.router, self.end("eth1", 2, 1), self.hop, near_end)
        self.cable(self.hop, far_end, self.server, self.end("eth0", far, 9))
        self.client.run(f"ip route add default via {self.host(1, 1)}")
        self.server.run(f"ip route add default via {self.host(far, 1)}")
        self.way_back = f"ip route replace {self.net(1)} via {self.host(2, 1)}"
        if bridged:
            self.hop.run("ip link add lan type bridge mcast_snooping 0; ip link set lan up")
            self.hop.run("ip link set eth0 master lan; ip link set eth1 master lan")
        else:
            self.router.run(f"ip route add {self.net(3)} via {self.host(2, 2)} metric 10")
            self.hop.run(self.way_back)

    def host(self, net, number):
        return f"fd00:{net}::{number}" if self.v6 else f"10.{net}.0.{number}"

    def net(self, net):
        return self.host(net, 0) + ("/64" if self.v6 else "/24")

    def end(self, name, net, number):
        return f"{name} {self.host(net, number)}/{64 if self.v6 else 24}"

    def cable(self, *ends):
        self.lab.cable(*ends, offloads=False)

    def traffic(self, node, role, port, *numbers):
        return node.python("fault_traffic.py", role, self.address, port, *numbers)

    def serve(self):
        self.web = self.traffic(self.server, "web_server", WEB)
        self.dns = self.traffic(self.server, "dns_server", DNS, self.random.uniform(0.4, 1.5))
        self.server.wait_for_port(WEB)
        self.server.wait_for_port(DNS)

    def use(self):
        sizes = self.random.sample([200, self.random.randint(6000, 14000)], 2)
        rate, patience = self.random.randint(10, 20), self.random.choice([2, 5, 10])
        self.traffic(self.client, "web_client", WEB, rate, *sizes, patience)
        self.traffic(self.client, "dns_client", DNS, self.random.randint(3, 8))

    def watch(self, *flags, interface=None, **options):
        interface = interface or self.random.choice(["eth0", "eth1"])
        flags = ["--job", "faults", "--interface", interface, *flags]
        flags += ["--protect", self.net(2), "--protect", self.net(3)]
        return self.lab.agent(self.router, *flags, **options)

    def filter(self, node, hook, rule):
        chain = f"chain {hook} {{ type filter hook {hook} priority 0; {rule}; }}"
        node.run(f"nft 'table inet lab {{ {chain}; }}'")

    def add_detour(self):
        """A second link from the router to the hop, by which all replies then return."""
        self.cable(self.router, self.end("eth2", 4, 1), self.hop, self.end("eth2", 4, 2))
        self.router.run(f"ip route add {self.net(3)} via {self.host(4, 2)} metric 20")
        self.way_back = f"ip route replace {self.net(1)} via {self.host(4, 1)}"
        self.hop.run(self.way_back)

    def flap(self, interface, down, up):
        turn = f"ip link set {interface} down; sleep {down:.2f}; ip link set {interface} up"
        script = f"for _ in $(seq 20); do {turn}; sleep 0.05; {self.way_back}; sleep {up:.2f}; done"
        return self.hop.start("sh", "-c", script)

    # Each of these starts a fault, and returns the targets that a right diagnosis may name.

    def path_loss(self):
        way = self.random.choice(["", "iifname eth0", "iifname eth1"])
        share = self.random.randint(6, 15)
        self.filter(self.hop, "forward", f"{way} numgen random mod 100 < {share} drop")
        return {self.address}

    def full_bottleneck(self):
        node = self.random.choice([self.router, self.hop])
        rate = self.random.randint(2, 5) * 10**6
        node.run(f"""tc qdisc add dev eth1 root handle 1: htb default 1
            tc class add dev eth1 parent 1: classid 1:1 htb rate {rate} quantum 1514
            tc qdisc add dev eth1 parent 1:1 pfifo limit {self.random.randint(20, 60)}""")
        self.traffic(self.client, "load", 9, rate * self.random.uniform(1.2, 1.6))
        return {"eth1" if node is self.router else self.address}

    def mtu_black_hole(self):
        silence = "icmpv6 type packet-too-big" if self.v6 else "icmp type destination-unreachable"
        self.filter(self.hop, "output", f"{silence} drop")
        self.mtu = self.random.randint(1280, 1450)
        self.hop.run(f"ip link set eth1 mtu {self.mtu}")
        return {self.address}

    def stalled_receiver(self):
        uploads, buffer = self.random.randint(0, 1), self.random.randint(30_000, 200_000)
        listener = self.traffic(self.server, "stream", STREAM, 1, 1 - uploads, buffer)
        self.server.wait_for_port(STREAM)
        caller = self.traffic(self.client, "stream", STREAM, 0, uploads, buffer)
        self.client.run(f"until ss -Htn state established dport = {STREAM} | grep -q .; do :; done")
        self.pause(listener if uploads else caller)
        return {self.address if uploads else self.host(1, 9)}

    def dns_failure(self):
        way = self.random.choice(["slow", "slow", "hung", "gone", "filtered"])
        if way == "slow":
            self.dns.popen.send_signal(signal.SIGUSR1)
        elif way == "hung":
            self.pause(self.dns)
        elif way == "gone":
            self.dns.stop()
        else:
            self.filter(self.server, "input", f"udp dport {DNS} drop")
        return {self.address}

    def dead_service(self):
        if verdict := self.random.choice(["", "", "drop", "reject"]):
            self.filter(self.server, "input", f"tcp dport {WEB} {verdict}")
        else:
            self.web.stop()
        return {self.address}

    def flapping_link(self):
        interface = self.random.choice(["eth0", "eth1"])
        self.flap(interface, self.random.uniform(0.7, 1.2), self.random.uniform(1.2, 2))
        return {"eth1" if interface == "eth0" else self.address}

    def address_conflict(self):
        rival = self.lab.node("rival")
        self.cable(self.hop, "eth2", rival, self.end("eth0", 2, 9))
        self.hop.run("ip link set eth2 master lan")
        rival.run(f"ip route add default via {self.host(2, 1)}")
        rival.python("fault_traffic.py", "load", self.host(1, 9), 9, self.random.uniform(2e4, 1e5))
        return {self.address}

    def pause(self, process):
        process.popen.send_signal(signal.SIGSTOP)
        # Only this signal ends a stopped process.
        process.stop = lambda stop=process.stop: stop(signal.SIGKILL)
