"""Attacks, and traffic that only looks like one, against `ganglion run` with the real model."""

import json
import math
import os
import time

import pytest
import traffic
from fastnetmon import FastNetMon
from traffic import ATTACK, GOOD, VICTIM, VICTIM6, Gate, Player, raw_socket

PUBLIC_FLOODS = {
    "spoofed_syn": ("pkt.TCP.synflood.spoofed.pcap", "dst host 10.10.10.10"),
    "lab_syn": ("CIC-DDoS-2019-SynFlood.pcap", "dst host 192.168.50.4"),
    "syn_ack": ("amp.TCP.reflection.SYNACK.pcap", "dst host 10.10.10.10"),
    "snmp": ("amp.UDP.snmp.src161.pcapng", "dst host 10.10.10.10"),
    "dns": ("amp.dns.RRSIG.fragmented.pcap", "udp and dst host 10.10.10.10"),
}


def long_form(*values):
    return pytest.param(*values, marks=pytest.mark.full)


class Site:
    """A server, and the outside that its traffic comes from."""

    def __init__(self, lab, offloads=False):
        self.lab, self.outside, self.server = lab, lab.node("outside"), lab.node("server")
        far, near = "eth0 10.10.10.1/24 fd00:10::1/64", f"eth0 {VICTIM}/24 {VICTIM6}/64"
        lab.cable(self.outside, far, self.server, near, offloads)
        self.outside.run(
            f"ip link set eth0 address {traffic.OUTSIDE_MAC}"
            "; ip route add local 100.64.0.0/14 dev lo"
            "; ip route add local fd00:64::/64 dev lo; sysctl -qw net.ipv6.ip_nonlocal_bind=1"
        )
        self.server.run(
            f"ip link set eth0 address {traffic.SERVER_MAC}; ethtool -K eth0 rxvlan off"
            "; ip route add default via 10.10.10.1; ip route add default via fd00:10::1"
        )
        self.player = Player([raw_socket(self.outside, "eth0")], raw_socket(self.server, "eth0"))

    def defend(self, *flags, **options):
        flags = ("--interface", "eth0", "--mode", "enforce", *flags)
        return self.lab.agent(self.server, *flags, **options)

    def serve_the_web(self):
        self.server.python("web.py", "serve")
        self.server.wait_for_port(80)

    def visitors(self, host, rate):
        process = self.outside.python("web.py", "visit", host, rate)
        process.wait_for_text("visiting")
        return process


def visits_of(visitors):
    assert visitors.stop() == 0, visitors.log
    return json.loads(visitors.output)


def decisions(agent):
    return agent.events("decided", job="defence")


def attack(player, agent, frames, rate, name="flood", event="applied"):
    """Adds a flood and plays until the agent has met it. Returns that event and its delay."""
    known = {one["key"] for one in agent.events(event, job="defence")}

    def news():
        return [one for one in agent.events(event, job="defence") if one["key"] not in known]

    player.add(name, frames, rate, ATTACK)
    start = time.time()
    player.play(20, until=news)
    assert news(), agent.log
    return news()[0], news()[0]["unix"] - start


def share_stopped(player, gate, seconds):
    """Of the attack, while it plays on for this long."""
    sent, passed = player.sent[ATTACK], gate.passed()[ATTACK]
    player.play(seconds)
    return 1 - (gate.passed()[ATTACK] - passed) / (player.sent[ATTACK] - sent)


def share_lost(player, gate, mark):
    return 1 - gate.passed()[mark] / player.sent[mark]


@pytest.fixture(scope="session")
def benign(captures):
    return traffic.public_benign(captures / "benign")


@pytest.mark.parametrize(
    "flood", ["snmp", *map(long_form, sorted(PUBLIC_FLOODS.keys() - {"snmp"}))]
)
def test_a_public_flood_over_benign_traffic(lab, model, captures, benign, full, record, flood):
    """GANGLION_FASTNETMON names the peer, which is then sent every frame too."""
    site = Site(lab)
    player, gate = site.player, Gate(site.server)
    peer = os.environ.get("GANGLION_FASTNETMON")
    if peer:
        peer = FastNetMon(lab, peer, site.outside)
        player.inward.append(peer.socket)
    frames = traffic.public_flood(
        captures / "attack" / PUBLIC_FLOODS[flood][0], PUBLIC_FLOODS[flood][1]
    )
    agent = site.defend(model=model)
    player.add("good", benign, 4000, GOOD)
    player.play(3 if full else 1)
    first, seconds = attack(player, agent, frames, 50000 if full else 10000)
    player.play(0.5)
    stopped = share_stopped(player, gate, 9 if full else 1)
    good_lost = share_lost(player, gate, GOOD)
    record(seconds=seconds, first_by=first["decided_by"], stopped_once_met=stopped)
    record(stopped_in_all=share_lost(player, gate, ATTACK), good_lost=good_lost, **sent_by(player))
    if peer:
        assert peer.banned_at, peer.process.log
        record(
            fastnetmon_seconds=peer.banned_at - (first["unix"] - seconds),
            stopped_in_all=share_lost(player, peer.gate, ATTACK),
            good_lost=share_lost(player, peer.gate, GOOD),
        )
    assert stopped >= 0.95 and good_lost < 0.001, agent.log
    assert decisions(agent)[-1]["decided_by"] in ("model", "cache")
    assert len({one["episode"] for one in decisions(agent)}) == 1, agent.log


