"""Faults injected for real, each in a site of its own. See docs/faults.md."""

import json
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fault_network import Site
from lab import Lab, wait_for

FAULTS = [
    "path_loss",
    "full_bottleneck",
    "mtu_black_hole",
    "stalled_receiver",
    "dns_failure",
    "dead_service",
    "flapping_link",
    "address_conflict",
]
PATIENCE = 25


def side_by_side(program, runs, at_once=16):
    """Calls each (function, arguments...) with a lab of its own. Most of their time is waiting."""

    def alone(run):
        with tempfile.TemporaryDirectory(prefix="lab-") as folder, Lab(program, folder) as lab:
            return run[0](lab, *run[1:])

    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(alone, runs))


def busy_site(lab, seed, *flags, bridged=False, detour=False, **options):
    site = Site(lab, seed, bridged)
    if detour:
        site.add_detour()
    site.serve()
    agent = site.watch(*flags, **options)
    site.use()
    time.sleep(1.5)
    return site, agent


def first_diagnosis(lab, fault, seed, mode):
    """Returns the seconds until the first thing that the agent said, or else what was wrong."""
    site, agent = busy_site(lab, seed, "--mode", mode, bridged=fault == "address_conflict")
    targets = getattr(site, fault)()
    start = time.time()
    while not (said := agent.events("decided")) and time.time() < start + PATIENCE:
        time.sleep(0.2)
    if said and said[0]["kind"] == fault and said[0]["target"] in targets:
        return said[0]["unix"] - start
    story = [said[0][key] for key in ("kind", "target", "evidence")] if said else agent.log
    return f"{fault}, seed {seed}, {mode}: {story}"


def healthy(lab, seed, seconds):
    """With a path MTU that ICMP reports, a scan of closed ports, and a service that restarts."""
    site, agent = busy_site(lab, seed, "--mode", "enforce")
    site.router.run(f"ip route change {site.net(3)} via {site.host(2, 2)} metric 10 mtu lock 1400")
    knock = f"for port in $(seq 100 300); do (: </dev/tcp/{site.address}/$port); done 2>/dev/null"
    site.client.call("bash", "-c", knock)
    site.web.stop()
    site.traffic(site.server, "web_server", 8080)
    time.sleep(seconds)
    assert agent.events("decided") == []


def rerouted(lab, fault, seed):
    config = {"faults": {"detour_hold": "3s"}}
    site, agent = busy_site(
        lab, seed, "--mode", "enforce", detour=True, interface="eth0", config=config
    )
    if fault == "path_loss":
        site.filter(site.hop, "forward", "iifname eth0 numgen random mod 100 < 20 drop")
    else:
        site.flap("eth0", 0.5, 0.5)
    applied = agent.wait_for("applied", kind=fault)
    assert applied["remedy"] == "reroute via eth2"
    agent.wait_for("kept", kind=fault)
    # The detour outlasts its least time, because the usual route is still bad.
    pings = site.client.call("ping", "-c", 40, "-i", 0.02, "-W", 1, site.address).stdout
    assert " 40 received" in pings
    assert not agent.events("released") + agent.events("rolled_back")
    return site, agent


def test_each_fault_is_named_first_and_loss_is_routed_around(lab, program):
    runs = [(first_diagnosis, fault, seed, "enforce") for seed, fault in enumerate(FAULTS)]
    runs += [(healthy, 0, 5), (rerouted, "path_loss", 0)]
    wrong = [one for one in side_by_side(program, runs) if isinstance(one, str)]
    # The bar is 9 runs of 10, so one miss gets a second run.
    again = [run for run in runs if any(one.startswith(f"{run[1]},") for one in wrong)]
    assert len(again) <= 1, wrong
    assert all(isinstance(one, float) for one in side_by_side(program, again)), wrong


