"""Drives the built programs and llama.cpp for the comparisons."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np


def run(*command: object, stdin: bytes = b"", env: dict[str, str] | None = None) -> bytes:
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, capture_output=True, env=env, check=False)
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-2000:]
    return done.stdout


def hex_lines(texts: list[str]) -> bytes:
    return "".join(text.encode().hex() + "\n" for text in texts).encode()


@dataclass
class Engine:
    build: Path
    home: Path

    def convert(self, folder: Path, kind: str) -> Path:
        command = [self.build / "ganglion", "import", folder, "--type", kind, "--force"]
        return Path(run(*command, env={"GANGLION_HOME": str(self.home)}).decode().strip())

    def probe(self, *arguments: object, stdin: bytes) -> bytes:
        return run(self.build / "engine_probe", *arguments, stdin=stdin)

    def fast_kernels(self) -> list[str]:
        return self.probe("kernels", stdin=b"").decode().split()[:-1]

    def tokenize(self, model: Path, texts: list[str], mode: str = "special") -> list[list[int]]:
        lines = self.probe("tokenize", model, mode, stdin=hex_lines(texts)).splitlines()
        return [[int(word) for word in line.split()] for line in lines]

    def logits(
        self,
        model: Path,
        ids: list[int],
        first: int = 0,
        kernels: str = "best",
        adapter: Path | None = None,
    ) -> np.ndarray:
        """One row for each position from `first` on."""
        line = " ".join(map(str, ids)).encode()
        raw = self.probe("logits", model, kernels, first, *filter(None, [adapter]), stdin=line)
        return np.frombuffer(raw, np.float32).reshape(len(ids) - first, -1)

    def perplexity(
        self, model: Path, text: Path, context: int, chunks: int, kernels: str = "best"
    ) -> float:
        """Scores the second half of each chunk, as llama-perplexity does."""
        [ids] = self.tokenize(model, [text.read_text()], "text")
        losses = []
        for start in range(0, context * chunks, context):
            chunk = ids[start : start + context]
            rows = self.logits(model, chunk[:-1], context // 2, kernels).astype(np.float64)
            chosen = rows[np.arange(len(rows)), chunk[context // 2 + 1 :]]
            losses.extend(np.log(np.exp(rows).sum(axis=1)) - chosen)
        return float(np.exp(np.mean(losses)))


@dataclass
class LlamaCpp:
    programs: Path

    def quantize(self, model: Path, kind: str) -> Path:
        out = model.with_name(f"{model.stem}-{kind}.gguf")
        run(self.programs / "llama-quantize", model, out, kind)
        return out

    def perplexity(self, model: Path, text: Path, context: int, chunks: int) -> float:
        sizes = ["-c", context, "-b", context, "--chunks", chunks]
        program = self.programs / "llama-perplexity"
        # It logs from a thread that it does not wait for, so a busy machine can lose the last line.
        for _ in range(10):
            printed = run(program, "-m", model, "-f", text, "--no-warmup", "-t", 1, *sizes).decode()
            if last := re.search(rf"\[{chunks}\]([0-9.]+),", printed):
                return float(last[1])
        raise AssertionError(f"llama-perplexity never printed chunk {chunks}: {printed}")
