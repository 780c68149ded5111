"""Token ids and chat prompts against Hugging Face's."""

import json
import os
import random
import unicodedata
from pathlib import Path

import pytest
from engine import hex_lines
from random_models import save_random_model
from tokenizers import Tokenizer
from transformers.utils.chat_template_utils import render_jinja_template

FRAGMENTS = [
    *["the", "The", " packet", "don't", "I'LL", "we've", "'\u017f", "naïve", "e\u0301", "\u212b"],
    *["10.0.5.0/24", "fe80::1", "1234567", "٣٤٥", "Ⅻ", "½", "x²", "３", "$9.99", "a_b", "-->"],
    *["你好世界", "こんにちは", "한국어", "\u1112\u1161\u11ab", "Привет", "مرحبا", "नमस्ते", "สวัสดี"],
    *["🙂", "👩\u200d👩\u200d👧", "🇳🇴", "\ufeff", "\ufffd", "\u202e", "\0", "\x04", "\x1c", "\x7f"],
    *[" ", "  ", "\t", "\n", "\r\n", "\n\n ", "\x0b", "\x85", "\xa0", "\u180e", "\u2028", "\u3000"],
    *["<|im_start|>", "<|im_end|>", "<|im_", "<|endoftext|>", "<repo_name>"],
]


def varied_texts():
    generator = random.Random(1)
    # Characters old enough for every library's Unicode tables to agree on.
    old = [c for c in map(chr, range(0x20000)) if unicodedata.ucd_3_2_0.category(c)[0] != "C"]
    mixed = [generator.choices(FRAGMENTS, k=generator.randrange(25)) for _ in range(3000)]
    noise = [generator.choices(old[: generator.choice([500, 5000, None])], k=12) for _ in mixed]
    return ["".join(parts) for parts in mixed + noise] + [" " * 5000 + "a", "ab" * 5000]


def assert_same_ids(engine, model, folder, texts):
    reference = Tokenizer.from_file(str(folder / "tokenizer.json"))
    for mode in ["special", "text"]:
        reference.encode_special_tokens = mode == "text"
        for text, ids in zip(texts, engine.tokenize(model, texts, mode), strict=True):
            assert ids == reference.encode(text, add_special_tokens=False).ids, ascii(text)


def test_real_tokenizer(engine, f16_model, weights, prose):
    assert_same_ids(engine, f16_model, weights, [*varied_texts(), prose.read_text()])


@pytest.mark.parametrize("family", ["qwen2", "llama", "llama2", "gemma"])
def test_other_families(engine, tmp_path, family):
    texts = varied_texts()
    save_random_model(tmp_path, family, texts[:3000])
    assert_same_ids(engine, engine.convert(tmp_path, "f16"), tmp_path, texts)


@pytest.mark.parametrize(
    "roles", [["user"], ["system", "user"], ["system", "user", "assistant", "user"]]
)
def test_chat_templates(engine, weights, roles):
    templates = [json.loads((weights / "tokenizer_config.json").read_text())["chat_template"]]
    if more := os.environ.get("GANGLION_ORACLE_TEMPLATES"):
        templates += [path.read_text() for path in sorted(Path(more).iterdir())]
    messages = [{"role": role, "content": f' {role} says "é"\n'} for role in roles]
    fields = [field for message in messages for field in message.values()]
    for template in templates:
        [expected], _ = render_jinja_template(
            [messages],
            chat_template=template,
            add_generation_prompt=True,
            bos_token="<s>",
            eos_token="</s>",
        )
        assert engine.probe("chat", stdin=hex_lines([template, *fields])).decode() == expected
