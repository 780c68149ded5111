"""The self-contained binary under qemu-user, on a system with only the C and C++ libraries."""

import os
import re
import shutil
from pathlib import Path

import pytest
from shell import findings, run

SYSTEM = r"ld-linux-aarch64.so.1|lib(c|m|resolv|gcc_s|stdc\+\+)\.so\.\d"


@pytest.fixture(scope="module")
def emulated(build, version, tmp_path_factory):
    """GANGLION_ARM_SYSTEM may name the root of another arm64 system, such as a card's."""
    folder = tmp_path_factory.mktemp("arm")
    run("dpkg-deb", "-x", build / f"ganglion_{version}_arm64.deb", folder / "deb")
    program = shutil.copy(build / f"ganglion_{version}_arm64", folder / "ganglion")
    assert Path(program).read_bytes() == (folder / "deb/usr/bin/ganglion").read_bytes()
    system = os.environ.get("GANGLION_ARM_SYSTEM", folder)
    (folder / "lib").mkdir()
    for library in Path(f"{build}-arm64/sysroot").glob("**/lib/aarch64-linux-gnu/l*.so.?"):
        if re.fullmatch(SYSTEM, library.name):
            shutil.copy(library, folder / "lib")

    def start(options, *arguments, **more):
        return run("qemu-aarch64", "-L", system, *options.split(), program, *arguments, **more)

    return start


# QEMU has no Cortex-A78. The A76 has the same instructions.
@pytest.mark.parametrize(
    ("options", "kernels"), [("-cpu cortex-a72", "neon"), ("-cpu cortex-a76 -p 65536", "neon-dot")]
)
@pytest.mark.parametrize("with_model", [False, True], ids=["heuristic", "model"])
def test_it_analyses_as_this_machine_does(
    build, emulated, capture, decision_model, options, kernels, with_model
):
    assert emulated(options, "--version").split()[-1] == kernels
    analyze = ["analyze", capture, "--json"]
    analyze += ["--model", decision_model, "--threads", 1] if with_model else ["--no-model"]
    found = findings(emulated(options, *analyze, cwd=capture.parent, seconds=3600))
    assert found == findings(run(build / "ganglion", *analyze))
    assert (found[0][2] == "model") == with_model


def test_it_resolves_a_name_and_pulls_over_tls(emulated, small_model, tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    environment = os.environ | {"GANGLION_HOME": str(tmp_path)}
    path = emulated("-cpu cortex-a72", "pull", name, env=environment, seconds=3600).strip()
    assert Path(path).read_bytes() == small_model.read_bytes()
