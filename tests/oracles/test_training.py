"""The whole training pipeline on a small random model, and its recipe in the engine."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from engine import run
from ganglion_training import pipeline, train
from ganglion_training.export import load_recipe
from ganglion_training.extend import Extension, extend
from ganglion_training.incidents import read_incidents
from ganglion_training.local_teacher import tune_teacher
from ganglion_training.notes import read_notes
from random_models import save_random_model

NOTES = read_notes(Path(__file__).parents[2] / "training/notes/train")


@pytest.fixture(scope="module")
def job(engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    save_random_model(folder / "base", "llama", [note.text for note in NOTES], layers=8, tied=True)
    settings = {"tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "base/tokenizer_config.json").write_text(json.dumps(settings))
    (folder / "cases").write_bytes(run(engine.build / "ganglion", "cases", "--count", 10))
    incidents = read_incidents(folder / "cases")
    base = str(folder / "base")
    return pipeline.Job(base, NOTES[:32], incidents, NOTES[32:48], folder, folder / "out.gguf", 1)


@pytest.fixture(scope="module")
def student(job):
    return pipeline.run(job, None)


def moved(job, folder):
    return replace(job, folder=folder, output=folder / "out.gguf")


def test_the_engine_scores_as_the_pruned_student_does(engine, job, student):
    base = engine.convert(Path(job.base), "f16")
    made = job.folder / "made.gguf"
    options = ["--recipe", job.output, "--type", "f16", "--output", made, "--no-measure"]
    run(engine.build / "ganglion", "quantize", base, *options)
    assert made.stat().st_size < 0.7 * base.stat().st_size

    example = job.validation_examples()[0]
    question = example.questions[0]
    stem, text, *words = engine.tokenize(made, [example.stem, question.text, *question.options])
    columns = [word[0] for word in words]
    expected = np.array(student.logits([example])[0])
    assert np.abs(engine.logits(made, stem + text)[-1, columns] - expected).max() < 0.1
    assert np.abs(engine.logits(base, stem + text)[-1, columns] - expected).max() > 0.3


def test_an_interrupted_run_ends_as_a_whole_one_does(job, student, tmp_path, monkeypatch):
    monkeypatch.setattr(train, "STEPS_PER_CHECKPOINT", 2)
    rate = train.Stage.rate

    def interrupting(stage, step):
        if (stage.name, step) == ("recovery", 4):
            raise KeyboardInterrupt
        return rate(stage, step)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(train.Stage, "rate", interrupting)
        pipeline.run(moved(job, tmp_path), None)
    pipeline.run(moved(job, tmp_path), None)
    assert (tmp_path / "out.gguf").read_bytes() == job.output.read_bytes()

    with pytest.raises(ValueError, match="other data"):
        pipeline.run(replace(moved(job, tmp_path), notes=NOTES[:24]), None)


def test_a_teacher_changes_the_result(job, student, tmp_path):
    for name in ("parent.pt", "mask.json", "recovery.pt"):
        shutil.copy(job.folder / name, tmp_path)
    pipeline.run(moved(job, tmp_path), tune_teacher(job.base, job.notes, tmp_path, job.seed))
    assert (tmp_path / "out.gguf").read_bytes() != job.output.read_bytes()


def test_an_extension_starts_from_the_recipe_and_adds_its_tasks(engine, job, student, tmp_path):
    examples = job.validation_examples()[:2]
    loaded = pipeline.new_student(job.base)
    load_recipe(loaded, job.output)
    assert np.abs(np.array(loaded.logits(examples)) - student.logits(examples)).max() < 0.1

    notes = Path(__file__).parents[2] / "training/notes/episodes/validation/plain.tsv"
    jobs = (["causes", "--count", 20], ["episodes", "--labelled-notes", notes, "--rounds", 1])
    lines = b"".join(run(engine.build / "ganglion", "cases", "--job", *flags) for flags in jobs)
    (tmp_path / "cases").write_bytes(lines)
    cases = read_incidents(tmp_path / "cases", fewest_of_a_kind=1)
    extended = extend(moved(job, tmp_path), Extension(job.output, cases, [], cases))
    assert extended.kept == student.kept
    assert extended.logits(cases[:1]) != loaded.logits(cases[:1])
    recipe = (tmp_path / "out.gguf").read_bytes()
    assert b"feedback_temperature" in recipe and b"feedback" not in job.output.read_bytes()
    assert b"cause_temperature" not in recipe
