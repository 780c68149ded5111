#!/usr/bin/env bash
# Tests what the given build installs and packages. With "fresh-root" it tests the .deb in a new
# Debian root under systemd instead, which needs root, and with "arm" the arm64 binary under qemu.
set -euo pipefail
build=$(realpath "$1")
tools=$build-labs

case ${2:-} in
  "") group=packaging-tests tests=(test_install.py test_reference.py) ;;
  fresh-root) group="fresh-root test labs" tests=(test_fresh_root.py) ;;
  arm) group=cross tests=(test_arm_binary.py) ;;
  *) echo "usage: $0 BUILD [fresh-root|arm]" >&2; exit 2 ;;
esac
# shellcheck disable=SC2086
scripts/install-packages.sh python $group
[[ -d $tools/venv ]] || python3 -m venv "$tools/venv"
"$tools/venv/bin/pip" install --quiet --disable-pip-version-check -r tests/labs/requirements.txt

GANGLION_TEST_MODEL=$("$build/ganglion" pull HuggingFaceTB/SmolLM2-135M-Instruct)
GANGLION_DECISION_MODEL=$("$build/ganglion" pull)
export GANGLION_TEST_MODEL GANGLION_DECISION_MODEL GANGLION_BUILD=$build
"$tools/venv/bin/pytest" -q -rs "${tests[@]/#/tests/packaging/}"
