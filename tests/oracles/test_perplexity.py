"""Perplexity against llama.cpp's on the same file, which also shows that it loads ours."""

import gguf
import pytest
from random_models import save_random_model


def assert_within_one_percent(engine, llama_cpp, model, prose):
    theirs = llama_cpp.perplexity(model, prose, context=256, chunks=6)
    for kernels in engine.fast_kernels() or ["reference"]:
        ours = engine.perplexity(model, prose, context=256, chunks=6, kernels=kernels)
        print(f"{kernels}: {ours:.4f} against {theirs:.4f} ({ours / theirs - 1:+.2%})")
        assert ours == pytest.approx(theirs, rel=0.01)


@pytest.mark.parametrize("kind", ["q8_0", "q4_0"])
def test_our_files(engine, llama_cpp, weights, prose, kind):
    assert_within_one_percent(engine, llama_cpp, engine.convert(weights, kind), prose)


def test_k_quantized_file(engine, llama_cpp, f16_model, prose):
    model = llama_cpp.quantize(f16_model, "Q4_K_M")
    types = {tensor.tensor_type.name for tensor in gguf.GGUFReader(model).tensors}
    assert types >= {"Q4_K", "Q6_K", "Q5_0"}
    assert_within_one_percent(engine, llama_cpp, model, prose)


@pytest.mark.parametrize(
    ("family", "kind"),
    [
        ("qwen2", "Q5_0"),
        ("qwen3", "Q5_K_M"),
        ("llama3.2", "Q4_1"),
        ("gemma", "Q5_1"),
        ("gemma2", "Q4_0"),
        ("llama2", "Q8_0"),
    ],
)
def test_random_families(engine, llama_cpp, tmp_path, prose, family, kind):
    save_random_model(tmp_path, family, [prose.read_text()])
    model = llama_cpp.quantize(engine.convert(tmp_path, "f16"), kind)
    assert kind.removesuffix("_M") in {t.tensor_type.name for t in gguf.GGUFReader(model).tensors}
    assert_within_one_percent(engine, llama_cpp, model, prose)
