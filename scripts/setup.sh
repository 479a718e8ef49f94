# System packages and Python environments. build.sh sources this, after it has set $root.

export CC=${CC:-cc} CXX=${CXX:-c++} PIP_DISABLE_PIP_VERSION_CHECK=1
unset PYTHONPATH # It could hide the installed wheel.
base_python=${PYTHON:-python3}
venv=$root/.venv
python=$venv/bin/python

say() { printf '==> %s\n' "$*"; }

fail() {
  printf 'build.sh: %s\n' "$*" >&2
  exit 2
}

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || fail "$output"$'\n'"This command failed: $*"
}

has_program() { command -v "$1" >/dev/null; }

has_header() { "$CXX" -E -x c++ - <<<"#if !__has_include(<$1>)"$'\n#error\n#endif' &>/dev/null; }

# CMake is the judge of libraries under a prefix that the user names.
has_library() { [[ -n ${CMAKE_PREFIX_PATH-} ]] || has_header "$1"; }

# Whether the system has what a Debian package provides, wherever it came from.
is_provided() {
  case $1 in
    g++) has_program "$CXX" ;;
    g++-aarch64-linux-gnu) has_program aarch64-linux-gnu-g++ ;;
    qemu-user) has_program qemu-aarch64 ;;
    googletest) [[ -d /usr/src/googletest ]] ;;
    ninja-build) has_program ninja ;;
    libdnnl-dev) has_library dnnl.hpp ;;
    libeigen3-dev) has_library eigen3/Eigen/Core ;;
    libxbyak-dev) has_library xbyak/xbyak.h ;;
    libgtest-dev) has_library gtest/gtest.h ;;
    libopenmpi-dev) mpicxx -E -x c++ - <<<"#include <mpi.h>" &>/dev/null ;;
    openmpi-bin) has_program mpirun ;;
    libomp-14-dev) compgen -G '/usr/lib/llvm-14/lib/clang/*/include/omp.h' >/dev/null ;;
    python3-dev) [[ -f $(ask_python "$base_python" "sysconfig.get_path('include')")/Python.h ]] ;;
    python3-venv) "$base_python" -c 'import ensurepip' 2>/dev/null ;;
    dataset-fashion-mnist) [[ -d /usr/share/datasets/fashion-mnist ]] ;;
    *) has_program "$1" ;;
  esac
}

# Sets $missing to those of the given packages that are.
find_missing() {
  [[ -z ${PYTHON-} ]] || has_program "$PYTHON" || fail "PYTHON is '$PYTHON', which is not a program"
  missing=()
  local package
  for package; do
    is_provided "$package" || missing+=("$package")
  done
}

