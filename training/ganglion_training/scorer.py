"""A base model with a LoRA adapter, scoring options as the engine does."""

from collections.abc import Sequence
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModel, AutoTokenizer

from .examples import Batch, questions_of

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
        for byte in weight.detach().float().cpu().numpy().astype("<f4").tobytes():
            value = ((value ^ byte) * 0x100000001B3) & (2**64 - 1)
    return value


def _has_fast_bfloat16(device: str) -> bool:
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported())
    return bool(torch.cpu._is_avx512_bf16_supported())


class Scorer:
    def __init__(self, base: str, untuned_share: float) -> None:
        """The first `untuned_share` of the layers get no adapter, which saves their gradients."""
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self._halved = _has_fast_bfloat16(self.device)
        self.tokenizer = AutoTokenizer.from_pretrained(base)
        self._body = AutoModel.from_pretrained(base, dtype="auto")
        for module in self._body.modules():
            if isinstance(module, torch.nn.Linear):
                module.to(torch.bfloat16 if self._halved else torch.float32)
        self.config = self._body.config
        if self.config.model_type != "llama" or not self.config.tie_word_embeddings:
            raise ValueError(f"{base} is not a llama model with a tied output head")
        self.layers = list(self._body.layers)
        self.base_fingerprint = fingerprint([layer.input_layernorm.weight for layer in self.layers])
        tuned = "|".join(map(str, range(int(untuned_share * len(self.layers)), len(self.layers))))
        modules = rf"layers\.({tuned})\.\w+\.({'|'.join(GGUF_NAMES)})"
        get_peft_model(self._body, LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules=modules))
        for module in self._body.modules():
            if hasattr(module, "lora_A"):
                module.cast_input_dtype_enabled = False
        self._body.to(self.device)
        self.keep_layers(range(len(self.layers)))

    def keep_layers(self, kept: Sequence[int]) -> None:
        self.kept = list(kept)
        self._body.layers = torch.nn.ModuleList(self.layers[index] for index in kept)

    def projections(self) -> dict[str, Any]:
        """Those of the kept layers, by their GGUF names in the base."""
        return {
            f"blk.{index}.{GGUF_NAMES[name.split('.')[-1]]}.weight": module
            for index in self.kept
            for name, module in self.layers[index].named_modules()
            if name.split(".")[-1] in GGUF_NAMES
        }

    def trainable(self) -> dict[str, Any]:
        return {
            f"{name}.lora_{half}": getattr(module, f"lora_{half.upper()}")["default"].weight
            for name, module in self.projections().items()
            if hasattr(module, "lora_A")
            for half in "ab"
        }

    def _encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def states(self, examples: Batch) -> torch.Tensor:
        """The last hidden state of every question, in order.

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
                ends.append(node)

        # Kernels are compiled for each shape that they meet, so there should be few shapes.
        while len(tokens) % 16:
            paths.append([len(tokens)])
            tokens.append(0)
        mask = torch.full((len(tokens), len(tokens)), -torch.inf)
        for row, path in enumerate(paths):
            mask[row, path] = 0
        embedded = self._body.embed_tokens(torch.tensor([tokens], device=self.device))
        with torch.autocast(self.device, torch.bfloat16, enabled=self._halved):
            hidden = self._body(
                inputs_embeds=embedded.float(),
                position_ids=torch.tensor([[len(path) - 1 for path in paths]], device=self.device),
                attention_mask=mask[None, None].to(self.device),
                use_cache=False,
            ).last_hidden_state
        return hidden[0, ends].float()

    def score(self, examples: Batch) -> list[torch.Tensor]:
        """Option logits for every question, in order."""
        head = self._body.embed_tokens.weight
        return [
            head[[self._encode(option)[0] for option in question.options]].float() @ state
            for question, state in zip(questions_of(examples), self.states(examples), strict=True)
        ]

    def logits(self, examples: Batch) -> list[Sequence[float]]:
        """As `score`, without gradients."""
        with torch.no_grad():
            return [logits.tolist() for logits in self.score(examples)]
