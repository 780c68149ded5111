"""One stage of training. It resumes from its checkpoint."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path

import torch

from .examples import Batch, Question, questions_of
from .files import replacing
from .scorer import Scorer

WARMUP_STEPS = 20
LABEL_SMOOTHING = 0.02
TEACHER_SHARE = 0.3
STEPS_PER_CHECKPOINT = 25


@dataclass(frozen=True)
class Stage:
    """The learning rate falls in a straight line from `first_rate` to `last_rate`."""

    name: str
    batches: list[Batch]
    first_rate: float
    last_rate: float

    def digest(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()

    def rate(self, step: int) -> float:
        done = (step - 1) / len(self.batches)
        return min(step / WARMUP_STEPS, 1) * (self.first_rate * (1 - done) + self.last_rate * done)


def loss_of(question: Question, logits: torch.Tensor) -> torch.Tensor:
    scores = logits.log_softmax(0)
    likelihood = torch.lerp(scores[question.answer], scores.mean(), LABEL_SMOOTHING)
    if question.teacher:
        taught = scores @ torch.tensor(question.teacher, device=scores.device)
        likelihood = torch.lerp(likelihood, taught, TEACHER_SHARE)
    return -likelihood


def train(scorer: Scorer, stage: Stage, folder: Path) -> None:
    weights = scorer.trainable()
    optimizer = torch.optim.AdamW(
        list(weights.values()), betas=(0.9, 0.98), weight_decay=0.01, fused=True
    )
    checkpoint = folder / f"{stage.name}.pt"
    identity = f"{scorer.base_fingerprint} {scorer.kept} {stage.digest()}"
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=scorer.device)
        if state["identity"] != identity:
            raise ValueError(f"{checkpoint} is from other data or settings; use a new --run folder")
        for name, weight in weights.items():
            weight.data.copy_(state["adapter"][name])
        optimizer.load_state_dict(state["optimizer"])
        done = state["step"]

    total = len(stage.batches)
    outcomes: dict[str, list[bool]] = {}
    started = time.monotonic()
    for step, batch in enumerate(stage.batches[done:], done + 1):
        optimizer.param_groups[0]["lr"] = stage.rate(step)
        losses = []
        for question, logits in zip(questions_of(batch), scorer.score(batch), strict=True):
            losses.append(loss_of(question, logits))
            outcomes.setdefault(question.task, []).append(int(logits.argmax()) == question.answer)
        torch.stack(losses).mean().backward()
        torch.nn.utils.clip_grad_norm_(list(weights.values()), 1.0)
        optimizer.step()
        optimizer.zero_grad()

        if step % STEPS_PER_CHECKPOINT == 0 or step == total:
            state = {
                "adapter": {name: weight.detach() for name, weight in weights.items()},
                "optimizer": optimizer.state_dict(),
                "step": step,
                "identity": identity,
            }
            with replacing(checkpoint) as draft:
                torch.save(state, draft)
            right = ", ".join(f"{task} {sum(r) / len(r):.0%}" for task, r in outcomes.items())
            seconds = time.monotonic() - started
            print(f"{stage.name} {step}/{total}, {seconds:.0f} s: {right}", flush=True)
            outcomes.clear()
