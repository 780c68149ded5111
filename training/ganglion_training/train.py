"""The training loop. It resumes from its checkpoint and repeats exactly for a given seed."""

import random
import time
from collections.abc import Iterator
from pathlib import Path

import torch

from .examples import Example
from .incidents import read_incidents
from .notes import Note, note_example, vary
from .student import Student

EPOCHS = 3
NOTES_PER_STEP = 8
PEAK_LEARNING_RATE = 6e-4
WARMUP_STEPS = 30
LABEL_SMOOTHING = 0.02
STEPS_PER_CHECKPOINT = 25


def _batches(notes: list[Note], cases: Path, seed: int) -> Iterator[list[Example]]:
    """Wording is the harder task, so notes get an epoch to themselves before incidents join."""
    for epoch in range(EPOCHS):
        rng = random.Random(f"{seed} {epoch}")
        examples = [note_example(vary(note, rng), rng) for note in rng.sample(notes, len(notes))]
        incidents = read_incidents(cases) if epoch > 0 else []
        for start in range(0, len(examples), NOTES_PER_STEP):
            chosen = rng.sample(incidents, min(2, len(incidents)))
            yield examples[start : start + NOTES_PER_STEP] + chosen


def load_checkpoint(student: Student, path: Path) -> dict[str, object]:
    state: dict[str, object] = torch.load(path, map_location=student.device)
    student.model.load_state_dict(state["adapter"], strict=False)
    return state


def train(student: Student, notes: list[Note], cases: Path, checkpoint: Path, seed: int) -> None:
    parameters = list(student.trainable().values())
    optimizer = torch.optim.AdamW(parameters, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
    done = 0
    if checkpoint.exists():
        state = load_checkpoint(student, checkpoint)
        optimizer.load_state_dict(state["optimizer"])
        done = int(str(state["step"]))

    total = EPOCHS * -(-len(notes) // NOTES_PER_STEP)
    outcomes: dict[str, list[bool]] = {}
    started = time.monotonic()
    for step, batch in enumerate(_batches(notes, cases, seed), 1):
        if step <= done:
            continue
        schedule = min(step / WARMUP_STEPS, 1.0, 1.5 * (total - step + 1) / total)
        optimizer.param_groups[0]["lr"] = PEAK_LEARNING_RATE * schedule
        questions = [question for example in batch for question in example.questions]
        losses = []
        for question, logits in zip(questions, student.score(batch), strict=True):
            scores = logits.log_softmax(0)
            losses.append(-torch.lerp(scores[question.answer], scores.mean(), LABEL_SMOOTHING))
            outcomes.setdefault(question.task, []).append(int(logits.argmax()) == question.answer)
        torch.stack(losses).mean().backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()

        if step % STEPS_PER_CHECKPOINT == 0 or step == total:
            partial = checkpoint.with_suffix(".partial")
            adapter = {name: p.detach() for name, p in student.trainable().items()}
            torch.save(
                {"adapter": adapter, "optimizer": optimizer.state_dict(), "step": step}, partial
            )
            partial.replace(checkpoint)
            right = ", ".join(f"{task} {sum(r) / len(r):.0%}" for task, r in outcomes.items())
            print(f"step {step}/{total}, {time.monotonic() - started:.0f} s: {right}", flush=True)
            outcomes.clear()
