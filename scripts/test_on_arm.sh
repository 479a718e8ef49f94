#!/usr/bin/env bash
# Cross-compiles the core and the CPU's and Ascend's plugins for aarch64, and runs the C++ tests
# under qemu-user. Arguments go to CMake, as in -DCMAKE_CXX_FLAGS_DEBUG=-O2.
set -euo pipefail

root=$(CDPATH='' cd -- "$(dirname -- "$(readlink -f -- "${BASH_SOURCE[0]}")")/.." && pwd -P)
source "$root/scripts/setup.sh"
install_system_packages g++ g++-aarch64-linux-gnu qemu-user cmake ninja-build libeigen3-dev googletest

tree=$root/build/cmake/aarch64
emulator=(qemu-aarch64 -L /usr/aarch64-linux-gnu)
cross=(
  -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
  -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++
  "-DCMAKE_CROSSCOMPILING_EMULATOR=$(IFS=';' && echo "${emulator[*]}")"
  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-O0
)
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1

say "Building GoogleTest"
quietly cmake -S /usr/src/googletest -B "$tree/googletest" "${cross[@]}" -DBUILD_GMOCK=OFF \
  -DCMAKE_INSTALL_PREFIX="$tree/prefix"
quietly cmake --build "$tree/googletest" --target install

say "Building mindcore"
quietly cmake -S "$root" -B "$tree" "${cross[@]}" -DCMAKE_PREFIX_PATH="$tree/prefix" \
  -DMINDCORE_WITH_ONEDNN=OFF -DMINDCORE_WITH_MPI=OFF -DMINDCORE_WITH_PYTHON=OFF \
  -DMINDCORE_WITH_ASCEND=ON -DMINDCORE_BUILD_TESTS=ON -DMINDCORE_WERROR=ON "$@"
cmake --build "$tree" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" -- -k 0

say "Running the C++ tests"
ctest --test-dir "$tree" --output-on-failure --no-tests=error

# Most others expect the CPU's fusion, layouts or candidates.
say "Running some of them on Ascend's plugin, against the doubles"
ASCEND_HOME_PATH=$tree/ascend_doubles "${emulator[@]}" "$tree/tests/cpp/mindcore_tests" \
  --gtest_brief=1 --gtest_filter='Contraction.*:Function.*:Program.*:Tape.*:Trace.*:Views.*' \
  "$tree/device/ascend/libmindcore_ascend.so"
