// Picks a skeleton by the types and the device, and then the tile and the splits that are estimated to finish first.
#include "jit/schedule/gpu_products.hpp"

#include <algorithm>
#include <limits>

#include "jit/schedule/devices.hpp"
#include "jit/schedule/guarded_loads.hpp"
#include "jit/schedule/mapped_loads.hpp"
#include "jit/schedule/products.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {
namespace {

/// The estimates are in nanoseconds. They use nothing that is measured, so a schedule follows from the shapes alone.
constexpr double launch_time = 3000;
constexpr double memory_latency = 700;
constexpr double staged_latency = 1000;  ///< Of a tile that passes through registers on its way to shared memory.
constexpr double unit_bytes_per_nanosecond = 24;
constexpr double scalar_rate = 200;  ///< Multiply-adds of one compute unit.
constexpr double fragment_rate = 1300;
constexpr double pipeline_rate = 3100;
constexpr double read_time = 0.1;  ///< Of one thread's load, where the tensor cores wait for it.
/// To start a thread of a tiled product, and to pass one sum through its epilogue.
constexpr double thread_time = 1.8;
constexpr double sum_time = 0.1;
/// To address one element of a window, in multiply-adds.
constexpr double window_work = 12;
/// Of one line of a tile in the pipeline. One that straddles two cache lines takes twice as long.
constexpr double line_time = 1.25;

/// A packed copy pays if each element is then used this often, in a product of this many multiply-adds.
constexpr std::int64_t least_reuse = 128;
constexpr double least_packed_work = 1 << 28;

struct Choice {
  ProductBlock tile;
  ProductBlock part;
  int resident_groups = 1;
  double efficiency = 1;  ///< Of the main loop, beside the other choices.
  int buffers = 2;        ///< Of a tiled product. A long step is hardly slowed by the second barrier that one needs.
};

constexpr Choice tiled_choices[] = {{{128, 256, 16}, {8, 16, 16}, 1, 1.0}, {{128, 128, 16}, {8, 16, 16}, 2, 0.96},
                                    {{64, 128, 32}, {8, 16, 8}, 1, 0.89},  {{64, 128, 16}, {8, 8, 8}, 1, 0.84},
                                    {{64, 64, 32}, {8, 8, 16}, 2, 0.8},    {{64, 64, 16}, {4, 4, 16}, 2, 0.65},
                                    {{32, 32, 32}, {4, 4, 8}, 4, 0.5},     {{96, 128, 16}, {12, 8, 16}, 2, 0.88},
                                    {{64, 128, 16}, {8, 8, 16}, 3, 0.89}};
/// For a side or a depth that would leave much of those empty. Memory sets their pace, so several groups run together.
constexpr Choice thin_choices[] = {{{8, 128, 32}, {8, 4, 4}, 3, 0.4},       {{128, 8, 32}, {4, 8, 4}, 3, 0.4},
                                   {{16, 128, 32}, {8, 4, 8}, 3, 0.5},      {{128, 16, 32}, {4, 8, 8}, 3, 0.5},
                                   {{32, 128, 32}, {8, 8, 8}, 2, 0.72},     {{128, 32, 32}, {8, 8, 8}, 2, 0.72},
                                   {{16, 256, 16}, {4, 4, 16}, 3, 0.55},    {{256, 16, 16}, {4, 4, 16}, 3, 0.55},
                                   {{16, 16, 128}, {4, 4, 8}, 3, 0.3},      {{64, 128, 8}, {8, 4, 8}, 3, 0.7},
                                   {{16, 32, 64}, {4, 4, 8}, 3, 0.38},      {{32, 16, 64}, {4, 4, 8}, 3, 0.38},
                                   {{8, 128, 64}, {8, 4, 8}, 2, 0.45},      {{128, 8, 64}, {4, 8, 8}, 2, 0.45},
                                   {{16, 32, 128}, {4, 4, 16}, 2, 0.42, 1}, {{32, 16, 128}, {4, 4, 16}, 2, 0.42, 1},
                                   {{32, 32, 64}, {4, 4, 16}, 3, 0.53}};
/// For sums of eight bytes, and for an emulator, whose compiler is slow.
constexpr Choice small_tiled_choices[] = {{{64, 64, 8}, {4, 4, 8}, 2, 1.0}, {{32, 32, 16}, {4, 4, 8}, 4, 0.7}};
/// In fragments.
constexpr Choice fragment_choices[] = {{{8, 8, 2}, {4, 4, 2}, 2, 1.0},  {{8, 16, 2}, {4, 4, 2}, 1, 0.98},
                                       {{8, 8, 4}, {4, 4, 4}, 2, 0.97}, {{8, 8, 2}, {4, 2, 2}, 2, 0.9},
                                       {{4, 8, 2}, {2, 4, 2}, 3, 0.75}, {{4, 4, 4}, {2, 2, 4}, 3, 0.55},
                                       {{2, 4, 4}, {1, 2, 4}, 4, 0.35}};
/// Lines of the narrow factor and of the wide one.
constexpr Choice pipeline_choices[] = {{{128, 256}, {}, 1, 1.0}, {{128, 192}, {}, 1, 0.98}, {{128, 128}, {}, 1, 0.93},
                                       {{128, 64}, {}, 1, 0.6},  {{64, 128}, {}, 1, 0.75},  {{64, 64}, {}, 1, 0.55}};

struct Candidate {
  Schedule schedule;
  double rate = 0;
  int together = 1;  ///< The groups that take a share.
};

Reading reading_of(const Factor& factor, std::size_t own_axis) {
  return factor.along_depth ? Reading{factor.term, depth_axis, own_axis} : Reading{factor.term, own_axis, depth_axis};
}

class Scheduler {
 public:
  Scheduler(Launch launch, const ScheduleContext& context)
      : launch_(std::move(launch)), context_(context), profile_(context.profile) {}

