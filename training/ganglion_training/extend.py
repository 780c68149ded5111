"""Continues a recipe on congestion, faults and feedback, with a replay of what it knew."""

import random
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import torch

from .calibrate import calibrate_each
from .curriculum import shuffled_rounds
from .examples import Batch, Example
from .export import export_recipe, load_recipe
from .notes import Note, note_example, with_other_jobs
from .pipeline import BATCHES_TO_MEASURE, Job, new_student
from .prune import input_importance
from .scorer import Scorer
from .train import Stage, train
from .variation import Variation, retyped

NEW_PER_STEP = 7
REPLAYED_NOTES_PER_STEP = 3
FIRST_RATE = 4e-4


@dataclass(frozen=True)
class Extension:
    """Each of `cases` and `notes` is shown once."""

    recipe: Path
    cases: list[Example]
    notes: list[Note]
    validation: list[Example]


def _retyped(example: Example, rng: random.Random) -> Example:
    label, _, words = example.stem.partition(": ")
    if label not in ("Note", "Feedback"):
        return example
    return replace(example, stem=f"{label}: {retyped(words, rng)}")


def stage_of(job: Job, extension: Extension) -> Stage:
    rng = random.Random(f"extension {job.seed}")
    vary = Variation(job.notes)

    def asked(note: Note) -> Example:
        return with_other_jobs(note_example(vary(note, rng), rng), note, rng)

    new = [_retyped(case, rng) for case in extension.cases] + list(map(asked, extension.notes))
    rng.shuffle(new)
    notes = shuffled_rounds(job.notes, f"replayed notes {job.seed}")
    incidents = shuffled_rounds(job.incidents, f"replayed cases {job.seed}")
    batches: list[Batch] = [
        [
            *new[start : start + NEW_PER_STEP],
            *map(asked, islice(notes, REPLAYED_NOTES_PER_STEP)),
            next(incidents),
        ]
        for start in range(0, len(new), NEW_PER_STEP)
    ]
    return Stage("extension", batches, FIRST_RATE, 0)


def extend(job: Job, extension: Extension) -> Scorer:
    stage = stage_of(job, extension)
    torch.manual_seed(job.seed)
    student = new_student(job.base)
    mask = load_recipe(student, extension.recipe)
    train(student, stage, job.folder)
    validation = job.validation_examples() + extension.validation
    temperatures = calibrate_each(stage.name, student.logits, validation)
    importance = input_importance(student, stage.batches[:BATCHES_TO_MEASURE])
    export_recipe(student, mask, importance, temperatures, job.output)
    return student
