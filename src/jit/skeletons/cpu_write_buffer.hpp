// Collects rows in scratch memory, so that they can leave as whole cache lines that bypass the caches.
#pragma once

#include <functional>

#include "jit/skeletons/scope.hpp"
#include "jit/skeletons/sweep.hpp"

namespace accy::jit {

/// Serves the streaming stores of a `buffered` schedule. Those to one view are copies of each other for the rows of a
/// step, and the first is that of its first row.
class WriteBuffer {
 public:
  /// `group` is the outermost scope. It and `share` outlive this.
  WriteBuffer(Frame& frame, const Scope& group, const Share& share, int rows_of_step, int most_columns);

  /// Emits the loop over the share's rows, and empties the buffer after each run of steps that fills it.
  void for_each_step(const std::function<void(Value row)>& body);
  /// Takes the values of streaming stores at some columns of a row, and returns the others. A step without a mask may
  /// pass the row's end, provided that later rows are written later.
  [[nodiscard]] StoreValues take(StoreValues values, Value row, const Step& step) const;

 private:
  struct Slot {
    const Store* store;
    kir::MemoryId memory;
  };

  [[nodiscard]] const Slot* slot_of(const Store& store) const;
  /// In each slot, of a row that is counted from the first of the run.
  [[nodiscard]] Value start_of(Value row) const;
  void flush(const Slot& slot, Value rows) const;

  Frame& frame_;
  const Scope& group_;
  const Share& share_;
  int rows_of_step_;
  Value columns_;
  std::vector<Slot> slots_;
  Value first_row_;  ///< Of the current run.
};

/// The elements between a position of a store's view and the next one that starts a cache line.
Value elements_before_line(Frame& frame, const Store& store, Value position);

}  // namespace accy::jit
