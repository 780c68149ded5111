"""Agents that share what they learn through a real nats-server."""

import json
import signal
import socket
import statistics

import nats_server
import pytest
import traffic
from lab import wait_for
from nats_server import Identity, NatsServer, make_certificate
from test_defence import Site, attack, share_lost
from test_placement import QUESTION, advice_given, adviser, status_of
from traffic import ATTACK, GOOD, Gate


class Member(Site):
    """A site with its own victim, whose agent has a cable of its own to the hub."""

    def __init__(self, lab, hub, number):
        super().__init__(lab)
        self.hub, self.number, self.name = hub, number, f"nic{number}"
        self.victim, self.gate = f"10.10.10.{10 + number}", Gate(self.server)
        lab.cable(hub, f"{self.name} 10.9.{number}.1/24", self.server, f"oob 10.9.{number}.2/24")

    def join(self, nats, model, state=None):
        flags = ["--fleet", f"tls://10.9.{self.number}.1:4222", "--fleet-name", self.name]
        flags += ["--fleet-ca", nats.certificate]
        flags += ["--fleet-credentials", nats.credentials(self.name)]
        self.agent = self.defend(*flags, "--job", "defence", model=model, state=state or self.name)

    def meet(self, frames, rate=600):
        """Plays a flood over calls until a rule is in. Returns the delay and the first decision."""
        self.player.streams = {}
        self.player.add("good", traffic.calls(self.victim, 400), 500, GOOD)
        self.player.play(0.2)
        applied, seconds = attack(self.player, self.agent, frames, rate)
        return seconds, self.agent.events("decided", episode=applied["episode"])[0]

    def verify(self, decision):
        self.player.play(20, until=lambda: self.agent.events("kept", episode=decision["episode"]))
        assert share_lost(self.player, self.gate, GOOD) < 0.001, self.agent.log

    def flood(self, port):
        return traffic.udp_flood(port, self.victim, count=600)

    def verified_by_others(self):
        events = self.agent.events("heard", report="verified")
        return sorted((one["agent"], one["their_episode"]) for one in events)


def make_fleet(lab, size):
    hub = lab.node("hub")
    members = [Member(lab, hub, number) for number in range(1, size + 1)]
    return NatsServer(lab, hub, [f"10.9.{one.number}.1" for one in members]), members


def test_the_next_agent_is_faster_and_no_outage_loses_an_episode(lab, model, record):
    nats, members = make_fleet(lab, 3)
    one, two, three = members
    for member in members:
        member.join(nats, model)
        member.agent.wait_for("fleet_joined")

    first, decision = one.meet(one.flood(123))
    assert "recognised_from" not in decision
    one.verify(decision)
    for member in (two, three):
        member.agent.wait_for("heard", report="incident", agent="nic1", target=one.victim)
        member.agent.wait_for("heard", report="verified", agent="nic1")
    three.hub.run("ip link set nic3 down")
    second, decision = two.meet(two.flood(123))
    record(first_seconds=first, second_seconds=second)
    assert (decision["decided_by"], decision["recognised_from"]) == ("reflex", "nic1")
    assert two.victim in decision["remedies"][0]["rules"][0]["filter"]
    assert second < first, two.agent.log
    two.verify(decision)
    one.agent.wait_for("heard", report="verified", agent="nic2")

    # The third is cut off, and now the server dies too.
    nats.process.stop(signal.SIGKILL)
    three.verify(three.meet(three.flood(11211), 3000)[1])
    one.verify(one.meet(one.flood(161), 3000)[1])
    three.agent.wait_for("fleet_lost")
    assert status_of(lab, three.server, "nic3")["fleet"]["unsent"] == 2
    assert three.verified_by_others() == [("nic1", 1)]
    three.agent.stop(signal.SIGKILL)
    three.join(nats, None)
    nats.start()
    three.hub.run("ip link set nic3 up")

    missed = {
        one: [("nic2", 1), ("nic3", 1)],
        two: [("nic1", 1), ("nic1", 2), ("nic3", 1)],
        three: [("nic1", 2), ("nic2", 1)],
    }
    wait_for(
        lambda: all(member.verified_by_others() == missed[member] for member in members),
        what=lambda: "\n".join(member.agent.log for member in members),
    )
    for member in members:
        fleet = status_of(lab, member.server, member.name)["fleet"]
        assert fleet["connected"] and fleet["unsent"] == 0 and fleet["sent"] + fleet["heard"] == 8
    shown = three.server.run(f"{lab.program} status --state {lab.folder}/nic3")
    assert "Fleet: joined as nic3; 2 reports sent, 0 waiting, 6 heard; 3 known attacks" in shown

    one.server.run(f"{lab.program} feedback 1 wrong --state {lab.folder}/nic1")
    three.agent.wait_for("heard", report="withdrawn", agent="nic1")
    assert status_of(lab, three.server, "nic3")["fleet"]["suggestions"] == 2


