"""The official `ollama` and `openai` packages."""

import datetime
import enum
import json
import math
from typing import Literal

import ollama
import openai
import pytest
import templates
from pydantic import BaseModel, Field

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
GREEDY = {"temperature": 0, "num_predict": 12}


class Kind(enum.Enum):
    FLOOD = "flood"
    SCAN = "scan"


class Source(BaseModel):
    name: str = Field(pattern=r"^[a-z]{2,6}$")
    port: int = Field(gt=0, le=65535)


class Report(BaseModel):
    kind: Kind = Field(description="What it was")
    share: float = Field(ge=0.25, lt=0.75)
    day: datetime.date
    action: Literal["drop", "allow"] | None
    sources: list[Source] = Field(min_length=1, max_length=2)


@pytest.fixture
def native(server):
    return ollama.Client(server.url)


@pytest.fixture
def client(server):
    return openai.OpenAI(base_url=server.url + "/v1", api_key="ollama", max_retries=0)


def test_ollama_generates_streams_and_continues(native):
    whole = native.generate("smol", QUESTION[0]["content"], options=GREEDY)
    assert "Paris" in whole.response and whole.eval_count > 0 and whole.total_duration > 0
    pieces = list(native.chat("smol", QUESTION, options=GREEDY, stream=True, logprobs=True))
    assert "".join(piece.message.content for piece in pieces) == whole.response
    assert [piece.done for piece in pieces].index(True) == len(pieces) - 1 > 1
    assert all(-5 < piece.logprobs[0].logprob <= 0 for piece in pieces[:-1])
    more = native.generate("smol", "Again?", context=whole.context, options={"num_predict": 1})
    assert more.prompt_eval_count > len(whole.context) and more.done_reason == "length"
    stopped = native.chat("smol", QUESTION, options=GREEDY | {"stop": ["Par"]})
    assert stopped.message.content == whole.response.split("Par")[0]


def test_ollama_follows_a_pydantic_schema(native):
    options = {"seed": 1, "num_predict": 100}
    reply = native.chat("smol", QUESTION, format=Report.model_json_schema(), options=options)
    Report.model_validate_json(reply.message.content)


def test_ollama_calls_a_python_function(native):
    def weather(city: str) -> str:
        """The weather in a city"""
        return f"rain in {city}"

    messages = templates.asks_for_weather()
    reply = native.chat("tools", messages, tools=[weather], options=GREEDY | {"num_predict": 40})
    call = reply.message.tool_calls[0].function
    assert (call.name, call.arguments) == ("weather", {"city": "Oslo"})
    result = {"role": "tool", "tool_name": "weather", "content": weather(**call.arguments)}
    after = native.chat(
        "tools", [*messages, reply.message, result], tools=[weather], options=GREEDY
    )
    assert after.prompt_eval_count > reply.prompt_eval_count
    with pytest.raises(ollama.ResponseError, match="does not support tools"):
        native.chat("smol", messages, tools=[weather])


def test_ollama_manages_models(native, gguf):
    assert list(native.pull("someone/small:0.5b", stream=True))[-1].status == "success"
    native.create("made", files={"a.gguf": native.create_blob(gguf)}, parameters={"top_k": 2})
    native.copy("made", "copied")
    assert native.show("copied").parameters.split() == ["top_k", "2"]
    native.generate("copied", keep_alive=-1)
    assert [model.model for model in native.ps().models] == ["copied:latest"]
    for name in ("someone/small:0.5b", "made", "copied"):
        assert name in " ".join(model.model for model in native.list().models)
        assert native.delete(name).status == "success"
    with pytest.raises(ollama.ResponseError) as refusal:
        native.chat("made", QUESTION)
    assert refusal.value.status_code == 404


def test_openai_chats_and_completes(client):
    asked = {"model": "smol", "temperature": 0, "max_tokens": 40, "stop": "."}
    whole = client.chat.completions.create(
        messages=QUESTION, logprobs=True, top_logprobs=2, **asked
    )
    text = whole.choices[0].message.content
    odds = whole.choices[0].logprobs.content
    assert "Paris" in text and "".join(each.token for each in odds).startswith(text)
    assert len(odds) == whole.usage.completion_tokens and len(odds[0].top_logprobs) == 2
    parts = [{"role": "user", "content": [{"type": "text", "text": QUESTION[0]["content"]}]}]
    usage = {"include_usage": True}
    with client.chat.completions.stream(messages=parts, stream_options=usage, **asked) as stream:
        streamed = stream.get_final_completion()
    assert streamed.choices[0].message.content == text
    assert streamed.usage.prompt_tokens_details.cached_tokens > 0
    chunks = client.completions.create(prompt=QUESTION[0]["content"], stream=True, **asked)
    assert "".join(chunk.choices[0].text for chunk in chunks) == text


def test_openai_parses_into_pydantic(client):
    asked = {"model": "smol", "messages": QUESTION, "seed": 2, "max_tokens": 150}
    reply = client.chat.completions.parse(response_format=Report, **asked)
    assert isinstance(reply.choices[0].message.parsed, Report)
    tool = openai.pydantic_function_tool(Source)
    named = {"type": "function", "function": {"name": "Source"}}
    reply = client.chat.completions.parse(
        tools=[tool], tool_choice=named, **asked | {"model": "tools"}
    )
    assert isinstance(reply.choices[0].message.tool_calls[0].function.parsed_arguments, Source)


def test_openai_streams_a_tool_call(client):
    messages = templates.asks_for_weather(json.dumps)
    with client.chat.completions.stream(
        model="tools", messages=messages, tools=[templates.WEATHER], temperature=0, max_tokens=60
    ) as stream:
        choice = stream.get_final_completion().choices[0]
    assert choice.finish_reason == "tool_calls" and choice.message.tool_calls[0].id
    assert json.loads(choice.message.tool_calls[0].function.arguments) == {"city": "Oslo"}


def test_both_get_the_same_embeddings(native, client):
    texts = ["a flood", "a scan"]
    vectors = native.embed("smol", texts).embeddings
    assert len(vectors[1]) == 576 and math.hypot(*vectors[1]) == pytest.approx(1)
    in_base64 = client.embeddings.create(model="smol", input=texts).data
    assert in_base64[1].embedding == pytest.approx(vectors[1])
    assert (
        len(client.embeddings.create(model="smol", input="a", dimensions=8).data[0].embedding) == 8
    )


def test_openai_lists_models_and_gets_its_own_errors(client):
    assert client.models.retrieve("smol:latest") in list(client.models.list())
    with pytest.raises(openai.NotFoundError):
        client.chat.completions.create(model="none", messages=QUESTION)
    with pytest.raises(openai.BadRequestError, match="n must be 1"):
        client.chat.completions.create(model="smol", messages=QUESTION, n=2)
