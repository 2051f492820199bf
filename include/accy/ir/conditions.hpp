// Decides the side conditions of rules: which literals a variable accepts, and whether a guard holds.
#pragma once

#include <cstdint>

#include <accy/ir/dtype.hpp>
#include <accy/ir/pattern.hpp>
#include <accy/ir/program.hpp>

namespace accy::detail::ir {

/// Bits of precision: of the significand, or of an integer's magnitude.
constexpr int digits_of(DType type) {
  constexpr int digits[dtype_count] = {1, 7, 15, 31, 63, 8, 16, 32, 64, 11, 8, 24, 53};
  return digits[static_cast<int>(type)];
}

/// Whether every value of `from` is also a value of `to`.
constexpr bool holds_all(DType to, DType from) {
  if (is_float(from)) return to == from || (is_float(to) && size_of(to) > size_of(from));
  return digits_of(to) >= digits_of(from) && (!is_signed(from) || is_signed(to) || is_float(to));
}

/// For the kinds of variable that stand for a literal.
constexpr bool accepts_literal(Accepts accepts, DType type, Bits bits) {
  if (!is_float(type)) return false;
  const int fraction_bits = digits_of(type) - 1;
  const Bits top_exponent = (Bits{1} << (8 * size_of(type) - digits_of(type))) - 1;
  const Bits exponent = (bits >> fraction_bits) & top_exponent;
  if (exponent == 0 || exponent >= top_exponent - 1) return false;
  if (accepts == Accepts::power_of_two) return (bits & ((Bits{1} << fraction_bits) - 1)) == 0;

  const double value = float_value(type, bits);
  if (value < -32 || value > 64) return false;
  const int whole = static_cast<int>(value);
  if (whole != value) return false;
  if (accepts == Accepts::negative_exponent) return whole <= -3;
  return whole >= 5 && (whole % 2 == 0) == (accepts == Accepts::even_exponent);
}

constexpr bool undoes(const Node& outer, const Node& inner) {
  if (outer.op != Op::permute) return outer.payload == inner.payload;
  for (unsigned axis = 0; axis < outer.rank; ++axis) {
    const std::uint64_t middle = (outer.payload >> (4 * axis)) & 15U;
    if (((inner.payload >> (4 * middle)) & 15U) != axis) return false;
  }
  return true;
}

/// `inner` is what the second term of the left side matched, and `first` is what the first variable did.
constexpr bool guard_holds(Guard guard, const Node& root, const Node& inner, const Node& first) {
  switch (guard) {
    case Guard::same_type: return first.dtype == root.dtype;
    // An integer that went through a float would saturate where it otherwise wraps.
    case Guard::lossless_cast:
      return holds_all(inner.dtype, first.dtype) &&
             (is_float(inner.dtype) == is_float(first.dtype) || !is_integer(root.dtype));
    case Guard::inverse_views: return undoes(root, inner);
    default: return true;
  }
}

}  // namespace accy::detail::ir
