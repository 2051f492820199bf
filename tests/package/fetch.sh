#!/usr/bin/env bash
# Builds and runs a project that fetches this repository's last commit, and so the whole library, with one compiler:
# fetch.sh COMPILER WORK_DIR [CMAKE ARGUMENTS].
set -euo pipefail

compiler=$1 work=$2
here=$(cd "$(dirname "$0")" && pwd)
cmake -S "$here/consumer" -B "$work" -G Ninja -DCMAKE_CXX_COMPILER="$compiler" -DACCY_WARNINGS_AS_ERRORS=ON \
  -DPROGRAMS=indexing -DREPOSITORY="file://$(git -C "$here" rev-parse --show-toplevel)" \
  -DREVISION="$(git -C "$here" rev-parse HEAD)" "${@:3}"
cmake --build "$work"
ACCY_CACHE_DIR=off "$work/indexing"
