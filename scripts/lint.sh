#!/usr/bin/env bash
# Runs the formatters and linters on the C, C++, JavaScript, Python and shell
# sources.
# lint.sh check [FILES]: fails on any finding. FILES limits clang-tidy, which is slow.
# lint.sh format: reformats the sources in place.
# Run it through ./dev, which installs the tools and builds first.
set -euo pipefail
cd "$(dirname "$0")/.."

# Lists the existing files, tracked or new, that match the given patterns.
sources() {
  git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
    if [[ -e $file ]]; then echo "$file"; fi
  done
}

mapfile -t compiled < <(sources '*.c' '*.cc' '*.cu')
grouping=--together
if (($# > 1)); then compiled=("${@:2}") grouping=--apart; fi
mapfile -t headers < <(sources '*.h' '*.hpp')
mapfile -t pages < <(sources '*.js')
mapfile -t scripts < <(sources '*.sh' dev .ci/run)
ruff=.deps/venv/bin/ruff

case ${1:-} in
  check)
    clang-format-14 --dry-run --Werror "${compiled[@]}" "${headers[@]}" "${pages[@]}"
    # Only Debian's own Node.js searches these folders by default.
    NODE_PATH=/usr/share/nodejs:/usr/share/node_modules:/usr/lib/nodejs eslint -f unix "${pages[@]}"
    $ruff format --check
    $ruff check
    .deps/venv/bin/mypy --python-executable .deps/python/bin/python
    shellcheck -x "${scripts[@]}"
    scripts/tidy.sh "$grouping" "${compiled[@]}"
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
