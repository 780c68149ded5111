#!/usr/bin/env bash
# Checks the format and the static analysis of all code, using the given folder for scratch files.
set -euo pipefail
build=$1

scripts/install-packages.sh build lint
mapfile -t sources < <(find src tests packaging -name '*.cpp' | sort)
mapfile -t headers < <(find src tests -name '*.h' -o -name '*.bpf.c')
clang-format --dry-run --Werror "${sources[@]}" "${headers[@]}"

python3 -m venv "$build/venv"
"$build/venv/bin/pip" install --quiet --disable-pip-version-check -r training/requirements-lint.txt
"$build/venv/bin/ruff" format --check training tests
"$build/venv/bin/ruff" check training tests
"$build/venv/bin/mypy"
"$build/venv/bin/pytest" --quiet training/tests

# From version 21 on, clang-tidy passes over system headers and takes a third of the time.
tidy=clang-tidy
if command -v micromamba >/dev/null; then
  tidy=$build/tools/bin/clang-tidy
  [[ -x $tidy ]] || micromamba create -y -q -p "$(realpath "$build")/tools" -c conda-forge clang-tools=22 clang-22
fi

# clang-tidy cannot read GCC's precompiled headers. It gets whole folders, as the compiler does.
cmake -S . -B "$build" -G Ninja --log-level=WARNING -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON
sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' "$build/compile_commands.json" |
  xargs -d '\n' -n 1 -P "$(nproc)" "$tidy" -p "$build" --config-file=.clang-tidy --quiet \
    --extra-arg={-Wno-unknown-warning-option,-fno-caret-diagnostics}
