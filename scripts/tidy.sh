#!/usr/bin/env bash
# tidy.sh --together|--apart FILES: runs clang-tidy with the flags of build/dev.
#
# --together checks each folder as one unity translation unit, as the build compiles it,
# which is several times faster. --apart checks each file separately, which is the only
# way for clang-tidy to find an unused `using`.
set -euo pipefail
cd "$(dirname "$0")/.."
build_commands=build/dev/compile_commands.json

# Prints "UNIT<tab>FILE" for each file that the build includes in a unity unit.
list_members() {
  jq -r '.[].file | select(contains("/Unity/"))' $build_commands |
    xargs -r -d '\n' grep -H '^#include' | sed -E 's/:#include "(.*)"$/\t\1/'
}

# Prints a compilation database for Clang, with an entry for each unit and each file in
# it. Deprecation warnings are off, because GCC 12's standard library triggers them
# itself. The analyzer's node limit is lowered, because by default it spends minutes
# inside GoogleTest's macros.
translate_commands() {
  local toolkit
  toolkit=$(sed -n 's/^CUDAToolkit_BIN_DIR:PATH=//p' build/dev/CMakeCache.txt)/..
  jq --arg toolkit "$toolkit" --rawfile members build/lint/members '
    def includes: [scan("-I\\S+|-D\\S+|-isystem[ =]\\S+") | sub("^-isystem="; "-isystem ")];
    def with_members: .file as $unit | ., . + (
      ($members | split("\n")[] | split("\t") | select(.[0] == $unit)[1]) as $file
      | {file: $file, command: (.command | split($unit) | join($file))});
    map(with_members) | unique_by(.file) | map(
      if .file | endswith(".cu") then
        .command = "clang++ -x cuda --cuda-host-only --cuda-path=\($toolkit) -std=c++17"
          + " -Wno-unknown-cuda-version \(.command | includes | join(" ")) -c \(.file)"
      else
        .command |= gsub(" -(mtls-dialect=gnu2|Wno-(maybe-uninitialized|restrict|subobject-linkage)|Werror)"; "")
      end
      | .command += " -Wno-deprecated-declarations"
      | .command += " -Xclang -analyzer-config -Xclang max-nodes=10000")' $build_commands
}

# tidy FILE_OR_UNIT MEMBER: checks a file or a unit, unless it has passed before. MEMBER
# is the file itself or a file of the unit, and selects the folder's .clang-tidy.
tidy() {
  local options=() config=${2%/*}/.clang-tidy
  if [[ $1 != "$2" ]]; then
    options=(--checks=-bugprone-suspicious-include)
    if [[ -e $config ]]; then options+=(--config-file="$config"); fi
  fi
  local passed
  passed=$CLEAN_UNITS/$(fingerprint "$1" "$config")
  [[ -e $passed ]] && return
  clang-tidy-22 --quiet -p build/lint "${options[@]}" "$1" && touch "$passed"
}

# fingerprint FILE_OR_UNIT CONFIG: prints a hash of all inputs of clang-tidy's findings.
fingerprint() {
  local command
  command=$(jq -r --arg file "$(realpath "$1")" 'map(select(.file == $file))[0].command // ""' \
    build/lint/compile_commands.json | sed -E 's/^\S+//; s/ -o \S+//; s/ -c / /')
  {
    clang-tidy-22 --version
    cat .clang-tidy scripts/tidy.sh "$2" 2>/dev/null
    echo "$command"
    # -frewrite-includes inlines the headers, and keeps their comments and macros. If it
    # fails, the current time makes the hash unique, so the file is always checked.
    if [[ -z $command ]] || ! (cd build/dev && eval "clang-22 -w -E -frewrite-includes $command"); then
      date +%s%N
    fi
  } | sed "s|$PWD||g" | sha256sum | cut -c1-40
}
export -f tidy fingerprint
# A unit that has passed is not linted again until its fingerprint changes.
export CLEAN_UNITS=${XDG_CACHE_HOME:-$HOME/.cache}/gpuprof/clang-tidy
mkdir -p "$CLEAN_UNITS"

mkdir -p build/lint
list_members >build/lint/members
translate_commands >build/lint/compile_commands.json

# unit_of maps a file to its unity unit. work maps each unit or file to check to
# one of its files, which becomes the argument MEMBER of tidy().
declare -A unit_of=() work=()
if [[ $1 == --together ]]; then
  while IFS=$'\t' read -r unit file; do
    : "${unit_of[${file#"$PWD"/}]:=$unit}"
  done <build/lint/members
fi
for file in "${@:2}"; do
  # CUDA and GPU test files can be checked only if the build compiles them. For any other
  # file without an entry, clang-tidy infers the flags from a neighbouring file.
  if [[ $file != *.cu && $file != tests/gpu/* && $file != tests/sim/runtime_api.cc &&
    $file != bench/nvtx_bench.cc ]] ||
    grep -qF "/$file\"" build/lint/compile_commands.json; then
    work[${unit_of[$file]:-$file}]=$file
  else
    echo "Not linted, because the build found no nvcc or no MPI: $file"
  fi
done
for unit in "${!work[@]}"; do printf '%s\0' "$unit" "${work[$unit]}"; done |
  xargs -0 -r -n 2 -P "$(nproc)" bash -c 'tidy "$@"' tidy 2>&1 |
  sed -u '/^[0-9]* warnings\? generated/d'
