// Looks along a long row, and from a short one to the same columns of a later row, which suits any stride between rows.
#include "jit/skeletons/cpu_fetcher.hpp"

#include <algorithm>

namespace accy::jit {
namespace {

/// In elements: enough to cover the latency of memory.
constexpr int lead = 2048;
/// Looking along a shorter row would mostly look past its end.
constexpr int shortest_long_row = 4 * lead;

}  // namespace

Fetcher::Fetcher(Frame& frame, const Scope& group, const Share& share, int rows_of_step)
    : frame_(frame), group_(group), share_(share), last_row_(share.row_end - 1) {
  if (frame.schedule.fetched.empty() && frame.schedule.fetched_stores.empty()) return;
  const Value columns = maximum(share.column_end - share.column_begin, 1);
  // Narrow tiles are soon done, and a core most often goes on to the one below.
  if (!frame.schedule.transposed.empty())
    last_row_ = where(equal(columns, frame.extent(column_axis)), frame.extent(row_axis) - 1, last_row_);
  const Value steps = frame.builder.unchecked(ir::Op::divide, frame.index(lead / rows_of_step - 1), columns) + 1;
  rows_ahead_ = steps * rows_of_step;
  columns_ahead_ = frame.index(0);
  if (frame.schedule.resident) return;
  const Value looks_along =
      (columns >= shortest_long_row) | (frame.size(frame.schedule.rows_per_group) <= rows_of_step);
  rows_ahead_ = where(looks_along, frame.index(0), rows_ahead_);
  columns_ahead_ = where(looks_along, frame.index(lead), 0);
}

void Fetcher::fetch_all(Value row, const Step& step) const {
  for (const TermId load : frame_.schedule.fetched) ahead(row, step, load);
}

void Fetcher::fetch_targets(Value row, const Step& step) const {
  for (const std::uint32_t place : frame_.schedule.fetched_stores) ahead(row, step, frame_.stage.stores[place]);
}

void Fetcher::fetch_after(const Scope& used, Value row, const Step& step) const {
  for (const TermId load : frame_.schedule.fetched) {
    if (used.has_computed(load)) ahead(row, step, load);
  }
}

void Fetcher::fetch_targets(const StoreValues& values, Value row, const Step& step) const {
  for (const std::uint32_t place : frame_.schedule.fetched_stores) {
    const Store& store = frame_.stage.stores[place];
    if (std::ranges::count(values, &store, &StoreValues::value_type::first) != 0) ahead(row, step, store);
  }
}

void Fetcher::fetch_ends(Value row) const {
  if (!frame_.schedule.fetches_ends) return;
  // A masked access waits even for a line that holds none of its lanes.
  const int lanes = frame_.schedule.lanes;
  const Value covered = (share_.column_end - share_.column_begin + (lanes - 1)) & -lanes;
  const Step last{share_.column_begin + covered - 1, 2};
  fetch_all(row, last);
  fetch_targets(row, last);
}

template <class Access>
void Fetcher::ahead(Value row, const Step& step, const Access& access) const {
  // Another core may be writing the rows after the last.
  const Scope later = group_.at(row_axis, minimum(row + rows_ahead_, last_row_));
  later.over(column_axis, step.first + columns_ahead_, step.lanes).prefetch(access);
}

}  // namespace accy::jit
