"""The dashboard and `analyze --html`, in a real browser."""

import contextlib
import json
import shutil
import sqlite3
import struct
import time

import pytest
import traffic
from browser import PROGRAM, Browser
from conftest import lacking
from lab import wait_for
from test_loop import ADMIN, CHAT, Flooded
from traffic import ATTACK, VICTIM

HOSTILE = "</script><!--<img src=x onerror=alert(1)>\"'&amp;{{script}}"
NOTE = f"Ask me before blocking any traffic to {VICTIM} {HOSTILE}"


@pytest.fixture
def desk(lab):
    """The operator's machine."""
    lab.environment |= {"GANGLION_ADMIN_TOKEN": ADMIN, "GANGLION_TOKEN": CHAT}
    lab.environment["GANGLION_HOME"] = str(lab.folder / "home")
    return lab.node("desk")


@pytest.fixture
def browser(desk):
    if not shutil.which(PROGRAM):
        lacking(f"{PROGRAM} is not installed")
    with Browser(desk) as made:
        yield made


def assert_only_text_came_in(browser):
    assert browser.run("() => [document.images.length, document.scripts.length]") == [0, 2]
    assert not browser.errors and not browser.heard("Page.javascriptDialogOpening")


def assert_fits_a_phone(browser):
    browser.resize(360, 700)
    assert browser.run("() => document.documentElement.scrollWidth") == 360


def enter_token(browser, token):
    browser.click("dialog [name=token]")
    browser.type(token)
    browser.press("Enter")


def confirm(browser, verb):
    browser.click("dialog [type=submit]", verb)
    browser.see_none("dialog")


def test_an_operator_at_another_machine_handles_a_flood(lab, desk, browser):
    site = Flooded(lab)
    lab.cable(desk, "eth0 192.168.9.2/24", site.server, "eth1 192.168.9.1/24")
    agent = site.agent("--listen", "192.168.9.1:0", mode="approve", notes=NOTE + "\n")
    ready = agent.wait_for("ready")
    page = ready["url"] + "/dashboard"
    assert page in ready["message"]
    assert site.http(agent, "/") == (200, "Ollama is running")

    browser.open(page)
    browser.click(".empty button", "Enter a token")
    assert not browser.texts("main")
    enter_token(browser, CHAT)
    browser.see("#timeline", "All quiet")

    with site.flood() as player:
        browser.see(".incident h3", "needs approval")
        assert browser.run("() => document.title") == "(1) Ganglion"
        assert browser.see(".incident blockquote") == NOTE
        proposed = agent.wait_for("proposed")
        chosen = browser.see("tr.chosen", "proposed")
        assert proposed["rules"][0]["filter"] in chosen and "unknown" in chosen
        browser.see(".evidence", "123")
        browser.see("#packets strong", "kpps")

        browser.click(".incident button", "Approve")
        enter_token(browser, CHAT)
        browser.see("dialog .complaint", "no such token")
        assert site.in_kernel() == []
        enter_token(browser, ADMIN)
        browser.see("dialog", proposed["rules"][0]["filter"])
        site.json("rules", "approve", proposed["proposal"], "--reject")  # A colleague is quicker.
        browser.click("dialog [type=submit]")
        browser.see("dialog .complaint", "The proposal has changed")
        assert site.in_kernel() == []
        browser.click("dialog button", "Cancel")
        browser.see(".incident .banner", "Proposal 1.2")
        browser.click(".incident button", "Approve")
        browser.click("dialog label", "Drop")
        confirm(browser, "Approve")
        assert "192.168.9.2" in agent.wait_for("applied")["approved_by"]
        assert not site.gets_through(player)
        browser.see("#rules", proposed["rules"][0]["filter"])
        browser.see("#drops strong", "kpps")

        # A page that has just been opened has the past, and is still unlocked.
        browser.open(page)
        browser.see("#packets figcaption p", "kpps")
        browser.tab_to("#drops .canvas")
        browser.press("Home")
        assert browser.see("#drops strong") == "0 pps"
        browser.tab_to("#question")
        browser.type(f"why is {VICTIM} blocked?")
        browser.press("Enter")
        assert NOTE in browser.see("#answer", "is in force on eth0")

        browser.click("#rules button", "Revoke")
        confirm(browser, "Revoke")
        assert site.in_kernel() == [] and site.gets_through(player)
        browser.see(".outcome", "released")

    browser.click(".incident button", "Give feedback")
    browser.click("dialog label", "was wrong")
    browser.click("dialog textarea")
    browser.type(HOSTILE)
    confirm(browser, "Send")
    assert browser.see(".feedback blockquote") == HOSTILE
    (feedback,) = site.json("episodes")["episodes"][0]["feedback"]
    assert (feedback["verdict"], feedback["comment"]) == ("wrong", HOSTILE)

    browser.click("header button", "Lock")
    browser.see(".empty", "needs a token")
    assert_only_text_came_in(browser)
    assert all(url.startswith(ready["url"] + "/") for url in browser.requested)


