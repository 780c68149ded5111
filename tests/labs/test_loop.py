"""The loop around the jobs: guardrails, memory, crashes, and what an operator can do."""

import contextlib
import itertools
import json
import random
import signal
import sqlite3
import struct
import threading
import time

import pytest
import traffic
from lab import Agent, wait_for
from traffic import ATTACK, VICTIM, VICTIM6, Gate, Player, raw_socket

ADMIN, CHAT = "admin-0123456789abcdef", "chat-0123456789abcdef"
QUICK = {"defence": {"quiet_period": 1}, "agent": {"act": {"release_after": 1}}}


class Flooded:
    """A server, and floods that come at it in the background."""

    def __init__(self, lab):
        self.lab, self.outside, self.server = lab, lab.node("outside"), lab.node("server")
        lab.cable(self.outside, "eth0", self.server, f"eth0 {VICTIM}/24", offloads=False)
        self.server.run(f"ip link set eth0 address {traffic.SERVER_MAC}")
        self.gate = Gate(self.server)

    def agent(self, *flags, mode="enforce", config=QUICK, **options):
        flags = ("--interface", "eth0", "--mode", mode, "--job", "defence", *flags)
        return self.lab.agent(self.server, *flags, config=config, **options)

    @contextlib.contextmanager
    def flood(self, frames=None, rate=5000):
        player, stop = Player([raw_socket(self.outside, "eth0")]), threading.Event()
        player.add("flood", frames or traffic.udp_flood(123, count=1000), rate, ATTACK)
        thread = threading.Thread(target=player.play, args=(600, stop.is_set))
        thread.start()
        try:
            yield player
        finally:
            stop.set()
            thread.join()

    def gets_through(self, player):
        """Whether any of the next 500 packets does."""
        passed, sent = self.gate.passed()[ATTACK], player.sent[ATTACK]
        wait_for(lambda: player.sent[ATTACK] > sent + 500)
        return self.gate.passed()[ATTACK] > passed

    def call(self, *words):
        return self.server.call(self.lab.program, *words)

    def json(self, *words):
        done = self.call(*words, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def in_kernel(self):
        """Read back with no help from the agent."""
        return self.json("rules", "list", "--interface", "eth0")["rules"]

    def http(self, agent, path, body=None, token=None):
        words = ["curl", "-s", "-w", "\n%{http_code}", agent.wait_for("ready")["url"] + path]
        words += ["-d", json.dumps(body)] if body is not None else []
        words += ["-H", f"Authorization: Bearer {token}"] if token else []
        text, status = self.server.call(*words).stdout.rsplit("\n", 1)
        return int(status), text


@pytest.fixture
def site(lab):
    return Flooded(lab)


@pytest.mark.parametrize(
    ("backend", "victim"),
    [("xdp", VICTIM6), pytest.param("nftables", VICTIM, marks=pytest.mark.full)],
)
def test_a_rule_lasts_as_long_as_its_counters_move(site, backend, victim):
    """Behind XDP the tap is blind, and the flood outlasts the rule's own life."""
    agent = site.agent("--backend", backend, "--rule-life", "2s")
    with site.flood(traffic.udp_flood(123, victim, count=1000)) as player:
        (rule,) = agent.wait_for("applied")["rules"]
        passed = site.gate.passed()
        time.sleep(2.5)
        assert site.gate.passed() == passed and not site.gets_through(player)
        (held,) = site.in_kernel()
        assert (held["id"], held["filter"]) == (rule["id"], rule["filter"]) and held["dropped"] > 0
        answer = site.call("ask", f"why is {victim} limited?").stdout
        assert rule["filter"] in answer and "udp amplification" in answer
    agent.wait_for("released")
    assert site.in_kernel() == []
    assert len(site.json("episodes")["episodes"]) == len(agent.events("applied")) == 1


def test_a_remedy_that_does_not_help_is_not_first_when_the_flood_returns(site, lab, model, record):
    """The rules go to an uplink that this flood does not take."""
    lab.cable(site.outside, "eth1", site.server, "eth1")
    agent = site.agent("--enforce-on", "eth1", model=model)
    with site.flood():
        first = agent.wait_for("applied")
        undone = agent.wait_for("rolled_back", remedy=first["remedy"])
    assert undone["relief"] == 0 and undone["predicted_relief"] > 0.9
    assert agent.stop() == 0
    assert site.json("rules", "list", "--interface", "eth1")["rules"] == []

    agent = site.agent("--enforce-on", "eth1", model=model)
    with site.flood():
        agent.wait_for("decided", where=lambda one: one["decided_by"] != "reflex")
        choices = wait_for(lambda: agent.events("applied") + agent.events("proposed"))
    assert first["remedy"] not in [one["remedy"] for one in agent.events("applied")]
    record(first=first["remedy"], rolled_back_after=undone["unix"] - first["unix"])
    record(on_return=f"{choices[0]['event']} {choices[0]['remedy']}")


def test_kills_leave_no_orphan_rule_and_lose_no_episode(site, lab, model, full, record):
    """Rules live an hour here, so only the agent's memory can account for one or remove it."""
    manual = ["--backend", "nftables", "--interface", "eth0", "--expires", "30m"]
    theirs = site.json("rules", "add", *manual, "--filter", "dst host 10.9.9.9")["rules"][0]["id"]
    victims = [f"10.{n}.0.1" if n % 3 else f"fd00:{n}::1" for n in range(20, 80 if full else 30)]
    frames = [frame for one in victims for frame in traffic.udp_flood(123, one, count=100) * 12]
    config = lab.write("quick.yaml", QUICK)
    chance, told, with_rules = random.Random(1), set(), 0

    def in_memory(sql):
        with contextlib.closing(sqlite3.connect(lab.folder / "state/memory.sqlite")) as memory:
            return {row[0] for row in memory.execute(sql)}

    assert site.agent().stop() == 0
    with site.flood(frames):
        for kill in range(100 if full else 4):
            agent = site.server.start(
                *(lab.program, "run", "--json", "--no-api", "--config", config),
                *("--state", lab.folder / "state", "--interface", "eth0", "--mode", "enforce"),
                *("--rule-life", "1h", "--backend", chance.choice(["xdp", "nftables"])),
                *(("--model", model, "--threads", 1) if kill % 10 == 9 else ("--no-model",)),
                kind=Agent,
            )
            # Every other kill is aimed at the moments between a decision and its rule.
            if kill % 2:
                end = time.monotonic() + 30
                while '"decided"' not in agent.output:
                    assert agent.is_running and time.monotonic() < end, agent.log
                    time.sleep(0.0005)
            time.sleep(chance.uniform(0, 0.01 if kill % 2 else 1.2 if full else 0.5))
            assert agent.stop(signal.SIGKILL) == -signal.SIGKILL, agent.log
            decided = {one["episode"] for one in agent.events("decided")}
            assert not decided & told
            told |= decided
            held = {rule["id"] for rule in site.in_kernel()}
            assert held - in_memory("SELECT id FROM rules") == {theirs}
            assert told <= in_memory("SELECT id FROM episodes")
            assert in_memory("PRAGMA integrity_check") == {"ok"}
            with_rules += len(held) > 1
    site.agent()
    wait_for(lambda: [rule["id"] for rule in site.in_kernel()] == [theirs])
    assert told and not in_memory("SELECT id FROM episodes WHERE ended_ns ISNULL")
    assert with_rules or not full
    assert "defence" in in_memory("SELECT job FROM baselines")
    record(kills=kill + 1, episodes=len(told), kills_with_rules_in_force=with_rules)


@pytest.mark.full
def test_rules_expire_when_the_agent_stays_dead(site):
    agent = site.agent("--rule-life", "2s")
    with site.flood() as player:
        agent.wait_for("applied")
        agent.stop(signal.SIGKILL)
        wait_for(lambda: site.gets_through(player), 10)


def test_the_allowlist_and_notes_change_without_a_restart(site, lab):
    allowlist = lab.write("allowed", "# nobody yet\n")
    agent = site.agent("--allowlist", allowlist, notes="")
    with site.flood() as player:
        agent.wait_for("applied")
        allowlist.write_text(f"to {VICTIM}\nfrom 10.0.0.300\n")
        assert "line 2" in agent.wait_for("reload_failed")["reason"]
        assert not site.gets_through(player) and site.json("status")["problems"]
        allowlist.write_text(f"to {VICTIM}\n")
        agent.popen.send_signal(signal.SIGHUP)
        agent.wait_for("reloaded", file=str(allowlist))
        assert site.gets_through(player)

        lab.write("notes.txt", f"Never block traffic to {VICTIM}.\n")
        agent.wait_for("decided", where=lambda one: one["notes"])
        lab.write("notes.txt", "Never block 10.0.0.300.\n")
        agent.wait_for("reload_failed", file=str(lab.folder / "notes.txt"))
        assert site.json("status")["notes"] == 1


def test_only_an_admin_changes_a_rule_over_the_api(site, lab):
    lab.environment |= {"GANGLION_ADMIN_TOKEN": ADMIN, "GANGLION_TOKEN": CHAT}
    lab.environment["GANGLION_HOME"] = str(lab.folder / "home")
    agent = site.agent("--listen", "127.0.0.1:0", mode="approve")
    paths = json.loads(site.http(agent, "/openapi.json")[1])["paths"]
    reading = {f"/agent/{name}" for name in ("status", "rules", "episodes", "audit", "ask")}
    with site.flood() as player:
        approval = {"proposal": agent.wait_for("proposed")["proposal"]}
        changing = {path for path in paths if path.startswith("/agent/")} - reading
        assert "/agent/rules/approve" in changing
        for path, (token, refusal) in itertools.product(changing, [(None, 401), (CHAT, 403)]):
            assert site.http(agent, path, approval, token)[0] == refusal
        assert site.gets_through(player)
        assert site.http(agent, "/agent/rules/approve", {"proposl": "1"}, ADMIN)[0] == 400
        assert site.http(agent, "/agent/rules/approve", approval, ADMIN)[0] == 200
        assert not site.gets_through(player)
        status, text = site.http(agent, "/agent/ask", {"question": f"why is {VICTIM} limited?"})
        assert status == 200 and json.loads(text)["rules"] == [site.in_kernel()[0]["id"]]
        assert 'ganglion_agent_events_total{event="applied"} 1' in site.http(agent, "/metrics")[1]
        assert site.http(agent, "/api/tags")[0] == 200

        site.json("feedback", "1", "wrong", "--comment", "That was our own test.")
        assert site.gets_through(player)
    assert agent.stop() == 0
    state = ("--state", lab.folder / "state")
    (episode,) = map(json.loads, site.call("episodes", "--export", *state).stdout.splitlines())
    assert episode["feedback"][0]["verdict"] == "wrong" and episode["cases"]
    assert "That was our own test." in site.call("ask", "episode 1", *state).stdout
    assert any(one.get("approved_by") for one in site.json("audit", *state)["audit"])


def test_one_command_removes_everything(site, lab):
    agent = site.agent("--allow-from", "192.0.2.0/24")
    second = site.call("run", "--interface", "eth0", "--no-model", "--state", lab.folder / "state")
    assert second.returncode == 1 and "another agent" in second.stderr
    with site.flood() as player:
        agent.wait_for("applied")
        listed = site.json("rules", "add", "--filter", "dst host 10.9.9.9", "--expires", "1h")
        assert sorted(rule["owner"] for rule in listed["rules"]) == ["agent", "operator"]
        assert len(site.json("rules", "clear")["removed"]) == 2
        assert site.gets_through(player) and site.json("status")["mode"] == "observe"
        assert "xdp" not in site.server.link("eth0")
        assert "ganglion" not in site.server.run("nft list tables")
        site.json("rules", "resume")
        assert not site.gets_through(player)
        # Taken from the data plane itself, it is not put back either.
        (rule,) = site.in_kernel()
        site.json(
            "rules", "remove", "--backend", rule["backend"], "--interface", "eth0", rule["id"]
        )
        assert "removed it" in agent.events("released")[-1]["reason"]


def test_a_wire_enforces_and_its_bypass_outlives_it(lab):
    outside, middle, server = lab.node("outside"), lab.node("middle"), lab.node("server")
    lab.cable(outside, "eth0 10.10.10.1/24", middle, "west", offloads=False)
    lab.cable(middle, "east", server, f"eth0 {VICTIM}/24", offloads=False)
    server.run(f"ip link set eth0 address {traffic.SERVER_MAC}")
    gate, player = Gate(server), Player([raw_socket(outside, "eth0")])
    agent = lab.agent(middle, "--interface", "west", "--wire", "east", "--mode", "enforce")
    player.add("flood", traffic.udp_flood(123, count=1000), 5000, ATTACK)
    player.play(20, until=lambda: agent.events("kept"))
    assert {rule["backend"] for rule in agent.wait_for("applied", 0)["rules"]} == {"wire"}
    passed = gate.passed()[ATTACK]
    player.play(0.2)
    assert gate.passed()[ATTACK] == passed > 0
    outside.run(f"ping -c1 -w10 {VICTIM}")
    assert agent.stop() == 0, agent.log
    outside.run(f"ping -c1 -w10 {VICTIM}")


def test_it_does_not_start_with_nowhere_to_enforce(site, lab):
    run = ("run", "--interface", "eth0", "--mode", "enforce", "--no-model", "--seconds", 1)
    for flags, cause in [
        (("--enforce-on", "gone0"), "no interface 'gone0'"),
        (("--backend", "webhook"), "rules.webhook is not set"),
    ]:
        done = site.call(*run, *flags, "--state", lab.folder / "state")
        assert done.returncode == 1 and cause in done.stderr, done.stderr


@pytest.mark.full
def test_a_capture_is_played_to_its_end(lab):
    capture = lab.folder / "flood.pcap"
    records = [
        struct.pack("IIII", 1, n * 150, len(frame), len(frame)) + frame
        for n, frame in enumerate(traffic.udp_flood(123, count=4000))
    ]
    capture.write_bytes(
        struct.pack("IHHIIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1) + b"".join(records)
    )
    agent = lab.agent(lab.node("alone"), "--interface", f"file:{capture}")
    agent.wait()
    assert agent.events("would_apply", target=VICTIM), agent.log


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (("--model", "/nowhere.gguf"), "could not be loaded"),
        pytest.param(("--decision-timeout", "1us"), "took longer", marks=pytest.mark.full),
    ],
)
def test_the_heuristic_decides_for_a_missing_or_slow_model(site, lab, model, flags, why):
    agent = site.server.start(
        *(lab.program, "run", "--json", "--no-api", "--interface", "eth0", "--threads", 1),
        *("--state", lab.folder / "state", *flags),
        *(() if "--model" in flags else ("--model", model)),
        kind=Agent,
    )
    agent.wait_for("model_failed" if "--model" in flags else "model_ready", 120)
    with site.flood() as player:
        assert why in agent.wait_for("decided", decided_by="heuristic")["without_model"]
        agent.wait_for("would_apply")
        assert site.gets_through(player), "it only observes unless told"


