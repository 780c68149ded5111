import json
import math
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from ganglion_training.calibrate import probabilities
from ganglion_training.distil import RememberedTeacher, with_teacher
from ganglion_training.examples import Example, Question
from ganglion_training.incidents import read_incidents
from ganglion_training.notes import OPTIONS
from ganglion_training.server_teacher import ServerTeacher

NOTE = Example("Note: fine", (Question("note", "\nOn SYN flood:", OPTIONS, 1),))
INCIDENT = Example("Seen: syn", (Question("kind", "\nKind:", (" a", " b"), 0),))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        listed = [("allow", 0.5), (" Allow", 0.2), ("ask", 0.1), ("the", 0.2)]
        top = [{"token": token, "logprob": math.log(p)} for token, p in listed]
        logprobs = None if body["model"] == "mute" else {"content": [{"top_logprobs": top}]}
        self.send_response(404 if body["model"] == "absent" else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"logprobs": logprobs}]}).encode())


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_server_gives_a_distribution_over_the_options(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    [logits] = ServerTeacher(server.url, "big")([NOTE])
    assert probabilities(logits, 1) == pytest.approx((0, 0.875, 0.125, 0, 0), abs=1e-4)
    path, authorization, body = server.requests[0]
    assert (path, authorization) == ("/v1/chat/completions", "Bearer secret")
    assert body["messages"][-1]["content"] == "Note: fine\nOn SYN flood:"


def test_a_server_that_cannot_teach_is_named(server):
    with pytest.raises(ValueError, match="no log-probabilities"):
        ServerTeacher(server.url, "mute")([NOTE])
    with pytest.raises(OSError, match="404"):
        ServerTeacher(server.url, "absent")([NOTE])
    with pytest.raises(ValueError, match="http://"):
        ServerTeacher("file:///answers", "big")


def test_only_notes_are_taught_and_each_is_asked_once(server, tmp_path):
    for _ in range(2):
        teacher = RememberedTeacher(lambda: ServerTeacher(server.url, "big"), tmp_path / "answers")
        [[note, incident]] = with_teacher([[NOTE, INCIDENT]], teacher, [NOTE])
        assert note.questions[0].teacher[1] > 0.9
        assert incident == INCIDENT
    assert len(server.requests) == 1


def test_a_bad_incident_names_its_line(tmp_path):
    question = {"task": "kind", "text": "", "options": [" a"], "answer": 1}
    (tmp_path / "cases").write_text(
        "\n" + json.dumps({"kind": "k", "stem": "s", "questions": [question]})
    )
    with pytest.raises(ValueError, match="cases:2: .*index"):
        read_incidents(tmp_path / "cases")
