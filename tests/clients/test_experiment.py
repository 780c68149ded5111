"""`ganglion bench reasoning`, against real servers and a mock of Ollama's registry."""

import csv
import json
import os
import signal
import socket
import subprocess
from xml.etree import ElementTree

import pytest
from servers import Ganglion, wait_for

SMALL = ["--threads", "1", "--tokens", "3", "--json"]
ONCE = ["--repetitions", "1", "--loss-repetitions", "0"]
TOKEN = "0123456789abcdef0123456789abcdef"


class Bench:
    def __init__(self, program, folder, registry):
        self.out = folder / "out"
        self.scratch = folder / "scratch"
        self.scratch.mkdir()
        self.command = [program, "bench", "reasoning", "--out", self.out]
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "TMPDIR": str(self.scratch),
            "GANGLION_HOME": str(folder),
            "OLLAMA_MODELS": str(folder / "ollama"),
            "GANGLION_REGISTRY": registry.url,
            "HF_ENDPOINT": registry.url,
        }

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*self.command, *arguments], env=self.environment, **pipes)

    def finish(self, process, status=0):
        output, self.errors = process.communicate(timeout=600)
        assert process.returncode == status, self.errors
        assert not list(self.scratch.iterdir())
        return json.loads(output) if output else None

    def run(self, *arguments, status=0):
        return self.finish(self.start(*SMALL, *arguments), status)

    def wait_for_a_trial(self):
        journal = self.out / "journal.jsonl"
        wait_for(lambda: journal.exists() and '"figures"' in journal.read_text())


@pytest.fixture
def bench(program, tmp_path, registry):
    return Bench(program, tmp_path, registry)


def mean(cell, figure):
    return cell["figures"][figure]["mean"]


def test_beside_ollama_and_resumed(bench, gguf, ollama_program):
    common = [gguf, "--ollama", ollama_program, "--packet-rate", "1000"]
    first = bench.run(*common, *ONCE)
    report = bench.run(*common, "--repetitions", "2", "--loss-repetitions", "1")
    assert all(trial in report["trials"] for trial in first["trials"])
    assert len(report["trials"]) == 6
    assert all(trial["fresh"] for trial in report["trials"])
    ours, theirs = report["results"]
    assert mean(ours, "prompt_tokens") == mean(theirs, "prompt_tokens") > 80
    for cell in ours, theirs:
        assert cell["state"] == "complete"
        assert mean(cell, "tokens") == 3
        assert cell["figures"]["seconds"]["n"] == 2
        # These are the process's that has the weights, which in Ollama is a child.
        assert mean(cell, "local_memory_bytes") > 0.8 * gguf.stat().st_size
        assert mean(cell, "local_cpu_seconds") > 0.03
        assert cell["figures"]["loss_percent"]["n"] == 1
    assert report["comparisons"][0]["ratios"]["seconds"]["n"] == 2
    assert json.loads((bench.out / "results.json").read_text()) == report
    rows = list(csv.DictReader((bench.out / "trials.csv").read_text().splitlines()))
    assert float(rows[0]["seconds"]) == pytest.approx(report["trials"][0]["figures"]["seconds"])
    assert len([ElementTree.parse(chart) for chart in bench.out.glob("*.svg")]) == 4
    assert bench.run(*common, "--repetitions", "2", "--loss-repetitions", "1") == report
    bench.run(*common, "--temperature", "0", status=1)
    assert "temperature = 0.8, not 0" in bench.errors


def test_the_nine_are_skipped_or_pulled(bench):
    missing = bench.run(*ONCE, status=1)["results"]
    assert [cell["reason"] for cell in missing] == ["missing here; --pull would fetch it"] * 9
    (large,) = bench.run("qwen2.5:0.5b", "--pull", "--memory", "1MB", status=1)["results"]
    assert large["reason"].startswith("too large")
    report = bench.run(*ONCE, "--pull")
    pulled, *others = report["results"]
    assert (pulled["model"], pulled["state"]) == ("qwen2.5:0.5b", "complete")
    assert all(cell["state"] == "skipped" and "404" in cell["reason"] for cell in others)
    assert len(report["published_reference"]["figures"]) == 32
    assert "published: BlueField-3" in (bench.out / "reasoning-time.svg").read_text()


