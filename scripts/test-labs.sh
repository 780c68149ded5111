#!/usr/bin/env bash
# Runs the given build's live agent in network namespaces, which needs root. Further arguments go
# to pytest: --full for the long forms, -k to choose labs, --figures FILE to keep what they measure.
set -euo pipefail
build=$(realpath "$1")
shift
tools=$build-labs

scripts/install-packages.sh python test labs browser
[[ " $* " != *" --full "* ]] || scripts/install-packages.sh long-labs
[[ -d $tools/venv ]] || python3 -m venv "$tools/venv"
"$tools/venv/bin/pip" install --quiet --disable-pip-version-check -r tests/labs/requirements.txt

GANGLION_DECISION_MODEL=$("$build/ganglion" pull)
GANGLION_CAPTURES=${GANGLION_CAPTURES:-$PWD/../shared/captures}
GANGLION_TEST_MODEL=$("$build/ganglion" pull HuggingFaceTB/SmolLM2-135M-Instruct)
GANGLION_OLLAMA=$(scripts/find-ollama.sh "$build")
export GANGLION_TEST_MODEL GANGLION_OLLAMA
export GANGLION_DECISION_MODEL GANGLION_CAPTURES GANGLION_BUILD=$build
"$tools/venv/bin/pytest" -q -rs tests/labs "$@"
