// Picks the skeleton that a schedule names.
#include "jit/skeletons/skeletons.hpp"

#include "jit/skeletons/frame.hpp"
#include "jit/text.hpp"

namespace accy::jit {
namespace {

const char* name_of(const Stage& stage) {
  if (stage.has(TermKind::attention)) return "accy_attention";
  if (stage.has(TermKind::scan)) return "accy_scan";
  if (std::ranges::any_of(stage.stores, &Store::interior)) return "accy_stencil";
  if (stage.has(TermKind::sort)) return "accy_sort";
  if (stage.accumulates()) return "accy_scatter";
  if (stage.axes.size() > depth_axis) return "accy_product";
  return stage.phase_count() == 0 ? "accy_map" : "accy_reduce";
}

}  // namespace

kir::Kernel build_kernel(const Blueprint& blueprint) {
  kir::Kernel kernel{.name = name_of(blueprint.stage)};
  Frame frame(blueprint, kernel);
  switch (blueprint.schedule.skeleton) {
    case Skeleton::cpu_rows: build_cpu_rows(frame); break;
    case Skeleton::cpu_across: frame.schedule.resident ? build_short_rows(frame) : build_cpu_across(frame); break;
    case Skeleton::gpu_map: build_gpu_map(frame); break;
    case Skeleton::gpu_tiles: build_gpu_tiles(frame); break;
    case Skeleton::gpu_rows: build_gpu_rows(frame); break;
    case Skeleton::gpu_relay: build_gpu_relay(frame); break;
    case Skeleton::gpu_tiled_product: build_gpu_tiled_product(frame); break;
    case Skeleton::gpu_fragment_product: build_gpu_fragment_product(frame); break;
    case Skeleton::gpu_pipelined_product: build_gpu_pipelined_product(frame); break;
    case Skeleton::gpu_fragment_attention: build_gpu_fragment_attention(frame); break;
    case Skeleton::gpu_pipelined_attention: build_gpu_pipelined_attention(frame); break;
    case Skeleton::cpu_attention: build_cpu_attention(frame); break;
    case Skeleton::cpu_decode: build_cpu_decode(frame); break;
    case Skeleton::gpu_attention: build_gpu_attention(frame); break;
    case Skeleton::gpu_decode: build_gpu_decode(frame); break;
    case Skeleton::cpu_scan: build_cpu_scan(frame); break;
    case Skeleton::gpu_scan: build_gpu_scan(frame); break;
    case Skeleton::cpu_stencil: build_cpu_stencil(frame); break;
    case Skeleton::gpu_stencil: build_gpu_stencil(frame); break;
    case Skeleton::cpu_scatter: build_cpu_scatter(frame); break;
    case Skeleton::gpu_scatter: build_gpu_scatter(frame); break;
    case Skeleton::cpu_network: build_cpu_network(frame); break;
    case Skeleton::gpu_network: build_gpu_network(frame); break;
    case Skeleton::cpu_radix: build_cpu_radix(frame); break;
    case Skeleton::gpu_radix: build_gpu_radix(frame); break;
    case Skeleton::cpu_product: build_cpu_product(frame); break;
    case Skeleton::library_product: fail(ErrorCode::internal, "a call of a library has no kernel");
  }
  if (frame.faults) frame.faults->finish();
  return kernel;
}

}  // namespace accy::jit
