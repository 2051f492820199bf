// Lists each skeleton's alternatives.
#include "jit/trace/tuner.hpp"

#include "jit/text.hpp"

namespace accy::jit {

std::vector<Tuning> changes_to_try(const Blueprint& blueprint) {
  const Schedule& schedule = blueprint.schedule;
  std::vector<Tuning> changes;
  const auto vary = [&](int Tuning::* choice, int current, std::initializer_list<int> values) {
    for (const int value : values) {
      if (value > 0 && value != current) changes.emplace_back().*choice = value;
    }
  };
  if (blueprint.thread_code) {
    // The author has chosen all but how many threads share a vector on a CPU.
    if (schedule.lanes > 1) vary(&Tuning::lanes, schedule.lanes, {8, 32});
    return changes;
  }
  const auto vary_streaming = [&] { changes.insert(changes.end(), {{.streaming = true}, {.streaming = false}}); };
  // The rows of a tile, where 1 stores the producers instead.
  const auto vary_staging = [&] {
    if (!schedule.tiles.empty()) vary(&Tuning::tile, schedule.tile, {1, 16, 32, 128});
  };
  switch (schedule.skeleton) {
    case Skeleton::cpu_rows:
    case Skeleton::cpu_across:
      vary_streaming();
      vary(&Tuning::waves, 0, {1, 16});
      vary(&Tuning::unroll, schedule.unroll, {1, 2, 4});
      if (schedule.across || (!schedule.transposed.empty() && blueprint.stage.phase_count() == 0))
        vary(&Tuning::tile, 0, {schedule.tile / 2, schedule.tile * 2});
      vary(&Tuning::lanes, 0, {schedule.lanes / 2});
      break;
    case Skeleton::cpu_product: {
      const Product& product = schedule.product.value();
      vary(&Tuning::waves, 0, {2, 4});
      if (product.dots) {
        vary(&Tuning::unroll, product.part.columns, {2, 4, 8});
      } else {
        vary(&Tuning::tile, 0, {product.tile.depth / 2, product.tile.depth * 2});
      }
      if (product.left.packed && product.right.packed)
        vary(&Tuning::lanes, product.part.columns / schedule.lanes, {2, 3, 4});
      vary_streaming();
      break;
    }
    case Skeleton::library_product: break;
    case Skeleton::cpu_attention:
      // Its unroll is the parts of a group, and on a GPU the rows of a thread.
      vary(&Tuning::unroll, schedule.product->tile.rows / schedule.product->part.rows, {1, 2, 4, 8});
      break;
    case Skeleton::cpu_decode: break;
    case Skeleton::gpu_attention: vary(&Tuning::unroll, schedule.product->part.rows, {2, 4, 8}); break;
    case Skeleton::gpu_decode:
      vary(&Tuning::unroll, schedule.unroll, {2, 4, 8});
      vary(&Tuning::threads, schedule.threads, {128, 256, 512});
      vary(&Tuning::waves, 0, {2, 8});
      break;
    case Skeleton::cpu_scatter:
      vary(&Tuning::tile, schedule.scatter.copies, {1, 4});
      vary(&Tuning::lanes, schedule.lanes, {1, 8});
      vary(&Tuning::waves, 0, {1, 4});
      break;
    case Skeleton::gpu_scatter:
      vary(&Tuning::unroll, schedule.unroll, {2, 4, 8});
      vary(&Tuning::threads, schedule.threads, {256, 512, 1024});
      if (schedule.tile != 0) vary(&Tuning::tile, schedule.scatter.copies, {1, 8, 32});
      vary(&Tuning::waves, 0, {2, 8, 16});
      break;
    case Skeleton::cpu_network: vary(&Tuning::waves, 0, {1, 16}); break;
    case Skeleton::gpu_network: vary(&Tuning::threads, schedule.threads, {64, 128, 256}); break;
    case Skeleton::cpu_radix: vary(&Tuning::waves, 0, {1, 4}); break;
    case Skeleton::gpu_radix:
      vary(&Tuning::unroll, schedule.unroll, {8, 16, 24, 32});
      vary(&Tuning::waves, 0, {4, 12, 32});
      break;
    case Skeleton::gpu_map:
      vary(&Tuning::unroll, schedule.unroll, {1, 2, 4});
      vary(&Tuning::threads, schedule.threads, {128, 256, 512, 1024});
      vary(&Tuning::lanes, 0, {schedule.lanes / 2});
      vary_streaming();
      break;
    case Skeleton::gpu_tiles:
      vary(&Tuning::threads, schedule.threads, {128, 256, 512, 1024});
      vary(&Tuning::tile, schedule.tile, {32, 64});
      vary_streaming();
      break;
    case Skeleton::gpu_tiled_product:
    case Skeleton::gpu_fragment_product:
    case Skeleton::gpu_pipelined_product:
      for (int tile = 1; tile <= schedule.product.value().tile_choices; ++tile) changes.push_back({.tile = tile});
      vary(&Tuning::waves, static_cast<int>(schedule.product.value().splits.value), {1, 2, 4});
      vary(&Tuning::unroll, schedule.product.value().band, {4, 16});
      break;
    case Skeleton::gpu_fragment_attention:
    case Skeleton::gpu_pipelined_attention:
      vary(&Tuning::tile, 0, {1, 2});
      vary(&Tuning::waves, static_cast<int>(schedule.product.value().splits.value), {1, 2, 4});
      break;
    case Skeleton::gpu_rows:
      // For a resident row the unroll is each thread's share, and so sets the threads of the row schedule.
      vary(&Tuning::unroll, schedule.unroll, {1, 2, 4, 8, 16});
      vary(&Tuning::threads, schedule.threads, {128, 256, 512, 1024});
      if (schedule.across) vary(&Tuning::tile, 0, {16, 64, 256});
      if (schedule.pieces != Size{1}) vary(&Tuning::waves, 0, {8, 16, 64});
      vary_streaming();
      break;
    case Skeleton::gpu_relay:
      vary(&Tuning::unroll, schedule.unroll, {4, 8});
      vary(&Tuning::threads, schedule.threads, {128, 256, 512});
      vary(&Tuning::waves, 0, {32});
      break;
    case Skeleton::cpu_stencil:
      // A stencil's unroll is the rows of a step.
      vary(&Tuning::unroll, schedule.interior->rows, {1, 2, 4, 8});
      vary_staging();
      vary_streaming();
      vary(&Tuning::waves, 0, {1, 16});
      break;
    case Skeleton::gpu_stencil:
      vary(&Tuning::unroll, schedule.interior->rows, {2, 4, 8, 16});
      vary_staging();
      vary(&Tuning::threads, schedule.threads, {128, 256, 512});
      if (schedule.lanes > 1) vary(&Tuning::lanes, 0, {1});
      vary_streaming();
      break;
    case Skeleton::cpu_scan:
      vary_streaming();
      if (schedule.tile != 0) vary(&Tuning::tile, 0, {schedule.tile / 4, schedule.tile / 2, schedule.tile * 2});
      vary(&Tuning::unroll, schedule.unroll, {1, 2, 4});
      if (!schedule.ledger) vary(&Tuning::waves, 0, {1, 16});
      break;
    case Skeleton::gpu_scan:
      vary(&Tuning::threads, schedule.threads, {128, 256, 512, 1024});
      vary(&Tuning::unroll, 0, {schedule.unroll / 2, schedule.unroll * 2});
      if (schedule.across) vary(&Tuning::tile, 0, {8, 32, 128});
      if (schedule.pieces != Size{1} && !schedule.ledger) vary(&Tuning::waves, 0, {4, 64});
      vary_streaming();
      break;
  }
  return changes;
}

Tuning with_change(Tuning base, const Tuning& change) {
  for (const auto& [name, choice] : tuned_numbers) base.*choice = change.*choice != 0 ? change.*choice : base.*choice;
  if (change.streaming) base.streaming = change.streaming;
  base.vendor = base.vendor || change.vendor;
  return base;
}

std::string to_string(const Tuning& tuning) {
  std::string out;
  for (const auto& [name, choice] : tuned_numbers)
    out += tuning.*choice != 0 ? text(" ", name, "=", tuning.*choice) : "";
  if (tuning.streaming) out += *tuning.streaming ? " streaming" : " cached";
  if (tuning.vendor) out += " with a vendor's library";
  return out.empty() ? "the default schedule" : out.substr(1);
}

}  // namespace accy::jit
