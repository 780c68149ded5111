"""Small random checkpoints, for families whose real weights are not at hand."""

from pathlib import Path

import torch
import transformers
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

VOCABULARY = 1000
_LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 50000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
_GEMMA = {"head_dim": 48, "tie_word_embeddings": True}
# Each family's architecture, and settings small enough for a short prompt to feel them.
FAMILIES = {
    "llama": ("llama", {}),
    "llama2": ("llama", {}),
    "llama3.2": ("llama", {"rope_parameters": _LLAMA3_ROPE}),
    "qwen2": ("qwen2", {}),
    "qwen3": ("qwen3", {"head_dim": 64}),
    "gemma": ("gemma", _GEMMA),
    "gemma2": (
        "gemma2",
        _GEMMA
        | {
            "query_pre_attn_scalar": 48,
            "sliding_window": 40,
            "attn_logit_softcapping": 2.0,
            "final_logit_softcapping": 3.0,
        },
    ),
}
_SPECIALS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]


def train_sentence_piece(adds_space: bool, texts: list[str]) -> Tokenizer:
    """As transformers converts a SentencePiece model: every way to split a piece is a merge."""
    spelling = [normalizers.Prepend("\u2581")] * adds_space + [normalizers.Replace(" ", "\u2581")]
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY - 270, limit_alphabet=90, show_progress=False
    )
    learner.train_from_iterator(texts, trainer)
    learned = sorted(learner.get_vocab().keys() - _SPECIALS, key=learner.token_to_id)
    pieces = _SPECIALS + [f"<0x{byte:02X}>" for byte in range(256)] + learned
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    splits = [(piece[:at], piece[at:]) for piece in learned for at in range(1, len(piece))]
    merges = [pair for pair in splits if set(pair) <= vocabulary.keys()]
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence(spelling)
    tokenizer.add_special_tokens(_SPECIALS)
    return tokenizer


def train_tokenizer(architecture: str, texts: list[str]) -> Tokenizer:
    """With the normalizer and pre-tokenizer of Qwen 2.5 or of Llama 3."""
    is_qwen = architecture.startswith("qwen")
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
        special_tokens=_SPECIALS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def save_random_model(
    folder: Path, family: str, texts: list[str], layers: int = 3, tied: bool = False
) -> torch.nn.Module:
    """With grouped heads, saved in several shards."""
    torch.manual_seed(0)
    architecture, own = FAMILIES[family]
    settings = dict(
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
    config = transformers.AutoConfig.for_model(architecture, **settings | own)
    model = transformers.AutoModelForCausalLM.from_config(
        config, attn_implementation="eager"
    ).eval()
    with torch.no_grad():
        for vector in (each for each in model.parameters() if each.ndim == 1):
            vector += 0.3 * torch.randn_like(vector)  # Biases start as 0 and norms as 1.
    model.save_pretrained(folder, max_shard_size="2MB")
    if family.startswith(("gemma", "llama2")):
        tokenizer = train_sentence_piece(family == "llama2", texts)
    else:
        tokenizer = train_tokenizer(architecture, texts)
    tokenizer.save(str(folder / "tokenizer.json"))
    return model
