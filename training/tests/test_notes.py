import random
import re
from pathlib import Path

import pytest
from ganglion_training.notes import MEANINGS, Note, note_example, read_notes
from ganglion_training.subjects import SUBJECTS
from ganglion_training.variation import Variation

ROOT = Path(__file__).parents[2]
NOTES = ROOT / "training/notes"


def test_held_out_notes_are_not_trained_on():
    splits = {"train": set(), "validation": set(), "final": set()}
    for path in NOTES.rglob("*.tsv"):
        texts = {line.split("\t")[-1].lower() for line in path.read_text().splitlines()}
        splits.get(path.parent.name, splits["train"]).update(texts)
    train, validation, final = splits.values()
    assert train and validation and final
    assert not train & validation and not train & final and not validation & final


def test_the_services_held_out_for_evaluation_are_not_trained_on():
    trained = " ".join(s.name for s in SUBJECTS) + " ".join(
        n.text for n in read_notes(NOTES / "train")
    )
    assert not re.findall(r"(?i)\b(?:mssql|wsd|coap) amplification", trained)


def test_a_note_speaks_only_for_its_topic():
    note = Note("allow", "snmp", "drop", "SNMP to {host} is fine, drop the rest")
    for seed in range(50):
        example = note_example(note, random.Random(seed))
        assert example.stem == "Note: SNMP to this host is fine, drop the rest"
        for question in example.questions:
            assert MEANINGS[question.answer] == ("allow" if "SNMP" in question.text else "drop")


def test_varying_a_note_keeps_its_placeholders():
    rng = random.Random(1)
    notes = read_notes(NOTES / "train")
    vary = Variation(notes)
    for note in notes:
        varied = vary(note, rng)
        assert varied.meaning == note.meaning
        assert "{" not in note_example(varied, rng).stem


def test_every_subject_that_the_agent_names_is_trained():
    table = (ROOT / "src/agent/reason/diagnosis.cpp").read_text()
    named = set(re.findall(r'", "([^"]+)"\},', table))
    assert len(named) > 10
    assert named <= {subject.name for subject in SUBJECTS}


def test_a_bad_label_names_its_line(tmp_path):
    (tmp_path / "notes.tsv").write_text("allow\tany\tnone\tfine\nmaybe\tany\tnone\thm\n")
    with pytest.raises(ValueError, match="notes.tsv:2"):
        read_notes(tmp_path)
