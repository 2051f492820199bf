// Memory that threads add to, in whichever way the schedule names, and the values that a scatter adds.
#pragma once

#include "jit/skeletons/scope.hpp"

namespace accy::jit {

class Accumulator {
 public:
  /// The target of the stage's store.
  static Accumulator target(Frame& frame);
  /// The group's own bins, with all their copies, and a spare one that takes what is left out without a branch.
  static Accumulator bins(Frame& frame);

  [[nodiscard]] DType type() const { return type_; }
  /// Only a plain addition takes a vector, of consecutive elements.
  void add(Value index, Value value) const;
  [[nodiscard]] Value load(Value index) const;
  void clear(Value index) const;

 private:
  Accumulator(kir::Builder& builder, kir::Memory memory, Addition addition);

  void add_by_exchange(Value index, Value value) const;

  kir::Builder& builder_;
  DType type_;
  Addition addition_;
  kir::MemoryId memory_ = 0;  ///< As the elements, or as the integers that the addition works on.
  kir::MemoryId bits_ = 0;    ///< As the integers that compare-exchange works on.
};

/// What the lanes of a scope add. Each member is a scalar where the lanes agree.
struct Contribution {
  /// The position and the guard, which is evaluated here. The value is left until it is known to be needed.
  Contribution(Frame& frame, Scope& scope);

  Value position;
  Value allowed;

  /// The guard, without reporting where it fails.
  [[nodiscard]] static Value holds(Frame& frame, Scope& scope);
  [[nodiscard]] static Value value(Frame& frame, Scope& scope);
};

/// One lane of a vector, or a scalar itself.
inline Value lane_of(Value value, int lane) { return value.lanes() == 1 ? value : value.builder->extract(value, lane); }

/// Adding 0 is left out, which spares untouched bins an atomic.
inline Value is_nonzero(Value value) { return not_equal(value, 0); }

/// Passes on the total of a bin's copies, as the route says.
void deliver_bin(Frame& frame, Scope& scope, const Accumulator& target, Value bin, Value total);

}  // namespace accy::jit
