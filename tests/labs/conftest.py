"""What a lab needs from outside, and where its figures go. scripts/test-labs.sh sets it all up."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from lab import Lab

FIGURES = []


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the long form of each lab")
    parser.addoption("--figures", type=Path, help="a file for the figures, as JSON")


def pytest_configure(config):
    config.addinivalue_line("markers", "full: runs only with --full")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def pytest_terminal_summary(terminalreporter, config):
    for test, figures in FIGURES:
        terminalreporter.line(f"{test}: " + ", ".join(f"{k} = {v}" for k, v in figures.items()))
    if path := config.getoption("--figures"):
        path.write_text(json.dumps([{"test": test, **figures} for test, figures in FIGURES]))


def lacking(why):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(why)


def path_from(variable):
    if not os.environ.get(variable):
        lacking(f"{variable} is not set")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def full(request):
    """Whether to run the long form: more repeats, longer runs."""
    return request.config.getoption("--full")


@pytest.fixture(scope="session")
def program():
    return path_from("GANGLION_BUILD") / "ganglion"


@pytest.fixture(scope="session")
def model():
    return path_from("GANGLION_DECISION_MODEL")


@pytest.fixture(scope="session")
def captures():
    folder = Path(os.environ.get("GANGLION_CAPTURES", ""))
    if not (folder / "attack").is_dir():
        pytest.skip("GANGLION_CAPTURES does not name the public captures")
    return folder


@pytest.fixture
def lab(program):
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode != 0:
        lacking("a network namespace needs root")
    # Not pytest's own folder, whose path is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="lab-") as folder, Lab(program, folder) as made:
        yield made


@pytest.fixture
def record(request):
    """record(seconds=0.31) shows a figure when the run ends. Assert behaviour, not these."""

    def add(**figures):
        short = {k: float(f"{v:.5g}") if isinstance(v, float) else v for k, v in figures.items()}
        FIGURES.append((request.node.name, short))

    return add
