"""Writes the adapter as a GGUF LoRA file."""

import re
from pathlib import Path

import gguf

from .student import ALPHA, GGUF_NAMES, LAYERS, RANK, Student


def export_adapter(student: Student, note_temperature: float, path: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_string("general.type", "adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_float32("adapter.lora.alpha", ALPHA)
    writer.add_uint32("ganglion.adapter.layers", LAYERS)
    writer.add_uint64("ganglion.adapter.base_fingerprint", student.base_fingerprint)
    writer.add_float32("ganglion.adapter.note_temperature", note_temperature)

    rotated_heads = {
        "q_proj": student.config.num_attention_heads,
        "k_proj": student.config.num_key_value_heads,
    }
    for name, parameter in student.trainable().items():
        match = re.search(r"layers\.(\d+)\.\w+\.(\w+)\.lora_([AB])", name)
        if match is None:
            raise ValueError(f"{name} is not a LoRA weight")
        layer, module, half = match.groups()
        weight = parameter.detach().cpu()
        if half == "B" and module in rotated_heads:
            # GGUF keeps rotary pairs in adjacent rows; transformers, half a head apart.
            weight = weight.reshape(rotated_heads[module], 2, -1, RANK).transpose(1, 2)
            weight = weight.reshape(-1, RANK)
        writer.add_tensor(
            f"blk.{layer}.{GGUF_NAMES[module]}.weight.lora_{half.lower()}", weight.half().numpy()
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
