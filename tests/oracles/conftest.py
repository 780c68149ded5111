"""Where the comparisons find their inputs. docs/engine.md describes the variables."""

import os
from pathlib import Path

import pytest
from engine import Engine, LlamaCpp


def folder_from(variable):
    if not os.environ.get(variable):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{variable} is not set")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    build = os.environ.get("GANGLION_BUILD", Path(__file__).parents[2] / "build")
    return Engine(Path(build).resolve(), tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def llama_cpp():
    return LlamaCpp(folder_from("GANGLION_LLAMA_BIN"))


@pytest.fixture(scope="session")
def weights():
    return folder_from("GANGLION_ORACLE_WEIGHTS")


@pytest.fixture(scope="session")
def f16_model(engine, weights):
    return engine.convert(weights, "f16")


@pytest.fixture(scope="session")
def prose():
    """English that every Debian and Ubuntu system has."""
    return Path("/usr/share/common-licenses/GPL-3")