require_system_packages() {
  find_missing "$@"
  ((${#missing[@]} == 0)) || fail "mindcore needs system packages that are not installed." \
    $'On Debian or Ubuntu, run:\n    sudo apt-get install' "${missing[*]}"
}

install_system_packages() {
  find_missing "$@"
  ((${#missing[@]})) || return 0
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  if has_program apt-get && has_program "${as_root[0]}"; then
    say "Installing system packages with apt-get: ${missing[*]}"
    # One unreachable repository should not stop an installation from the others.
    "${as_root[@]}" apt-get -qq update || true
    quietly "${as_root[@]}" apt-get install --yes --no-install-recommends "${missing[@]}"
  fi
  require_system_packages "$@"
}

# ask_python PYTHON EXPRESSION
ask_python() { "$1" -c "import sys, sysconfig; print($2)" 2>/dev/null; }

python_version() { ask_python "$1" 'sysconfig.get_python_version()'; }

# ensure_venv PYTHON FOLDER
ensure_venv() {
  if ! "$2/bin/python" -c 'import pip' 2>/dev/null; then
    [[ $(ask_python "$1" 'sys.version_info >= (3, 10)') == True ]] ||
      fail "$1 is older than Python 3.10; name a later one with PYTHON=..."
    say "Creating the virtual environment $2"
    "$1" -m venv "$2"
  fi
}

# install_python_packages FOLDER REQUIREMENTS...: does nothing if it has done so before.
install_python_packages() {
  local folder=$1 record=$1/installed-by-build.txt
  shift
  if ! grep -qsxF -- "$*" "$record"; then
    say "Installing Python packages into $folder: $*"
    quietly "$folder/bin/python" -m pip install "$@"
    echo "$*" >>"$record"
  fi
}

# make_venv REQUIREMENTS_FILES...
make_venv() {
  ensure_venv "$base_python" "$venv"
  [[ -z ${PYTHON-} || $(python_version "$PYTHON") == "$(python_version "$python")" ]] ||
    fail "$venv has another version of Python than $PYTHON; delete it to switch"
  local file requirements
  for file; do
    mapfile -t requirements < <(grep -vE '^(#|$)' "$root/$file")
    install_python_packages "$venv" "${requirements[@]}"
  done
}

# make_conda_environment FOLDER PACKAGES...
# conda-forge has PyTorch for the CPU alone. PyPI's brings gigabytes of GPU libraries.
make_conda_environment() {
  local folder=$1
  shift
  if ! grep -qsxF -- "$*" "$folder/created-by-build.txt"; then
    say "Installing conda-forge packages into $folder: $*"
    rm -rf "$folder"
    quietly micromamba create --yes --prefix "$folder" --override-channels --channel conda-forge \
      "python=$(python_version "$python")" pip "$@"
    echo "$*" >"$folder/created-by-build.txt"
  fi
}

# Sets $peer_python to an interpreter with PyTorch, JAX and ONNX Runtime.
make_cpu_peer_environment() {
  local folder=$root/build/environments/peers
  peer_python=$folder/bin/python
  if has_program micromamba; then
    make_conda_environment "$folder" pytorch-cpu jax 'jaxlib=*=cpu*' onnx 'onnxruntime=*=*cpu'
  else
    ensure_venv "$base_python" "$folder"
    install_python_packages "$folder" torch jax onnx onnxruntime
  fi
}

# Sets $peer_python to an interpreter with PyTorch for NVIDIA's GPUs, which is PyPI's.
make_gpu_peer_environment() {
  local folder=$root/build/environments/gpu-peers
  peer_python=$folder/bin/python
  ensure_venv "$base_python" "$folder"
  install_python_packages "$folder" torch numpy
}

# MindSpore needs NumPy 1, and so an environment apart from JAX's.
mindspore_folder=$root/build/environments/external
mindspore_python=${MINDCORE_EXTERNAL_PYTHON:-$mindspore_folder/bin/python}

# Gives $mindspore_python MindSpore and PyTorch, unless it is the user's.
make_mindspore_environment() {
  [[ -z ${MINDCORE_EXTERNAL_PYTHON-} ]] || return 0
  if has_program micromamba; then
    make_conda_environment "$mindspore_folder" pytorch-cpu 'numpy<2'
  else
    ensure_venv "$base_python" "$mindspore_folder"
    install_python_packages "$mindspore_folder" torch 'numpy<2'
  fi
  install_python_packages "$mindspore_folder" mindspore 'numpy<2'
}

# Sets $external_python to an interpreter with MindSpore, PyTorch, mindcv, pytest and mindcore's
# dependencies. It is a layer over the environment of the first two, which so stays untouched.
make_external_environment() {
  local folder=$mindspore_folder lower=$mindspore_python
  make_mindspore_environment
  [[ $(python_version "$lower") == "$(python_version "$python")" ]] ||
    fail "'$lower' must be Python $(python_version "$python"), for which the wheel is built"

  local packages="sysconfig.get_path('purelib')" lower_packages layer numpy
  lower_packages=$(ask_python "$lower" "$packages")
  numpy=$(ask_python "$lower" "__import__('numpy').__version__") || fail "'$lower' has no NumPy"
  layer=$folder-layer-$(cksum <<<"$lower_packages" | cut -d' ' -f1)
  external_python=$layer/bin/python
  ensure_venv "$lower" "$layer"
  echo "$lower_packages" >"$(ask_python "$external_python" "$packages")/lower.pth"
  install_python_packages "$layer" pytest tqdm ml_dtypes opt_einsum pillow protobuf "numpy==$numpy"
  install_python_packages "$layer" dp-accounting "numpy==$numpy"
  install_python_packages "$layer" tensorboard "numpy==$numpy"
  install_python_packages "$layer" onnx onnxruntime "numpy==$numpy"
  # What mindcv's models, optimizers and losses import is there by now: NumPy and tqdm.
  install_python_packages "$layer" --no-deps mindcv==0.3.0
  install_python_packages "$layer" 'transformers>=5' huggingface_hub tokenizers "numpy==$numpy"
}

# Sets $extras_python to an interpreter with what a user of the wheel's extras gets today.
make_extras_environment() {
  local folder=$root/build/environments/extras
  extras_python=$folder/bin/python
  ensure_venv "$python" "$folder"
  say "Installing the newest packages of the wheel's extras into $folder"
  quietly "$extras_python" -m pip install --upgrade --upgrade-strategy eager \
    "${wheel}[hub,insight,armour,onnx]" onnxruntime
}