  std::vector<Launch> run(Temporaries& temporaries) {
    Sequence packing(context_, temporaries);
    const bool by_fragments = takes_fragments() && !is_slight();
    if (by_fragments && profile_.supports(Feature::matrix_pipeline) && make_mappable(packing)) {
      for (const Choice& choice : pipeline_choices) offer_pipelined(choice, 1);
      for (const Choice& choice : std::span(pipeline_choices).first(profile_.compute_units > 1 ? 3 : 0))
        offer_pipelined(choice, 2);
    } else if (by_fragments) {
      for (const Choice& choice : fragment_choices) offer_fragments(choice);
    }
    if (candidates_.empty() && !profile_.emulated && size_of(sum_type()) < 8) {
      for (const Choice& choice : tiled_choices) offer_tiled(choice);
      for (const Choice& choice : thin_choices) {
        if (suits(choice.tile)) offer_tiled(choice);
      }
    }
    if (candidates_.empty()) {
      for (const Choice& choice : small_tiled_choices) offer_tiled(choice);
    }
    if (candidates_.empty()) return {};

    const std::int64_t splits = choose();
    std::vector<Launch> launches = packing.take();
    for (Launch& launch : finish_product(std::move(launch_), splits, context_, temporaries)) {
      if (launch.schedule.product) complete(launch);
      launches.push_back(std::move(launch));
    }
    return launches;
  }

 private:
  [[nodiscard]] const Stage& stage() const { return launch_.stage; }
  [[nodiscard]] const Product& product() const { return launch_.schedule.product.value(); }
  [[nodiscard]] std::int64_t extent(std::size_t axis) const { return stage().axes[axis].extent.value; }
  [[nodiscard]] DType factor_type() const { return stage()[product().left.term].dtype; }
  [[nodiscard]] DType sum_type() const { return stage()[product().sum].dtype; }

  [[nodiscard]] bool takes_fragments() const {
    return stage()[product().sum].payload == on_tensor_cores && profile_.fragment.rows > 0 &&
           sum_type() == DType::f32 && stage()[product().right.term].dtype == factor_type() &&
           (factor_type() == DType::f16 || profile_.supports(Feature::tensor_cores));
  }

  /// So few multiply-adds go into each result that tensor cores, with their larger tiles, would only write slower.
  [[nodiscard]] bool is_slight() const {
    return std::min(extent(row_axis), extent(column_axis)) <= 16 && extent(depth_axis) <= 64;
  }

  /// Whether the product is short in each direction in which a thin tile is.
  [[nodiscard]] bool suits(const ProductBlock& tile) const {
    const auto fits = [&](std::size_t axis, int length, int usual) {
      return length >= usual || extent(axis) <= 3 * length;
    };
    return fits(row_axis, tile.rows, 64) && fits(column_axis, tile.columns, 64) && fits(depth_axis, tile.depth, 32);
  }

