// Fills a buffer with a run of rows, and copies it out with aligned vectors between a masked head and tail.
#include "jit/skeletons/cpu_write_buffer.hpp"

#include <algorithm>

namespace accy::jit {
namespace {

/// In elements, unless one step has more. It is small beside the first-level cache.
constexpr int usual_run = 2 * most_buffered_columns;

}  // namespace

WriteBuffer::WriteBuffer(Frame& frame, const Scope& group, const Share& share, int rows_of_step, int most_columns)
    : frame_(frame),
      group_(group),
      share_(share),
      rows_of_step_(rows_of_step),
      columns_(share.column_end - share.column_begin) {
  // There is room for a step that is moved back before the run, and for a vector past its end.
  const int room = (rows_of_step - 1) * most_columns + std::max(usual_run, rows_of_step * most_columns) +
                   wide_lanes(frame.schedule) + cache_line;
  for (const Store& store : frame.stage.stores) {
    if (store.streaming && slot_of(store) == nullptr)
      slots_.push_back({&store, frame.scratch(frame.stage.views[store.view].dtype, room)});
  }
}

const WriteBuffer::Slot* WriteBuffer::slot_of(const Store& store) const {
  const auto slot = std::ranges::find(slots_, store.view, [](const Slot& each) { return each.store->view; });
  return slot != slots_.end() ? &*slot : nullptr;
}

Value WriteBuffer::start_of(Value row) const { return (row + (rows_of_step_ - 1)) * columns_; }

void WriteBuffer::for_each_step(const std::function<void(Value row)>& body) {
  kir::Builder& builder = frame_.builder;
  const Value steps = builder.unchecked(ir::Op::divide, frame_.index(usual_run / rows_of_step_), maximum(columns_, 1));
  const Value run = maximum(steps, 1) * rows_of_step_;
  builder.for_(share_.row_begin, share_.row_end, run, [&](Value first) {
    first_row_ = first;
    const Value last = minimum(first + run, share_.row_end);
    // The run's last line takes an ordinary store, which would hold up all later ones until the line came.
    const Scope last_row = group_.at(row_axis, last - 1);
    Scope end = last_row.at(column_axis, share_.column_end - 1);
    for (const Slot& slot : slots_) builder.prefetch(slot.store->view, end.position(slot.store->position));
    builder.for_(first, last, rows_of_step_, body);
    for (const Slot& slot : slots_) flush(slot, last - first);
  });
}

StoreValues WriteBuffer::take(StoreValues values, Value row, const Step& step) const {
  std::erase_if(values, [&](const auto& entry) {
    const Slot* const slot = slot_of(*entry.first);
    if (slot == nullptr) return false;
    const Value start = start_of(row - first_row_) - share_.column_begin;
    frame_.builder.store(slot->memory, start + step.first, frame_.builder.splat(entry.second, step.lanes), step.mask);
    return true;
  });
  return values;
}

/// Rows that follow each other without a gap leave as one run, and others each as its own.
void WriteBuffer::flush(const Slot& slot, Value rows) const {
  kir::Builder& builder = frame_.builder;
  const Store& store = *slot.store;
  const int lanes = store.alignment / size_of(frame_.stage.views[store.view].dtype);
  const auto target_of = [&](Value row) {
    const Scope line = group_.at(row_axis, first_row_ + row);
    return line.over(column_axis, share_.column_begin, lanes).consecutive(store.position);
  };
  const Value are_joined = equal(target_of(rows - 1) - target_of(frame_.index(0)), (rows - 1) * columns_);
  const Value together = where(are_joined, rows, frame_.index(1));
  builder.for_(frame_.index(0), rows, together, [&](Value row) {
    const Value target = target_of(row);
    const auto copy = [&](Value first, Value mask, kir::AccessHints hints) {
      builder.store(store.view, target + first, builder.load(slot.memory, start_of(row) + first, lanes), mask, hints);
    };
    // Even a store with no lanes may fetch its line.
    const auto copy_part = [&](Value begin, Value end) {
      builder.if_(begin < end, [&] { copy(begin, frame_.first_lanes(end - begin, lanes), {}); });
    };
    const Value count = together * columns_;
    const Value head = minimum(elements_before_line(frame_, store, target), count);
    const Value tail = head + ((count - head) & -lanes);
    copy_part(frame_.index(0), head);
    builder.for_(head, tail, lanes, [&](Value first) { copy(first, {}, {store.alignment, true}); });
    copy_part(tail, count);
  });
}

Value elements_before_line(Frame& frame, const Store& store, Value position) {
  const int element = size_of(frame.stage.views[store.view].dtype);
  const Value address = frame.builder.argument(DType::i64, store.view) + position * element;
  return frame.builder.unchecked(ir::Op::divide, -address & (cache_line - 1), frame.index(element));
}

}  // namespace accy::jit
