"""The base model's first layers with a LoRA adapter, scoring options as the engine does."""

from collections.abc import Sequence
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModel, AutoTokenizer

from .examples import Example

LAYERS = 20
FIRST_TUNED_LAYER = 4
RANK = 8
ALPHA = 16
GGUF_NAMES = {
    "q_proj": "attn_q",
    "k_proj": "attn_k",
    "v_proj": "attn_v",
    "o_proj": "attn_output",
    "gate_proj": "ffn_gate",
    "up_proj": "ffn_up",
    "down_proj": "ffn_down",
}


def fingerprint(norm_weights: Sequence[torch.Tensor]) -> int:
    """FNV-1a over weights that quantization leaves alone, so any quantization of a base matches."""
    value = 0xCBF29CE484222325
    for weight in norm_weights:
        for byte in weight.detach().cpu().numpy().astype("<f4").tobytes():
            value = ((value ^ byte) * 0x100000001B3) & (2**64 - 1)
    return value


class Student:
    def __init__(self, base: str) -> None:
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.tokenizer = AutoTokenizer.from_pretrained(base)
        body = AutoModel.from_pretrained(base, dtype=torch.float32)
        self.base_fingerprint = fingerprint([layer.input_layernorm.weight for layer in body.layers])
        body.layers = body.layers[:LAYERS]
        self.config = body.config
        self.head = body.embed_tokens
        layers = "|".join(map(str, range(FIRST_TUNED_LAYER, LAYERS)))
        modules = rf"layers\.({layers})\.\w+\.({'|'.join(GGUF_NAMES)})"
        lora = LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules=modules)
        self.model = get_peft_model(body, lora).to(self.device)

    def trainable(self) -> dict[str, Any]:
        return {name: p for name, p in self.model.named_parameters() if p.requires_grad}

    def _encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def score(self, examples: Sequence[Example]) -> list[torch.Tensor]:
        """Option logits for every question, in order.

        All prompts go through as one tree of tokens, so a shared prefix is computed once.
        """
        nodes: dict[tuple[int, int], int] = {}
        tokens: list[int] = []
        paths: list[list[int]] = []
        ends = []
        for example in examples:
            stem = self._encode(example.stem)
            for question in example.questions:
                node = -1
                for token in stem + self._encode(question.text):
                    if (node, token) not in nodes:
                        nodes[node, token] = len(tokens)
                        paths.append([*(paths[node] if node >= 0 else []), len(tokens)])
                        tokens.append(token)
                    node = nodes[node, token]
                ends.append((node, [self._encode(option)[0] for option in question.options]))

        mask = torch.full((len(tokens), len(tokens)), -torch.inf)
        for row, path in enumerate(paths):
            mask[row, path] = 0
        hidden = self.model(
            input_ids=torch.tensor([tokens], device=self.device),
            position_ids=torch.tensor([[len(path) - 1 for path in paths]], device=self.device),
            attention_mask=mask[None, None].to(self.device),
            use_cache=False,
        ).last_hidden_state[0]
        return [self.head.weight[options] @ hidden[node] for node, options in ends]