  /// Packs the factors that no tile map describes, unless that does not pay.
  bool make_mappable(Sequence& sequence) {
    const Reading left = reading_of(product().left, row_axis);
    const Reading right = reading_of(product().right, column_axis);
    std::vector<Reading> others;
    for (const Reading& reading : {left, right}) {
      if (!is_mappable(stage(), reading)) others.push_back(reading);
    }
    // One factor of TF32 must run along the depth.
    if (factor_type() == DType::f32 && left.along != depth_axis && right.along != depth_axis) {
      if (others.empty()) others.push_back(extent(row_axis) < extent(column_axis) ? left : right);
      std::swap(others[0].along, others[0].across);
    }
    if (others.empty()) return true;
    const auto pays = [&](const Reading& reading) {
      return extent(reading.term == left.term ? column_axis : row_axis) >= least_reuse &&
             is_packable(stage(), reading, profile_);
    };
    if (points_of(stage(), ~AxisSet{0}) < least_packed_work || !std::ranges::all_of(others, pays)) return false;
    launch_ = flatten_product(with_packed(stage(), others, sequence),
                              {{batch_axis}, {row_axis}, {column_axis}, {depth_axis}});
    return true;
  }

  [[nodiscard]] Schedule start(Skeleton skeleton, const Choice& choice) const {
    Schedule schedule = launch_.schedule;
    schedule.skeleton = skeleton;
    Product& product = schedule.product.value();
    product.tile = choice.tile;
    product.part = choice.part;
    schedule.resident_groups = choice.resident_groups;
    schedule.rows_per_group = {choice.tile.rows};
    schedule.piece_length = {choice.tile.columns};
    return schedule;
  }

  /// For the skeletons whose threads bring the tiles themselves.
  void choose_lanes(Schedule& schedule) const {
    Product& product = schedule.product.value();
    const auto choose = [&](Factor& factor, std::size_t own, int own_length) {
      const int own_run = power_dividing(own_length, 1024);
      const int most =
          std::min(own_run * product.tile.depth / schedule.threads, factor.along_depth ? product.tile.depth : own_run);
      const TermId load = main_load(stage(), factor.term);
      factor.windowed = load != no_term && has_axis(stage().uneven_axes(stage()[load].operands[0]), depth_axis);
      choose_reading(factor, stage(), reading_of(factor, own), most,
                     schedule.skeleton == Skeleton::gpu_fragment_product && profile_.supports(Feature::async_copy));
    };
    choose(product.left, row_axis, product.tile.rows);
    choose(product.right, column_axis, product.tile.columns);
  }

  void offer(Schedule schedule, std::int64_t shared_bytes, double rate, int together = 1) {
    if (schedule.threads <= profile_.limits.threads_per_group && shared_bytes <= profile_.limits.shared_bytes) {
      candidates_.push_back({std::move(schedule), rate, together});
    }
  }

  void offer_tiled(const Choice& choice) {
    Schedule schedule = start(Skeleton::gpu_tiled_product, choice);
    Product& product = schedule.product.value();
    const auto [tile, part] = std::pair(choice.tile, choice.part);
    const int slices = tile.depth / part.depth;
    const int threads_down = tile.rows / part.rows;
    schedule.threads = threads_down * (tile.columns / part.columns) * slices;
    choose_lanes(schedule);
    // Left to itself, a compiler gives a thread about a hundred registers.
    if (!profile_.supports(Feature::register_limits))
      schedule.resident_groups = std::min(schedule.resident_groups, std::max(512 / schedule.threads, 1));
    product.buffers = choice.buffers;
    const int elements = product.buffers * LineBuffers(product).buffer_elements;
    product.patch =
        power_below(std::min(elements / (slices * threads_down * tile.columns), 32 * slices / part.columns), 4);
    const auto addressing = [](const Factor& factor, int uses) { return factor.windowed ? window_work / uses : 0; };
    const double work = 1 + addressing(product.left, tile.columns) + addressing(product.right, tile.rows);
    offer(std::move(schedule), std::int64_t{elements} * size_of(sum_type()), scalar_rate * choice.efficiency / work);
  }

