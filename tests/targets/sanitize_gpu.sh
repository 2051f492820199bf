#!/usr/bin/env bash
# Runs the built tests on the first GPU: CUDA under each tool of compute-sanitizer, and Vulkan under its validation layer.
# Usage: sanitize_gpu.sh FOLDER [TOOL...], where FOLDER holds the *_test files.
# SUITES names some of those in place of all, and TESTS is a pattern for the names of their tests.
set -uo pipefail
cd "$1" || exit
shift
tools=("$@")
(($# > 0)) || tools=(vulkan memcheck racecheck synccheck initcheck)
read -ra suites <<<"${SUITES:-$(echo *_test)}"
export ACCY_CACHE_DIR=${ACCY_CACHE_DIR:-$PWD/cache}
status=0

for tool in "${tools[@]}"; do
  if [[ $tool == vulkan ]]; then
    device=vulkan
    command=(env ACCY_VULKAN_VALIDATION=1)
  else
    device=cuda
    # Tests provoke errors of the driver's API, and fork, on purpose.
    command=(compute-sanitizer --tool "$tool" --error-exitcode 1 --report-api-errors no --target-processes application-only)
    # Copies carry padding, and the bandwidth probe moves memory that nothing has written.
    [[ $tool != initcheck ]] || command+=(--check-api-memory-access no)
    [[ $tool != racecheck ]] || command=(env ACCY_TEST_RACECHECK=1 "${command[@]}")
  fi
  for suite in "${suites[@]}"; do
    filter="${TESTS:-*}/$device:${TESTS:-*}/${device}0"
    "./$suite" --gtest_list_tests --gtest_filter="$filter" 2>/dev/null | grep '^  ' >/dev/null || continue
    echo "== $tool $suite"
    # racecheck loses track of the launches that sixteen threads make at once.
    blocking=()
    [[ $tool != racecheck || $suite != stress_test ]] || blocking=(--force-blocking-launches)
    ACCY_TEST_REQUIRE=$device "${command[@]}" "${blocking[@]}" "./$suite" --gtest_filter="$filter" || status=1
  done
done
exit "$status"
