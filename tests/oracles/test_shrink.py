"""llama.cpp reads what `quantize` and `prune` write, and computes the same with it."""

import gguf
import pytest
from engine import run
from random_models import save_random_model


@pytest.fixture(scope="module")
def source(engine, tmp_path_factory, prose):
    folder = tmp_path_factory.mktemp("source")
    save_random_model(folder, "qwen2", [prose.read_text()])
    return engine.convert(folder, "f16")


def shrink(engine, command, source, output, *flags):
    run(engine.build / "ganglion", command, source, "--no-measure", "--output", output, *flags)
    return output


def types_in(model):
    return {tensor.name: tensor.tensor_type for tensor in gguf.GGUFReader(model).tensors}


def test_q4_k_m_has_the_same_mix(engine, llama_cpp, source, tmp_path):
    ours = shrink(engine, "quantize", source, tmp_path / "ours.gguf", "--no-calibration")
    assert types_in(ours) == types_in(llama_cpp.quantize(source, "Q4_K_M"))


def test_pruned_and_quantized_file(engine, llama_cpp, source, prose, tmp_path):
    targets = ["--layers", 2, "--vocabulary", 600]
    pruned = shrink(engine, "prune", source, tmp_path / "pruned.gguf", *targets)
    quantized = shrink(engine, "quantize", pruned, tmp_path / "quantized.gguf")
    narrow = shrink(engine, "prune", pruned, tmp_path / "narrow.gguf", "--channels", 160)
    for model in (quantized, narrow):
        ours = engine.perplexity(model, prose, context=256, chunks=2)
        theirs = llama_cpp.perplexity(model, prose, context=256, chunks=2)
        assert ours == pytest.approx(theirs, rel=0.01)
