import json
import re
from pathlib import Path

import pytest
from ganglion_training import notes
from ganglion_training.episodes import KINDS_BY_TASK
from ganglion_training.incidents import read_incidents

ROOT = Path(__file__).parents[2]
KINDS = KINDS_BY_TASK["kind"]
CASE = {
    "kind": "udp_flood",
    "stem": "Seen: udp",
    "questions": [
        {"task": "kind", "text": "\nKind:", "options": KINDS, "answer": KINDS.index("udp_flood")},
        {"task": "action", "text": "Action:", "options": [" drop", " limit", " ask"], "answer": 0},
    ],
}


def learned(tmp_path, **episode):
    line = {"version": 1, "kind": "udp_flood", "cases": [CASE], **episode}
    (tmp_path / "episodes").write_text(json.dumps(line))
    (example,) = read_incidents(tmp_path / "episodes", fewest_of_a_kind=1)
    return [question.options[question.answer] for question in example.questions]


def test_what_helped_or_was_confirmed_is_learned(tmp_path):
    attempts = [{"remedy": "drop", "helped": False}, {"remedy": "rate_limit", "helped": True}]
    assert learned(tmp_path, attempts=attempts) == ["udp_flood", " limit"]
    assert learned(tmp_path, feedback=[{"verdict": "right"}]) == ["udp_flood", " drop"]


def test_an_action_that_rested_on_a_note_is_not_learned_from_the_evidence(tmp_path):
    attempts = [{"remedy": "rate_limit", "helped": True}]
    assert learned(tmp_path, attempts=attempts, notes=["only limit"]) == ["udp_flood"]


def test_feedback_corrects_the_labels(tmp_path):
    helped = [{"remedy": "drop", "helped": True}]
    milder = [{"verdict": "wrong", "remedy": "rate_limit"}]
    assert learned(tmp_path, attempts=helped, feedback=milder) == [" limit"]
    benign = [{"verdict": "wrong", "kind": "benign_surge"}]
    assert learned(tmp_path, attempts=helped, feedback=benign) == ["benign_surge"]


@pytest.mark.parametrize(
    ("episode", "why"),
    [
        ({}, "nor episodes that helped"),
        ({"feedback": [{"verdict": "wrong"}]}, "nor episodes that helped"),
        ({"version": 2}, "episodes:1.*version is 2"),
        ({"feedback": ["right"]}, "episodes:1"),
    ],
)
def test_nothing_is_learned_from_the_agents_own_opinion_or_a_bad_line(tmp_path, episode, why):
    with pytest.raises(ValueError, match=why):
        learned(tmp_path, **episode)


def test_the_words_are_the_agents():
    def source(name):
        return (ROOT / "src/agent" / name).read_text()

    for task, table in (("kind", "reason/diagnosis.cpp"), ("cause", "troubleshoot/fault.cpp")):
        assert re.findall(r'\{"(\w+)", "[A-Z]', source(table)) == KINDS_BY_TASK[task]
    for options in (notes.MOVE_OPTIONS, notes.FAULT_OPTIONS):
        assert json.dumps(options)[1:-1] in source("reason/prompt.cpp")
    assert all(f'"{move}"' in source("reason/decide_congestion.cpp") for move in notes.MOVES)
    assert all(f'"{fault}"' in source("troubleshoot/fault.cpp") for fault in notes.FAULTS)


@pytest.mark.parametrize("job", [".", "congestion", "faults", "episodes"])
def test_no_job_is_trained_on_its_held_out_notes(job):
    def texts(*patterns):
        paths = [path for p in patterns for path in (ROOT / "training/notes").glob(f"{p}/*.tsv")]
        return {n.split("\t")[-1].lower() for p in paths for n in p.read_text().splitlines()}

    trained = texts("train", "extension", "*/train")
    validation, final = texts(f"{job}/validation"), texts(f"{job}/final")
    assert validation and final
    assert not trained & (validation | final) and not validation & final
