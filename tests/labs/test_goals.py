"""Goals on real htb bottlenecks. Each scenario runs with the agent and, side by side, without."""

import http.client
import re
from types import SimpleNamespace

import pytest
from bottleneck import BULK, CROSS, VIDEO, Rig, play
from lab import wait_for

DELAY, LOSS = 0.020, 0.001
RUNS = {}


def watch(lab, rig, *flags, **options):
    goal = f"Keep the video to {rig.address(2, 5)} port 5004 under 20 ms and 0.1% loss\n"
    goals = lab.write(f"{rig.router.name}.txt", goal)
    flags = ("--interface", "in0", "--goals", goals, *flags)
    return lab.agent(rig.router, *flags, state=rig.router.name, **options)


def ramp(low, high, seconds):
    return lambda at: low + (high - low) * at / seconds


def rising(lab, seconds, **options):
    return Rig(lab, 10, **options).add(VIDEO, 2).add(BULK, ramp(1, 10, seconds))


def with_an_idle_path(lab, seconds):
    return rising(lab, seconds, alternative=10, v6=True)


def outgrowing(lab, seconds):
    """The video outgrows out0, and bursts on alt0 hold its queue for 40 ms."""
    rig = Rig(lab, 6, alternative=20)
    return rig.add(VIDEO, ramp(1.5, 7.5, seconds)).add(CROSS, 4, burst=80)


def steady(lab, _):
    return Rig(lab, 10).add(VIDEO, 2).add(BULK, 7)


@pytest.fixture
def runs(lab, full):
    """All scenarios at once, and only once, because each takes real time."""
    if not RUNS:
        seconds = 24 if full else 9
        for make in (rising, with_an_idle_path, outgrowing, steady):
            on, off = make(lab, seconds), None if make is steady else make(lab, seconds)
            RUNS[make] = SimpleNamespace(on=on, off=off, agent=watch(lab, on, "--mode", "enforce"))
        play([rig for run in RUNS.values() for rig in (run.on, run.off) if rig], seconds)
        for run in RUNS.values():
            run.events, run.log = run.agent.events(), run.agent.log
    return RUNS


def events(run, name):
    return [event for event in run.events if (event["event"], event.get("job")) == (name, "goals")]


def breaks_the_goal(rig):
    delay, loss = rig.video.quality()
    return delay > DELAY or loss > LOSS


@pytest.mark.parametrize(
    ("scenario", "remedy"),
    [(rising, "prioritize"), (with_an_idle_path, "reroute"), (outgrowing, "reroute+prioritize")],
)
def test_the_agent_acts_before_the_goal_breaks(runs, record, scenario, remedy):
    run = runs[scenario]
    assert events(run, "applied"), run.log
    applied, decided = events(run, "applied")[0], events(run, "decided")[0]
    violation = run.off.video.first_violation(DELAY)
    (delay, loss), (delay_off, loss_off) = run.on.video.quality(), run.off.video.quality()
    foretold = re.search(r"break in ([\d.]+) s", decided["explanation"])
    record(
        remedy=applied["remedy"],
        lead_s=violation - applied["unix"],
        foretold_error_s=foretold and decided["unix"] + float(foretold[1]) - violation,
        delay_ms=delay * 1e3,
        loss=loss,
        unaided_delay_ms=delay_off * 1e3,
        unaided_loss=loss_off,
    )
    assert breaks_the_goal(run.off)
    assert not breaks_the_goal(run.on), run.log
    # A stalled machine can bring the first violation forward, but not the lasting one.
    assert applied["unix"] < run.off.video.lasting_violation(DELAY)
    assert applied["remedy"] == remedy, run.log
    assert events(run, "kept") and not events(run, "rolled_back"), run.log


def test_the_twin_finds_that_no_single_step_is_enough(runs):
    decided = events(runs[outgrowing], "decided")[0]
    assert all("+" in remedy["name"] for remedy in decided["remedies"])
    alone = [line.split()[3] for line in decided["evidence"] if line.startswith("not enough alone")]
    assert sorted(alone) == ["prioritize", "reroute"]


def test_steady_load_of_90_percent_draws_nothing(runs):
    run = runs[steady]
    assert not events(run, "decided"), run.log
    assert not breaks_the_goal(run.on)


def test_the_kernel_agrees_that_no_single_step_is_enough(lab, program, record):
    """out0 carries nothing else, so these are all the steps that there are."""
    steps = {
        "prioritize": ["prioritize", "--interface", "out0", "--backend", "qdisc"],
        "reroute": ["reroute", "--interface", "in0", "--backend", "route", "--via", "10.0.11.2"],
    }
    rigs = {}
    for name, step in steps.items():
        rig = rigs[name] = Rig(lab, 6, alternative=20).add(VIDEO, 7).add(CROSS, 4, burst=80)
        match = "dst host 10.0.2.5 and udp dst port 5004"
        flags = ["--filter", match, "--expires", "60s", "--state", lab.folder / "state"]
        done = rig.router.call(program, "rules", "add", *flags, "--action", *step)
        assert done.returncode == 0, done.stderr
    play(rigs.values(), 1.5)
    record(**{f"{name}_delay_ms": rig.video.quality()[0] * 1e3 for name, rig in rigs.items()})
    assert rigs["reroute"].router.link("out0")["stats64"]["tx"]["packets"] < 20
    assert all(map(breaks_the_goal, rigs.values()))


