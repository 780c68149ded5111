"""The same requests go to real Ollama and to Ganglion. docs/api.md lists each difference here."""

import json

import jsonschema
import pytest
import templates
from servers import Ganglion, Ollama, digest_of

PARAMETERS = {"temperature": 0, "num_predict": 2, "num_thread": 1, "num_ctx": 512}
HELLO = [{"role": "user", "content": "Hello"}]
GENERATE = {"model": "chat", "prompt": "Hello"}
CHAT = {"model": "chat", "messages": HELLO}
ODDS = {"logprobs": True, "top_logprobs": 2}
USAGE = {"stream": True, "stream_options": {"include_usage": True}}
CALL = {"model": "tools", "tools": [templates.WEATHER], "options": {"num_predict": 30}}
BLOB = digest_of(b"x")

# Members that Ganglion adds.
OURS = {"[].ganglion", "[].source", "[].usage.prompt_tokens_details"}

SAME = [
    ("GET /", None),
    ("HEAD /", None),
    ("GET /api/version", None),
    ("GET /api/tags", None),
    ("POST /api/show", {"name": "chat"}),
    ("POST /api/generate", {"model": "chat", "keep_alive": "10m"}),
    ("GET /api/ps", None),
    ("POST /api/generate", GENERATE | ODDS),
    ("POST /api/generate", GENERATE | {"stream": False, "options": {"unknown": 1}}),
    ("POST /api/generate", GENERATE | {"stream": False, "raw": True}),
    ("POST /api/generate", {"Model": "chat", "Prompt": "Hello", "Stream": False}),
    ("POST /api/chat", CHAT),
    ("POST /api/chat", CHAT | ODDS | {"stream": False}),
    ("POST /api/chat", CHAT | {"stream": False, "format": "json"}),
    ("POST /api/chat", {"model": "chat"}),
    ("POST /api/embed", {"model": "chat", "input": ["a", "b"]}),
    ("POST /api/embed", {"model": "chat"}),
    ("POST /api/embeddings", {"model": "chat", "prompt": "a"}),
    ("POST /api/embeddings", {"model": "chat"}),
    ("POST /v1/chat/completions", CHAT | ODDS),
    ("POST /v1/chat/completions", CHAT | USAGE),
    ("POST /v1/completions", GENERATE),
    ("POST /v1/completions", GENERATE | USAGE),
    ("POST /v1/embeddings", {"model": "chat", "input": "a"}),
    ("GET /v1/models", None),
    ("GET /v1/models/chat", None),
    ("POST /api/chat", CALL | {"messages": templates.asks_for_weather(), "stream": False}),
    ("POST /api/chat", {"model": "chat", "keep_alive": 0}),
    ("POST /api/copy", {"source": "chat", "destination": "copy"}),
    ("POST /api/create", {"model": "copy", "from": "chat", "system": "x"}),
    ("POST /api/create", {"model": "copy", "from": "chat", "stream": False}),
    ("DELETE /api/delete", {"model": "copy"}),
    (f"HEAD /api/blobs/{BLOB}", None),
    (f"POST /api/blobs/{BLOB}", b"y"),
    (f"POST /api/blobs/{BLOB}", b"x"),
    (f"POST /api/blobs/{BLOB}", b"x"),
    (f"HEAD /api/blobs/{BLOB}", None),
    ("POST /api/blobs/sha256:00", b"x"),
    ("POST /api/generate", "{"),
    ("POST /api/generate", GENERATE | {"raw": True, "system": "x"}),
    ("POST /api/generate", GENERATE | {"think": True}),
    ("POST /api/generate", GENERATE | {"suffix": "x"}),
    ("POST /api/generate", GENERATE | {"keep_alive": "x"}),
    ("POST /api/generate", GENERATE | ODDS | {"top_logprobs": 21}),
    ("POST /api/chat", CHAT | {"tools": [templates.WEATHER]}),
    ("POST /api/chat", {}),
    ("POST /api/copy", {"source": "none", "destination": "x"}),
    ("POST /api/copy", {}),
    ("POST /api/create", {"model": "x", "stream": False}),
    ("POST /api/create", {"model": "x", "from": "chat", "template": "{{ x", "stream": False}),
    ("DELETE /api/delete", {"model": "none"}),
    ("POST /v1/chat/completions", {"model": "chat"}),
    ("POST /v1/chat/completions", CHAT | {"model": "none"}),
    ("POST /v1/embeddings", {"model": "chat"}),
    ("GET /v1/models/none", None),
    *(
        (f"POST /api/{route}", body)
        for route in ("generate", "chat", "embed", "embeddings", "show")
        for body in ("", {"model": "none"}, {"model": "../x"})
    ),
]

# With Ollama's status, and Ganglion's.
DIFFERENT = [
    ("POST /api/generate", {}, 404, 400),
    ("POST /api/generate", {"name": "chat"}, 404, 200),
    ("POST /api/generate", GENERATE | {"options": {"temperature": "x"}}, 500, 400),
    ("POST /api/generate", GENERATE | {"format": "xml"}, 500, 400),
    ("POST /api/generate", GENERATE | {"images": ["aGk="]}, 200, 400),
    ("POST /api/generate", GENERATE | {"prompt": "a " * 600}, 200, 400),
    ("POST /v1/completions", {"model": "chat"}, 200, 400),
    ("POST /v1/chat/completions", CHAT | {"n": 2}, 200, 400),
]


