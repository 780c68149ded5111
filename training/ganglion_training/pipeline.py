"""Tunes the base, prunes it, trains it back, and finishes it with a teacher."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

import torch

from .calibrate import Score, calibrate
from .curriculum import Curriculum
from .distil import with_teacher
from .examples import Batch, Example, in_batches
from .export import export_recipe
from .files import replacing
from .notes import Note, note_example
from .prune import Mask, input_importance, measure_mask
from .scorer import Scorer
from .train import Stage, train

BATCHES_TO_MEASURE = 24


@dataclass(frozen=True)
class Job:
    base: str
    notes: list[Note]
    incidents: list[Example]
    validation: list[Note]
    folder: Path
    output: Path
    seed: int

    def validation_examples(self) -> list[Example]:
        rng = random.Random(self.seed)
        return [note_example(note, rng) for note in self.validation]


def new_student(base: str) -> Scorer:
    return Scorer(base, untuned_share=1 / 8)


def stages_of(job: Job) -> tuple[Stage, Stage, Stage]:
    curriculum = Curriculum(job.notes, job.incidents, job.seed)
    return (
        Stage("parent", curriculum.deal(1, incidents_per_step=1), 7e-4, 2e-4),
        Stage("recovery", curriculum.deal(1.5, incidents_per_step=2), 6e-4, 1.2e-4),
        Stage("finish", curriculum.deal(0.2, incidents_per_step=3), 1.2e-4, 0),
    )


def _mask_for(student: Scorer, job: Job, batches: list[Batch]) -> Mask:
    path = job.folder / "mask.json"
    if not path.exists():
        notes = in_batches([e for batch in batches for e in batch if e.questions[0].task == "note"])
        with replacing(path) as draft:
            draft.write_text(json.dumps(measure_mask(student, notes, batches).channels))
    return Mask({int(layer): kept for layer, kept in json.loads(path.read_text()).items()})


def run(job: Job, teacher: Score | None) -> Scorer:
    parent, recovery, finish = stages_of(job)
    validation = job.validation_examples()
    torch.manual_seed(job.seed)
    student = new_student(job.base)

    train(student, parent, job.folder)
    if not (job.folder / "parent.gguf").exists():
        temperature = calibrate("parent", student.logits, validation)
        export_recipe(student, None, {}, {"note": temperature}, job.folder / "parent.gguf")

    measured = recovery.batches[:BATCHES_TO_MEASURE]
    mask = _mask_for(student, job, measured)
    mask.apply(student)
    train(student, recovery, job.folder)

    if teacher is not None:
        taught = with_teacher(finish.batches, teacher, validation[::3])
        finish = Stage("distilled", taught, finish.first_rate, finish.last_rate)
    train(student, finish, job.folder)
    temperature = calibrate(finish.name, student.logits, validation)
    importance = input_importance(student, measured)
    export_recipe(student, mask, importance, {"note": temperature}, job.output)
    return student
