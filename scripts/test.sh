#!/usr/bin/env bash
# Runs the tests of the given build folder, on real models that it pulls into the store first.
set -euo pipefail
build=$1

GANGLION_TEST_MODEL=$("$build/ganglion" pull HuggingFaceTB/SmolLM2-135M-Instruct)
GANGLION_DECISION_MODEL=$("$build/ganglion" pull)
GANGLION_CAPTURES=${GANGLION_CAPTURES:-$PWD/../shared/captures}
export GANGLION_TEST_MODEL GANGLION_DECISION_MODEL GANGLION_CAPTURES
ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error
