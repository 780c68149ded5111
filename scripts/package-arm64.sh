#!/usr/bin/env bash
# Builds the self-contained arm64 binary in BUILD-arm64, and leaves it and its .deb in BUILD.
# Further arguments go to CMake.
set -euo pipefail
out=$1
shift
build=$out-arm64

scripts/install-packages.sh cross
scripts/arm64-sysroot.sh "$build/sysroot"
cmake -S . -B "$build" -G Ninja --log-level=WARNING -DCMAKE_TOOLCHAIN_FILE="$PWD/cmake/Arm64.cmake" \
  -DCMAKE_SYSROOT="$(realpath "$build/sysroot")" -DGANGLION_SELF_CONTAINED=ON -DGANGLION_TESTS=OFF \
  -DGANGLION_DPDK=OFF "$@"
cmake --build "$build"
mkdir -p "$out"
scripts/package.sh "$build" "$out" arm64
