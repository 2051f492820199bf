// Chooses the skeleton and the tiles of an attention, and among how many groups its keys are split.
#include <algorithm>

#include "jit/schedule/attention.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/schedule/tensor_attention.hpp"
#include "jit/text.hpp"

namespace accy::jit {
namespace {

/// With up to this many queries the time goes into reading keys and values, so vectors run along their features.
constexpr std::int64_t most_decoded_rows = 4;

/// What code for any layout is tiled for.
constexpr std::int64_t usual_length = 1024;
constexpr std::int64_t usual_features = 63;

/// The sizes that choices may rest on.
struct Sizes {
  Sizes(const Launch& launch, Fit fit) : parts(launch.stage[launch.schedule.product.value().sum]) {
    const auto extent = [&](std::size_t axis, std::int64_t usual) {
      return fit == Fit::this_layout ? launch.stage.axes[axis].extent.value : usual;
    };
    batches = extent(batch_axis, 1);
    rows = extent(row_axis, usual_length);
    columns = extent(column_axis, usual_features);
    keys = extent(depth_axis, usual_length);
    features = extent(feature_axis, usual_features);
    working_bytes = size_of(launch.stage[parts.dot].dtype);
    operand_bytes = std::max(size_of(launch.stage[parts.key].dtype), size_of(launch.stage[parts.value].dtype));
  }

  [[nodiscard]] std::int64_t bytes_per_batch() const { return keys * (features + columns) * operand_bytes; }