def test_a_server_forgets_before_a_scenario_comes_again(bench, server):
    loads = server.metric("ganglion_model_loads_total")
    remote = ["smol", "--remote-only", "--remote", f"nic={server.url}"]
    report = bench.run(*remote, "--repetitions", "1", "--loss-repetitions", "1")
    assert [trial["scenario"] for trial in report["trials"]] == ["syn_flood"] * 2
    assert server.metric("ganglion_model_loads_total") >= loads + 3


def test_remote_usage_is_apart_or_unknown(bench, program, gguf, registry, tmp_path):
    variables = {"GANGLION_TOKEN": TOKEN, "GANGLION_REGISTRY": registry.url}
    config = {"server": {"anonymous": []}}
    with Ganglion(
        program, tmp_path / "nic", "-t", "1", "--model", gguf, config=config, **variables
    ) as nic:
        bench.environment |= {"GANGLION_TOKEN_NIC": TOKEN, "GANGLION_TOKEN_OPEN_AI": TOKEN}
        report = bench.run(
            *["kept", "a:0.5b", "absent", *ONCE, "--remote-only", "--pull"],
            *["--remote", f"nic={nic.url}/", "--remote", f"open-ai={nic.url}/v1"],
            *["--remote-name", "kept=" + gguf.stem.replace("+", "/").replace("@", ":")],
        )
    kept, openai, pulled, _, *absent = report["results"]
    assert mean(kept, "remote_cpu_seconds") > 3 * mean(kept, "local_cpu_seconds")
    assert mean(kept, "remote_memory_bytes") > 0.8 * gguf.stat().st_size
    assert "not unloaded" in kept["caveats"][-1]
    assert mean(openai, "tokens") == 3
    assert openai["figures"]["remote_cpu_seconds"] is None
    assert pulled["state"] == "complete"
    assert [cell["state"] for cell in absent] == ["skipped"] * 2


def test_an_interrupt_keeps_what_was_measured(bench, gguf):
    process = bench.start(*SMALL, gguf, "--repetitions", "1000")
    bench.wait_for_a_trial()
    process.send_signal(signal.SIGINT)
    report = bench.finish(process, status=1)
    assert report["results"][0]["state"] == "partial"
    assert report["trials"]
    later = bench.run(gguf, "--repetitions", "1000", "--time-limit", "0")
    assert later["trials"] == report["trials"]


def test_a_server_that_dies_is_a_failure(bench, program, gguf, tmp_path):
    with Ganglion(program, tmp_path / "nic", "-t", "1", "--model", gguf) as nic:
        name = nic.call("GET /api/ps").json["models"][0]["name"]
        remote = [name, "--remote-only", "--remote", f"nic={nic.url}"]
        process = bench.start(*SMALL, *remote, "--repetitions", "1000")
        bench.wait_for_a_trial()
        nic.process.kill()
        report = bench.finish(process, status=1)
    assert report["results"][0]["state"] == "failed"
    assert report["trials"]


def test_bad_arguments_are_named(bench, registry):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for arguments, cause in [
            (["--remote", registry.url], "write NAME=URL"),
            (["--remote", f"a={registry.url}"], "neither Ganglion nor Ollama"),
            (["--remote", f"a=http://127.0.0.1:{closed.getsockname()[1]}"], "connect"),
            (["--remote", "a=" + registry.url.replace("//", "//me:secret@")], "no password"),
            (["--remote-only"], "needs a --remote"),
            (["--remote-name", "other=b"], "write MODEL=NAME"),
            (["--ollama", bench.scratch / "ollama"], "no program"),
            (["--memory", "much"], "--memory"),
            (["a/m.gguf", "b/m.gguf"], "two models are named m"),
        ]:
            bench.run(*arguments, status=1)
            assert cause in bench.errors
            assert "secret" not in bench.errors
    assert not bench.out.exists()
