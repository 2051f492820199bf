// Bounds on the values of integer terms, for the sizes that a plan is made for.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "jit/plan/stage.hpp"

namespace accy::jit {

/// Both ends are included. The default one says nothing, and is also that of a u64 which may not fit an i64.
struct Interval {
  std::int64_t least = std::numeric_limits<std::int64_t>::min();
  std::int64_t greatest = std::numeric_limits<std::int64_t>::max();

  [[nodiscard]] bool within(std::int64_t from, std::int64_t to) const { return from <= least && greatest <= to; }
};

/// These say nothing where the result could overflow.
Interval operator+(Interval a, Interval b);
Interval operator*(Interval a, Interval b);

inline Interval exactly(std::int64_t value) { return {value, value}; }

Interval all_of(DType dtype);
/// Of an elementwise op on integers that are not too large for an interval, before the result wraps to its type.
Interval of_op(ir::Op op, Interval a, Interval b, Interval c);

/// `known` holds the interval of each of the term's inputs.
Interval interval_of(const Stage& stage, const Term& term, std::span<const Interval> known);

}  // namespace accy::jit
