// What all schedules for cores start from: how many tasks a stage is worth, and how wide the steps of its loops are.
#pragma once

#include "jit/schedule/axes.hpp"
#include "jit/schedule/schedule.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {

/// In elements.
inline constexpr int widest_step = 128;

struct CoreBudget {
  CoreBudget(const Stage& stage, const ScheduleContext& context);

  /// Narrows the step to suit short runs and quotients, and drops the tail where there can be none.
  void fit_step(Launch& launch, bool is_short_run) const;
  /// Whole rows if there are enough of them, and otherwise pieces of single rows.
  void divide_rows(Launch& launch, bool may_split) const;
  /// Fewer groups than this leave so many cores idle that a reduction is better divided.
  [[nodiscard]] std::int64_t fewest_whole() const;
  /// Whether the operands' cache lines are too many to stay in the second-level caches, which hold other things too.
  [[nodiscard]] bool outgrows_cores() const;

  const Stage& stage;
  const ScheduleContext& context;
  Work work;
  AxisOrder order;
  int lanes = 1;
  int unroll = 1;
  int cores = 1;
  double cycles = 0;
  std::int64_t tasks = 1;
};

/// For a stage with no reduction or scan.
Launch map_on_cores(const CoreBudget& budget);

}  // namespace accy::jit
