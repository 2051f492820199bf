// Picks the tiles of a packed product by a count of cycles, and those of a thin one by how its factor streams.
#include "jit/schedule/cpu_product_tasks.hpp"

#include <algorithm>
#include <limits>

#include "jit/schedule/devices.hpp"

namespace accy::jit {
namespace {

/// So many more blocks of columns than the cache and the tasks need are tried, since they may divide more evenly.
constexpr int spare_column_blocks = 4;
constexpr double packing_cycles = 0.3;  ///< For one element.
constexpr double run_cycles = 12;       ///< For each vector that a run meets.
constexpr double periodic_run_cycles = 3;
constexpr double sharing_cycles = 100;  ///< For a row of results whose end shares a cache line with another task.
constexpr double summing_cycles = 2;    ///< To store one split's result, and to add it to the others.
/// Tiles of fewer cycles go in runs, several to a group.
constexpr double shortest_tile = 24'000;
/// With so many results for each task, packing is a small part of the work.
constexpr std::int64_t roomy_tile = std::int64_t{256} * 256;

}  // namespace

ProductTasks::ProductTasks(Launch& launch, const Work& work, int lanes, const ScheduleContext& context)
    : launch_(launch),
      lanes_(lanes),
      cycles_(work.bytes() / bytes_per_cycle + work.points / (2 * lanes)),
      worthwhile_tasks_(count_tasks(cycles_, cores_to_plan_for(context))),
      tasks_(
          std::min(worthwhile_tasks_, std::int64_t{cores_to_plan_for(context)} * std::max(context.tuning.waves, 1))) {}

std::int64_t ProductTasks::row_step() const {
  return product_.short_rows != 0 ? product_.short_rows : product_.part.rows;
}

std::int64_t ProductTasks::height(std::int64_t blocks) const { return round_up(divide_up(rows_, blocks), row_step()); }

std::int64_t ProductTasks::width(std::int64_t blocks) const {
  return round_up(divide_up(columns_, blocks), std::max(product_.part.columns, schedule_.lanes));
}

std::int64_t ProductTasks::fewest_row_blocks() const {
  return rows_ <= product_.tile.rows ? 1 : divide_up(rows_, product_.tile.rows / row_step() * row_step());
}

void ProductTasks::divide(std::int64_t row_blocks, std::int64_t column_blocks) {
  set_rows_per_group(launch_, {height(row_blocks), false});
  set_piece_length(launch_, {width(column_blocks), false});
  // Finding its place is much of a tiny tile's work.
  if (batches_ > 4 * tasks_ && schedule_.row_blocks.value * schedule_.pieces.value == 1) {
    schedule_.row_blocks = schedule_.pieces = {1};
  }
}

/// Takes the tiles with which the last core finishes first, and gives its cycles for each step of the depth.
double ProductTasks::divide_evenly(std::int64_t splits) {
  const std::int64_t fewest = divide_up(columns_, product_.tile.columns);
  const auto run = static_cast<double>(product_.run_length.value);
  const double each_run = product_.period == Size{0} ? run_cycles : periodic_run_cycles;
  const double right_cycles = packing_cycles + (run == 0 ? 0 : each_run * (1 / run + 1.0 / lanes_));
  double least = std::numeric_limits<double>::infinity();
  for (std::int64_t across = fewest; across < fewest + tasks_ + spare_column_blocks;
       across += 1 + (across - fewest) / 16) {
    const std::int64_t side_by_side = batches_ * splits * divide_up(columns_, width(across));
    for (const std::int64_t further : {0, 1, 2, 3}) {
      const std::int64_t down =
          (round_up(side_by_side * fewest_row_blocks(), tasks_) + further * tasks_) / side_by_side;
      const auto m = static_cast<double>(height(down));
      const auto n = static_cast<double>(width(across));
      const std::int64_t turns = divide_up(side_by_side * divide_up(rows_, height(down)), tasks_);
      const double left_cycles = packing_cycles + (across > 1 ? sharing_cycles / static_cast<double>(depth_) : 0);
      const double cycles = static_cast<double>(turns) * (m * n / (2 * lanes_) + m * left_cycles + n * right_cycles);
      if (cycles < least) divide(down, across);
      least = std::min(least, cycles);
    }
  }
  return least;
}

/// Splitting the depth leaves larger tiles, which pack less, but adds a launch that sums their results.
std::int64_t ProductTasks::choose_splits() {
  const std::int64_t results = batches_ * rows_ * columns_;
  const std::int64_t most = results > tasks_ * roomy_tile ? 1 : std::min(tasks_, depth_ / product_.tile.depth / 2);
  if (most < 2) return 1;
  std::int64_t best = 1;
  double least = divide_evenly(1) * static_cast<double>(depth_);
  for (std::int64_t splits = 2; splits <= most; ++splits) {
    if (splits < most && tasks_ / splits == tasks_ / (splits + 1)) continue;
    const double summing = shortest_task + summing_cycles * static_cast<double>(splits * results) / tasks_;
    const double cycles = divide_evenly(splits) * static_cast<double>(divide_up(depth_, splits)) + summing;
    if (cycles < least) best = splits;
    least = std::min(least, cycles);
  }
  return best;
}

std::int64_t ProductTasks::divide_packed() {
  const std::int64_t splits = choose_splits();
  divide_evenly(splits);
  return splits;
}

std::int64_t ProductTasks::divide_thin(std::int64_t narrowest) {
  const std::int64_t tasks = rows_ > few_rows || product_.dots ? worthwhile_tasks_ : tasks_;
  std::int64_t wanted = divide_up(tasks, batches_);
  const std::int64_t down = std::max(fewest_row_blocks(), std::min(wanted, rows_ / (4 * few_rows)));
  wanted = divide_up(wanted, down);
  const std::int64_t most_splits = std::max<std::int64_t>(
      depth_ / std::max<std::int64_t>(2 * product_.tile.depth, 64 * std::min(rows_, columns_)), 1);
  std::int64_t across = std::max({divide_up(columns_, product_.tile.columns), std::min(wanted, columns_ / narrowest),
                                  divide_up(wanted, most_splits)});
  while (across < wanted && wanted % across != 0) ++across;
  divide(down, across > wanted ? round_up(across, wanted) : across);
  return std::min(wanted / schedule_.pieces.value, most_splits);
}

void ProductTasks::group_short_tiles(Launch& finished) const {
  const std::int64_t tiles = finished.groups();
  if (tiles <= worthwhile_tasks_ || cycles_ >= shortest_tile * static_cast<double>(tiles)) return;
  Product& product = finished.schedule.product.value();
  product.tiles = {tiles, false};
  product.groups = {worthwhile_tasks_, false};
}

}  // namespace accy::jit
