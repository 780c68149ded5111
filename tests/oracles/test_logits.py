"""Logits against transformers and PEFT, which run in F32."""

import gguf
import numpy as np
import peft
import pytest
import torch
import transformers
from random_models import FAMILIES, VOCABULARY, save_random_model

IDS = np.random.default_rng(0).integers(VOCABULARY, size=150).tolist()
MODULES = {
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


def assert_agrees(ours, model, ids, tolerance):
    with torch.no_grad():
        theirs = model(torch.tensor([ids]), use_cache=False).logits[0].numpy()
    errors = np.abs(ours - theirs)
    same_choice = np.mean(ours.argmax(axis=1) == theirs.argmax(axis=1))
    print(f"error: max {errors.max():.4f}, mean {errors.mean():.5f}; same top {same_choice:.3f}")
    assert errors.max() < tolerance
    assert same_choice > 0.98


@pytest.mark.parametrize("kind", ["f16", "bf16"])
def test_real_weights(engine, weights, prose, kind):
    path = engine.convert(weights, kind)
    ids = engine.tokenize(path, [prose.read_text()])[0][:300]
    model = transformers.AutoModelForCausalLM.from_pretrained(weights, dtype=torch.float32)
    assert_agrees(engine.logits(path, ids), model, ids, tolerance=0.15)


@pytest.mark.parametrize("kernels", ["best", "reference"])
@pytest.mark.parametrize("family", FAMILIES)
def test_random_weights(engine, tmp_path, family, kernels):
    model = save_random_model(tmp_path, family, ["some text"])
    ours = engine.logits(engine.convert(tmp_path, "f32"), IDS, kernels=kernels)
    assert_agrees(ours, model, IDS, tolerance=0.02)


def fingerprint(layers):
    value = 0xCBF29CE484222325
    for layer in layers:
        for byte in layer.input_layernorm.weight.detach().numpy().tobytes():
            value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def write_adapter(path, model, kept_layers, alpha):
    architecture, head_width = model.config.model_type, model.model.layers[0].self_attn.head_dim
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_string("general.type", "adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_float32("adapter.lora.alpha", alpha)
    writer.add_uint32("ganglion.adapter.layers", kept_layers)
    writer.add_uint64("ganglion.adapter.base_fingerprint", fingerprint(model.model.layers))
    for index, layer in enumerate(model.model.layers[:kept_layers]):
        for module, name in MODULES.items():
            down = layer.get_submodule(module).lora_A.default.weight.detach().numpy()
            up = layer.get_submodule(module).lora_B.default.weight.detach().numpy()
            if architecture == "llama" and name in ("attn_q", "attn_k"):
                up = up.reshape(-1, 2, head_width // 2, len(down)).swapaxes(1, 2).reshape(up.shape)
            writer.add_tensor(f"blk.{index}.{name}.weight.lora_a", down.astype(np.float16))
            writer.add_tensor(f"blk.{index}.{name}.weight.lora_b", up)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.mark.parametrize(("architecture", "rank", "layers"), [("llama", 8, 2), ("qwen2", 16, 3)])
def test_lora(engine, tmp_path, architecture, rank, layers):
    model = save_random_model(tmp_path, architecture, ["some text"])
    base = engine.convert(tmp_path, "f32")
    config = peft.LoraConfig(
        r=rank, lora_alpha=24, target_modules=list(MODULES), init_lora_weights=False
    )
    model = peft.inject_adapter_in_model(config, model)
    write_adapter(tmp_path / "lora.gguf", model, layers, alpha=24)
    del model.model.layers[layers:]
    ours = engine.logits(base, IDS, adapter=tmp_path / "lora.gguf")
    assert_agrees(ours, model, IDS, tolerance=0.03)
    assert np.abs(ours - engine.logits(base, IDS)).max() > 1
