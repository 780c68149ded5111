#!/usr/bin/env bash
# Prints the path of the ollama program for the given build's tests: $GANGLION_OLLAMA, or else
# conda-forge's. Without micromamba it prints nothing, and those tests say that they are skipped.
set -euo pipefail
prefix=$1-clients/ollama

if [[ -n ${GANGLION_OLLAMA:-} ]]; then
  echo "$GANGLION_OLLAMA"
elif command -v micromamba >/dev/null; then
  [[ -x $prefix/bin/ollama ]] || micromamba create -y -q -p "$prefix" -c conda-forge 'ollama=0.24.0=cpu*' >&2
  echo "$prefix/bin/ollama"
fi
