"""Small random checkpoints, for families whose real weights are not at hand."""

from pathlib import Path

import torch
import transformers
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

VOCABULARY = 1000


def train_tokenizer(architecture: str, texts: list[str]) -> Tokenizer:
    """With the normalizer and pre-tokenizer of Qwen 2.5 or of Llama 3."""
    is_qwen = architecture == "qwen2"
    digits = r"\p{N}" if is_qwen else r"\p{N}{1,3}"
    pattern = (
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    tokenizer = Tokenizer(models.BPE(ignore_merges=not is_qwen))
    if is_qwen:
        tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(pattern), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY - 7,  # As in Qwen, some embeddings have no token.
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def save_random_model(
    folder: Path, architecture: str, texts: list[str], layers: int = 3, tied: bool = False
) -> torch.nn.Module:
    """With grouped heads, saved in several shards."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=VOCABULARY,
        hidden_size=192,
        intermediate_size=256,
        num_hidden_layers=layers,
        num_attention_heads=6,
        num_key_value_heads=2,
        max_position_embeddings=512,
        rope_theta=50000.0,
        tie_word_embeddings=tied,
        initializer_range=0.08,
        bos_token_id=0,
        eos_token_id=0,
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    with torch.no_grad():
        for vector in (each for each in model.parameters() if each.ndim == 1):
            vector += 0.3 * torch.randn_like(vector)  # Biases start as 0 and norms as 1.
    model.save_pretrained(folder, max_shard_size="2MB")
    train_tokenizer(architecture, texts).save(str(folder / "tokenizer.json"))
    return model
