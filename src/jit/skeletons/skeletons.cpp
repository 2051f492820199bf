// Picks the skeleton that a schedule names.
#include "jit/skeletons/skeletons.hpp"

#include "jit/skeletons/frame.hpp"

namespace accy::jit {

kir::Kernel build_kernel(const Blueprint& blueprint) {
  kir::Kernel kernel{.name = blueprint.stage.phase_count() == 0 ? "accy_map" : "accy_reduce"};
  Frame frame(blueprint, kernel);
  switch (blueprint.schedule.skeleton) {
    case Skeleton::cpu_rows: build_cpu_rows(frame); break;
    case Skeleton::cpu_across: build_cpu_across(frame); break;
    case Skeleton::gpu_map: build_gpu_map(frame); break;
    case Skeleton::gpu_tiles: build_gpu_tiles(frame); break;
    case Skeleton::gpu_rows: build_gpu_rows(frame); break;
  }
  return kernel;
}

}  // namespace accy::jit
