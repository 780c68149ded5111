#!/usr/bin/env bash
# Checks the format and the static analysis of all code, using the given folder for scratch files.
set -euo pipefail
build=$1

scripts/install-packages.sh build
scripts/install-packages.sh lint
mapfile -t sources < <(find src tests -name '*.cpp' | sort)
mapfile -t headers < <(find src tests -name '*.h')
clang-format --dry-run --Werror "${sources[@]}" "${headers[@]}"

python3 -m venv "$build/venv"
"$build/venv/bin/pip" install --quiet --disable-pip-version-check -r training/requirements-lint.txt
"$build/venv/bin/ruff" format --check training tests
"$build/venv/bin/ruff" check training tests
"$build/venv/bin/mypy"
"$build/venv/bin/pytest" --quiet training/tests

# clang-tidy cannot read GCC's precompiled headers.
cmake -S . -B "$build" -G Ninja --log-level=WARNING -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON
tidy=(clang-tidy)
# From version 21 on, it passes over system headers and takes a third of the time.
if command -v micromamba >/dev/null; then
  tools=$(realpath "$build")/tools
  [[ -d $tools/bin ]] || micromamba create -y -q -p "$tools" -c conda-forge clang-tools=22 clang-22
  "$tools/bin/clang++-22" -std=c++20 -O2 -DNDEBUG -fpch-instantiate-templates \
    -x c++-header cmake/common_headers.h -o "$build/common.pch"
  tidy=("$tools/bin/clang-tidy" --extra-arg={-include-pch,"$tools/../common.pch",-Xclang,-fno-validate-pch})
fi
printf '%s\0' "${sources[@]}" | xargs -0 -n 4 -P "$(nproc)" \
  "${tidy[@]}" -p "$build" --quiet --extra-arg={-Wno-unknown-warning-option,-fno-caret-diagnostics}
