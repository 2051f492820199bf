// Estimates a stage's cycles from its operations and its bytes.
#include "jit/schedule/core_budget.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "jit/schedule/accesses.hpp"
#include "jit/schedule/devices.hpp"

namespace accy::jit {
namespace {

/// A step that costs up to this takes four vectors, whose chains of operations overlap. A dearer one takes two, which
/// compiles sooner.
constexpr int dearest_unrolled = 256;
/// The same where the cost is spread over several passes, and vectors are as wide as a cache line.
constexpr int dearest_overlapped = 32;
/// Cores that scatter write parts of the same cache lines.
constexpr double scattering_cost = 1.5;

/// The rows of a task, rounded up or down so that the last core finishes first.
std::int64_t even_share(std::int64_t rows, std::int64_t tasks, int cores) {
  const std::int64_t fewer = std::max<std::int64_t>(rows / tasks, 1);
  const auto longest = [&](std::int64_t share) { return divide_up(divide_up(rows, share), cores) * share; };
  const bool is_uneven = rows > tasks && rows % tasks != 0;
  return is_uneven && (tasks < cores || longest(fewer + 1) < longest(fewer)) ? fewer + 1 : fewer;
}

/// The bytes that a load brings to a cache beside its elements: the gaps that share their lines.
double gap_bytes(const Stage& stage, const Term& load) {
  const TermId position = load.operands[0];
  if (!stage.is_affine(position)) return 0;
  const double element = size_of(load.dtype);
  std::multimap<double, double> extents;  // By stride.
  for (std::size_t axis = 0; axis < stage.axes.size(); ++axis) {
    if (const std::int64_t stride = std::abs(stage.factor(position, axis).value); stride != 0)
      extents.emplace(static_cast<double>(stride) * element, stage.axes[axis].extent.value);
  }
  double run = element;
  double runs = 1;
  for (const auto& [stride, extent] : extents) {
    if (runs == 1 && stride < run + cache_line) {
      run += stride * (extent - 1);
    } else {
      runs *= extent;
    }
  }
  return std::max(runs * (run + cache_line - element) - points_of(stage, stage[position].axes) * element, 0.0);
}

}  // namespace

CoreBudget::CoreBudget(const Stage& stage, const ScheduleContext& context)
    : stage(stage), context(context), work(measure(stage)), order(order_axes(stage, context.fit, scattering_cost)) {
  const int widest = std::max(context.profile.vector_bytes / work.widest_value, 2);
  lanes = tuned_or(context.tuning.lanes, widest, widest);
  // The steps of a loop wait for each other, so it needs more vectors in flight than its cost suggests.
  const double cost = stage.has(TermKind::loop) && !stage.has(TermKind::bounded) ? 0 : work.operations_per_point();
  const bool overlaps = stage.phase_count() > 1 && context.profile.vector_bytes >= cache_line;
  const int cheap = overlaps ? dearest_overlapped : dearest_unrolled;
  unroll = tuned_or(context.tuning.unroll, widest_step / lanes, std::min(cost <= cheap ? 4 : 2, widest_step / lanes));
  cores = cores_to_plan_for(context);
  cycles = work.bytes() / bytes_per_cycle + work.operations / widest;
  tasks = count_tasks(cycles, cores, context.tuning, stage.has_uneven_loops());
}

void CoreBudget::fit_step(Launch& launch, bool is_short_run) const {
  Schedule& schedule = launch.schedule;
  const std::size_t axis = schedule.vector_axis();
  const Size length = launch.stage.axes[axis].extent;
  schedule.lanes = lanes;
  schedule.unroll = unroll;
  if (is_short_run || length.fixed) {
    schedule.lanes = power_above(length.value, lanes);
    schedule.unroll = power_below(length.value / lanes, unroll);
  }
  if (const int whole = lanes_within_quotients(launch.stage, axis, schedule.lanes * schedule.unroll); whole >= 4) {
    schedule.lanes = std::min(schedule.lanes, whole);
    schedule.unroll = whole / schedule.lanes;
  }
  schedule.ragged = !length.fixed || length.value % (schedule.lanes * schedule.unroll) != 0;
}

/// Dividing several phases repeats some of their work.
std::int64_t CoreBudget::fewest_whole() const {
  const std::int64_t busy = std::min<std::int64_t>(tasks, cores);
  return stage.phase_count() > 1 ? busy / 2 + 1 : busy;
}

bool CoreBudget::outgrows_cores() const {
  double bytes = work.bytes();
  for (const Term& term : stage.terms) bytes += term.kind == TermKind::load ? gap_bytes(stage, term) : 0;
  return jit::outgrows_cores(bytes, context.profile);
}

void CoreBudget::divide_rows(Launch& launch, bool may_split) const {
  const Size rows = launch.stage.axes[row_axis].extent;
  const std::int64_t enough = launch.stage.phase_count() > 0 ? fewest_whole() : tasks;
  set_rows_per_group(launch, rows == Size{1} ? rows : Size{even_share(rows.value, tasks, cores), false});
  const std::int64_t pieces =
      may_split && rows.value < enough ? divide_up(tasks, std::max<std::int64_t>(rows.value, 1)) : 1;
  const bool stays_whole = !may_split || (launch.stage.axes[column_axis].extent.fixed && pieces == 1);
  if (!stays_whole) divide_columns(launch, pieces, widest_step, context.fit);
}

}  // namespace accy::jit
