"""Trains, calibrates and exports the adapter."""

import argparse
import random
import sys
from pathlib import Path

import torch

from .calibrate import accuracy, fit_temperature, score_all
from .export import export_adapter
from .notes import note_example, read_notes
from .student import Student
from .train import train

_TRAINING = Path(__file__).parent.parent


def main() -> None:
    parser = argparse.ArgumentParser(prog="ganglion_training", description=__doc__)
    parser.add_argument("--cases", type=Path, required=True, help="output of `ganglion cases`")
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--notes", type=Path, default=_TRAINING / "notes")
    parser.add_argument("--run", type=Path, default=_TRAINING / "runs", help="checkpoint folder")
    parser.add_argument("--output", type=Path, default=_TRAINING.parent / "models/decision.gguf")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    notes = read_notes(arguments.notes / "train")
    validation = read_notes(arguments.notes / "validation")
    arguments.run.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(arguments.seed)
    student = Student(arguments.base)
    train(student, notes, arguments.cases, arguments.run / "checkpoint.pt", arguments.seed)

    rng = random.Random(arguments.seed)
    scored = score_all(student, [note_example(note, rng) for note in validation])
    temperature = fit_temperature(scored)
    print(f"validation notes: {accuracy(scored):.1%} right; temperature {temperature}")
    export_adapter(student, temperature, arguments.output)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"ganglion_training: {error}")
