#!/usr/bin/env bash
# Builds every fuzz target in the given folder and runs each for FUZZ_SECONDS.
set -euo pipefail
build=$1

scripts/install-packages.sh build fuzz
cmake -S . -B "$build" -G Ninja -DCMAKE_CXX_COMPILER=clang++ -DGANGLION_FUZZ=ON
for source in tests/*/fuzz/*.cpp; do
  target=$(basename "$source" .cpp)
  cmake --build "$build" --target "$target"
  mkdir -p "$build/corpus/$target"
  "$build/$target" -max_total_time="${FUZZ_SECONDS:-60}" -artifact_prefix="$build/" \
    -verbosity=0 -print_final_stats=1 "$build/corpus/$target"
done
