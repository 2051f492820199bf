// Takes the pipeline where the device has one and the operands suit it or are worth packing, and otherwise fragments.
#include "jit/schedule/tensor_attention.hpp"

#include <algorithm>
#include <array>

#include "jit/schedule/attention.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/schedule/gpu_products.hpp"
#include "jit/schedule/mapped_loads.hpp"

namespace accy::jit {
namespace {

constexpr int most_features = 256;
constexpr std::int64_t fewest_queries = 9;
/// With this many queries and keys, a copy of each costs little beside their products.
constexpr std::int64_t least_packed_length = 512;
constexpr std::int64_t fewest_keys_in_split = 256;

class Scheduler {
 public:
  Scheduler(Launch launch, const ScheduleContext& context)
      : launch_(std::move(launch)), context_(context), profile_(context.profile) {}

  [[nodiscard]] bool applies() const {
    const AttentionParts all = parts();
    const auto for_each_sum = [&](const Store& store) {
      return has_axis(stage()[store.position].axes, row_axis) && has_axis(stage()[store.position].axes, column_axis);
    };
    const auto fits = [&](std::size_t axis) { return extent(axis) >= 8 && extent(axis) <= most_features; };
    return context_.fit == Fit::this_layout && profile_.supports(Feature::tensor_cores) &&
           stage()[launch_.schedule.product.value().sum].payload == on_tensor_cores &&
           is_half(stage()[all.key].dtype) && is_half(stage()[all.value].dtype) && fits(feature_axis) &&
           fits(column_axis) && extent(batch_axis) > 0 && extent(row_axis) >= fewest_queries &&
           extent(depth_axis) > 0 && std::ranges::all_of(stage().stores, for_each_sum);
  }

  std::vector<Launch> run(Temporaries& temporaries) {
    Sequence packing(context_, temporaries);
    const bool pipelined = profile_.supports(Feature::matrix_pipeline) && make_mappable(packing);
    const std::array<Reading, 3> found = readings();
    for (std::size_t k = 0; k < found.size(); ++k)
      factor(k).along_depth = found[k].along != (k == 2 ? column_axis : feature_axis);
    launch_.schedule.subgroup = profile_.subgroup_size;
    product().features = static_cast<int>(round_up(extent(feature_axis), 16));
    product().patch = extent(column_axis) > 16 ? 32 : 16;
    product().tile.columns = static_cast<int>(round_up(extent(column_axis), product().patch));
    pipelined ? tile_pipelined() : tile_fragments();
    set_rows_per_group(launch_, {product().tile.rows});
    set_piece_length(launch_, {product().tile.columns});

    const std::int64_t room =
        std::int64_t{profile_.compute_units} * launch_.schedule.resident_groups / launch_.groups();
    const std::int64_t splits =
        context_.tuning.waves > 0 ? context_.tuning.waves : std::min(room, extent(depth_axis) / fewest_keys_in_split);
    std::vector<Launch> launches = packing.take();
    for (Launch& launch : finish_attention(std::move(launch_), splits, context_, temporaries)) {
      if (launch.schedule.product) launch.schedule.lanes = epilogue_lanes(launch.stage);
      launches.push_back(std::move(launch));
    }
    return launches;
  }

 private:
  [[nodiscard]] const Stage& stage() const { return launch_.stage; }
  Product& product() { return launch_.schedule.product.value(); }
  [[nodiscard]] AttentionParts parts() const { return AttentionParts(stage()[launch_.schedule.product.value().sum]); }
  [[nodiscard]] std::int64_t extent(std::size_t axis) const { return stage().axes[axis].extent.value; }
  Factor& factor(std::size_t k) { return k == 0 ? product().queries : k == 1 ? product().keys : product().right; }

  /// Of the query, the key and the value.
  [[nodiscard]] std::array<Reading, 3> readings() const {
    const auto reading = [&](TermId term, std::size_t features, std::size_t steps) {
      const bool along_steps = is_mappable(stage(), {term, steps, features}) ||
                               lanes_along(stage(), term, steps) > lanes_along(stage(), term, features);
      return along_steps ? Reading{term, steps, features} : Reading{term, features, steps};
    };
    const AttentionParts all = parts();
    return {reading(all.query, feature_axis, row_axis), reading(all.key, feature_axis, depth_axis),
            reading(all.value, column_axis, depth_axis)};
  }

