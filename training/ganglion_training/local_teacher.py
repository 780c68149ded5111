"""A larger model that is tuned briefly, since a stock one answers little better than chance."""

from pathlib import Path

import torch

from .calibrate import Score
from .curriculum import Curriculum
from .notes import Note
from .scorer import Scorer
from .train import Stage, train

NOTES = 1600
LAYER_SHARE = 2 / 3


def tune_teacher(base: str, notes: list[Note], folder: Path, seed: int) -> Score:
    torch.manual_seed(seed)
    teacher = Scorer(base, untuned_share=LAYER_SHARE / 2)
    teacher.keep_layers(range(round(LAYER_SHARE * len(teacher.layers))))
    batches = Curriculum(notes[::2][:NOTES], [], seed).deal(rounds=1, incidents_per_step=0)
    train(teacher, Stage("teacher", batches, 1e-3, 1e-4), folder)
    return teacher.logits
