// What the math library's functions are built from. Everything is `exact` arithmetic that no later stage may rearrange,
// and is accurate enough whether or not the machine fuses multiplication and addition.
#pragma once

#include <span>

#include "jit/kir/machine.hpp"
#include "jit/kir/math/bits.hpp"

namespace accy::kir::math {

using Coefficients = std::span<const double>;

inline Coefficients table_for(Value x, Coefficients for_f32, Coefficients for_f64) {
  return by_width(x, for_f32, for_f64);
}

/// `a * b + c`, with one rounding or two.
template <Operand B, Operand C>
Value multiply_add(const Machine& machine, Value a, B b, C c) {
  if (!machine.fuses()) return a * b + c;
  return a.builder->compute(Op::fma, {a, constant_like(a, b), constant_like(a, c)});
}

Value polynomial(const Machine& machine, Value x, Coefficients coefficients);
/// `x + x^3 P(x^2)`.
Value odd_polynomial(const Machine& machine, Value x, Coefficients coefficients);
/// A constant that is given as two terms.
Pair constant_pair(Value like, Coefficients terms);

/// `a * b` and its rounding error, unless that underflows.
Pair exact_product(const Machine& machine, Value a, Value b);
/// `c - a * b`, rounded once, for a `c` within a factor of two of the product.
Value residual(const Machine& machine, Value c, Value a, Value b);

/// The nearest whole number to a product that is far below 2^22.
struct Whole {
  Value real;
  Value bits;  ///< Unsigned. Those where the fraction would be hold the number plus an offset, in two's complement.
};
Whole nearest_whole(const Machine& machine, Value x, double factor, int offset = 0);

/// The float whose exponent field is the low bits of `biased`, and so 0 for 0.
Value power_of_two(Value biased);

/// A magnitude as `mantissa * 2^exponent`.
struct Normalized {
  Value mantissa;  ///< From 1 to below 2.
  Value exponent;
};
/// For a finite `x` other than 0; subnormals too.
Normalized normalize(Value x);

/// `common`, but `otherwise()` in the lanes of `rare`. It is computed only when there are some.
Value except_where(Value rare, Value common, const std::function<Value()>& otherwise);

/// `1 / x` and `1 / sqrt(x)` to within a few ulp, for an `x` well inside the range of f32.
Value estimate_reciprocal(const Machine& machine, Value x);
Value estimate_reciprocal_root(const Machine& machine, Value x);
/// `a / b` to barely more than half an ulp, for such a `b`.
Value moderate_divide(const Machine& machine, Value a, Value b);

}  // namespace accy::kir::math
