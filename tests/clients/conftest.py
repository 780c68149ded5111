"""Where the tests find their programs and their model. docs/serving.md describes the variables."""

import os
from pathlib import Path

import pytest
import templates
from servers import Ganglion, Registry


def path_from(variable):
    if not os.environ.get(variable):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{variable} is not set")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session", autouse=True)
def no_proxy():
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = "127.0.0.1"


@pytest.fixture(scope="session")
def program():
    return path_from("GANGLION_BUILD") / "ganglion"


@pytest.fixture(scope="session")
def ollama_program():
    return path_from("GANGLION_OLLAMA")


@pytest.fixture(scope="session")
def gguf():
    return path_from("GANGLION_TEST_MODEL")


@pytest.fixture(scope="session")
def registry(gguf):
    with Registry(gguf) as mock:
        yield mock


@pytest.fixture(scope="session")
def server(program, gguf, registry, tmp_path_factory):
    """Has "smol", with the file's own template, and "tools"."""
    home = tmp_path_factory.mktemp("home")
    with Ganglion(program, home, "-t", "1", config={"model": {"registry": registry.url}}) as ours:
        ours.create("smol", gguf)
        ours.call(
            "POST /api/create", {"model": "tools", "from": "smol", "template": templates.TOOLS}
        )
        yield ours
