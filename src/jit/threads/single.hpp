// One thread's value of a node, with what is known of it. Indices are i64 in the language, and are worked out in 32
// bits wherever their intervals allow.
#pragma once

#include <span>

#include "jit/kir/builder.hpp"
#include "jit/plan/intervals.hpp"

namespace accy::jit {

/// An index that was out of range, under `ACCY_CHECK`. It goes along with the value that was read, so that `where` can
/// discard it.
struct Stray {
  kir::Value happened{};  ///< Absent if it cannot have.
  kir::Value index{};
};

struct Single {
  kir::Value value{};  ///< An i64 of the language may be held as an i32.
  Interval range{};    ///< Holds in the threads that reach this point.
  Stray stray{};

  /// `value`, held as narrowly as `range` allows for a value of the language's type `dtype`.
  static Single of(kir::Value value, DType dtype, Interval range);
  /// One of which nothing is known.
  static Single of(kir::Value value) { return {value, all_of(value.element())}; }

  [[nodiscard]] kir::Value as(DType type) const;
};

bool fits_32_bits(Interval range);

/// The one that happened, if either did.
Stray either(const Stray& a, const Stray& b);

/// An elementwise op, whose last operand has the type `operand` in the language.
Single compute(const ir::Node& node, DType operand, std::span<const Single> operands);

/// The same on two i64 values.
Single compute(ir::Op op, const Single& a, const Single& b);

}  // namespace accy::jit
