"""Private servers on loopback: Ganglion, Ollama, and a mock of Ollama's registry."""

import hashlib
import http.client
import http.server
import json
import os
import socket
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path


def wait_for(condition, seconds=120):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.01)


def digest_of(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


@dataclass
class Response:
    status: int
    type: str
    text: str

    @property
    def records(self):
        """Each JSON value of a body, a stream of lines, or a stream of events."""
        if "json" not in self.type and self.type != "text/event-stream":
            return []
        lines = [line.removeprefix("data: ") for line in self.text.split("\n")]
        return [json.loads(line) for line in lines if line not in ("", "[DONE]")]

    @property
    def json(self):
        return self.records[-1]


class Server:
    """A process with a home of its own, so that it never sees the user's models."""

    def __init__(self, home):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        self.log = self.home / "log"
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "GANGLION_HOME": str(home),
            "OLLAMA_MODELS": str(self.home / "ollama"),
            "OLLAMA_NO_CLOUD": "1",
        }

    def launch(self, *arguments):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                arguments, env=self.environment, stdout=subprocess.PIPE, stderr=log, text=True
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()

    @property
    def address(self):
        return self.url.split("//")[1]

    def connect(self):
        return http.client.HTTPConnection(self.address, timeout=600)

    def call(self, target, body=None, headers=None):
        connection = self.connect()
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request(*target.split(), content, headers or {})
        reply = connection.getresponse()
        kind = reply.getheader("Content-Type", "").split(";")[0]
        response = Response(reply.status, kind, reply.read().decode())
        connection.close()
        return response

    def create(self, name, gguf, **members):
        content = Path(gguf).read_bytes()
        digest = digest_of(content)
        assert self.call(f"POST /api/blobs/{digest}", content).status in (200, 201)
        body = {"model": name, "files": {"model.gguf": digest}, **members}
        assert self.call("POST /api/create", body).json == {"status": "success"}


class Ganglion(Server):
    def __init__(self, program, home, *arguments, config=None, **variables):
        super().__init__(home)
        self.environment |= variables
        path = self.home / "ganglion.yaml"
        path.write_text(json.dumps(config or {}))
        self.launch(program, "serve", "--listen", "127.0.0.1:0", "--config", path, *arguments)
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.log.read_text()

    def metric(self, series):
        lines = self.call("GET /metrics").text.splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(series + " "))


class Ollama(Server):
    def __init__(self, program, home):
        super().__init__(home)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.url = f"http://127.0.0.1:{probe.getsockname()[1]}"
        self.environment["OLLAMA_HOST"] = self.address
        self.launch(program, "serve")
        wait_for(lambda: "Listening on" in self.log.read_text())


class Registry(http.server.ThreadingHTTPServer):
    """Has one model under any name with the tag 0.5b. Blobs are a redirect away, as in Ollama's."""

    def __init__(self, gguf):
        super().__init__(("127.0.0.1", 0), RegistryHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.blobs = {}
        self.starts = []  # Of each request for the weights.
        self.stall_at = None  # The offset in the weights at which to stop sending.
        self.released = threading.Event()
        self.weights = self.add("model", Path(gguf).read_bytes())
        config = self.add("config", b'{"model_format": "gguf", "model_family": "llama"}')
        layers = [self.weights, self.add("params", b'{"num_predict": 3}')]
        self.manifest = {"schemaVersion": 2, "config": config, "layers": layers}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def add(self, kind, content):
        digest = digest_of(content)
        self.blobs[digest] = memoryview(content)
        media_type = f"application/vnd.ollama.image.{kind}"
        return {"mediaType": media_type, "digest": digest, "size": len(content)}

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()


class RegistryHandler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def begin(self, status, length=0, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        registry = self.server
        last = self.path.rsplit("/", 1)[1]
        if self.path.endswith("/manifests/0.5b"):
            manifest = json.dumps(registry.manifest).encode()
            self.begin(200, len(manifest))
            self.wfile.write(manifest)
        elif last not in registry.blobs:
            self.begin(404)
        elif self.path.startswith("/v2/"):
            self.begin(307, Location=f"{registry.url}/storage/{last}")
        else:
            self.send_blob(last)

    def send_blob(self, digest):
        registry = self.server
        start = int(self.headers.get("Range", "bytes=0-")[6:].split("-")[0])
        blob = registry.blobs[digest]
        self.begin(206 if start else 200, len(blob) - start)
        end = None
        if digest == registry.weights["digest"]:
            registry.starts.append(start)
            end = registry.stall_at
        self.wfile.write(blob[start:end])
        if end:
            registry.released.wait()