def test_rejecting_pausing_and_choosing_another_remedy_by_keyboard(lab, desk, browser):
    site = Flooded(lab)
    lab.cable(desk, "eth0 192.168.9.2/24", site.server, "eth1 192.168.9.1/24")
    agent = site.agent("--listen", "192.168.9.1:0", "--anonymous-network", mode="approve")

    def activate(selector):
        browser.see(selector)
        browser.tab_to(selector)
        browser.press("Enter")

    with site.flood():
        first = agent.wait_for("proposed")
        browser.open(agent.wait_for("ready")["url"] + "/dashboard")
        activate("[data-action=reject]")
        browser.type(ADMIN)
        browser.press("Enter")
        browser.see("dialog", "Reject proposal")
        activate("dialog [type=submit]")
        assert agent.wait_for("rejected")["remedy"] == first["remedy"]
        browser.see(".outcome", "rejected")

        browser.see(".incident .banner", "Proposal 1.2")
        activate("[data-action=approve]")
        browser.press("ArrowLeft")
        activate("dialog [type=submit]")
        assert agent.wait_for("applied")["remedy"] == first["remedy"]

        browser.see_none("dialog")
        activate("[data-action=pause]")
        browser.press("Escape")
        browser.see_none("dialog")
        assert site.in_kernel() != []
        rule = {"rules": [{"filter": "dst host 192.0.2.9"}], "expires": "1m"}
        assert site.http(agent, "/agent/rules/add", rule, ADMIN)[0] == 200
        browser.press("Enter")  # The focus has come back.
        activate("dialog [type=submit]")
        browser.see("#banners", "paused")
        assert [held["filter"] for held in site.in_kernel()] == ["dst host 192.0.2.9"]
        activate("[data-action=revokeRule]")
        activate("dialog [type=submit]")
        browser.see("#rules", "None")
        assert site.in_kernel() == []
        activate("[data-action=resume]")
        activate("dialog [type=submit]")
        agent.wait_for("resumed")
    assert not browser.errors


def remember(state, count):
    """Episodes with hostile text wherever a job could put some, from a DNS name or elsewhere."""
    rules = [{"action": HOSTILE, "filter": HOSTILE}]
    remedy = {"name": HOSTILE, "predicted_relief": 1, "prediction": HOSTILE, "rules": rules}
    texts = ("job", "key", "kind", "target", "outcome", "decided_by", "without_model")
    row = dict.fromkeys((*texts, "explanation", "decided_where"), HOSTILE)
    row |= dict.fromkeys(("traits", "evidence", "notes"), json.dumps([HOSTILE + "x" * 300]))
    row |= {"started_ns": time.time_ns(), "ended_ns": time.time_ns(), "decision_ms": 250}
    row |= {"stance": "act", "remedies": json.dumps([remedy]), "prefixes": "[]", "cases": "[]"}
    insert = f"INSERT INTO episodes ({', '.join(row)}) VALUES (:{', :'.join(row)})"
    with contextlib.closing(sqlite3.connect(state / "memory.sqlite")) as memory, memory:
        memory.executemany(insert, [row] * count)


def test_a_long_hostile_memory_and_an_agent_that_goes_and_returns(lab, desk, browser):
    flags = ("--collect", "127.0.0.1:0", "--listen", "127.0.0.1:8000")
    agent = lab.agent(desk, *flags)
    browser.open("http://127.0.0.1:8000/dashboard")
    browser.see("#timeline", "All quiet")
    assert browser.texts("figure h3") == ["Flow exports", "Drops", "Decision time"]
    browser.click("#question")
    browser.type("half a quest")

    agent.stop()
    browser.see("#banners", "The agent did not answer")
    browser.see("header", "Disconnected")
    remember(lab.folder / "state", 60)
    lab.agent(desk, *flags, "--remote", "http://127.0.0.1:8001")  # Where nothing listens.
    assert browser.see(".incident .explanation") == HOSTILE
    browser.see(".choice", f"answered at {HOSTILE}")
    browser.see("#agent", "0 answered")
    assert "did not answer" not in browser.texts("#banners")[0]
    assert browser.run("() => document.activeElement.value") == "half a quest"
    assert len(browser.texts(".incident")) == 25
    for count in (50, 60):
        browser.click("button", "Show older")
        wait_for(lambda: len(browser.texts(".incident")) == count)  # noqa: B023
    assert not browser.texts(".older")
    browser.click("button", "24 hours")
    browser.see("[aria-pressed=true]", "24 hours")
    browser.see("#decisions strong", "250 ms")
    assert any(url.endswith("/history/24h") for url in browser.requested)
    browser.click("button", "Ongoing")
    browser.see("#timeline", "Nothing is going on")
    browser.click("button", "All")

    assert_fits_a_phone(browser)
    background = "() => getComputedStyle(document.body).backgroundColor"
    light = browser.run(background)
    browser.prefer("dark")
    assert browser.run(background) != light
    assert_only_text_came_in(browser)

    # The policy is a second wall, should a later change of the page let markup in.
    attempt = "() => { try { document.body.innerHTML = '<b>'; } catch (e) { return e.name; } }"
    assert browser.run(attempt) == "TypeError"
    headers = desk.run("curl -sI http://127.0.0.1:8000/dashboard")
    assert "frame-ancestors 'none'" in headers and "unsafe" not in headers


