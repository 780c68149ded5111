"""The server as a process: signals, TLS, logs, kernels, and real weights under load."""

import http.client
import json
import signal
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from servers import Ganglion, Registry, digest_of, wait_for

FRESH = {"Cache-Control": "no-cache"}
COUNTING = {"prompt": "1, 2, 3, 4,", "raw": True}
SCORE = {"prompt": "The capital of France is", "raw": True, "choices": [" Rome", " Paris"]}


def test_a_seed_gives_one_text_alone_in_a_batch_and_with_a_warm_prefix(server):
    def story(seed):
        options = {"seed": seed, "temperature": 1, "num_predict": 24}
        body = {"model": "smol", "prompt": "Tell a story.", "options": options, "stream": False}
        return server.call("POST /api/generate", body, FRESH).json["response"]

    reused = 'ganglion_tokens_total{kind="reused"}'
    server.call("POST /api/generate", {"model": "smol", "keep_alive": 0})
    wait_for(lambda: server.metric("ganglion_models_loaded") == 0)
    alone = story(1)
    before = server.metric(reused)
    assert story(1) == alone and server.metric(reused) > before
    steps = server.metric("ganglion_steps_total")
    with ThreadPoolExecutor(6) as clients:
        stories = list(clients.map(story, range(6)))
    assert stories[1] == alone and len(set(stories)) > 3
    assert server.metric("ganglion_steps_total") - steps < 3 * 24, "they shared their steps"


def test_scores_agree_across_instruction_sets(server, program, gguf, tmp_path):
    fastest = server.call("POST /api/score", SCORE | {"model": "smol"}).json
    assert fastest["best"] == 1 and fastest["choices"][1]["probability"] > 0.9
    with Ganglion(program, tmp_path, "--model", gguf, GANGLION_KERNELS="reference") as plain:
        choices = plain.call("POST /api/score", SCORE).json["choices"]
    for ours, reference in zip(fastest["choices"], choices, strict=True):
        assert ours["score"] == pytest.approx(reference["score"], abs=0.3)


def test_sigterm_drains_and_the_log_is_json(program, gguf, tmp_path):
    config = {"logging": {"format": "json"}, "inference": {"threads": 1}}
    with Ganglion(program, tmp_path, "--model", gguf, config=config) as ours:
        streams = []
        for tokens in (30, 4000):
            connection = ours.connect()
            options = {"num_predict": tokens, "temperature": 0, "repeat_penalty": 1}
            connection.request("POST", "/api/generate", json.dumps(COUNTING | {"options": options}))
            streams.append(connection.getresponse())
        ours.process.send_signal(signal.SIGTERM)
        wait_for(lambda: ours.call("GET /readyz").status == 503)
        assert ours.call("POST /api/generate", COUNTING).status == 503
        assert json.loads(streams[0].read().splitlines()[-1])["eval_count"] == 30
        ours.process.send_signal(signal.SIGTERM)
        assert "shutting down" in json.loads(streams[1].read().splitlines()[-1])["error"]
        assert ours.process.wait() == 0
    lines = [json.loads(line) for line in ours.log.read_text().splitlines()]
    assert {"listening", "draining", "request"} <= {line["message"] for line in lines}


def test_tls_and_a_token(program, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext"
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), "subjectAltName=IP:127.0.0.1", *files], check=True)
    tls = {"certificate": str(certificate), "key": str(key)}
    token = "a-token-for-this-test"
    config = {"server": {"tls": tls, "anonymous": []}}
    with Ganglion(program, tmp_path, config=config, GANGLION_TOKEN=token) as ours:
        with pytest.raises((http.client.HTTPException, OSError)):
            ours.call("GET /")
        trust = ssl.create_default_context(cafile=certificate)
        ours.connect = lambda: http.client.HTTPSConnection(ours.address, context=trust)
        assert ours.call("GET /api/tags").status == 401
        listing = ours.call("GET /api/tags", None, {"Authorization": f"Bearer {token}"})
        assert listing.json == {"models": []}
    assert token not in ours.log.read_text()


def test_a_kill_in_mid_pull_leaves_the_store_sound(program, gguf, tmp_path):
    blobs = tmp_path / "layers/blobs"
    pull = {"model": "qwen2.5:0.5b"}
    with Registry(gguf) as registry:
        registry.stall_at = 50_000_000
        with Ganglion(program, tmp_path, GANGLION_REGISTRY=registry.url) as first:
            connection = first.connect()
            connection.request("POST", "/api/pull", json.dumps(pull))
            partial = blobs / (registry.weights["digest"].replace(":", "-") + ".partial")
            wait_for(lambda: partial.exists() and partial.stat().st_size == registry.stall_at)
            first.process.kill()
        registry.stall_at = None
        with Ganglion(program, tmp_path, "-t", "1", GANGLION_REGISTRY=registry.url) as second:
            assert second.call("GET /api/tags").json == {"models": []}
            assert second.call("POST /api/pull", pull).json == {"status": "success"}
            assert second.call("POST /api/generate", pull | COUNTING).json["eval_count"] == 3
        assert registry.starts == [0, 50_000_000]
    for blob in blobs.iterdir():
        assert blob.name == digest_of(blob.read_bytes()).replace(":", "-")


def test_the_commands_know_ollamas_names(server, program, registry):
    def run(*arguments):
        environment = server.environment | {"GANGLION_REGISTRY": registry.url}
        return subprocess.check_output([program, *arguments], env=environment, text=True)

    assert registry.weights["digest"][7:] in run("pull", "small:0.5b")
    assert "small:0.5b" in run("models")
    assert run("generate", "small:0.5b", "Hello", "-n", "2").strip()
    run("models", "remove", "small:0.5b")
    assert "small:0.5b" not in run("models")
