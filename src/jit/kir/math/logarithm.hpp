// The argument reduction that all logarithms share.
#pragma once

#include "jit/kir/math/tools.hpp"

namespace accy::kir::math {

/// `2^exponent (1 + f)`, with `1 + f` within a factor of sqrt 2 of 1. Both are floats.
struct Octaves {
  Value exponent;
  Value f;
};

/// For a positive, normal `x`.
Octaves split_octaves(Value x);

}  // namespace accy::kir::math
