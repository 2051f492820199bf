// Transposes a group's block of a strided operand into scratch memory, so that a core can read it along rows.
#pragma once

#include "jit/skeletons/scope.hpp"

namespace accy::jit {

/// `block` has as many vectors as each has lanes.
std::vector<Value> transposed(std::vector<Value> block);

class TransposedTile {
 public:
  /// Emits the copy.
  TransposedTile(Frame& frame, const Scope& group, const Share& share, TermId load);

  /// Gives the load its value in a scope that spans columns from `first`.
  void define(Scope& scope, Value row, Value first) const;

 private:
  void fetch_next(const Scope& group, Value row, Value column, int side) const;

  Frame& frame_;
  const Share& share_;
  TermId load_;
  Value pitch_;
  kir::MemoryId tile_;
};

}  // namespace accy::jit
