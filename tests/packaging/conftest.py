"""What these tests need from outside. scripts/test-package.sh sets it all up."""

import os
import sys
from pathlib import Path

import pytest
from shell import run

sys.path.append(str(Path(__file__).parents[1] / "labs"))


def path_from(variable):
    if not os.environ.get(variable):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{variable} is not set")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def build():
    return path_from("GANGLION_BUILD")


@pytest.fixture(scope="session")
def small_model():
    return path_from("GANGLION_TEST_MODEL")


@pytest.fixture(scope="session")
def decision_model():
    return path_from("GANGLION_DECISION_MODEL")


@pytest.fixture(scope="session")
def version(build):
    return run(build / "ganglion", "--version").split()[1]


@pytest.fixture(scope="session")
def deb(build, version):
    return build / f"ganglion_{version}_{run('dpkg', '--print-architecture').strip()}.deb"


@pytest.fixture(scope="session")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed") / "a prefix"
    run("cmake", "--install", build, "--prefix", folder)
    return folder


@pytest.fixture(scope="session")
def capture(build, tmp_path_factory):
    """A generated attack, far from the checkout."""
    path = tmp_path_factory.mktemp("capture") / "attack.pcap"
    run(build / "ganglion", "demo", "--no-model", "--save", path)
    return path
