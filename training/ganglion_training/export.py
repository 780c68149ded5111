"""Writes a recipe: a GGUF LoRA adapter with a prune mask and an importance matrix."""

from pathlib import Path

import gguf
import torch

from .prune import Mask
from .scorer import ALPHA, RANK, Scorer


def _in_gguf_order(name: str, weight: torch.Tensor, scorer: Scorer) -> torch.Tensor:
    """GGUF keeps rotary pairs in adjacent rows; transformers, half a head apart."""
    heads = {
        "attn_q.weight.lora_b": scorer.config.num_attention_heads,
        "attn_k.weight.lora_b": scorer.config.num_key_value_heads,
    }.get(name.split(".", 2)[2])
    if heads is None:
        return weight
    return weight.reshape(heads, 2, -1, RANK).transpose(1, 2).reshape(-1, RANK)


def export_recipe(
    scorer: Scorer,
    mask: Mask | None,
    importance: dict[str, torch.Tensor],
    note_temperature: float,
    path: Path,
) -> None:
    partial = path.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    writer.add_string("general.type", "adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_float32("adapter.lora.alpha", ALPHA)
    writer.add_uint64("ganglion.adapter.base_fingerprint", scorer.base_fingerprint)
    writer.add_float32("ganglion.decision.note_temperature", note_temperature)
    if mask is not None:
        writer.add_array("ganglion.recipe.layers", list(mask.channels))
        for layer, kept in mask.channels.items():
            writer.add_tensor(f"blk.{layer}.ffn_keep", torch.tensor(kept).float().numpy())
    for name, weight in scorer.trainable().items():
        writer.add_tensor(name, _in_gguf_order(name, weight.detach().cpu(), scorer).half().numpy())
    for name, squares in importance.items():
        writer.add_tensor(f"{name}.in_sum2", squares.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(path)
