"""The .deb in a new Debian root, booted by systemd in a namespace that has only a lab's cable."""

import contextlib
import json
import os
import shutil
import signal
import tempfile
import threading
import time
from pathlib import Path

import pytest
import traffic
from lab import Lab, Process, wait_for
from shell import call, findings, run

SETTINGS = "/etc/ganglion/ganglion.yaml"
BANS = "/run/ganglion-rules/bans"
BAN = "--backend script --interface edge --outer --filter 'dst host 10.10.10.9'"


@pytest.fixture(scope="module")
def root(build, deb, capture, decision_model):
    """A copy of a root that is bootstrapped once, with the package newly installed."""
    if os.geteuid() != 0:
        pytest.skip("debootstrap needs root")
    fresh = build / "fresh-root"
    if not (fresh / "complete").exists():
        shutil.rmtree(fresh, ignore_errors=True)
        release = run("sh", "-c", ". /etc/os-release; echo $VERSION_CODENAME").strip()
        run("debootstrap", "--variant=minbase", "--include=systemd", release, fresh, seconds=3600)
        (fresh / "complete").touch()
    with tempfile.TemporaryDirectory(dir=build) as folder:
        root = Path(folder) / "root"
        run("cp", "-a", fresh, root)
        for file in (deb, capture, decision_model):
            shutil.copy(file, root / "srv")
        install = f"apt-get install -y -qq --no-install-recommends /srv/{deb.name}"
        run("chroot", root, "sh", "-ec", f"apt-get update -qq; {install}", seconds=3600)
        yield root


class Machine:
    def __init__(self, lab, root):
        self.root, self.outside, self.node = root, lab.node("outside"), lab.node("machine")
        lab.cable(self.outside, "eth0", self.node, f"eth0 {traffic.VICTIM}/24", offloads=False)
        self.node.run(f"ip link set eth0 address {traffic.SERVER_MAC}")
        boot = ["systemd-nspawn", "--boot", "--register=no", "--keep-unit", "--console=pipe"]
        boot += ["--capability=all", "--system-call-filter=bpf", "--resolv-conf=off", "-D", root]
        net = f"--network-namespace-path=/run/netns/{self.node.name}"
        self.container = Process([*boot, net], lab.folder / "boot", lab.environment)
        lab.processes.append(self.container)
        self.init = wait_for(self.find_init, 120, lambda: self.container.log)
        wait_for(lambda: "multi-user" in self.call("systemctl --state active").stdout, 120)

    def find_init(self):
        pid = self.container.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with contextlib.suppress(OSError):
                if Path(f"/proc/{child}/comm").read_text() == "systemd\n":
                    return child
        return None

    def call(self, script):
        clean = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
        return call("nsenter", "-t", self.init, "-a", "sh", "-ec", script, env=clean)

    def run(self, script):
        done = self.call(script)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}{self.journal()}"
        return done.stdout.strip()

    def journal(self):
        return self.call("journalctl -n 40 -u 'ganglion*'").stdout

    def pid(self, unit):
        return self.run(f"systemctl show -P MainPID {unit}")

    def rules(self):
        return json.loads(self.run("ganglion rules list --json"))["rules"]

    def wait_for_agent(self):
        wait_for(
            lambda: self.call("ganglion rules list --json").stdout.count("proposals"),
            120,
            self.journal,
        )

    def start(self, decision=None, **rules):
        agent = {
            "mode": "enforce",
            "state": "/var/lib/ganglion/agent",
            "input": {"interfaces": "eth0"},
        }
        agent["decision"] = decision or {"use_model": False}
        (self.root / SETTINGS[1:]).write_text(json.dumps({"agent": agent, "rules": rules}))
        self.run("systemctl daemon-reload; systemctl restart ganglion")
        self.wait_for_agent()

    @contextlib.contextmanager
    def flood(self):
        player, stop = traffic.Player([traffic.raw_socket(self.outside, "eth0")]), threading.Event()
        player.add("flood", traffic.udp_flood(123, count=1000), 5000, traffic.ATTACK)
        thread = threading.Thread(target=player.play, args=(120, stop.is_set))
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def back_end_that_stops_a_flood(self):
        with self.flood():
            stopping = wait_for(
                lambda: [rule for rule in self.rules() if rule["dropped"]], 60, self.journal
            )
        return stopping[0]["backend"]