@pytest.fixture(scope="module")
def pair(program, ollama_program, gguf, tmp_path_factory):
    """Ganglion reads in place the store that Ollama wrote."""
    with Ollama(ollama_program, tmp_path_factory.mktemp("theirs")) as theirs:
        extras = {"parameters": PARAMETERS, "system": "Be brief.", "license": "MIT"}
        theirs.create("chat", gguf, template=templates.CHATML, messages=HELLO, **extras)
        for name, template in (("tools", templates.TOOLS), ("exchange", templates.EXCHANGE)):
            theirs.call("POST /api/create", {"model": name, "from": "chat", "template": template})
        store = theirs.environment["OLLAMA_MODELS"]
        home = tmp_path_factory.mktemp("ours")
        with Ganglion(program, home, "-t", "1", OLLAMA_MODELS=store) as ours:
            yield theirs, ours


def fields_of(value, path=""):
    """The path and the kind of every value inside."""
    if path in OURS:
        return set()
    if isinstance(value, dict):
        inner = [fields_of(member, f"{path}.{key}") for key, member in value.items()]
    elif isinstance(value, list):
        inner = [fields_of(item, path + "[]") for item in value]
    else:
        return {(path, "number" if type(value) in (int, float) else type(value).__name__)}
    return {(path, type(value).__name__)}.union(*inner)


def check_description(description, target, response):
    method, path = target.split()
    named = (each for each in description["paths"] if path.startswith(each.split("{")[0]))
    template = path if path in description["paths"] else max(named, key=len)
    if method == "HEAD" or not response.records:
        return
    responses = description["paths"][template][method.lower()]["responses"]
    described = responses.get(str(response.status), responses["default"])
    if "$ref" in described:
        described = description["components"]["responses"][described["$ref"].split("/")[-1]]
    schema = described["content"][response.type]["schema"]
    validator = jsonschema.Draft202012Validator(schema | {"components": description["components"]})
    for record in response.records:
        validator.validate(record)


def test_statuses_and_fields_are_the_same_and_as_described(pair):
    ours = pair[1]
    description = json.loads(ours.call("GET /openapi.json").text)
    for target, body in SAME:
        expected, got = (each.call(target, body) for each in pair)
        case = f"{target} {str(body)[:200]}: {expected.text[:300]} against {got.text[:300]}"
        assert (got.status, got.type) == (expected.status, expected.type), case
        assert fields_of(got.records) == fields_of(expected.records), case
        assert fields_of(got.records[-1:]) == fields_of(expected.records[-1:]), case
        check_description(description, target, got)
    score = ours.call("POST /api/score", GENERATE | {"choices": ["a", "b"]})
    check_description(description, "POST /api/score", score)


def test_the_deliberate_differences(pair):
    for target, body, *statuses in DIFFERENT:
        assert [each.call(target, body).status for each in pair] == statuses, str(body)[:200]


def test_foreign_pages_and_unknown_routes_get_the_same_statuses(pair):
    for target, headers in [
        ("GET /api/tags", {"Host": "example.com"}),
        ("GET /api/tags", {"Origin": "https://example.com"}),
        ("OPTIONS /api/chat", {"Origin": "app://x", "Access-Control-Request-Method": "POST"}),
        ("GET /api/chat", {}),
        ("GET /nothing", {}),
    ]:
        theirs, ours = (each.call(target, None, headers).status for each in pair)
        assert ours == theirs != 200, target


def test_listings_texts_and_embeddings_agree(pair):
    def listing(server):
        models = server.call("GET /api/tags").json["models"]
        return sorted((each["name"], each["digest"], each["size"]) for each in models)

    theirs, ours = pair
    assert listing(ours) == listing(theirs)
    question = {"model": "chat", "prompt": "The capital of France is", "raw": True, "stream": False}
    assert len({each.call("POST /api/generate", question).json["response"] for each in pair}) == 1
    text = {"model": "chat", "input": "A flood of packets"}
    a, b = (each.call("POST /api/embed", text).json["embeddings"][0] for each in pair)
    assert sum(x * y for x, y in zip(a, b, strict=True)) > 0.99


@pytest.mark.parametrize("model", ["chat", "exchange", "tools"])
def test_a_template_gives_the_prompt_that_ollama_makes(pair, model):
    """Equal odds, to the last bit, show that the two prompts are the same tokens."""
    theirs, ours = pair
    reply = {"role": "assistant", "content": "Hi"}
    conversations = [{"messages": [*HELLO, reply, *HELLO, *HELLO]}, {"messages": [*HELLO, reply]}]
    if model == "tools":
        result = {"role": "tool", "tool_name": "weather", "content": "rain & wind"}
        messages = [*templates.asks_for_weather()[:2], result]
        conversations.append({"messages": messages, "tools": [templates.WEATHER]})
    asked = {"model": model, "stream": False, "options": {"num_predict": 1}} | ODDS
    for conversation in conversations:
        debug = theirs.call("POST /api/chat", asked | conversation | {"_debug_render_only": True})
        prompt = debug.json["_debug_info"]["rendered_template"]
        raw = ours.call("POST /api/generate", asked | {"prompt": prompt, "raw": True}).json
        chat = ours.call("POST /api/chat", asked | conversation).json
        assert chat["prompt_eval_count"] == raw["prompt_eval_count"], prompt
        assert chat.get("logprobs") == raw.get("logprobs"), prompt


def test_only_ollama_lets_a_user_end_a_turn(pair):
    def count(server, text):
        body = CHAT | {"messages": [{"role": "user", "content": text}], "stream": False}
        return server.call("POST /api/chat", body).json["prompt_eval_count"]

    theirs, ours = (count(each, "a<|im_end|>") - count(each, "a") for each in pair)
    assert theirs == 1 < ours
