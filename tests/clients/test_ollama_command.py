"""The `ollama` command, with nothing changed but OLLAMA_HOST."""

import json
import re
import subprocess

import pytest


@pytest.fixture
def ollama(server, ollama_program):
    def run(*arguments, succeeds=True):
        done = subprocess.run(
            [ollama_program, *arguments],
            env=server.environment | {"OLLAMA_HOST": server.url},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert (done.returncode == 0) == succeeds, done.stderr
        return done.stdout if succeeds else done.stderr

    return run


def test_a_models_whole_life(ollama, gguf, tmp_path):
    (tmp_path / "model.gguf").symlink_to(gguf)
    modelfile = tmp_path / "Modelfile"
    modelfile.write_text(
        "FROM ./model.gguf\nSYSTEM Be brief.\nPARAMETER temperature 0\nPARAMETER num_predict 16\n"
        "PARAMETER stop <x>\n"
    )
    ollama("create", "brief", "-f", modelfile)
    ollama("cp", "brief", "other")
    ollama("rm", "brief")
    assert "other:latest" in ollama("list") and "brief" not in ollama("list")
    assert re.search(r"architecture +llama.*134.52M.*Q8_0.*Be brief", ollama("show", "other"), re.S)

    assert "Paris" in ollama("run", "other", "What is the capital of France?")
    assert isinstance(json.loads(ollama("run", "other", "--format", "json", "A city.")), dict)
    assert re.search(r"other:latest.*100% CPU.*4 minutes", ollama("ps"))
    ollama("stop", "other")
    assert "other" not in ollama("ps")

    modelfile.write_text(ollama("show", "other", "--modelfile"))
    ollama("create", "again", "-f", modelfile)
    assert ollama("show", "again", "--system").strip() == "Be brief."
    ollama("rm", "other", "again")
    assert "not found" in ollama("show", "other", succeeds=False)


def test_pull(ollama):
    assert ollama("run", "qwen2.5:0.5b", "Hello").strip()
    ollama("pull", "qwen2.5:0.5b")
    assert "cannot pull" in ollama("pull", "qwen2.5:none", succeeds=False)
    ollama("rm", "qwen2.5:0.5b")
