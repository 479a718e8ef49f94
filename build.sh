#!/usr/bin/env bash
# Builds mindcore's wheel, and sets up and runs what uses it. docs/building.md is the reference.
set -euo pipefail

usage() {
  cat <<'TEXT'
Usage: bash build.sh [OPTIONS] [ACTION [ARGUMENTS]]

Without an action, writes a wheel to build/package.

Options:
  -e DEVICE         cpu (the default), gpu (NVIDIA's), ascend, musa or mncore: the device to
                    build for and to run on. Every wheel has the CPU's back end too. all builds
                    every back end, but gpu only where the CUDA Toolkit is, and runs on the CPU
  -j N              compile N files, and run N files of tests, at once (default: one for each
                    CPU)
  --debug           no optimization, with debug information
  --asan            with AddressSanitizer and UndefinedBehaviorSanitizer
  --without-onednn  with fewer candidates for autotuning on the CPU
  --without-mpi     for one process only
  --clean           delete earlier builds first
  -h, --help        show this text

Actions. Each installs the system packages (with apt) and the Python packages (into .venv)
that it lacks, and says which. All but --lint then build the wheel and install it into .venv.
  --example [ARGUMENTS]           train LeNet on Fashion-MNIST; takes --data FOLDER
  --test [-- ARGUMENTS]           run the C++ and Python tests; arguments go to pytest. Without
                                  -e, every back end is built, and tested against test doubles
  --test-external [-- ARGUMENTS]  compare results with MindSpore and PyTorch
  --benchmark [ARGUMENTS]         time mindcore beside PyTorch, JAX, MindSpore and ONNX Runtime;
                                  with no arguments, also the compiler on large graphs and
                                  Model.train on a dataset, which --compile-time and
                                  --input-pipeline measure alone. --scaling times two ranks against
                                  one, and against PyTorch's. --generation times GPT-2 beside the
                                  transformers library. --profile NAME profiles one workload
  --lint                          run clang-format, clang-tidy, ruff and mypy
TEXT
}

root=$(CDPATH='' cd -- "$(dirname -- "$(readlink -f -- "${BASH_SOURCE[0]}")")" && pwd -P)
source "$root/scripts/setup.sh"
source "$root/scripts/gpu.sh"
source "$root/scripts/back_ends.sh"
source "$root/scripts/lint.sh"

action=build
target=
arguments=()
jobs=$(nproc)
build_type=Release
asan=OFF
onednn=ON
mpi=ON
clean=false

parse_options() {
  while (($#)); do
    case $1 in
      -e)
        target=${2-}
        [[ $target =~ ^(cpu|gpu|ascend|musa|mncore|all)$ ]] ||
          fail "-e must be followed by cpu, gpu, ascend, musa, mncore or all, but got '$target'"
        shift
        ;;
      -j*)
        if [[ $1 == -j ]]; then jobs=${2-} && shift; else jobs=${1#-j}; fi
        [[ $jobs =~ ^[1-9][0-9]{0,3}$ ]] || fail "-j needs a number from 1 to 9999, but got '$jobs'"
        ;;
      --debug) build_type=Debug ;;
      --asan) asan=ON ;;
      --without-onednn) onednn=OFF ;;
      --without-mpi) mpi=OFF ;;
      --clean) clean=true ;;
      --example | --test | --test-external | --benchmark | --lint)
        [[ $action == build ]] || fail "give one action, not both --$action and $1"
        action=${1#--}
        ;;
      --)
        [[ $action != build && $action != lint ]] || fail "nothing here takes arguments after --"
        arguments+=("${@:2}")
        break
        ;;
      *)
        if [[ $action == example || $action == benchmark ]]; then
          arguments+=("$1")
        elif [[ $1 == -h || $1 == --help ]]; then
          usage
          exit
        else
          fail "unknown option '$1'; see bash build.sh --help"
        fi
        ;;
    esac
    shift
  done
}

has_argument() {
  local argument
  for argument in "${arguments[@]}"; do
    [[ ${argument%%=*} != "$1" ]] || return 0
  done
  return 1
}

