"""Writes and reads a recipe: a GGUF LoRA adapter with a prune mask and an importance matrix."""

from pathlib import Path

import gguf
import torch

from .files import replacing
from .prune import Mask
from .scorer import ALPHA, RANK, Scorer


def _reordered(name: str, weight: torch.Tensor, scorer: Scorer, back: bool = False) -> torch.Tensor:
    """GGUF keeps rotary pairs in adjacent rows; transformers, half a head apart."""
    heads = {
        "attn_q.weight.lora_b": scorer.config.num_attention_heads,
        "attn_k.weight.lora_b": scorer.config.num_key_value_heads,
    }.get(name.split(".", 2)[2])
    if heads is None:
        return weight
    halves = (-1, 2) if back else (2, -1)
    return weight.reshape(heads, *halves, RANK).transpose(1, 2).reshape(-1, RANK)


def export_recipe(
    scorer: Scorer,
    mask: Mask | None,
    importance: dict[str, torch.Tensor],
    temperatures: dict[str, float],
    path: Path,
) -> None:
    writer = gguf.GGUFWriter(None, "llama")
    writer.add_string("general.type", "adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_float32("adapter.lora.alpha", ALPHA)
    writer.add_uint64("ganglion.adapter.base_fingerprint", scorer.base_fingerprint)
    for task, temperature in temperatures.items():
        writer.add_float32(f"ganglion.decision.{task}_temperature", temperature)
    if mask is not None:
        writer.add_array("ganglion.recipe.layers", list(mask.channels))
        for layer, kept in mask.channels.items():
            writer.add_tensor(f"blk.{layer}.ffn_keep", torch.tensor(kept).float().numpy())
    for name, weight in scorer.trainable().items():
        writer.add_tensor(name, _reordered(name, weight.detach().cpu(), scorer).half().numpy())
    for name, squares in importance.items():
        writer.add_tensor(f"{name}.in_sum2", squares.numpy())
    with replacing(path) as draft:
        writer.write_header_to_file(draft)
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


def load_recipe(scorer: Scorer, path: Path) -> Mask | None:
    """Gives a fresh scorer the recipe's mask and adapter."""
    reader = gguf.GGUFReader(path)
    tensors = {tensor.name: torch.tensor(tensor.data.copy()) for tensor in reader.tensors}
    base = reader.get_field("ganglion.adapter.base_fingerprint")
    if base is None or base.contents() != scorer.base_fingerprint:
        raise ValueError(f"{path} is not a recipe for this base")
    mask = None
    if (layers := reader.get_field("ganglion.recipe.layers")) is not None:
        mask = Mask({i: tensors[f"blk.{i}.ffn_keep"].int().tolist() for i in layers.contents()})
        mask.apply(scorer)
    for name, weight in scorer.trainable().items():
        if name not in tensors or tensors[name].shape != weight.shape:
            raise ValueError(f"{path} has no {name} of rank {RANK}")
        weight.data.copy_(_reordered(name, tensors[name], scorer, back=True))
    return mask