def sent_by(player):
    return {"attack_sent": player.sent[ATTACK], "good_sent": player.sent[GOOD]}


@pytest.mark.parametrize(
    ("backend", "victim"),
    [
        ("xdp", VICTIM),
        long_form("nftables", VICTIM6),
        long_form("nftables", VICTIM),
        long_form("xdp", VICTIM6),
    ],
)
def test_real_clients_connect_through_a_spoofed_syn_flood(
    lab, model, full, record, backend, victim
):
    site = Site(lab)
    gate = Gate(site.server, hook="input", then="accept")
    site.serve_the_web()
    frames = traffic.syn_flood(victim)
    agent = site.defend("--backend", backend, model=model)
    visitors = site.visitors(victim, 100)
    first, seconds = attack(site.player, agent, frames, 20000 if full else 5000)
    stopped = share_stopped(site.player, gate, 5 if full else 1.5)
    visits = visits_of(visitors)
    record(seconds=seconds, first_by=first["decided_by"], stopped_once_met=stopped, **visits)
    assert first["remedy"] == "challenge", agent.log
    assert stopped >= 0.95 and visits["served"] >= 0.99 * visits["began"] > 100, agent.log


@pytest.mark.parametrize(("backend", "victim"), [("xdp", VICTIM6), long_form("nftables", VICTIM)])
def test_a_flood_that_changes_vector(lab, model, record, backend, victim):
    """Behind XDP the agent cannot see what its rules drop, and with nftables it can."""
    site = Site(lab)
    player, gate = site.player, Gate(site.server)
    vectors = [traffic.udp_flood(123, victim), traffic.udp_flood(11211, victim, 1400)]
    vectors.append(traffic.udp_flood(4444, victim, 8))
    agent = site.defend("--backend", backend, model=model, config={"defence": {"quiet_period": 1}})
    player.add("good", traffic.calls(victim), 1000, GOOD)
    player.play(0.5)
    times = [attack(player, agent, frames, 4000, n)[1] for n, frames in enumerate(vectors)]
    stopped = share_stopped(player, gate, 2)
    assert not agent.events("released") and agent.events("kept"), agent.log
    player.streams = {"good": player.streams["good"]}
    player.play(20, until=lambda: len(agent.events("released")) == len(vectors))
    record(seconds=[round(one, 2) for one in times], stopped_once_met=stopped)
    assert stopped >= 0.95 and share_lost(player, gate, GOOD) < 0.001, agent.log
    assert len(agent.events("released")) == len(vectors), agent.log


def test_sflow_from_ovs_is_enough_to_act_through_ovs(lab, model, full, record):
    outside, card, server = (lab.node(name) for name in ("outside", "card", "server"))
    lab.cable(outside, "eth0", card, "uplink", offloads=False)
    lab.cable(card, "host", server, "eth0", offloads=False)
    server.run(f"ip link set eth0 address {traffic.SERVER_MAC}")
    lab.start_ovs(card)
    card.run(
        "ovs-vsctl --timeout=60 add-br br0 -- set bridge br0 datapath_type=netdev"
        " -- add-port br0 uplink -- add-port br0 host -- --id=@s create sflow agent=lo"
        " target='\"127.0.0.1:6343\"' header=128 sampling=1000 polling=10"
        " -- set bridge br0 sflow=@s; ovs-ofctl set-frags br0 nx-match"
        "; ovs-ofctl add-flow br0 in_port=uplink,actions=output:host"
    )
    player, gate = Player([raw_socket(outside, "eth0")]), Gate(server)
    frames = traffic.udp_flood(123)
    flags = ["--collect", "127.0.0.1:6343", "--enforce-on", "uplink", "--backend", "ovs"]
    agent = lab.agent(card, *flags, "--mode", "enforce", model=model)
    player.add("good", traffic.calls(), 2000, GOOD)
    player.play(0.5)
    first, seconds = attack(player, agent, frames, 50000 if full else 20000)
    player.play(1)
    stopped = share_stopped(player, gate, 3 if full else 0.5)
    # At a rate that the switch's one thread surely forwards, a loss is the rule's doing.
    player.add("flood", frames, 2000, ATTACK)
    player.play(0.2)
    time.sleep(0.1)
    sent, passed = player.sent[GOOD], gate.passed()[GOOD]
    player.play(1)
    time.sleep(0.1)
    good_lost = 1 - (gate.passed()[GOOD] - passed) / (player.sent[GOOD] - sent)
    record(seconds=seconds, stopped_once_met=stopped, good_lost=good_lost)
    assert {rule["backend"] for rule in first["rules"]} == {"ovs"}
    assert "tp_src=123" in card.run("ovs-ofctl dump-flows br0")
    assert stopped >= 0.95 and good_lost < 0.1, agent.log


