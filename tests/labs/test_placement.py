"""An agent on a card, whose questions go to a model on another machine."""

import contextlib
import hashlib
import http.server
import json
import os
import signal
import threading
from pathlib import Path

import pytest
import traffic
from conftest import path_from
from lab import wait_for
from test_defence import Site, attack
from traffic import VICTIM

HOST = "10.9.0.1"
TOKEN = "a-token-for-the-lab-only"
QUESTION = {"matter": "note", "stem": "Note: Hello.", "text": "\nOn UDP flood:"} | {
    "options": [" nothing", " allow", " ask", " limit", " drop"]
}


def status_of(lab, node, state="state"):
    return json.loads(node.run(f"{lab.program} status --json --state {lab.folder / state}"))


def adviser(lab, node, model, address, *flags):
    flags = ("--listen", address, "--advise-model", model, "--threads", 1, *flags)
    config = lab.write("adviser.yaml", {"agent": {"decision": {"timeout": 20}}})
    process = node.start(lab.program, "serve", "--config", config, *flags)
    process.wait_for_text("listening", 120)
    return process


def advice_given(node, address):
    lines = node.run(f"curl -s http://{address}/metrics").splitlines()
    series = 'ganglion_advice_total{outcome="answered"}'
    return sum(int(line.split()[-1]) for line in lines if line.startswith(series))


class Card(Site):
    def __init__(self, lab):
        super().__init__(lab)
        self.host = lab.node("host")
        lab.cable(self.host, f"card {HOST}/24", self.server, "host 10.9.0.2/24")

    def start(self, *flags, **options):
        flags = ("--job", "defence", "--decision-timeout", "60s", *flags)
        self.agent = self.defend(*flags, **options)
        return self.agent

    def decide_on(self, frames, meanwhile=lambda: False):
        """A flood too slow for a reflex."""
        known = {one["key"] for one in self.agent.events("decided")}

        def news():
            meanwhile()
            return [one for one in self.agent.events("decided") if one["key"] not in known]

        self.player.streams = {}
        self.player.add("flood", frames, 600, traffic.ATTACK)
        self.player.play(90, until=news)
        assert news(), self.agent.log
        return news()[0]

    def remote(self):
        return status_of(self.lab, self.server)["remotes"][0]


def reflected(port, size=468):
    return traffic.udp_flood(port, size=size, count=600)


@pytest.mark.parametrize("url", [f"http://{HOST}:11434", f"rdma://{HOST}:11436"])
def test_a_card_with_no_model_asks_the_hosts_ganglion(lab, model, record, url):
    card = Card(lab)
    lab.environment |= {"GANGLION_TOKEN": TOKEN, "GANGLION_REMOTE_TOKEN": TOKEN}
    card.host.run(f"cd {lab.folder}; {lab.program} packets key key; {lab.program} packets key bad")
    rdma = ["--rdma-provider", "tcp", "--rdma-key-file", lab.folder / "key"]
    serving = [f"{HOST}:11434", "--rdma-listen", f"{HOST}:11436", *rdma]
    server = adviser(lab, card.host, model, *serving)
    agent = card.start("--remote", url, *rdma)
    record(answer_ms=agent.wait_for("remote_up", remote=url)["answer_ms"])
    decision = card.decide_on(reflected(123))
    record(decision_ms=decision["decision_ms"])
    assert (decision["decided_by"], decision["decided_where"]) == ("model", url), agent.log
    assert decision["kind"] == "udp_amplification" and decision["stance"] == "act"

    server.stop(signal.SIGKILL)
    decision = card.decide_on(reflected(161, 8))
    assert (decision["decided_by"], decision["decided_where"]) == ("heuristic", "local")
    assert decision["without_model"] == f"{url} has failed" and card.remote()["state"] == "down"
    server = adviser(lab, card.host, model, *serving)
    wait_for(lambda: len(agent.events("remote_up")) == 2, what=lambda: agent.log)
    assert agent.stop() == 0 and TOKEN not in agent.log
    episodes = card.server.run(f"{lab.program} episodes --export --state {lab.folder}/state")
    assert json.loads(episodes.splitlines()[0])["decided_where"] == url

    lab.environment["GANGLION_REMOTE_TOKEN"] = TOKEN[::-1]
    stranger = card.start("--remote", url, *rdma[:3], lab.folder / "bad")
    reason = stranger.wait_for("remote_down")["reason"]
    assert ("HTTP 401" if url.startswith("http") else "another key") in reason
    assert server.stop() == 0


