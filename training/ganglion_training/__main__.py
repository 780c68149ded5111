"""Trains, prunes, distils, extends and calibrates the decision model, and writes its recipe."""

import argparse
import hashlib
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from .calibrate import Score
from .distil import RememberedTeacher
from .extend import Extension, extend
from .incidents import read_incidents
from .local_teacher import tune_teacher
from .notes import read_notes
from .pipeline import Job, run
from .server_teacher import ServerTeacher

_TRAINING = Path(__file__).parent.parent
# A site has few cases of its own, and they matter most to it.
SITE_REPEATS = 3
EXTENSION_NOTE_REPEATS = 2


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ganglion_training", description=__doc__)
    add = parser.add_argument
    add("--cases", type=Path, required=True, help="the output of `ganglion cases`")
    add("--notes", type=Path, default=_TRAINING / "notes", help="holds train/ and validation/")
    add("--job-cases", type=Path, nargs="+", help="from `ganglion cases --job`; a pass for each")
    add("--job-validation", type=Path, help="the same, from the validation notes")
    add("--from-recipe", type=Path, help="extend this recipe, instead of training one first")
    add("--site-notes", type=Path, help="your own labelled notes: a .tsv file or a folder of them")
    add("--site-cases", type=Path, help="your own, as --cases or `ganglion episodes --export`")
    add("--base", default="HuggingFaceTB/SmolLM2-360M-Instruct", help="a repository or folder")
    add("--teacher", help="a repository or folder, or the model's name at --teacher-url")
    add("--teacher-url", help="an OpenAI-compatible server, such as http://127.0.0.1:11434/v1")
    add("--run", type=Path, default=_TRAINING / "runs", help="the folder for checkpoints")
    add("--output", type=Path, default=_TRAINING / "runs/recipe.gguf")
    add("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if bool(arguments.job_cases) != bool(arguments.job_validation):
        parser.error("--job-cases and --job-validation go together")
    if arguments.from_recipe and (arguments.teacher or not arguments.job_cases):
        parser.error("--from-recipe needs --job-cases, and takes no --teacher")
    return arguments


def job_of(arguments: argparse.Namespace) -> Job:
    notes = read_notes(arguments.notes / "train")
    incidents = read_incidents(arguments.cases)
    if arguments.site_notes:
        notes += SITE_REPEATS * read_notes(arguments.site_notes)
    if arguments.site_cases:
        incidents += SITE_REPEATS * read_incidents(arguments.site_cases, fewest_of_a_kind=1)
    validation = read_notes(arguments.notes / "validation")
    for folder in (arguments.run, arguments.output.parent):
        folder.mkdir(parents=True, exist_ok=True)
    return Job(
        arguments.base,
        notes,
        incidents,
        validation,
        arguments.run,
        arguments.output,
        arguments.seed,
    )


def passes_of(arguments: argparse.Namespace, job: Job) -> list[tuple[Job, Extension]]:
    """Each starts from the recipe of the one before. The site's own material is in the last."""
    validation = read_incidents(arguments.job_validation, fewest_of_a_kind=1)
    recipe = arguments.from_recipe or job.folder / "attacks.gguf"
    passes = []
    for index, path in enumerate(arguments.job_cases):
        cases = read_incidents(path, fewest_of_a_kind=1)
        notes = [] if index else EXTENSION_NOTE_REPEATS * read_notes(arguments.notes / "extension")
        is_last = index + 1 == len(arguments.job_cases)
        if is_last and arguments.site_notes:
            notes += SITE_REPEATS * read_notes(arguments.site_notes)
        if is_last and arguments.site_cases:
            cases += SITE_REPEATS * read_incidents(arguments.site_cases, fewest_of_a_kind=1)
        folder = job.folder / f"pass{index + 1}"
        folder.mkdir(exist_ok=True)
        output = job.output if is_last else folder / "recipe.gguf"
        this_pass = replace(job, folder=folder, output=output, seed=job.seed + index)
        passes.append((this_pass, Extension(recipe, cases, notes, validation)))
        recipe = output
    return passes


def teacher_of(arguments: argparse.Namespace, job: Job) -> Score | None:
    if arguments.teacher is None:
        if arguments.teacher_url:
            raise ValueError("--teacher-url needs --teacher, the name of a model on that server")
        return None
    name = hashlib.sha256(f"{arguments.teacher_url} {arguments.teacher}".encode()).hexdigest()
    answers = job.folder / f"teacher-{name[:8]}.json"
    if arguments.teacher_url:
        server = ServerTeacher(arguments.teacher_url, arguments.teacher)
        # A server that cannot teach should fail now, not after hours of training.
        server(job.validation_examples()[:1])
        return RememberedTeacher(lambda: server, answers)
    return RememberedTeacher(
        partial(tune_teacher, arguments.teacher, job.notes, job.folder, job.seed), answers
    )


def main() -> None:
    arguments = parse_arguments()
    job = job_of(arguments)
    passes = passes_of(arguments, job) if arguments.job_cases else []
    if arguments.from_recipe is None:
        output = passes[0][1].recipe if passes else job.output
        run(replace(job, output=output), teacher_of(arguments, job))
    for this_pass, extension in passes:
        extend(this_pass, extension)
    print(f"wrote {job.output}")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"ganglion_training: {error}")
    except KeyboardInterrupt:
        sys.exit("ganglion_training: interrupted; the same command resumes")
