// Looks along a long row, and from a short one to the same columns of a later row, which suits any stride between rows.
#include "jit/skeletons/cpu_fetcher.hpp"

#include <algorithm>
#include <iterator>

namespace accy::jit {
namespace {

/// In elements: enough to cover the latency of memory.
constexpr int lead = 1024;
/// Looking along a shorter row would mostly look past its end.
constexpr int shortest_long_row = 8 * lead;

}  // namespace

Fetcher::Fetcher(Frame& frame, const Scope& group, const Share& share, int rows_of_step)
    : frame_(frame), group_(group) {
  if (frame.schedule.fetched.empty()) return;
  const Value columns = maximum(share.column_end - share.column_begin, 1);
  const Value steps = frame.builder.unchecked(ir::Op::divide, frame.index(lead / rows_of_step - 1), columns) + 1;
  rows_ahead_ = steps * rows_of_step;
  columns_ahead_ = frame.index(0);
  if (frame.schedule.resident) return;
  const Value looks_along = (columns >= shortest_long_row) | (frame.extent(row_axis) <= rows_of_step);
  rows_ahead_ = where(looks_along, frame.index(0), rows_ahead_);
  columns_ahead_ = where(looks_along, frame.index(lead), 0);
}

void Fetcher::fetch_all(Value row, const Step& step) const { fetch(frame_.schedule.fetched, row, step); }

void Fetcher::fetch_after(const Scope& used, Value row, const Step& step) const {
  std::vector<TermId> loads;
  std::ranges::copy_if(frame_.schedule.fetched, std::back_inserter(loads),
                       [&](TermId load) { return used.has_computed(load); });
  fetch(loads, row, step);
}

void Fetcher::fetch(std::span<const TermId> loads, Value row, const Step& step) const {
  if (loads.empty()) return;
  const Scope later_row = group_.at(row_axis, row + rows_ahead_);
  Scope later = later_row.over(column_axis, step.first + columns_ahead_, step.lanes);
  for (const TermId load : loads) later.prefetch(load);
}

}  // namespace accy::jit