def test_the_twin_predicts_the_real_htb(lab, full, record):
    rigs = {
        "half_full": Rig(lab, 10).add(VIDEO, 2).add(BULK, 3),
        "bursts": Rig(lab, 10).add(VIDEO, 2).add(BULK, 3, burst=40),
        "overload": Rig(lab, 10, queue=50).add(VIDEO, 2).add(BULK, 11),
    }
    if full:
        rigs["nearly_full"] = Rig(lab, 10).add(VIDEO, 2).add(BULK, 7, burst=8)
        rigs["bursts_overflow"] = Rig(lab, 10, queue=30).add(VIDEO, 4).add(BULK, 4, burst=60)
        rigs["deep_overload"] = Rig(lab, 10, queue=200).add(VIDEO, 2).add(BULK, 18)
    for rig in rigs.values():
        watch(lab, rig, "--listen", "127.0.0.1:9900")
    forecasts = {}

    def read_forecasts():
        for name, rig in rigs.items():
            with rig.router.entered():
                connection = http.client.HTTPConnection("127.0.0.1", 9900, timeout=10)
                connection.request("GET", "/metrics")
            text = connection.getresponse().read().decode()
            forecasts[name] = [
                float(re.search(rf"^ganglion_goals_forecast_{what}{{.*}} (\S+)", text, re.M)[1])
                for what in ("delay_seconds", "loss")
            ]

    seconds = 6 if full else 3
    start = play(rigs.values(), seconds, read_forecasts)
    for name, rig in rigs.items():
        (delay, loss), (twin_delay, twin_loss) = rig.video.quality(start + 1), forecasts[name]
        record(
            case=name,
            delay_ms=delay * 1e3,
            twin_delay_ms=twin_delay * 1e3,
            loss=loss,
            twin_loss=twin_loss,
        )
        assert (twin_delay > DELAY, twin_loss > LOSS) == (delay > DELAY, loss > LOSS), name


@pytest.mark.full
def test_a_note_rules_out_a_path_and_the_rule_goes_when_the_load_does(lab, model):
    rig = Rig(lab, 10, alternative=10).add(VIDEO, 2)
    rig.add(BULK, lambda at: 1 + at if at < 9 else 1)
    agent = watch(
        lab,
        rig,
        "--mode",
        "enforce",
        notes="Never move traffic onto alt0; we pay for it by the gigabyte.",
        config={"goals": {"calm": "2s"}},
        model=model,
    )
    play([rig], 14)
    assert [event["remedy"] for event in agent.events("applied")] == ["prioritize"], agent.log
    assert not breaks_the_goal(rig)
    assert "without it" in agent.wait_for("released")["reason"]
    wait_for(lambda: "6761" not in rig.router.run("tc qdisc show; tc class show dev out0"))


@pytest.mark.full
def test_bursts_are_shaped_for_a_bottleneck_beyond_the_machine(lab, record):
    rig = Rig(lab, 10).add(VIDEO, 2).add(BULK, 3, burst=30)
    # The agent runs on the sender, which has no queue and sees its packets only as they leave.
    goal = "Keep 10.0.2.5 port 5004 under 20 ms"
    config = {"goals": {"calm": "2s", "links": [{"interface": "eth0", "rate": "10 Mbit/s"}]}}
    flags = ("--interface", "eth0", "--mode", "enforce")
    agent = lab.agent(rig.sender, *flags, notes=goal, config=config)
    start = play([rig], 8)
    assert [event["remedy"] for event in agent.events("applied")] == ["shape_others"], agent.log
    applied = agent.events("applied")[0]["unix"]
    before, after = rig.video.quality(start, applied)[0], rig.video.quality(applied + 0.1)[0]
    others = rig.flows[BULK].quality()[1]
    record(before_ms=before * 1e3, after_ms=after * 1e3, others_loss=others)
    assert before > DELAY > after
    assert agent.events("kept") and not agent.events("released"), agent.log


@pytest.mark.full
def test_tcp_that_fills_the_queue_is_dealt_with_once(lab, record):
    rig = Rig(lab, 10).add(VIDEO, 2)
    rig.receiver.run("ip route add default via 10.0.10.1")
    rig.receiver.start("iperf3", "--server", "--one-off")
    rig.receiver.wait_for_port(5201)
    agent = watch(lab, rig, "--mode", "enforce", config={"goals": {"calm": "2s"}})
    client = rig.sender.start(
        "iperf3", "--client", "10.0.3.5", "--time", 9, "--congestion", "cubic"
    )
    start = play([rig], 8)
    assert len(agent.events("applied")) == 1, agent.log + client.log
    applied = agent.events("applied")[0]
    delay, loss = rig.video.quality(applied["unix"] + 0.1)
    record(remedy=applied["remedy"], after_s=applied["unix"] - start, delay_ms=delay * 1e3)
    assert delay < DELAY and loss < LOSS
    assert all(event["unix"] > start + 8 for event in agent.events("released")), agent.log