  void offer_fragments(const Choice& choice) {
    const int bytes = size_of(factor_type());
    const ProductBlock shape{profile_.fragment.rows, profile_.fragment.columns, profile_.fragment.depth * 2 / bytes};
    const auto scaled = [&](const ProductBlock& block) {
      return ProductBlock{block.rows * shape.rows, block.columns * shape.columns, block.depth * shape.depth};
    };
    if (profile_.emulated && choice.part.rows * choice.part.columns > 4) return;
    Schedule schedule =
        start(Skeleton::gpu_fragment_product, {scaled(choice.tile), scaled(choice.part), choice.resident_groups});
    Product& product = schedule.product.value();
    const int subgroups = choice.tile.rows / choice.part.rows * (choice.tile.columns / choice.part.columns);
    schedule.subgroup = profile_.subgroup_size;
    schedule.threads = subgroups * schedule.subgroup;
    product.fragment = shape;
    choose_lanes(schedule);

    const std::int64_t buffer =
        bytes * (PaddedTile(product.left, product.tile.rows, product.tile.depth, factor_type()).elements +
                 PaddedTile(product.right, product.tile.columns, product.tile.depth, factor_type()).elements);
    const auto needs = [&] {
      return product.buffers * buffer + 4 * subgroups * shape.rows * patch_pitch(product.patch);
    };
    product.patch = 2 * shape.columns;
    product.buffers = product.left.copied && product.right.copied ? 4 : 2;
    while (product.buffers > 2 && needs() * choice.resident_groups > profile_.limits.shared_bytes) --product.buffers;
    if (needs() > profile_.limits.shared_bytes) product.patch = shape.columns;
    const auto reads = [](const Factor& factor, int uses) { return factor.copied ? 0 : 1.0 / (factor.lanes * uses); };
    const double waiting =
        read_time * (reads(product.left, product.tile.columns) + reads(product.right, product.tile.rows));
    offer(schedule, needs(), 1 / (bytes / (2 * fragment_rate * choice.efficiency) + waiting));
  }

  void offer_pipelined(Choice choice, int together) {
    const int bytes = size_of(factor_type());
    const bool flipped = is_flipped(product(), factor_type());
    const int squads = choice.tile.rows / squad_lines;
    choice.tile.depth = 128 / bytes;
    choice.part = {squad_lines, choice.tile.columns, choice.tile.depth};
    if (flipped) {
      std::swap(choice.tile.rows, choice.tile.columns);
      std::swap(choice.part.rows, choice.part.columns);
    }
    Schedule schedule = start(Skeleton::gpu_pipelined_product, choice);
    Product& product = schedule.product.value();
    schedule.subgroup = profile_.subgroup_size;
    schedule.threads = (squads + 1) * squad_threads;
    product.patch = 32;
    const std::int64_t patches = std::int64_t{4} * squads * squad_lines * patch_pitch(product.patch);
    const std::int64_t buffer = 128 * (choice.tile.rows + choice.tile.columns) + 16;
    product.buffers =
        static_cast<int>(std::clamp<std::int64_t>((profile_.limits.shared_bytes - patches) / buffer, 2, 8));
    (flipped ? schedule.piece_length : schedule.rows_per_group).value *= together;

    const auto copying = [&](const Factor& factor, std::size_t own, int lines, bool is_wide) {
      const Reading reading = reading_of(factor, own);
      const std::int64_t pitch = stage().factor(stage()[factor.term].operands[0], reading.across).value * bytes;
      const bool straddles = pitch % 128 != 0 || line_alignment(stage(), reading) < cache_line;
      return line_time * lines * (straddles ? 2 : 1) / (is_wide ? together : 1);
    };
    const double work = static_cast<double>(choice.tile.rows) * choice.tile.columns * choice.tile.depth;
    const double step = std::max(work * bytes / (2 * pipeline_rate * choice.efficiency),
                                 copying(product.left, row_axis, choice.tile.rows, flipped) +
                                     copying(product.right, column_axis, choice.tile.columns, !flipped));
    offer(schedule, product.buffers * buffer + patches, work / step, together);
  }

  [[nodiscard]] double estimate(const Candidate& candidate, std::int64_t splits) const {
    const Product& product = candidate.schedule.product.value();
    const ProductBlock& tile = product.tile;
    const std::int64_t tiles = extent(batch_axis) *
                               divide_up(extent(row_axis), candidate.schedule.rows_per_group.value) *
                               divide_up(extent(column_axis), candidate.schedule.piece_length.value);
    const std::int64_t steps = divide_up(divide_up(extent(depth_axis), splits), tile.depth);
    const bool is_tiled = candidate.schedule.skeleton == Skeleton::gpu_tiled_product;
    const int resident = candidate.schedule.resident_groups;
    std::int64_t in_turn = divide_up(tiles * splits, profile_.compute_units / candidate.together);
    // Groups go wherever there is room, so in the first two rounds some units are full however many are idle.
    if (is_tiled && in_turn > 1 && in_turn < 2 * resident) in_turn = round_up(in_turn, resident);
    const double sums = static_cast<double>(tile.rows) * tile.columns;
    // With tensor cores, filling the buffers and the epilogue take about as long as some more steps.
    const double ends = is_tiled ? thread_time * candidate.schedule.threads + sum_time * sums
                                 : 3 * product.part.depth * sums / candidate.rate;
    const double multiplying =
        static_cast<double>(in_turn) * (static_cast<double>(steps * tile.depth) * sums / candidate.rate + ends);
    const double waiting = static_cast<double>(divide_up(in_turn, resident) * steps) *
                           (is_tiled ? staged_latency : memory_latency / (product.buffers - 1));
    // A unit needs 256 threads to be busy.
    const double time = std::max(multiplying * (in_turn * candidate.schedule.threads < 256 ? 1.3 : 1), waiting);
    const double partial_bytes =
        2 * points_of(stage(), ~axis_bit(depth_axis)) * static_cast<double>(splits * size_of(sum_type()));
    return splits == 1 ? time
                       : time + launch_time + partial_bytes / (unit_bytes_per_nanosecond * profile_.compute_units);
  }

