#!/usr/bin/env bash
# Builds the kernel tests for Arm in the given folder, and runs them as each BlueField's core.
set -euo pipefail
build=$1

scripts/install-packages.sh arm
if [[ $(uname -m) == aarch64 ]]; then
  compiler=g++
else
  compiler=aarch64-linux-gnu-g++
  export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
fi
cmake -S tests/arm -B "$build" -G Ninja --log-level=WARNING -DGANGLION_WERROR=ON \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER="$compiler"
cmake --build "$build"

# QEMU has no Cortex-A78. The A76 has the same instructions.
for cpu_and_set in cortex-a72:neon cortex-a76:neon-dot; do
  echo "$cpu_and_set"
  GANGLION_TEST_FASTEST_KERNELS=${cpu_and_set#*:} \
    qemu-aarch64 -cpu "${cpu_and_set%:*}" "$build/kernels_test" --gtest_brief=1
done

printf '%s\0' src/llm/kernels/arm/*.cpp | xargs -0 -n 1 -P "$(nproc)" \
  clang-tidy -p "$build" --quiet --extra-arg=-Wno-ignored-optimization-argument \
  --extra-arg=-Wno-unknown-warning-option --extra-arg=-fno-caret-diagnostics
