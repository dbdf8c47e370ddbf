#!/usr/bin/env bash
# The body of `make lint`. Every check runs, even after one has failed.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
bin=${VENV:-.venv}/bin

formatting() {
  find include src tests examples bench -regex '.*\.\(c\|cl\|cpp\|h\)' -print0 |
    xargs -0 clang-format-14 --dry-run --Werror
}

analysis() {
  cmake -S . -B build-lint -G Ninja --log-level=WARNING -DLEVADA_TESTS=ON -DLEVADA_BENCH=ON >/dev/null || return
  ninja -C build-lint --quiet schemas || return
  sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' build-lint/compile_commands.json | grep -vF "$PWD/build-lint/" | sort -u |
    xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy-14 -p build-lint --quiet 2>&1 | sed '/^[0-9]* warnings\? generated/d'
}

failed=()
check() {
  echo "== $1"
  "${@:2}" || failed+=("$1")
}
check clang-format formatting
check layers "$bin/python" scripts/check_layers.py
check "ruff check" "$bin/ruff" check
check "ruff format" "$bin/ruff" format --diff
check mypy "$bin/mypy"
check clang-tidy analysis

if ((${#failed[@]} > 0)); then
  printf 'Failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
