// The steps of the exponential, for the functions that are built on it.
#pragma once

#include "jit/kir/math/tools.hpp"

namespace accy::kir::math {

/// `2^n (1 + head + tail)`, where `head` is exact.
struct Exponential {
  Whole n;  ///< Offset by twice the exponent's bias.
  Value head;
  Value tail;

  [[nodiscard]] Value mantissa() const { return 1 + (head + tail); }
  /// `x * 2^n`, which overflows and underflows gradually.
  [[nodiscard]] Value scale(Value x) const;
};

/// Limits an exponent to where `split_exponential` works, which is beyond where results leave the type's range.
Value limit_exponent(Value x);
/// `e^(x + correction)`, for a limited `x` and an absent or small `correction`.
Exponential split_exponential(const Machine& machine, Value x, Value correction = {});

}  // namespace accy::kir::math
