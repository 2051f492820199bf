// Fills a buffer with a run of rows, and copies it out with aligned vectors between a masked head and tail.
#include "jit/skeletons/cpu_write_buffer.hpp"

#include <algorithm>

namespace accy::jit {
namespace {

/// In elements. It is small beside the first-level cache.
constexpr int capacity = 2 * most_buffered_columns;

}  // namespace

WriteBuffer::WriteBuffer(Frame& frame, const Scope& group) : frame_(frame), group_(group) {
  // Stores to a slot are never masked, so there is room for a step past the end.
  const int room = capacity + wide_lanes(frame.schedule);
  for (const Store& store : frame.stage.stores) {
    if (store.streaming) slots_.push_back({&store, frame.scratch(frame.stage.views[store.view].dtype, room)});
  }
}

void WriteBuffer::for_each_row(Value begin, Value end, const std::function<void(Value row)>& body) {
  kir::Builder& builder = frame_.builder;
  const Value columns = frame_.extent(column_axis);
  const Value run = builder.unchecked(ir::Op::divide, frame_.index(capacity), columns);
  builder.for_(begin, end, run, [&](Value first) {
    const Value last = minimum(first + run, end);
    builder.for_(first, last, 1, [&](Value row) {
      row_start_ = (row - first) * columns;
      body(row);
    });
    for (const Slot& slot : slots_) flush(slot, first, (last - first) * columns);
  });
}

StoreValues WriteBuffer::take(StoreValues values, const Step& step) {
  std::erase_if(values, [&](const auto& entry) {
    const auto slot = std::ranges::find(slots_, entry.first, &Slot::store);
    if (slot == slots_.end()) return false;
    frame_.builder.store(slot->memory, row_start_ + step.first, frame_.builder.splat(entry.second, step.lanes));
    return true;
  });
  return values;
}

void WriteBuffer::flush(const Slot& slot, Value first_row, Value count) {
  kir::Builder& builder = frame_.builder;
  const Store& store = *slot.store;
  const int lanes = store.alignment / size_of(frame_.stage.views[store.view].dtype);
  const Scope row = group_.at(row_axis, first_row);
  const Value target = row.over(column_axis, frame_.index(0), lanes).consecutive(store.position);

  const auto copy = [&](Value first, Value mask, kir::AccessHints hints) {
    builder.store(store.view, target + first, builder.load(slot.memory, first, lanes), mask, hints);
  };
  const Value head = minimum(elements_before_alignment(frame_, store, target), count);
  const Value tail = head + ((count - head) & -lanes);
  copy(frame_.index(0), frame_.first_lanes(head, lanes), {});
  builder.for_(head, tail, lanes, [&](Value first) { copy(first, {}, {store.alignment, true}); });
  copy(tail, frame_.first_lanes(count - tail, lanes), {});
}

Value elements_before_alignment(Frame& frame, const Store& store, Value position) {
  const int element = size_of(frame.stage.views[store.view].dtype);
  const Value address = frame.builder.argument(DType::i64, store.view) + position * element;
  return frame.builder.unchecked(ir::Op::divide, -address & (store.alignment - 1), frame.index(element));
}

}  // namespace accy::jit
