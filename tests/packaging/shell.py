import json
import subprocess


def call(*words, seconds=900, **options):
    words = list(map(str, words))
    return subprocess.run(words, capture_output=True, text=True, timeout=seconds, **options)


def run(*words, **options):
    """What a program prints. It must succeed."""
    done = call(*words, **options)
    assert done.returncode == 0, f"{words}\n{done.stdout}{done.stderr}"
    return done.stdout


def findings(report):
    """What must not depend on the machine, from `analyze --json`."""
    incidents = json.loads(report)["incidents"]
    assert any(incident["rules"] for incident in incidents)
    return [[one[key] for key in ("kind", "target", "decided_by", "rules")] for one in incidents]