@pytest.fixture(scope="module")
def machine(build, root):
    with (
        tempfile.TemporaryDirectory(prefix="lab-") as folder,
        Lab(build / "ganglion", folder) as lab,
    ):
        booted = Machine(lab, root)
        yield booted
        os.kill(int(booted.init), signal.SIGRTMIN + 4)  # Power off.
        booted.container.popen.wait(120)


def test_it_analyses_a_capture(build, root, capture, decision_model):
    inside = ["analyze", f"/srv/{capture.name}", "--model", f"/srv/{decision_model.name}", "--json"]
    found = findings(run("chroot", root, "env", "HOME=/root", "ganglion", *inside))
    here = run(build / "ganglion", "analyze", capture, "--model", decision_model, "--json")
    assert found == findings(here) and found[0][2] == "model"


def test_the_service_waits_to_be_enabled(machine):
    assert machine.call("systemctl is-active ganglion").stdout == "inactive\n"
    machine.run("systemctl enable ganglion")


def test_the_agent_stops_a_flood_with_two_capabilities(machine, decision_model):
    machine.start({"model": f"/srv/{decision_model.name}", "threads": 1})
    wait_for(lambda: "model_ready" in machine.run("ganglion audit --json"), 300, machine.journal)
    status = machine.run(f"cat /proc/{machine.pid('ganglion')}/status")
    assert "CapEff:\t0000000000003000" in status and "Uid:\t0\t" not in status
    assert machine.back_end_that_stops_a_flood() == "nftables"
    machine.run("systemctl reload ganglion; systemctl stop ganglion")
    assert machine.rules() == []
    assert "udp_amplification" in machine.run(f"ganglion episodes --json --config {SETTINGS}")


def test_a_drop_in_allows_xdp(machine):
    folder = "/etc/systemd/system/ganglion.service.d"
    machine.run(f"install -D -t {folder} /usr/share/ganglion/drop-ins/xdp.conf")
    try:
        machine.start()
        assert machine.back_end_that_stops_a_flood() == "xdp"
        machine.run("ganglion rules clear")
    finally:
        machine.run(f"rm -r {folder}")


def test_the_reaper_outlives_the_agent_and_shares_with_root(machine):
    script = machine.root / "usr/local/bin/notify"
    script.write_text(f'#!/bin/sh\necho "$4 $(id -un)" >>{BANS}\n')
    script.chmod(0o755)
    machine.start(script="/usr/local/bin/notify")
    machine.run(f"install -o ganglion /dev/null {BANS}")
    reaper, add = machine.pid("ganglion-reaper"), f"ganglion rules add --config {SETTINGS} {BAN}"

    # Root makes the lock and the record, and the service's reaper can use both.
    machine.run(f"{add} --expires 3s; systemctl kill -s KILL ganglion")
    assert machine.run(f"cat {BANS}") == "ban root"
    wait_for(lambda: machine.run(f"cat {BANS}") == "ban root\nunban ganglion", 30, machine.journal)
    machine.wait_for_agent()
    assert machine.pid("ganglion-reaper") == reaper

    # Root does not run a program that the service's user has named.
    machine.run(f"runuser -u ganglion -- {add} --expires 1h")
    refused = machine.call("ganglion rules clear --backend script --interface edge")
    assert refused.returncode == 1 and "sudo -u" in refused.stderr
    machine.run("systemctl stop ganglion ganglion-reaper")
    assert machine.run(f"cat {BANS}").endswith("\nban ganglion\nunban ganglion")


def test_upgrading_removing_and_purging(machine, deb):
    machine.start()
    before, settings = machine.pid("ganglion"), machine.run(f"cat {SETTINGS}")
    machine.run(f"dpkg -i /srv/{deb.name}")
    machine.wait_for_agent()
    assert machine.pid("ganglion") != before and machine.run(f"cat {SETTINGS}") == settings

    machine.run("dpkg -r ganglion")
    time.sleep(0.5)
    assert machine.call("grep -x ganglion /proc/*/comm").stdout == ""
    machine.run(f"test -f {SETTINGS} -a -f /var/lib/ganglion/agent/memory.sqlite")
    machine.run("dpkg -P ganglion")
    assert machine.run("find /etc /usr /var/lib -name '*ganglion*'") == ""