def capture_of(path, frames, rate):
    records = (
        struct.pack("IIII", 1767225600 + n // rate, n % rate * 10**6 // rate, len(f), len(f)) + f
        for n, f in enumerate(frames)
    )
    path.write_bytes(struct.pack("IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1) + b"".join(records))
    return path


def open_report(lab, desk, browser, capture, *flags):
    path = lab.folder / "report.html"
    done = desk.call(
        lab.program, "analyze", capture, "--no-model", "--json", "--html", path, *flags
    )
    assert done.returncode == 0, done.stderr
    browser.open(path.as_uri())
    assert browser.requested == {path.as_uri()}
    return json.loads(done.stdout)


def test_a_report_shows_what_the_json_says_as_text(lab, desk, browser):
    name = b"".join(bytes([len(label)]) + label for label in (HOSTILE.encode(), b"example", b""))
    answer = struct.pack("!6H", 1, 0x8180, 1, 0, 0, 0) + name + bytes([0, 255, 0, 1]) + bytes(900)
    datagram = struct.pack("!HHHH", 53, 4000, 8 + len(answer), 0) + answer
    frames = [traffic.made_up(datagram, 6, 17, ATTACK, VICTIM) for _ in range(4000)]
    capture = capture_of(lab.folder / "<img src=x>.pcap", frames, rate=2000)
    notes = lab.write("notes.txt", NOTE + "\n")
    (incident,) = open_report(lab, desk, browser, capture, "--notes", notes)["incidents"]

    assert browser.see("#subject") == "Analysis of <img src=x>.pcap"
    assert "00:00:00" in browser.see(".incident h3", "UDP amplification")
    assert browser.see(".explanation") == incident["explanation"]
    assert browser.texts(".evidence li") == incident["evidence"]["summary"]
    assert browser.see("blockquote") == f"Line 1: {NOTE}"
    assert len(browser.texts("tbody tr")) == len(incident["candidates"])
    browser.see("tbody tr", incident["candidates"][0]["would_install"][0]["filter"])
    browser.see("tr.chosen", "Ask the operator")
    browser.see("#packets figcaption", "mean 2 kpps")
    assert_fits_a_phone(browser)
    assert_only_text_came_in(browser)
    assert str(lab.folder) not in (lab.folder / "report.html").read_text()

    open_report(lab, desk, browser, capture_of(capture, [], rate=1))
    browser.see("#timeline", "Nothing was found")
    assert not browser.errors


def test_a_report_shows_a_real_fault(lab, desk, browser, captures):
    capture = captures / "fault" / "tcp_zerowindowdead.pcapng"
    (fault,) = open_report(lab, desk, browser, capture)["faults"]
    shown = browser.see(".incident", "Stalled receiver")
    assert all(text in shown for text in (fault["target"], fault["advice"], *fault["evidence"]))
    browser.see("tr.chosen", fault["causes"][0]["for"][0])
    assert not browser.errors


def test_a_report_overwrites_only_an_old_report(lab, desk):
    capture = capture_of(lab.folder / "a.pcap", traffic.udp_flood(123, count=10), rate=10)
    content, old = capture.read_bytes(), lab.write("old.html", "old")
    (lab.folder / "link").symlink_to(old)
    for arguments, cause in [
        ((capture, "--html", capture), "is an input"),
        ((capture, "--html", lab.folder), "not a plain file"),
        ((capture, "--html", lab.folder / "link"), "not a plain file"),
        ((capture, "--html", lab.folder / "none" / "a.html"), "cannot create"),
        ((capture, "--html", "-", "--json"), "standard output"),
        ((lab.folder / "none.pcap", "--html", old), "none.pcap"),
    ]:
        done = desk.call(lab.program, "analyze", *arguments)
        assert done.returncode != 0 and cause in done.stderr, arguments
    assert (capture.read_bytes(), old.read_text()) == (content, "old")
    assert not list(lab.folder.glob("*.draft"))
    assert "10 packets" in desk.run(f"{lab.program} analyze {capture} --html {old}")
    assert desk.run(f"{lab.program} analyze {capture} --html -") == old.read_text()
