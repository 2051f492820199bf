// Sends a stage to the scheduler of its family, and says what each skeleton is.
#include "jit/schedule/schedule.hpp"

#include <algorithm>

#include "jit/schedule/accesses.hpp"
#include "jit/schedule/attention.hpp"
#include "jit/schedule/cpu_products.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/schedule/gpu_products.hpp"
#include "jit/schedule/library_products.hpp"
#include "jit/schedule/relay.hpp"
#include "jit/schedule/scans.hpp"
#include "jit/schedule/scatters.hpp"
#include "jit/schedule/sorts.hpp"
#include "jit/schedule/split.hpp"
#include "jit/schedule/stencils.hpp"
#include "jit/schedule/thin_products.hpp"
#include "jit/schedule/turned_results.hpp"
#include "jit/text.hpp"

namespace accy::jit {
namespace {

struct SkeletonFacts {
  std::string_view name;
  bool on_cores = false;
};

SkeletonFacts facts_of(Skeleton skeleton) {
  switch (skeleton) {
    case Skeleton::cpu_rows: return {"rows on cores", true};
    case Skeleton::cpu_across: return {"across rows on cores", true};
    case Skeleton::gpu_map: return {"map"};
    case Skeleton::gpu_tiles: return {"tiled map"};
    case Skeleton::gpu_rows: return {"row pipeline"};
    case Skeleton::gpu_relay: return {"relay of rows"};
    case Skeleton::gpu_tiled_product: return {"tiled product"};
    case Skeleton::gpu_fragment_product: return {"product by fragments"};
    case Skeleton::gpu_pipelined_product: return {"pipelined product"};
    case Skeleton::gpu_fragment_attention: return {"attention by fragments"};
    case Skeleton::gpu_pipelined_attention: return {"pipelined attention"};
    case Skeleton::cpu_attention: return {"attention on cores", true};
    case Skeleton::cpu_decode: return {"attention for few queries on cores", true};
    case Skeleton::gpu_attention: return {"attention"};
    case Skeleton::gpu_decode: return {"attention for few queries"};
    case Skeleton::cpu_scan: return {"scan on cores", true};
    case Skeleton::gpu_scan: return {"scan"};
    case Skeleton::cpu_stencil: return {"stencil on cores", true};
    case Skeleton::gpu_stencil: return {"stencil"};
    case Skeleton::cpu_scatter: return {"scatter on cores", true};
    case Skeleton::gpu_scatter: return {"scatter"};
    case Skeleton::cpu_network: return {"sorting network on cores", true};
    case Skeleton::gpu_network: return {"sorting network"};
    case Skeleton::cpu_radix: return {"radix pass on cores", true};
    case Skeleton::gpu_radix: return {"radix pass"};
    case Skeleton::cpu_product: return {"product on cores", true};
    case Skeleton::library_product: return {"product"};
  }
  return {};
}

std::string describe(const Scatter& scatter) {
  constexpr std::string_view routes[] = {"direct", "owned parts", "private bins", "private bins to slices"};
  constexpr std::string_view additions[] = {"", " atomic", " atomic", " compare-exchange", " atomic by words"};
  return text(" ", routes[static_cast<int>(scatter.route)], additions[static_cast<int>(scatter.to_target)],
              scatter.copies > 1 ? text(" copies=", scatter.copies) : "", scatter.counts ? " counting" : "",
              scatter.runs ? " runs" : "");
}

std::string describe(const Product& product) {
  const auto block = [](const ProductBlock& b) { return text(b.rows, "x", b.columns, "x", b.depth); };
  return text(" tile=", block(product.tile), " part=", block(product.part), product.dots ? " dots" : "",
              product.left.packed ? " packs left" : "", product.right.packed ? " packs right" : "",
              product.fetches_below ? " fetches results" : "",
              product.period != Size{0} ? text(" period=", product.period.value) : "",
              product.buffers > 1 ? text(" buffers=", product.buffers) : "",
              product.splits.value > 1 ? text(" splits=", product.splits.value) : "");
}

/// Maps and reductions: one launch, or several when few long rows would leave the device idle.
std::vector<Launch> schedule_rows(const Stage& stage, const ScheduleContext& context, Temporaries& temporaries) {
  Launch whole = context.profile.supports(Feature::workgroups) ? schedule_for_groups(stage, context)
                                                               : schedule_for_cores(stage, context);
  if (auto relay = schedule_relay(whole, context, temporaries)) return std::move(*relay);
  if (auto turned = schedule_turned(stage, whole, context, temporaries)) return std::move(*turned);
  if (whole.stage.phase_count() > 0 && whole.schedule.pieces != Size{1}) {
    return schedule_split(whole, split_columns(whole, context.fit, temporaries), context, temporaries);
  }
  std::vector<Launch> launches;
  describe_accesses(launches.emplace_back(std::move(whole)), context);
  return launches;
}

}  // namespace

bool Schedule::runs_on_cores() const { return facts_of(skeleton).on_cores; }

std::int64_t Launch::groups() const {
  const bool empty =
      stage.axes[row_axis].extent.value == 0 || (stage.axes[column_axis].extent.value == 0 && stage.phase_count() == 0);
  if (schedule.product && schedule.product->groups != Size{0}) return schedule.product->groups.value;
  const std::int64_t splits = schedule.product ? schedule.product->splits.value : 1;
  const std::int64_t batches = divide_up(stage.axes[batch_axis].extent.value, schedule.planes);
  const std::int64_t shares = batches * schedule.row_blocks.value * schedule.pieces.value;
  return empty ? 0 : shares * splits + schedule.lag.value;
}

std::vector<Launch> schedule(const Stage& stage, const ScheduleContext& context, Temporaries& temporaries) {
  if (stage.has(TermKind::attention)) return schedule_attention(stage, context, temporaries);
  if (stage.has(TermKind::scan)) return schedule_scan(stage, context, temporaries);
  if (stage.has(TermKind::sort)) return schedule_sort(stage, context, temporaries);
  if (stage.accumulates()) return schedule_scatter(stage, context, temporaries);
  if (auto call = schedule_library_product(stage, context, temporaries)) return {std::move(*call)};
  if (auto product = schedule_product_for_cores(stage, context, temporaries)) return std::move(*product);
  if (auto stencil = schedule_stencil(stage, context)) return {std::move(*stencil)};
  if (auto product = schedule_gpu_product(stage, context, temporaries)) return std::move(*product);
  if (const auto thin = as_thin_product(stage, context)) return schedule_rows(thin->stage, thin->context, temporaries);
  return schedule_rows(stage, context, temporaries);
}

std::string to_string(const Schedule& schedule) {
  std::string out(facts_of(schedule.skeleton).name);
  if (schedule.library) return text(out, " by ", schedule.library->library->name);
  if (schedule.skeleton == Skeleton::gpu_scan) {
    const bool by_steps = schedule.pieces == Size{1} || schedule.across;
    out +=
        text(" ", schedule.threads, "x",
             by_steps ? std::int64_t{schedule.lanes} * schedule.unroll : schedule.piece_length.value / schedule.team);
  }
  out += text(": threads=", schedule.threads);
  if (schedule.skeleton == Skeleton::gpu_rows || schedule.skeleton == Skeleton::gpu_scan)
    out += text(" team=", schedule.team);
  out += text(" lanes=", schedule.lanes, " unroll=", schedule.unroll);
  if (schedule.interior) out += text(" rows=", schedule.interior->rows);
  if (schedule.planes > 1) out += text(" planes=", schedule.planes);
  if (!schedule.tiles.empty()) out += text(" staged=", schedule.tiles.size() - 1);
  if (schedule.skeleton == Skeleton::gpu_rows && schedule.depth != 0) out += text(" run=", schedule.depth);
  if (schedule.tile != 0) out += text(" tile=", schedule.tile);
  if (schedule.product) out += describe(*schedule.product);
  out += text(" row_blocks=", schedule.row_blocks.value, " pieces=", schedule.pieces.value);
  const std::pair<bool, std::string_view> flags[] = {{schedule.across, "across"},
                                                     {schedule.resident, "resident"},
                                                     {schedule.compensated, "compensated"},
                                                     {!schedule.narrow, "64-bit"},
                                                     {schedule.prefetch || !schedule.fetched.empty(), "prefetch"},
                                                     {!schedule.transposed.empty(), "transposing"},
                                                     {schedule.buffered, "buffered"},
                                                     {schedule.backwards, "backwards"}};
  for (const auto& [set, name] : flags) out += set ? text(" ", name) : "";
  if (schedule.skeleton == Skeleton::cpu_scatter || schedule.skeleton == Skeleton::gpu_scatter)
    out += describe(schedule.scatter);
  if (schedule.radix.digits != 0) out += text(" digits=", schedule.radix.digits);
  if (schedule.skeleton == Skeleton::gpu_relay) return text(out, " lag=", schedule.lag.value);
  if (schedule.ledger) out += schedule.ledger->patience == 0 ? " look-back" : " look-back with fallback";
  return out;
}

}  // namespace accy::jit