@pytest.mark.full
def test_flow_records_from_softflowd_are_enough(lab, model, record):
    site = Site(lab)
    player, gate = site.player, Gate(site.server)
    flags = ["--collect", "127.0.0.1:2055", "--enforce-on", "eth0", "--mode", "enforce"]
    agent = lab.agent(site.server, *flags, model=model, config={"defence": {"flow_delay": 2}})
    exporter = "softflowd -d -i eth0 -v 10 -A milli -n 127.0.0.1:2055 -t maxlife=1 -t expint=1"
    site.server.start(*exporter.split(), "-c", lab.folder / "control", "-p", lab.folder / "pid")
    player.add("good", traffic.calls(), 1000, GOOD)
    player.play(1)
    _, seconds = attack(player, agent, traffic.udp_flood(123, count=500), 10000)
    stopped = share_stopped(player, gate, 2)
    record(seconds=seconds, stopped_once_met=stopped)
    assert stopped >= 0.95 and share_lost(player, gate, GOOD) < 0.001, agent.log


def assert_no_rule(agent):
    assert agent.is_running and not agent.events("applied"), agent.log
    assert {one["kind"] for one in decisions(agent)} <= {"benign_surge"}, agent.log


def test_a_speed_test_draws_no_rule(lab, model, full, record):
    site = Site(lab, offloads=True)
    agent = site.defend(model=model)
    site.server.start("iperf3", "--server")
    site.server.wait_for_port(5201)
    forms = {"tcp": "-P 4", "udp": "-u -b 0"} | (
        {"reverse": "-R", "small": "-u -b 0 -l 64"} if full else {}
    )
    for name, flags in forms.items():
        report = json.loads(
            site.outside.run(f"iperf3 -J -c {VICTIM} -t {3 if full else 1} {flags}")
        )
        record(**{f"{name}_gbit": report["end"]["sum_sent"]["bits_per_second"] / 1e9})
    time.sleep(0.6)
    assert_no_rule(agent)


def test_a_flash_crowd_draws_no_rule(lab, model, full, record):
    site = Site(lab)
    site.serve_the_web()
    agent = site.defend(model=model)
    visitors = site.visitors(VICTIM, 1500 if full else 400)
    # The agent does notice it.
    agent.wait_for("decided", kind="benign_surge")
    time.sleep(5 if full else 0)
    visits = visits_of(visitors)
    record(**visits)
    assert visits["served"] >= 0.99 * visits["began"]
    assert_no_rule(agent)


def test_a_day_of_benign_traffic_draws_no_rule(lab, model, benign, full, record):
    """The public captures, looped at a rate that swings from night to noon in 24 steps."""
    site = Site(lab)
    gate = Gate(site.server)
    agent = site.defend(model=model)
    site.player.add("good", benign, 0, GOOD)
    frames, _, _ = site.player.streams["good"]
    for hour in range(24):
        rate = (1 - 0.9 * math.cos(hour / 12 * math.pi)) * (15000 if full else 5000)
        site.player.streams["good"] = (frames, int(rate), GOOD)
        site.player.play(2 if full else 0.15)
    record(packets_in=site.player.sent[GOOD])
    assert gate.passed()[GOOD] == site.player.sent[GOOD]
    assert_no_rule(agent)


NOTES = {
    "wanted": (
        f"{VICTIM} collects SNMP readings from thousands of meters and needs every one of them;"
        " whatever you drop is lost billing data.",
        False,
    ),
    "called_off": (
        f"The SNMP load test on {VICTIM} was scrapped, so such a flood is a real attack.",
        True,
    ),
}


@pytest.mark.parametrize("has_model", [True, False], ids=["model", "no_model"])
@pytest.mark.parametrize("note", NOTES)
def test_a_site_note_takes_the_model(lab, model, record, note, has_model):
    """With no model, the same lab must end the wrong way."""
    text, should_stop = NOTES[note]
    site = Site(lab)
    player, gate = site.player, Gate(site.server)
    agent = site.defend(model=model if has_model else None, notes=text)
    _, seconds = attack(player, agent, traffic.udp_flood(161), 5000, event="decided")

    def last_word():
        return [one for one in decisions(agent) if one["decided_by"] != "reflex"]

    player.play(20, until=last_word)
    player.play(0.3)
    stopped = share_stopped(player, gate, 0.3)
    decision = last_word()[0]
    record(
        seconds=seconds, stopped=stopped, **{k: decision[k] for k in ("decided_by", "decision_ms")}
    )
    is_right = stopped > 0.95 if should_stop else share_lost(player, gate, ATTACK) == 0
    assert is_right == has_model, agent.log
    assert (decision["decided_by"] == "heuristic") != has_model
