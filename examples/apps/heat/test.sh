#!/usr/bin/env bash
# Several ranks on this machine must give the bytes that one does, and share its code: test.sh MPIEXEC HEAT
set -euo pipefail

mpiexec=$1 heat=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export ACCY_CACHE_DIR=$work/cache
# For Open MPI: allow a container's root user and few cores, and pass messages through shared memory alone.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_mpi_yield_when_idle=1

run() { "$mpiexec" -n "$1" "$heat" rows="$2" columns=45 steps=50 out="$work/$1" | tee "$work/log"; }

run 2 60
grep -q 'rank 0 .* compiled [1-9]' "$work/log"
grep -q 'rank 1 .* compiled 0, loaded [1-9]' "$work/log"
run 1 60
cmp "$work/1" "$work/2"

# Uneven slabs, one between two others, and some with no interior.
run 3 7
run 1 7
cmp "$work/1" "$work/3"

# Only a GPU's queues run side by side.
if [[ ${ACCY_TEST_REQUIRE:-} == *vulkan* ]]; then
  export ACCY_DEVICE=vulkan
  run 2 60
  run 1 60
  cmp "$work/1" "$work/2"
fi