  /// Sets the schedule, and gives the number of splits.
  std::int64_t choose() {
    const Tuning& tuning = context_.tuning;
    const auto choices = static_cast<int>(candidates_.size());
    if (tuning.tile > 0) candidates_ = {candidates_[(tuning.tile - 1) % choices]};
    // Each step is at most one turn of a loop, and has a depth of at least 8.
    const std::int64_t turns = profile_.limits.loop_iterations;
    const std::int64_t least = turns > 0 ? divide_up(extent(depth_axis), 4 * turns) : 1;
    const std::int64_t most = std::clamp<std::int64_t>(extent(depth_axis) / 64, 1, 4 * profile_.compute_units);
    double best = std::numeric_limits<double>::infinity();
    std::int64_t chosen = 1;
    for (const Candidate& candidate : candidates_) {
      for (std::int64_t splits = 1; splits <= most; splits += 1 + splits / 8) {
        if (const double time = estimate(candidate, splits); time < best) {
          best = time;
          chosen = splits;
          launch_.schedule = candidate.schedule;
          together_ = candidate.together;
        }
      }
    }
    Product& product = launch_.schedule.product.value();
    product.tile_choices = choices;
    set_rows_per_group(launch_, launch_.schedule.rows_per_group);
    set_piece_length(launch_, launch_.schedule.piece_length);
    const bool few = launch_.schedule.row_blocks.value * launch_.schedule.pieces.value <= profile_.compute_units;
    product.band = tuned_or(tuning.unroll, 64, few ? 1 : power_below(2048 / launch_.schedule.rows_per_group.value, 16));
    return std::max(least, tuning.waves > 0 ? std::min<std::int64_t>(tuning.waves, most) : chosen);
  }

  /// What depends on the splits.
  void complete(Launch& launch) const {
    launch.schedule.lanes = epilogue_lanes(launch.stage);
    if (launch.schedule.skeleton != Skeleton::gpu_pipelined_product) return;
    Product& product = launch.schedule.product.value();
    product.tiles = {launch.groups(), false};
    product.groups = {together_ * std::min<std::int64_t>(product.tiles.value, profile_.compute_units / together_),
                      false};
  }

  Launch launch_;
  const ScheduleContext& context_;
  const DeviceProfile& profile_;
  std::vector<Candidate> candidates_;
  int together_ = 1;
};

}  // namespace

std::optional<std::vector<Launch>> schedule_gpu_product(const Stage& stage, const ScheduleContext& context,
                                                        Temporaries& temporaries) {
  if (!context.profile.supports(Feature::workgroups)) return std::nullopt;
  const std::optional<ProductAxes> axes = find_product(stage, context.fit);
  if (!axes) return std::nullopt;
  const auto [shorter, longer] =
      std::minmax({extent_of(stage, axes->rows).value, extent_of(stage, axes->columns).value});
  const std::int64_t depth = extent_of(stage, axes->depth).value;
  const bool is_deep = shorter >= 8 && depth >= 4096;
  // A row reduction would load the short factor once for each multiply-add.
  const bool repays_thin_tiles = shorter >= 3 && longer >= 32 && shorter * depth >= 384;
  if (!is_deep && !repays_thin_tiles && (shorter < 16 || longer <= 32 || depth < 4)) return std::nullopt;
  std::vector<Launch> launches = Scheduler(flatten_product(with_guarded_loads(stage), *axes), context).run(temporaries);
  return launches.empty() ? std::nullopt : std::optional(std::move(launches));
}

}  // namespace accy::jit
