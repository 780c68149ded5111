#!/usr/bin/env bash
# Compares the given build with transformers and llama.cpp, and tests training. Both come from
# conda-forge, whose PyTorch leaves out gigabytes of GPU libraries.
set -euo pipefail
build=$(realpath "$1")
tools=$build-oracles

if ! command -v micromamba >/dev/null; then
  echo "Skipped: the oracles are installed with micromamba, which this machine lacks." >&2
  exit 0
fi
install() { [[ -d $tools/$1/bin ]] || micromamba create -y -q -p "$tools/$1" -c conda-forge "${@:2}"; }
install python python=3.12 pytorch-cpu transformers peft gguf pytest
install llama 'llama.cpp=*=cpu*'

GANGLION_ORACLE_WEIGHTS=$("$tools/python/bin/python" -c "
from huggingface_hub import snapshot_download
print(snapshot_download('HuggingFaceTB/SmolLM2-135M-Instruct',
                        allow_patterns=['*config.json', 'tokenizer.json', 'model.safetensors']))")
export GANGLION_ORACLE_WEIGHTS GANGLION_BUILD=$build GANGLION_LLAMA_BIN=$tools/llama/bin
"$tools/python/bin/python" -m pytest -q -s -rs tests/oracles
