"""Network namespaces, the cables between them, and the programs that run in them.

    client, server = lab.node("client"), lab.node("server")
    lab.cable(client, "eth0 10.0.0.1/24", server, "eth0 10.0.0.2/24 fd00::2/64")
    agent = lab.agent(server, "--interface", "eth0", "--mode", "enforce")

No cable leads out of a lab, and all of it goes when the test ends.
"""

import contextlib
import ctypes
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)


def wait_for(condition, seconds=30, what="it"):
    """Returns the first true value of condition(). `what` may be a function, for a long story."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, (
            f"waited {seconds} s for {what() if callable(what) else what}"
        )
        time.sleep(0.01)
    return value


def join_namespace(file):
    if LIBC.setns(file.fileno(), CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "setns")


class Process:
    """A program in the background. Both of its outputs go to files."""

    def __init__(self, arguments, stem, environment):
        self.out, self.err = Path(f"{stem}.out"), Path(f"{stem}.err")
        with self.out.open("w") as out, self.err.open("w") as err:
            self.popen = subprocess.Popen(
                arguments,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=environment,
                start_new_session=True,
            )
        self.pid = self.popen.pid

    @property
    def output(self):
        return self.out.read_text(errors="replace")

    @property
    def log(self):
        return self.output + self.err.read_text(errors="replace")

    @property
    def is_running(self):
        return self.popen.poll() is None

    def wait_for_text(self, text, seconds=30):
        wait_for(lambda: text in self.log, seconds, lambda: f"{text!r} in:\n{self.log}")

    def wait(self, seconds=60):
        """Returns its standard output, once it has ended well."""
        assert self.popen.wait(seconds) == 0, self.log
        return self.output

    def stop(self, number=signal.SIGTERM):
        """Signals this process alone, and returns its exit status."""
        self.popen.send_signal(number)
        try:
            return self.popen.wait(20)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            return self.popen.wait()


class Node:
    """One network namespace."""

    def __init__(self, lab, name):
        self.lab, self.name = lab, f"ganglion-{os.getpid()}-{next(lab.numbers)}-{name}"
        subprocess.run(["ip", "netns", "add", self.name], check=True)

    def command(self, *arguments):
        return ["ip", "netns", "exec", self.name, *map(str, arguments)]

    def call(self, *arguments, seconds=60):
        """Runs a program to its end, whatever its exit status."""
        return subprocess.run(
            self.command(*arguments),
            capture_output=True,
            text=True,
            timeout=seconds,
            env=self.lab.environment,
        )

    def run(self, script, seconds=60):
        """Runs shell commands, each of which must succeed, and returns what they print."""
        done = self.call("sh", "-ec", script, seconds=seconds)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def start(self, *arguments, kind=Process):
        stem = self.lab.folder / f"{next(self.lab.numbers)}-{Path(arguments[0]).name}"
        process = kind(self.command(*arguments), stem, self.lab.environment)
        self.lab.processes.append(process)
        return process

    def python(self, script, *arguments):
        """Starts a script that lies beside this file."""
        return self.start(sys.executable, "-u", Path(__file__).parent / script, *arguments)

    @contextlib.contextmanager
    def entered(self):
        """Sockets that this thread makes meanwhile belong to the node, and stay in it."""
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as there:
            join_namespace(there)
            try:
                yield
            finally:
                join_namespace(home)

    def link(self, interface):
        """What `ip` knows of an interface: "address", "operstate", "stats64" and so on."""
        return json.loads(self.call("ip", "-j", "-s", "link", "show", interface).stdout)[0]

    def wait_for_port(self, port):
        wait_for(lambda: self.run(f"ss -Hltun sport = :{port}"), what=f"a listener on {port}")

    def forward(self):
        self.run("sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1")

    def close(self):
        # What is left here was started by the lab's own programs, as a reaper is.
        listed = subprocess.run(["ip", "netns", "pids", self.name], capture_output=True, text=True)
        for pid in set(map(int, listed.stdout.split())) - {os.getpid()}:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        subprocess.run(["ip", "netns", "delete", self.name], check=True)


class Agent(Process):
    """`ganglion run --json`, which prints one object for each event."""

    def events(self, event=None, **fields):
        """Those so far that have this name and these values."""
        wanted = fields | ({"event": event} if event else {})
        records = map(json.loads, self.output.split("\n")[:-1])
        return [one for one in records if all(one.get(key) == wanted[key] for key in wanted)]

    def wait_for(self, event, seconds=30, where=lambda _: True, **fields):
        """Returns the first such event."""

        def found():
            was_running = self.is_running
            matches = list(filter(where, self.events(event, **fields)))
            assert matches or was_running, f"the agent ended:\n{self.log}"
            return matches

        return wait_for(found, seconds, lambda: f"{event} {fields} in:\n{self.log}")[0]


class Lab:
    numbers = itertools.count()

    def __init__(self, program, folder):
        self.program, self.folder = program, Path(folder)
        self.environment = dict(os.environ, no_proxy="*")
        self.nodes, self.processes = [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.stop()
        for node in self.nodes:
            node.close()

    def node(self, name):
        self.nodes.append(node := Node(self, name))
        node.run("ip link set lo up; sysctl -qw net.ipv6.conf.default.accept_dad=0")
        return node

    def cable(self, one, one_end, other, other_end, offloads=True):
        """An end is "NAME ADDRESS/LENGTH...". Without offloads, frames are as on a real wire."""
        ends = [(one, *one_end.split()), (other, *other_end.split())]
        one.run(f"ip link add {ends[0][1]} type veth peer name {ends[1][1]} netns {other.name}")
        for node, name, *addresses in ends:
            steps = [f"ip address add {address} dev {name}" for address in addresses]
            if not offloads:
                steps.append(f"ethtool -K {name} tx off tso off gso off rxvlan off txvlan off")
            node.run("; ".join([*steps, f"ip link set {name} up"]))
        # The kernel drops what is sent until it has noticed the carrier.
        wait_for(lambda: all(node.link(name)["operstate"] == "UP" for node, name, *_ in ends))

    def write(self, name, content):
        """A file in the lab's folder. A dict becomes JSON, which is YAML too."""
        path = self.folder / name
        path.write_text(json.dumps(content) if isinstance(content, dict) else content)
        return path

    def agent(self, node, *arguments, model=None, notes=None, config=None, state="state"):
        """Starts `ganglion run` and waits until it watches. `model` is the fixture of that name."""
        flags = ["--json", "--state", self.folder / state]
        flags += [] if "--listen" in arguments else ["--no-api"]
        flags += ["--model", model, "--threads", 1] if model else ["--no-model"]
        if notes is not None:
            flags += ["--notes", self.write("notes.txt", notes)]
        if config is not None:
            flags += ["--config", self.write("ganglion.yaml", config)]
        agent = node.start(self.program, "run", *flags, *arguments, kind=Agent)
        agent.wait_for("model_ready" if model else "ready", seconds=120)
        return agent

    def start_ovs(self, node):
        """A private Open vSwitch with no bridge yet. Its bridges need datapath_type=netdev."""
        folder = self.folder / "ovs"
        folder.mkdir()
        self.environment |= {f"OVS_{kind}DIR": str(folder) for kind in ("RUN", "DB", "LOG")}
        node.run(f"ovsdb-tool create {folder}/conf.db")
        node.start("ovsdb-server", folder / "conf.db", f"--remote=punix:{folder}/db.sock")
        wait_for(lambda: node.call("ovs-vsctl", "--no-wait", "init").returncode == 0)
        node.start("ovs-vswitchd", "--disable-system")