@pytest.mark.full
def test_a_decision_overtakes_chat_and_then_comes_from_the_cache(site, lab, model, record):
    lab.environment["GANGLION_HOME"] = str(lab.folder / "home")
    config = QUICK | {"model": {"preload": str(model)}, "inference": {"threads": 1}}
    agent = site.agent("--listen", "127.0.0.1:0", model=model, config=config)
    name = json.loads(site.http(agent, "/api/ps")[1])["models"][0]["name"]
    options = {"num_predict": 2000, "temperature": 2}
    chats = [
        site.server.start(
            *("curl", "-sN", agent.wait_for("ready")["url"] + "/api/generate", "-d"),
            json.dumps({"model": name, "prompt": f"Tell me {n} long stories.", "options": options}),
        )
        for n in range(8)
    ]
    chats[0].wait_for_text("response", 120)
    with site.flood():
        decided = agent.wait_for("decided", decided_by="model")
    assert any(chat.is_running for chat in chats)
    for chat in chats:
        chat.stop()
    with site.flood(traffic.udp_flood(123, "10.20.0.1", count=1000)):
        again = agent.wait_for("decided", decided_by="cache", target="10.20.0.1")
    record(decision_ms_beside_chat=decided["decision_ms"], cached_ms=again["decision_ms"])