def start_ollama(lab, node):
    program, weights = os.environ.get("GANGLION_OLLAMA"), path_from("GANGLION_TEST_MODEL")
    if not program:
        pytest.skip("GANGLION_OLLAMA does not name the ollama program")
    home = [f"HOME={lab.folder}", f"OLLAMA_MODELS={lab.folder}/ollama", "OLLAMA_NO_CLOUD=1"]
    process = node.start("env", *home, f"OLLAMA_HOST={HOST}:11434", program, "serve")
    node.wait_for_port(11434)
    digest = "sha256:" + hashlib.sha256(weights.read_bytes()).hexdigest()
    body = {"model": "far", "files": {"far.gguf": digest}, "parameters": {"num_thread": 1}}
    node.run(
        f"curl -fsS -X POST -T {weights} http://{HOST}:11434/api/blobs/{digest}"
        f"; curl -fsS -d '{json.dumps(body)}' http://{HOST}:11434/api/create"
    )
    return process


def children_of(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for task in tasks for pid in task.read_text().split()]


@pytest.mark.parametrize("path", ["", pytest.param("/v1", marks=pytest.mark.full)])
def test_a_hard_case_goes_to_ollama_which_then_dies_in_mid_request(lab, model, record, path):
    """Untuned, the local model is unsure of any evidence, so every case is a hard one."""
    card = Card(lab)
    ollama = start_ollama(lab, card.host)
    flags = ["--remote", f"http://{HOST}:11434{path}", "--remote-model", "far", "--stock"]
    agent = card.start(*flags, model=model)
    record(answer_ms=agent.wait_for("remote_up", 120)["answer_ms"])
    decision = card.decide_on(reflected(123))
    record(**{key: decision[key] for key in ("decided_by", "decided_where", "decision_ms")})
    assert card.remote()["answered"] >= 1 and card.remote()["failed"] == 0, agent.log

    # With its runner frozen, the server takes the next question and holds it.
    runners = children_of(ollama)
    assert runners
    for pid in runners:
        os.kill(pid, signal.SIGSTOP)

    def kill_in_mid_request():
        if ollama.is_running and card.remote()["asking"]:
            os.killpg(ollama.pid, signal.SIGKILL)
            for pid in runners:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            ollama.popen.wait()

    decision = card.decide_on(traffic.syn_flood(count=600), kill_in_mid_request)
    assert not ollama.is_running and agent.wait_for("remote_down")
    assert (card.remote()["failed"], card.remote()["late"]) == (1, 0), agent.log
    assert decision["decided_where"] == "local" and "without_model" not in decision
    assert decision["confidence"] is not None, "the local model gave no answer"
    agent.wait_for("applied", episode=decision["episode"])
    assert agent.stop() == 0


class Blocker(http.server.BaseHTTPRequestHandler):
    """An OpenAI server that takes no schema, and wants everything dropped."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.questions.append(question := body["messages"][1]["content"])
        wanted = ("/v1/chat/completions", f"Bearer {TOKEN}", "application/json")
        got = (self.path, self.headers["Authorization"], self.headers["Content-Type"])
        status = 401 if got != wanted else 400 if "response_format" in body else 200
        word = "amplification" if question.endswith("Kind:") else "drop"
        reply = {"choices": [{"message": {"content": word}}]} if status == 200 else {"got": got}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


def test_a_remote_never_overrides_a_note_or_the_allowlist(lab):
    card = Card(lab)
    with card.host.entered():
        server = http.server.HTTPServer((HOST, 8000), Blocker)
    server.questions = []
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    flags = ["--remote", f"http://{HOST}:8000/v1", "--remote-model", "any"]
    token = ["--remote-token-file", lab.write("token", TOKEN + "\r\n")]
    notes = f"Never block traffic to {VICTIM}."
    try:
        agent = card.start(*flags, *token, "--allow-to", "10.10.10.11", notes=notes)
        agent.wait_for("remote_up")
        assert card.decide_on(reflected(123))["stance"] == "ask"
        assert any("Never block" in question for question in server.questions)
        assert card.decide_on(traffic.udp_flood(123, "10.10.10.11", count=600))["stance"] == "tell"
        assert not agent.events("applied")
        applied, _ = attack(card.player, agent, traffic.udp_flood(123, "10.10.11.1", 468, 600), 600)
        decision = agent.events("decided", episode=applied["episode"])[0]
        assert decision["decided_where"] == f"http://{HOST}:8000/v1 (any)"
        assert agent.stop() == 0

        lab.environment["GANGLION_REMOTE_TOKEN"] = TOKEN[::-1]
        agent = card.start(*flags)
        assert "HTTP 401" in agent.wait_for("remote_down")["reason"]
        assert TOKEN[::-1] not in agent.log
    finally:
        server.shutdown()
        server.server_close()
