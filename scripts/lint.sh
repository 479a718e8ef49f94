# The linters. build.sh sources this.

# Runs every linter even if one fails, so that one run shows all that there is to mend.
run_lint() {
  install_system_packages "${build_packages[@]}" libgtest-dev \
    clang-format-14 clang-tidy-14 libomp-14-dev
  make_venv requirements.txt requirements-lint.txt
  [[ $gpu == OFF ]] || install_cudnn
  cd "$root"
  local failed=()
  lint clang-format check_cpp_format
  lint "ruff check" "$python" -m ruff check
  lint "ruff format" "$python" -m ruff format --diff
  lint mypy "$python" -m mypy --strict
  lint clang-tidy run_clang_tidy
  ((${#failed[@]} == 0)) || fail "these linters found faults:$(printf ' [%s]' "${failed[@]}")"
  say "All linters pass"
}

# lint NAME COMMAND...
lint() {
  say "Running $1"
  "${@:2}" || failed+=("$1")
}

check_cpp_format() {
  find . \( -path ./build -o -path './.*' \) -prune -o \
    -type f \( -name '*.cpp' -o -name '*.h' -o -name '*.c' -o -name '*.cuh' \) -print0 |
    xargs -0 clang-format-14 --dry-run --Werror
}

# clang-tidy needs only the compile commands, so this tree is configured and never built.
run_clang_tidy() {
  quietly cmake -S . -B build/cmake/lint -G Ninja -DPython_EXECUTABLE="$python" \
    -DMINDCORE_BUILD_TESTS=ON -DMINDCORE_WITH_ONEDNN="$onednn" -DMINDCORE_WITH_MPI="$mpi" \
    "${back_end_options[@]/#/-D}"
  "$python" scripts/clang_tidy.py --jobs "$jobs" build/cmake/lint
}
