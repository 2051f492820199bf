// The layout of f32 and f64, and the small operations on floats that lowering and the math library share.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "jit/kir/builder.hpp"

namespace accy::kir::math {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

inline bool is_double(Value x) { return x.element() == DType::f64; }

/// One of two things, by whether `x` is f32 or f64.
template <class T>
T by_width(Value x, T for_f32, T for_f64) {
  return is_double(x) ? for_f64 : for_f32;
}

inline int fraction_bits(Value x) { return by_width(x, 23, 52); }
inline int exponent_bias(Value x) { return by_width(x, 127, 1023); }
inline double two_to(int exponent) { return std::ldexp(1.0, exponent); }
inline double least_normal(Value x) { return two_to(1 - exponent_bias(x)); }

inline Value cast(Value x, DType to) { return x.builder->cast(x, to, true); }
inline Value bit_cast(Value x, DType to) { return x.builder->bit_cast(x, to); }
/// A float's bits, as a signed integer.
inline Value bits_of(Value x) { return bit_cast(x, integer_dtype(size_of(x.element()), true)); }
inline Value float_of(Value bits) { return bit_cast(bits, size_of(bits.element()) == 8 ? DType::f64 : DType::f32); }
inline Value as_unsigned(Value bits) { return bit_cast(bits, integer_dtype(size_of(bits.element()), false)); }

inline Value abs(Value x) { return x.builder->compute(Op::abs, {x}); }
inline Value floor(Value x) { return x.builder->compute(Op::floor, {x}); }
inline Value is_nan(Value x) { return not_equal(x, x); }
inline Value is_finite(Value x) { return abs(x) < infinity; }
inline Value sign_bit(Value x) { return bits_of(x) & (Bits{1} << (8 * size_of(x.element()) - 1)); }
inline Value has_sign(Value x) { return bits_of(x) < 0; }
/// `x`, negated where `sign` has its sign bit set.
inline Value times_sign(Value x, Value sign) { return float_of(bits_of(x) ^ sign_bit(sign)); }

/// Both keep a NaN, in the form that x86 does with one instruction.
inline Value at_least(Value x, double bound) { return where(x < bound, bound, x); }
inline Value at_most(Value x, double bound) { return where(x > bound, bound, x); }

/// The unevaluated sum of two floats, of which `low` is much the smaller.
struct Pair {
  Value high;
  Value low;
};

/// `a + b` and its rounding error (Knuth).
inline Pair exact_sum(Value a, Value b) {
  const Value sum = a + b;
  const Value from_b = sum - a;
  const Value lost_of_a = a - (sum - from_b);
  return {sum, lost_of_a + (b - from_b)};
}

/// The same for an `a` that is 0 or no smaller than `b` in exponent (Dekker).
inline Pair ordered_sum(Value a, Value b) {
  const Value sum = a + b;
  return {sum, b - (sum - a)};
}

/// Of the two floats around an inexact value, the one whose last bit is set. Rounding that to a format with at least
/// two bits fewer gives what rounding the value itself would. `too_large` is about the magnitude of `nearest`.
inline Value to_odd(Value nearest, Value inexact, Value too_large) {
  const Value bits = bits_of(nearest);
  return where(inexact, float_of(where(too_large, bits - 1, bits) | 1), nearest);
}

inline Value sum_to_odd(Value a, Value b) {
  const Pair sum = exact_sum(a, b);
  return to_odd(sum.high, abs(sum.low) > 0, (bits_of(sum.high) ^ bits_of(sum.low)) < 0);
}

/// `a * b + c` on f32, as an f64 that is rounded to odd.
inline Value widened_fma(Value a, Value b, Value c) {
  const Value wide_a = cast(a, DType::f64);
  const Value product = wide_a * cast(b, DType::f64);
  return sum_to_odd(product, cast(c, DType::f64));
}

}  // namespace accy::kir::math