  AttentionParts parts;
  std::int64_t batches = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t keys = 1;
  std::int64_t features = 1;
  int working_bytes = 4;
  int operand_bytes = 4;
};

int padded(std::int64_t extent, int step, int most) {
  return static_cast<int>(std::clamp<std::int64_t>(round_up(extent, step), step, most));
}

/// Gives each group one tile of rows and columns, and counts the groups.
std::int64_t cover(Launch& launch) {
  const ProductBlock& tile = launch.schedule.product.value().tile;
  set_rows_per_group(launch, {tile.rows});
  set_piece_length(launch, {tile.columns});
  if (launch.stage.axes[column_axis].extent.value == 0) launch.schedule.pieces.value = 0;
  return std::max<std::int64_t>(launch.groups(), 1);
}

// Each of these gives the number of splits that would keep the device busy.

std::int64_t tile_for_cores(Launch& launch, const Sizes& sizes, const ScheduleContext& context) {
  constexpr int widest_tile = 256;
  constexpr int broadcasts = 6;
  constexpr std::int64_t least_split_bytes = 256 << 10;
  Schedule& schedule = launch.schedule;
  Product& product = schedule.product.value();
  // The splits decide the order of the sums, which under `reproducible` must not follow the number of threads.
  const int cores = context.reproducible ? 16 : context.profile.compute_units;
  const int lanes = schedule.lanes = context.profile.vector_bytes / sizes.working_bytes;
  const int vectors = context.profile.vector_bytes >= 64 ? 4 : 2;
  schedule.ragged = sizes.features % lanes != 0 || sizes.columns % lanes != 0;
  product.features = padded(sizes.features, lanes, widest_tile);
  schedule.resident = context.fit == Fit::this_layout && sizes.features <= product.features;
  const int columns = padded(sizes.columns, lanes, widest_tile);
  if (sizes.rows <= most_decoded_rows) {
    schedule.skeleton = Skeleton::cpu_decode;
    product.tile = {1, columns, 128};
    schedule.prefetch =
        may_be_far(static_cast<double>(sizes.batches * sizes.bytes_per_batch()) / cores, context.profile);
    product.part = {1, lanes * power_dividing(columns / lanes, 8), lanes};
    // The last of several tiles may end within a part.
    schedule.ragged = schedule.ragged || sizes.columns % product.part.columns != 0;
  } else {
    schedule.skeleton = Skeleton::cpu_attention;
    product.part = {padded(sizes.rows, lanes, vectors * lanes), broadcasts, broadcasts};
    // The keys and values that a group has packed serve all of its parts.
    const std::int64_t parts = divide_up(sizes.rows, product.part.rows);
    const int parts_per_group =
        power_below(std::min(parts, sizes.batches * parts / (4 * std::int64_t{cores})), 16 / vectors);
    product.tile = {product.part.rows * tuned_or(context.tuning.unroll, 8, parts_per_group), columns, 16 * broadcasts};
  }
  const std::int64_t groups = cover(launch);
  return groups >= cores
             ? 1
             : std::min(divide_up(2 * std::int64_t{cores}, groups), sizes.bytes_per_batch() / least_split_bytes);
}

/// A team of threads takes each key, with the query in its registers.
bool tile_for_decoding(Launch& launch, const Sizes& sizes, const ScheduleContext& context) {
  constexpr int most_elements = 16;
  const DeviceProfile& profile = context.profile;
  if (sizes.rows > 2 * most_decoded_rows || sizes.features == 0 || !profile.supports(Feature::subgroup_shuffle))
    return false;
  const int lanes =
      power_dividing(sizes.features | sizes.columns, std::min(profile.vector_bytes / sizes.operand_bytes, 8));
  const std::int64_t widest = std::max(sizes.features, sizes.columns);
  const int team = power_above(divide_up(widest, lanes), profile.subgroup_size);
  if (widest > std::int64_t{team} * most_elements) return false;

  Schedule& schedule = launch.schedule;
  Product& product = schedule.product.value();
  schedule.skeleton = Skeleton::gpu_decode;
  schedule.lanes = lanes;
  schedule.team = schedule.subgroup = team;
  product.features = padded(sizes.features, team * lanes, team * most_elements);
  const int columns = padded(sizes.columns, team * lanes, team * most_elements);
  // At the end each thread puts its sums in shared memory, and each team its peak and total.
  const std::int64_t room = profile.limits.shared_bytes / sizes.working_bytes / (columns / team + 2);
  const int most_threads = power_below(std::min(room, profile.limits.threads_per_group), 512);
  schedule.threads =
      std::max(profile.subgroup_size, tuned_or(context.tuning.threads, most_threads, std::min(most_threads, 256)));
  schedule.ragged = product.features != sizes.features || columns != sizes.columns;
  const bool is_wide = std::max(product.features, columns) * sizes.operand_bytes > 16 * team;
  // One query leaves registers for more keys on their way. That helps where long caches are too few to fill the device.
  const std::int64_t steps = sizes.batches * sizes.keys * team / (8 * schedule.threads);
  const bool is_long = sizes.rows == 1 && sizes.batches < profile.compute_units && steps >= 2 * profile.compute_units;
  schedule.unroll = tuned_or(context.tuning.unroll, 8, is_wide ? 2 : is_long ? 8 : 4);
  product.part = {power_above(sizes.rows, most_decoded_rows), columns, schedule.unroll};
  product.tile = {product.part.rows, columns, schedule.threads / team * schedule.unroll};
  return true;
}

/// A grid of threads takes a block of scores, and then of results, through shared memory.
void tile_for_groups(Launch& launch, const Sizes& sizes, const ScheduleContext& context) {
  Schedule& schedule = launch.schedule;
  Product& product = schedule.product.value();
  schedule.skeleton = Skeleton::gpu_attention;
  schedule.threads = 128;
  schedule.team = 16;
  schedule.lanes = power_dividing(sizes.features | sizes.columns, 4);
  const int slots = schedule.threads / schedule.team;
  const std::int64_t room = context.profile.limits.shared_bytes / sizes.working_bytes;
  // A thread takes its columns in runs of four, and a last one of one or two.
  int columns = padded(sizes.columns, schedule.team, (room >= 4096 ? 8 : 4) * schedule.team);
  if (columns / schedule.team % 4 == 3) columns += schedule.team;
  if (context.profile.supports(Feature::subgroup_shuffle)) schedule.subgroup = context.profile.subgroup_size;
  const int most_rows = room >= 8192 && sizes.working_bytes == 4 ? 8 : room >= 6144 ? 4 : 2;
  constexpr int most_keys = 4;  // For each thread of a team.
  const auto tile_for = [&](std::int64_t splits, int keys) {
    // A driver that runs on the CPU takes seconds to compile the longer code of a taller part.
    const std::int64_t rows_to_fill =
        context.profile.emulated ? 1
                                 : sizes.batches * sizes.rows * splits / (2 * slots * context.profile.compute_units);
    const int rows =
        std::min(power_above(divide_up(sizes.rows, slots), most_rows), std::max(power_below(rows_to_fill, 8), 2));
    product.part = {tuned_or(context.tuning.unroll, most_rows, rows), columns / schedule.team, keys};
    product.tile = {slots * product.part.rows, columns, product.part.depth * schedule.team};
  };

  // Queries are resident if that leaves room for enough groups to hide each other's loads, with shorter blocks of keys
  // if need be. Tall parts and splits then fill a device better than low parts do.
  constexpr int resident_groups = 3;
  const std::int64_t own_room =
      std::min(room, unit_shared_bytes(context.profile) / sizes.working_bytes / resident_groups);
  // A driver that runs on the CPU compiles longer turns slowly.
  schedule.unroll = context.profile.emulated ? 1 : 4;
  schedule.resident = true;
  product.features = padded(sizes.features, 2 * attention_run, 256);
  const bool may_reside = context.fit == Fit::this_layout && sizes.features > 0 && sizes.features <= product.features;
  for (int keys = most_keys; may_reside && keys >= most_keys / 2; --keys) {
    tile_for(std::clamp<std::int64_t>(sizes.keys / 256, 1, 4), keys);
    const int mailbox = schedule.subgroup >= schedule.team ? 0 : schedule.team;
    if (operand_elements(schedule) + product.tile.rows * (product.tile.depth + attention_run + mailbox) <= own_room) {
      schedule.resident_groups = resident_groups;
      return;
    }
  }
  tile_for(1, most_keys);
  schedule.resident = false;
  const bool pads_more = round_up(sizes.features, 32) > round_up(sizes.features, 16) && sizes.features < 96;
  product.features = room >= 12288 && !pads_more ? 32 : room >= 4096 ? 16 : 8;
}

/// The fewest splits with which no thread makes more turns of loops than the device allows.
std::int64_t splits_within_loop_limit(const Launch& launch, const ScheduleContext& context) {
  const std::int64_t limit = context.profile.limits.loop_iterations / 2;
  if (limit == 0) return 1;
  const Product& product = launch.schedule.product.value();
  const std::int64_t features = launch.stage.axes[feature_axis].extent.value;
  const std::int64_t runs = divide_up(features, product.features) + divide_up(product.tile.depth, product.features);
  const std::int64_t turns =
      launch.schedule.skeleton == Skeleton::gpu_decode ? 2 : runs * (product.features / 4 + 2) + 3;
  if (turns > limit) {
    fail(ErrorCode::limit_exceeded, "attention in \"", context.kernel_name, "\": ", features,
         " features need longer loops than ", context.profile.identity, " runs");
  }
  const std::int64_t splits = divide_up(launch.stage.axes[depth_axis].extent.value, limit / turns * product.tile.depth);
  return context.fit == Fit::any_layout ? std::max<std::int64_t>(splits, 2) : splits;
}

std::int64_t tile_for_device(Launch& launch, const Sizes& sizes, const ScheduleContext& context) {
  // Up to this much a second launch would cost more than it saves.
  constexpr std::int64_t most_unsplit_bytes = 192 << 10;
  constexpr std::int64_t least_split_bytes = 32 << 10;
  const bool decodes = tile_for_decoding(launch, sizes, context);
  if (!decodes) tile_for_groups(launch, sizes, context);
  // Half of the groups of a causal attention have little to do.
  const int to_fill_unit = launch.schedule.resident_groups * (sizes.parts.last_key == no_term ? 1 : 2);
  const int waves = context.tuning.waves_or(decodes ? 4 : std::max(to_fill_unit, 2));
  const std::int64_t wanted = std::int64_t{waves} * context.profile.compute_units / cover(launch);
  const std::int64_t bytes = sizes.bytes_per_batch();
  // The results of the splits of many queries stay below half of the scores, which streaming is meant to save.
  const std::int64_t most = decodes ? wanted : sizes.keys / 2 / (sizes.columns + 2);
  return bytes <= most_unsplit_bytes ? 1 : std::min({wanted, most, divide_up(bytes, least_split_bytes)});
}

}  // namespace

int operand_elements(const Schedule& schedule) {
  const Product& product = schedule.product.value();
  const int queries = product.tile.rows * (product.features + attention_run);
  const int keys = product.tile.depth * (product.features + attention_run);
  const int value_pitch = product.tile.columns + attention_run;
  return schedule.resident ? queries + std::max(keys, product.tile.depth * value_pitch)
                           : std::max(queries + keys, product.features * value_pitch);
}

std::vector<Launch> schedule_attention(const Stage& stage, const ScheduleContext& context, Temporaries& temporaries) {
  Launch launch = flatten_attention(stage, context.fit);
  if (auto launches = schedule_tensor_attention(launch, context, temporaries)) return std::move(*launches);
  const Sizes sizes(launch, context.fit);
  const std::int64_t wanted = context.profile.supports(Feature::workgroups) ? tile_for_device(launch, sizes, context)
                                                                            : tile_for_cores(launch, sizes, context);
  const std::int64_t splits =
      std::max(context.fit == Fit::this_layout ? wanted : 1, splits_within_loop_limit(launch, context));
  return finish_attention(std::move(launch), splits, context, temporaries);
}

}  // namespace accy::jit
