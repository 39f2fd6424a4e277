#!/usr/bin/env bash
# lint.sh check [FILES]: fails on any finding. FILES limits the slow clang-tidy.
# lint.sh format: rewrites the sources.
# Run it through ./dev, which installs the tools and builds first.
set -euo pipefail
cd "$(dirname "$0")/.."

sources() {
  git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
    if [[ -e $file ]]; then echo "$file"; fi
  done
}

mapfile -t compiled < <(sources '*.c' '*.cc' '*.cu')
if (($# > 1)); then compiled=("${@:2}"); fi
mapfile -t headers < <(sources '*.h' '*.hpp')
mapfile -t pages < <(sources '*.js')
mapfile -t scripts < <(sources '*.sh' dev .ci/run)
ruff=.deps/venv/bin/ruff

# Writes the build's commands as clang understands them, one for each file.
# GCC 12's standard library uses what it deprecates, and clang reports that.
# At its default depth the analyzer spends minutes inside GoogleTest's macros.
translate_commands() {
  local toolkit
  toolkit=$(sed -n 's/^CUDAToolkit_BIN_DIR:PATH=//p' build/dev/CMakeCache.txt)/..
  mkdir -p build/lint
  jq --arg toolkit "$toolkit" '
    def includes: [scan("-I\\S+|-D\\S+|-isystem[ =]\\S+") | sub("^-isystem="; "-isystem ")];
    unique_by(.file) | map(
      if .file | endswith(".cu") then
        .command = "clang++ -x cuda --cuda-host-only --cuda-path=\($toolkit) -std=c++17"
          + " -Wno-unknown-cuda-version \(.command | includes | join(" ")) -c \(.file)"
      else
        .command |= gsub(" -(mtls-dialect=gnu2|Wno-maybe-uninitialized|Wno-restrict|Werror)"; "")
      end
      | .command += " -Wno-deprecated-declarations"
      | .command += " -Xclang -analyzer-config -Xclang max-nodes=10000")' build/dev/compile_commands.json >build/lint/compile_commands.json
}

run_clang_tidy() {
  translate_commands
  local file built=()
  for file in "${compiled[@]}"; do
    # Any other file borrows its neighbour's flags.
    if [[ $file != *.cu && $file != tests/gpu/* && $file != tests/sim/runtime_api.cc &&
      $file != bench/nvtx_bench.cc ]] ||
      grep -qF "/$file\"" build/lint/compile_commands.json; then
      built+=("$file")
    else
      echo "Not linted, for want of nvcc or MPI: $file"
    fi
  done
  printf '%s\0' "${built[@]}" |
    xargs -0 -n 1 -P "$(nproc)" clang-tidy-22 --quiet -p build/lint 2>&1 |
    sed '/^[0-9]* warnings\? generated/d'
}

case ${1:-} in
  check)
    clang-format-14 --dry-run --Werror "${compiled[@]}" "${headers[@]}" "${pages[@]}"
    # Only Debian's own Node.js looks in these by itself.
    NODE_PATH=/usr/share/nodejs:/usr/share/node_modules:/usr/lib/nodejs eslint -f unix "${pages[@]}"
    $ruff format --check
    $ruff check
    .deps/venv/bin/mypy --python-executable .deps/python/bin/python
    shellcheck -x "${scripts[@]}"
    run_clang_tidy
    ;;
  format)
    clang-format-14 -i "${compiled[@]}" "${headers[@]}" "${pages[@]}"
    $ruff check --quiet --select I --fix
    $ruff format --quiet
    ;;
  *)
    echo "Usage: $0 check|format" >&2
    exit 2
    ;;
esac