  bool make_mappable(Sequence& sequence) {
    std::vector<Reading> others;
    std::ranges::remove_copy_if(readings(), std::back_inserter(others),
                                [&](const Reading& r) { return is_mappable(stage(), r); });
    if (others.empty()) return true;
    const auto can_be_packed = [&](const Reading& reading) { return is_packable(stage(), reading, profile_); };
    if (std::min(extent(row_axis), extent(depth_axis)) < least_packed_length ||
        !std::ranges::all_of(others, can_be_packed))
      return false;
    launch_ = flatten_attention(with_packed(stage(), others, sequence), context_.fit);
    return std::ranges::all_of(readings(), [&](const Reading& reading) { return is_mappable(stage(), reading); });
  }

  /// Whether tiles of so many queries would leave much of the device, or of each tile, unused.
  [[nodiscard]] bool are_too_large(int rows) const {
    return extent(row_axis) <= rows / 2 ||
           extent(batch_axis) * divide_up(extent(row_axis), rows) <= profile_.compute_units / 2;
  }

  /// The larger of two tiles is the first choice of the tuning.
  [[nodiscard]] bool takes_large_tile(bool unless_tuned) const {
    return context_.tuning.tile > 0 ? context_.tuning.tile % 2 == 1 : unless_tuned;
  }

  void tile_pipelined() {
    Product& chosen = product();
    const int widest = std::max(chosen.features, chosen.tile.columns);
    // With few features three groups fit on a unit, and each works while the others start, end or take exponentials.
    const bool shares_unit = widest <= 64 && context_.tuning.tile == 0 &&
                             extent(batch_axis) * divide_up(extent(row_axis), squad_lines) > 2 * profile_.compute_units;
    const int squads = takes_large_tile(!shares_unit && !are_too_large(2 * squad_lines)) ? 2 : 1;
    launch_.schedule.skeleton = Skeleton::gpu_pipelined_attention;
    launch_.schedule.threads = (squads + 1) * squad_threads;
    chosen.tile.rows = squads * squad_lines;
    chosen.tile.depth = shares_unit || widest > 128 || extent(depth_axis) <= 64 ? 64 : 128;
    chosen.part = {squad_lines, chosen.tile.columns, chosen.tile.depth};
    chosen.buffers = shares_unit ? 3 : 2;
    launch_.schedule.resident_groups = shares_unit ? 3 : 1;
  }

  void tile_fragments() {
    constexpr int subgroups = 4;
    Product& chosen = product();
    Schedule& schedule = launch_.schedule;
    schedule.skeleton = Skeleton::gpu_fragment_attention;
    schedule.threads = subgroups * schedule.subgroup;
    const std::array<Reading, 3> found = readings();
    /// Gives the bytes of shared memory.
    const auto tile = [&](int bands, int keys) {
      chosen.part = {16 * bands, chosen.tile.columns, keys};
      chosen.tile = {subgroups * chosen.part.rows, chosen.tile.columns, keys};
      std::int64_t bytes = std::int64_t{4} * subgroups * 16 * patch_pitch(chosen.patch);
      for (std::size_t k = 0; k < found.size(); ++k) {
        const int own = power_above(k == 2 ? chosen.tile.columns : chosen.features, most_features);
        const int steps = k == 0 ? chosen.tile.rows : keys;
        choose_reading(factor(k), stage(), found[k], own * steps / schedule.threads,
                       profile_.supports(Feature::async_copy));
        bytes += std::int64_t{2} * PaddedTile(factor(k), own, steps, DType::f16).elements;
      }
      return bytes;
    };
    // Two bands leave no registers for operands on their way.
    std::int64_t bytes = tile(2, 64);
    const bool is_copied = chosen.keys.copied && chosen.right.copied;
    const bool has_room = is_copied && chosen.tile.columns <= 128 && bytes <= profile_.limits.shared_bytes;
    if (!has_room || !takes_large_tile(!are_too_large(chosen.tile.rows))) bytes = tile(1, is_copied ? 64 : 32);
    if (bytes > profile_.limits.shared_bytes) tile(1, 32);
    schedule.resident_groups = 2;
  }

  Launch launch_;
  const ScheduleContext& context_;
  const DeviceProfile& profile_;
};

}  // namespace

std::optional<std::vector<Launch>> schedule_tensor_attention(Launch launch, const ScheduleContext& context,
                                                             Temporaries& temporaries) {
  Scheduler scheduler(std::move(launch), context);
  if (!scheduler.applies()) return std::nullopt;
  return scheduler.run(temporaries);
}

}  // namespace accy::jit
