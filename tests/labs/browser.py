"""Headless Chromium in a lab's node, driven by its DevTools protocol over a pipe.

It uses the mouse and the keyboard as a person would, so a control that is hidden or covered fails.
"""

import base64
import contextlib
import itertools
import json
import os
import select
import subprocess

from lab import wait_for

PROGRAM = "chromium-headless-shell"
KEYS = {"Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36, "ArrowLeft": 37}

# The middle of the first such element, if a click there would reach it.
AIM = """(selector, text) => {
  for (const element of document.querySelectorAll(selector)) {
    if (!element.innerText.includes(text)) continue;
    element.scrollIntoView({block: "nearest"});
    const box = element.getBoundingClientRect();
    const at = {x: box.x + box.width / 2, y: box.y + box.height / 2};
    if (element.contains(document.elementFromPoint(at.x, at.y))) return at;
  }
}"""


class Browser:
    def __init__(self, node):
        # Chromium's sandbox refuses root. The node has no way out.
        flags = ["--no-sandbox", "--remote-debugging-pipe", "--disable-gpu", "--no-proxy-server"]
        flags += ["--hide-scrollbars", f"--user-data-dir={node.lab.folder / 'chromium'}"]
        on_pipes = 'exec "$@" 3<&0 4>&1 </dev/null >&2'
        with (node.lab.folder / "chromium.log").open("w") as log:
            self.popen = subprocess.Popen(
                node.command("sh", "-c", on_pipes, "sh", PROGRAM, *flags),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
            )
        self.numbers, self.unread, self.events, self.session = itertools.count(1), b"", [], {}
        page = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **page)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.resize(1280, 900)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.popen.stdin.close()  # Which ends it.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.popen.wait(10)
        self.popen.kill()
        self.popen.wait()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.popen.stdout], [], [], 60)[0], "Chromium does not answer"
            piece = os.read(self.popen.stdout.fileno(), 1 << 20)
            assert piece, "Chromium has ended"
            self.unread += piece
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def send(self, method, **parameters):
        request = {"id": next(self.numbers), "method": method, "params": parameters}
        self.popen.stdin.write(json.dumps(request | self.session).encode() + b"\0")
        while (message := self.receive()).get("id") != request["id"]:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def heard(self, method):
        self.send("Runtime.getIsolateId")  # Earlier events arrive before its answer.
        return [event["params"] for event in self.events if event.get("method") == method]

    @property
    def errors(self):
        """Exceptions, and what the page's policy stopped."""
        logged = [one["entry"] for one in self.heard("Log.entryAdded")]
        refused = [entry["text"] for entry in logged if entry["source"] == "security"]
        return refused + self.heard("Runtime.exceptionThrown")

    @property
    def requested(self):
        urls = (one["request"]["url"] for one in self.heard("Network.requestWillBeSent"))
        return {url for url in urls if not url.startswith("data:")}

    def open(self, url):
        loads = len(self.heard("Page.loadEventFired"))
        assert "errorText" not in self.send("Page.navigate", url=url)
        wait_for(lambda: len(self.heard("Page.loadEventFired")) > loads, what=url)

    def run(self, function, *arguments):
        """Calls a JavaScript function in the page, and returns its value."""
        call = f"({function})(...{json.dumps(arguments)})"
        done = self.send("Runtime.evaluate", expression=call, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in done, done
        return done["result"].get("value")

    def texts(self, selector):
        """Of those elements that can be seen."""
        return self.run(
            "(selector) => [...document.querySelectorAll(selector)]"
            ".filter((one) => one.checkVisibility()).map((one) => one.innerText ?? '')",
            selector,
        )

    def story(self, what):
        return lambda: f"{what} in:\n{self.texts('body')[0]}\n{self.errors}"

    def see(self, selector, text=""):
        """Waits for an element that shows the text, and returns all of its text."""

        def found():
            return [shown for shown in self.texts(selector) if text in shown]

        return wait_for(found, what=self.story(f"{selector} with {text!r}"))[0]

    def see_none(self, selector):
        wait_for(lambda: not self.texts(selector), what=self.story(f"the end of {selector}"))

    def click(self, selector, text=""):
        story = self.story(f"a clickable {selector} with {text!r}")
        at = wait_for(lambda: self.run(AIM, selector, text), what=story)
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **at)

    def type(self, text):
        """In place of what the focused field holds."""
        self.run("() => document.activeElement.select()")
        self.send("Input.insertText", text=text)

    def press(self, key):
        which = {"key": key, "windowsVirtualKeyCode": KEYS[key]}
        self.send("Input.dispatchKeyEvent", type="keyDown", text="\r" * (key == "Enter"), **which)
        self.send("Input.dispatchKeyEvent", type="keyUp", **which)

    def tab_to(self, selector):
        for _ in range(60):
            self.press("Tab")
            if self.run("(selector) => document.activeElement.matches(selector)", selector):
                return
        raise AssertionError(f"Tab never reaches {selector}")

    def resize(self, width, height, scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale}
        self.send("Emulation.setDeviceMetricsOverride", mobile=False, **size)

    def prefer(self, scheme):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.send("Emulation.setEmulatedMedia", features=[feature])

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))
