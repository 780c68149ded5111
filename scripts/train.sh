#!/usr/bin/env bash
# Trains a recipe with the program in the given build folder. Further arguments go to the trainer.
set -euo pipefail
build=$1
shift

scripts/install-packages.sh python
python3 -m venv "$build-train"
"$build-train/bin/pip" install --quiet --disable-pip-version-check -r training/requirements.txt
training/cases.sh "$build/ganglion" "$build-train"
PYTHONPATH=training "$build-train/bin/python" -m ganglion_training \
  --cases "$build-train/cases.jsonl" --job-cases "$build-train"/pass{1,2}.jsonl \
  --job-validation "$build-train/validation.jsonl" "$@"
