#!/usr/bin/env bash
# Runs Ollama's and OpenAI's own clients against the given build's server, compares it with Ollama,
# and soaks it briefly.
set -euo pipefail
build=$(realpath "$1")
tools=$build-clients

scripts/install-packages.sh python
[[ -d $tools/venv ]] || python3 -m venv "$tools/venv"
"$tools/venv/bin/pip" install --quiet --disable-pip-version-check -r tests/clients/requirements.txt
GANGLION_OLLAMA=$(scripts/find-ollama.sh "$build")
[[ -z $GANGLION_OLLAMA ]] || export GANGLION_OLLAMA

GANGLION_TEST_MODEL=$("$build/ganglion" pull HuggingFaceTB/SmolLM2-135M-Instruct)
export GANGLION_TEST_MODEL GANGLION_BUILD=$build
"$tools/venv/bin/pytest" -q -rs tests/clients
"$tools/venv/bin/python" tests/clients/soak.py "$build/ganglion" "$GANGLION_TEST_MODEL" --seconds 12