def test_a_stranger_on_either_side_is_refused(lab):
    node = lab.node("host")
    nats = NatsServer(lab, node, ["127.0.0.1"])
    stranger = Identity(lab.folder / "stranger.key", "account")
    other_authority, _ = make_certificate(lab.folder, "other", ["127.0.0.1"])
    cases = [
        ("127.0.0.1", nats.certificate, nats.credentials("a", stranger), "Authorization"),
        ("127.0.0.1", other_authority, nats.credentials("b"), "SSL"),
        ("127.0.0.2", nats.certificate, nats.credentials("c"), "SSL"),
    ]
    for address, authority, credentials, reason in cases:
        flags = ["--fleet", f"tls://{address}:4222", "--fleet-ca", authority]
        agent = lab.agent(node, "--interface", "lo", *flags, "--fleet-credentials", credentials)
        assert reason in agent.wait_for("fleet_lost")["reason"]
        assert agent.stop() == 0 and not agent.events("fleet_joined")
        assert credentials.read_text().splitlines()[4] not in agent.log


def test_questions_spread_over_the_members_that_advise(lab, model, record):
    site = Site(lab)
    node = site.server
    secret = "a-password-of-the-lab"
    server = node.start(nats_server.program(), "--jetstream", "--store_dir", lab.folder, "-a",
                        "127.0.0.1", "--user", "lab", "--pass", secret)  # fmt: skip
    server.wait_for_text("Server is ready")
    flags = ["--fleet", "nats://127.0.0.1:4222"]
    flags += ["--fleet-credentials", lab.write("password", f"lab:{secret}\n")]
    advisers = {port: adviser(lab, node, model, f"127.0.0.1:{port}", *flags) for port in (81, 82)}
    for process in advisers.values():
        process.wait_for_text("fleet_joined")
    agent = site.defend(*flags, "--remote", "fleet", "--decision-timeout", "20s")
    record(answer_ms=agent.wait_for("remote_up", remote="fleet")["answer_ms"])

    with node.entered(), socket.create_connection(("127.0.0.1", 4222), 30) as client:
        hello = json.dumps({"user": "lab", "pass": secret, "verbose": False})
        client.sendall(f"CONNECT {hello}\r\nSUB _INBOX.lab 1\r\n".encode())
        answers = (line for line in client.makefile() if line.startswith("{"))
        for body in ["junk", *[json.dumps(QUESTION)] * 40]:
            client.sendall(f"PUB ganglion.questions _INBOX.lab {len(body)}\r\n{body}\r\n".encode())
            assert ("error" if body == "junk" else "probabilities") in json.loads(next(answers))
    shares = [advice_given(node, f"127.0.0.1:{port}") for port in advisers]
    assert min(shares) > 2 and sum(shares) < 80

    advisers[81].stop(signal.SIGKILL)
    applied, _ = attack(site.player, agent, traffic.udp_flood(123, count=600), 600)
    assert agent.events("decided", episode=applied["episode"])[0]["decided_where"] == "fleet"
    assert advisers[82].stop() == 0
    assert secret not in agent.log + advisers[82].log


@pytest.mark.full
@pytest.mark.parametrize(("flood", "rate"), [("ntp", 600), ("ntp", 20000), ("syn", 5000)])
def test_how_much_faster(lab, model, record, flood, rate):
    times, passed = ([], []), ([], [])
    nats, members = make_fleet(lab, 2)
    for number in range(5):
        nats.process.stop()
        nats.node.run(f"rm -r {lab.folder}/jetstream")
        nats.start()
        for member in members:
            member.join(nats, model, f"{member.name}-{number}")
        for index, member in enumerate(members):
            frames = member.flood(123) if flood == "ntp" else traffic.syn_flood(member.victim, 5000)
            before = member.gate.passed()[ATTACK]
            seconds, decision = member.meet(frames, rate)
            assert ("recognised_from" in decision) == (index == 1), member.agent.log
            member.verify(decision)
            times[index].append(seconds)
            passed[index].append(member.gate.passed()[ATTACK] - before)
            members[1].agent.wait_for("heard", report="verified")
        for member in members:
            member.agent.stop()
    for name, seconds, packets in zip(("first", "second"), times, passed, strict=True):
        record(**{name: [round(s, 3) for s in sorted(seconds)]}, passed=statistics.median(packets))