# Each configuration keeps its own tree, so that switching between them recompiles nothing.
build_tree() {
  local name=${build_type,,}
  [[ $asan == OFF ]] || name+=-asan
  [[ $onednn == ON ]] || name+=-without-onednn
  echo "build/cmake/$name"
}

build_wheel() {
  local tests=OFF strip=false unrepaired=$root/build/unrepaired
  [[ $action != test ]] || tests=ON
  [[ $build_type == Debug || $asan == ON ]] || strip=true
  rm -rf "$unrepaired" "$root/build/package"

  say "Building in $(build_tree)"
  # Every path that differs between two clones lies under the root, .venv's pybind11 included.
  CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1 CMAKE_BUILD_PARALLEL_LEVEL=$jobs \
    "$python" -m build --wheel --no-isolation --outdir "$unrepaired" \
    -Cbuild-dir="$(build_tree)" -Ccmake.build-type="$build_type" -Cinstall.strip="$strip" \
    -Ccmake.define.MINDCORE_ASAN="$asan" -Ccmake.define.MINDCORE_WITH_ONEDNN="$onednn" \
    -Ccmake.define.MINDCORE_WITH_MPI="$mpi" "${back_end_options[@]/#/-Ccmake.define.}" \
    -Ccmake.define.MINDCORE_BUILD_TESTS="$tests" "$root"

  say "Bundling shared libraries"
  # A sanitizer's runtime must be the one that is preloaded, and MPI the one that mpirun is of.
  PATH=$venv/bin:$PATH quietly "$python" -m auditwheel repair --wheel-dir "$root/build/package" \
    --exclude 'libasan.so*' --exclude 'libubsan.so*' --exclude 'libmpi*.so*' "$unrepaired"/*.whl
  rm -r "$unrepaired"
  wheel=$(echo "$root"/build/package/*.whl)
  say "Wrote $wheel"
  [[ $gpu == OFF ]] || say "Its extra [cuda$cuda_major] installs the NVIDIA libraries that it loads"
}

# install_wheel PYTHON
install_wheel() {
  say "Installing the wheel into ${1%/bin/python}"
  quietly "$1" -m pip install --force-reinstall --no-deps "$wheel"
}

# Runs a Python that loads the wheel.
with_runtime() {
  if [[ $asan == OFF ]]; then
    "$@"
    return
  fi
  # Python is not instrumented: the runtime must come first, and must see libstdc++ to follow
  # exceptions. Python leaks at exit, and an impossible allocation has to become a MemoryError.
  # NVIDIA's driver maps memory where the sanitizer would keep a gap.
  LD_PRELOAD="$("$CXX" -print-file-name=libasan.so) $("$CXX" -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS="detect_leaks=0:protect_shadow_gap=0:$ASAN_OPTIONS" "$@"
}

# set_up [PACKAGES]: everything from a bare system to an installed wheel.
set_up() {
  install_system_packages "${build_packages[@]}" ccache "$@"
  make_venv requirements.txt
  [[ $gpu == OFF ]] || install_cudnn
  build_wheel
  install_wheel "$python"
}

run_build() {
  require_system_packages "${build_packages[@]}"
  [[ $gpu == OFF ]] || require_cudnn
  make_venv requirements.txt
  build_wheel
}

run_example() {
  if has_argument --data; then set_up; else set_up dataset-fashion-mnist; fi
  say "Training LeNet on Fashion-MNIST"
  with_runtime "$python" "$root/examples/lenet_fashion_mnist.py" --device "$device" "${arguments[@]}"
}

run_test() {
  set_up libgtest-dev dataset-fashion-mnist
  cd "$root"
  say "Running the C++ tests"
  ctest --test-dir "$(build_tree)" --parallel "$jobs" --output-on-failure --no-tests=error
  say "Running the Python tests"
  # A sanitizer ends the process, and its report would be lost in a capture of descriptors.
  [[ $asan == OFF ]] || arguments=(--capture=sys "${arguments[@]}")
  local name folders=(tests/python) settings=("${back_end_options[@]}")
  # The doubles check memory through a sanitizer's hooks, so they cannot run beside one.
  if [[ $asan == OFF ]]; then
    for name in "${back_ends[@]}"; do
      [[ ! -d tests/$name ]] || folders+=("tests/$name")
      settings+=("MINDCORE_${name^^}_DOUBLES=$root/$(build_tree)/${name}_doubles")
    done
  fi
  # The files share the cores, so a test of threads starts a process that has more of them.
  with_runtime env MINDCORE_WHEEL="$wheel" MINDCORE_WITH_MPI="$mpi" "${settings[@]}" \
    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 "$python" -m pytest -o testpaths="${folders[*]}" \
    --numprocesses "$jobs" --dist loadfile "${arguments[@]}"
  case $device in
    CPU) ;;
    GPU) test_on_gpu ;;
    *) with_runtime "$python" -m mindcore check --device "$device" --full ;;
  esac
}

test_on_gpu() {
  say "Running the tests on the GPU"
  require_gpu
  with_runtime "$python" scripts/prove_gpu.py operators device training --installed --jobs "$jobs"
}

set_up_external() {
  set_up
  make_external_environment
  install_wheel "$external_python"
}

run_test_external() {
  set_up_external
  make_extras_environment
  install_wheel "$extras_python"
  cd "$root"
  say "Running the external tests"
  with_runtime env MINDCORE_EXTRAS_PYTHON="$extras_python" \
    "$external_python" -m pytest -o testpaths=tests/external "${arguments[@]}"
}

add_mindspore_as_peer() {
  ! has_argument --mindspore-python || return 0
  if (make_mindspore_environment && quietly "$mindspore_python" -c 'import mindspore'); then
    arguments+=(--mindspore-python "$mindspore_python")
  else
    say "MindSpore did not install, so the benchmark goes on without it"
  fi
}

run_benchmark() {
  if [[ ${arguments[0]-} == --generation ]]; then
    set_up_external
    with_runtime "$external_python" "$root/benchmarks/generation.py" "${arguments[@]:1}"
    return
  fi
  if [[ ${arguments[0]-} == --input-pipeline || (${#arguments[@]} == 0 && $device == CPU) ]]; then
    if has_argument --data; then set_up; else set_up dataset-fashion-mnist; fi
    with_runtime "$python" "$root/benchmarks/input_pipeline.py" --device "$device" "${arguments[@]:1}"
    ((${#arguments[@]} == 0)) || return 0
  else
    set_up
  fi
  if [[ ${arguments[0]-} == --compile-time || (${#arguments[@]} == 0 && $device == CPU) ]]; then
    with_runtime "$python" "$root/benchmarks/compile_time.py" --device "$device" "${arguments[@]:1}"
    ((${#arguments[@]} == 0)) || return 0
  fi
  if [[ ${arguments[0]-} == --profile ]]; then
    with_runtime "$python" "$root/benchmarks/profile_step.py" --device "$device" "${arguments[@]:1}"
    return
  fi
  if ! has_argument --peer-python && ! has_argument --help && ! has_argument -h; then
    [[ $device == CPU ]] || require_gpu
    "make_${device,,}_peer_environment"
    [[ $device == GPU || ${arguments[0]-} == --scaling ]] || add_mindspore_as_peer
    arguments+=(--peer-python "$peer_python")
  fi
  if [[ ${arguments[0]-} == --scaling ]]; then
    with_runtime "$python" "$root/benchmarks/scaling.py" "${arguments[@]:1}"
  else
    with_runtime "$python" "$root/benchmarks/run.py" --device "$device" "${arguments[@]}"
  fi
}

parse_options "$@"
choose_back_ends
build_packages=(g++ cmake ninja-build libeigen3-dev python3-dev python3-venv)
[[ $(uname -m) != x86_64 ]] || build_packages+=(libxbyak-dev)
[[ $onednn == OFF ]] || build_packages+=(libdnnl-dev)
[[ $mpi == OFF ]] || build_packages+=(libopenmpi-dev openmpi-bin)
# g++ 12's leak checker misreads the thread-local storage of a loaded plugin, and crashes on it.
export ASAN_OPTIONS=allocator_may_return_null=1:intercept_tls_get_addr=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}
if $clean; then rm -rf "$root/build/cmake" "$root/build/package"; fi
"run_${action//-/_}"
