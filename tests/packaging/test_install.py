"""`cmake --install`, the CMake package, and the .deb as a file."""

import re
import socket
import subprocess
from pathlib import Path

import pytest
from lab import wait_for
from shell import call, findings, run

COUNTING = "one, two, three, four,"


@pytest.fixture(scope="module")
def consumer(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("consumer")
    source = Path(__file__).parent / "consumer"
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder)
    return folder


def test_an_outside_program_runs_the_engine(consumer, small_model):
    assert run(consumer / "next_word", small_model, COUNTING).strip() == "five"


def test_an_outside_program_asks_a_server(consumer, prefix, small_model, tmp_path):
    program, key = prefix / "bin/ganglion", tmp_path / "key"
    run(program, "packets", "key", key)
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = ["--listen", "127.0.0.1:0", "--packet-listen", address, "--packet-key-file", key]
    with subprocess.Popen([program, "serve", "--model", small_model, "-t", "1", *flags]) as server:
        try:
            wait_for(lambda: address in run("ss", "-Hlun"), 120, "the server")
            assert run(consumer / "ask", address, key, COUNTING).strip() == "five"
        finally:
            server.terminate()


def test_the_installed_headers_need_no_others(prefix):
    folder = prefix / "include/ganglion"
    texts = [header.read_text() for header in folder.rglob("*.h")]
    included = {name for text in texts for name in re.findall(r'#include "(.*)"', text)}
    assert "llm/model.h" in included
    assert [name for name in included if not (folder / name).exists()] == []


def test_the_units_are_sound_and_confined(prefix):
    units = sorted((prefix / "lib/systemd/system").iterdir())
    verified = call("systemd-analyze", "verify", "--man=no", *units)
    assert len(units) == 2 and verified.returncode == 0 and "ganglion" not in verified.stderr
    for unit in units:
        run("systemd-analyze", "security", "--offline=true", "--threshold=30", unit)


def test_installing_again_keeps_the_settings(build, prefix):
    settings = prefix / "etc/ganglion/ganglion.yaml"
    # With its examples switched on.
    edited = settings.read_text().replace("  # input", "  input").replace("  # allow", "  allow")
    settings.write_text(edited)
    run("cmake", "--install", build, "--prefix", prefix)
    printed = run(prefix / "bin/ganglion", "run", "--config", settings, "--print-config")
    assert settings.read_text() == edited and "198.51.100.7" in printed


def test_the_deb_holds_a_working_program(build, deb, capture, tmp_path):
    run("dpkg-deb", "--raw-extract", deb, tmp_path / "root")
    root = tmp_path / "root"
    analyze = ["analyze", capture, "--no-model", "--json"]
    found = findings(run(root / "usr/bin/ganglion", *analyze, cwd=tmp_path))
    assert found == findings(run(build / "ganglion", *analyze))
    assert "libnftables1" in run("dpkg-deb", "--field", deb, "Depends")
    conffile = (root / "DEBIAN/conffiles").read_text().strip()
    assert (root / conffile[1:]).is_file()
    unit = (root / "usr/lib/systemd/system/ganglion.service").read_text()
    assert f'"/usr/bin/ganglion" run --config "{conffile}"' in unit
    assert not (root / "usr/include").exists()