@pytest.mark.full
@pytest.mark.parametrize("mode", ["enforce", "observe"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_first_in_nine_runs_of_ten(lab, program, record, fault, mode):
    """In observe mode no probe is sent, so less can be asked."""
    runs = [(first_diagnosis, fault, seed, mode) for seed in range(10, 20)]
    outcomes = side_by_side(program, runs)
    times = [one for one in outcomes if isinstance(one, float)]
    record(named_first=len(times), median_seconds=statistics.median(times or [0.0]))
    print(*(one for one in outcomes if isinstance(one, str)), sep="\n")
    assert len(times) >= (9 if mode == "enforce" else 7)


@pytest.mark.full
def test_healthy_sites_draw_no_fault(lab, program):
    side_by_side(program, [(healthy, seed, 20) for seed in range(10)])


@pytest.mark.full
def test_a_flapping_link_is_routed_around_and_a_healed_path_taken_back(lab, program):
    def heals(lab, seed):
        site, agent = rerouted(lab, "path_loss", seed)
        site.hop.run("nft flush ruleset")
        agent.wait_for("released", kind="path_loss")

    runs = [(rerouted, "flapping_link", 0), (rerouted, "flapping_link", 2), (heals, 1), (heals, 2)]
    side_by_side(program, runs)


@pytest.mark.full
def test_a_detour_that_is_no_better_is_not_kept(lab, program):
    def loses(lab, rule, outcome):
        site, agent = busy_site(lab, 0, "--mode", "enforce", detour=True, interface="eth0")
        site.filter(site.hop, "forward", f"{rule} numgen random mod 100 < 25 drop")
        outcome(agent)

    def is_only_told(agent):
        decided = agent.wait_for("decided", kind="path_loss")
        assert (decided["stance"], decided["remedies"]) == ("tell", [])

    def is_rolled_back(agent):
        agent.wait_for("rolled_back", kind="path_loss")

    # The second detour lets the probes through, so only trying it shows that it does not help.
    not_probes = "oifname eth1 ip saddr != 10.4.0.1"
    side_by_side(program, [(loses, "", is_only_told), (loses, not_probes, is_rolled_back)])


@pytest.mark.full
def test_probes_go_only_where_and_when_they_may(lab, program):
    def probes_seen(lab, mode, protected, settings):
        site = Site(lab, 0)
        site.serve()
        site.filter(site.hop, "prerouting", f"ip saddr {site.host(2, 1)} counter")
        flags = ["--job", "faults", "--interface", "eth0", "--mode", mode]
        flags += ["--protect", site.net(protected)] if protected else []
        agent = lab.agent(site.router, *flags, config={"faults": settings})
        site.use()
        time.sleep(1)
        site.web.stop()
        agent.wait_for("decided", kind="dead_service")
        return int(site.hop.run("nft list ruleset").split("packets ")[1].split()[0])

    silent = [("observe", 3, {"probes": "auto"}), ("enforce", 3, {"probes": "never"})]
    silent += [("enforce", 1, {"probes": "always"}), ("enforce", None, {"probes": "always"})]
    probing = [("approve", 3, {"probes": "auto"})]
    probing += [("observe", 1, {"probes": "always", "probe_hosts": ["10.3.0.9"]})]
    counts = side_by_side(program, [(probes_seen, *run) for run in silent + probing])
    assert counts[: len(silent)] == [0] * len(silent)
    assert all(0 < count <= 240 for count in counts[len(silent) :]), counts


@pytest.mark.full
def test_the_mtu_of_a_black_hole_is_measured_and_the_fault_ends(lab):
    site, agent = busy_site(lab, 1, "--mode", "approve")
    site.mtu_black_hole()
    decided = agent.wait_for("decided", kind="mtu_black_hole")
    assert f"clamp the TCP MSS to {site.mtu - 40}." in decided["explanation"]
    site.hop.run("ip link set eth1 mtu 1500")
    agent.wait_for("ended", kind="mtu_black_hole", seconds=60)


@pytest.mark.full
def test_a_note_on_maintenance_holds_the_reroute_back_until_it_is_removed(lab, model, record):
    notes = "eth1 is under maintenance, so expect it to go up and down.\n"
    site, agent = busy_site(lab, 0, "--mode", "enforce", detour=True, notes=notes, model=model)
    site.flap("eth0", 0.5, 0.5)
    decided = agent.wait_for("decided", kind="flapping_link")
    record(decided_by=decided["decided_by"], decision_ms=float(decided["decision_ms"]))
    assert (decided["stance"], decided["notes"]) == ("tell", [notes.strip()])
    assert not agent.events("applied")
    lab.write("notes.txt", "")
    wait_for(lambda: agent.events("applied", kind="flapping_link"), what=lambda: agent.log)


def analysed(program, capture, *flags):
    done = subprocess.run([program, "analyze", capture, "--no-model", *flags], capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) if "--json" in flags else done.stdout.decode()


@pytest.mark.parametrize(
    ("name", "faults"),
    [
        ("http_espn_fail", [("dead_service", "203.0.113.94", 80)]),
        ("inconsistent_printer", [("stalled_receiver", "172.16.0.253", 9100)]),
        ("latency1", []),
        ("latency2", [("high_latency", "74.125.95.104", None)]),
        ("latency3", [("slow_client", "172.16.16.128", None)]),
        ("latency4", [("slow_server", "74.125.95.104", 80)]),
        ("tcp_dupack", [("path_loss", "195.81.202.68", None)]),
        ("tcp_retransmissions", [("path_loss", "10.3.71.7", None)]),
        ("tcp_zerowindowdead", [("stalled_receiver", "172.31.136.85", None)]),
        ("tcp_zerowindowrecovery", [("stalled_receiver", "192.168.0.20", None)]),
    ],
)
def test_analyze_diagnoses_a_public_capture(program, captures, name, faults):
    report = analysed(program, captures / "fault" / f"{name}.pcapng", "--json")
    assert [(one["kind"], one["target"], one["port"]) for one in report["faults"]] == faults
    assert all(one["causes"][0]["kind"] == one["kind"] for one in report["faults"])
    assert report["incidents"] == []


def test_analyze_prints_a_fault_and_heeds_a_note(program, captures, tmp_path):
    capture, notes = captures / "fault" / "http_espn_fail.pcapng", tmp_path / "notes.txt"
    assert "0 incidents, 1 fault\n\nDead service at 203.0.113.94" in analysed(program, capture)
    for host, is_expected in [("203.0.113.94", True), ("203.0.113.95", False)]:
        notes.write_text(f"{host} is down for maintenance, which is expected.")
        (fault,) = analysed(program, capture, "--json", "--notes", notes)["faults"]
        assert fault["expected"] == is_expected


@pytest.mark.parametrize("folder", ["benign", "attack"])
def test_analyze_finds_few_faults_in_other_captures(program, captures, record, folder):
    reports = [analysed(program, path, "--json") for path in (captures / folder).iterdir()]
    counts = [len(report["faults"]) for report in reports]
    record(captures=len(counts), with_faults=sum(map(bool, counts)), faults=sum(counts))
    assert sum(map(bool, counts)) <= len(counts) / 5
