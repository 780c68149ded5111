"""`ganglion demo --live` builds its own lab, so these only watch it from outside."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from lab import wait_for

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def state_of(node):
    return node.run("ip -br link; nft list ruleset")


def descendants(pid):
    listed = subprocess.run(["ps", "-o", "pid=", "--ppid", str(pid)], capture_output=True).stdout
    children = list(map(int, listed.split()))
    return children + [below for child in children for below in descendants(child)]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except OSError:
        return False


def test_the_demo_shows_the_whole_loop(lab, model):
    host = lab.node("host")
    before = state_of(host)
    output = host.start(lab.program, "demo", "--live", "--model", model, "--threads", 1).wait(120)
    for words in ("reflex:", "model, in", "rule: drop", "rule: challenge", "kept:", "released the"):
        assert words in output, output
    pattern = r"(\d+) of (\d+) visits were served; (\d+) of (\d+) such"
    ntp, syn, snmp = (list(map(int, row)) for row in re.findall(pattern, output.replace(",", "")))
    for served, visits, arrived, sent in (ntp, syn):
        assert served == visits > 0 and arrived < 0.05 * sent, output
    assert snmp[2] > 0.9 * snmp[3], output
    assert state_of(host) == before


@pytest.mark.parametrize(
    "ending", [pytest.param(signal.SIGINT, marks=pytest.mark.full), signal.SIGKILL]
)
def test_it_needs_no_root_and_leaves_nothing_when_interrupted(lab, ending):
    if subprocess.run([*NOBODY, "unshare", "-Urn", "true"], capture_output=True).returncode != 0:
        pytest.skip("this kernel gives users no namespaces")
    # The build may lie where that user cannot go.
    os.chmod(lab.folder, 0o755)
    program = lab.folder / "ganglion"
    subprocess.run(["install", lab.program, program], check=True)
    host = lab.node("host")
    before = state_of(host)
    demo = host.start("env", "--default-signal", *NOBODY, program, "demo", "--live", "--no-model")
    demo.wait_for_text("rule: drop")
    started = descendants(demo.pid)
    assert len(started) >= 3
    assert demo.stop(ending) == -ending
    wait_for(lambda: not any(map(is_alive, started)))
    assert state_of(host) == before
