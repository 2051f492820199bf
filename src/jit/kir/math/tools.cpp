// Polynomials, exact products, exponents and Newton steps.
#include "jit/kir/math/tools.hpp"

namespace accy::kir::math {
namespace {

/// Two terms with half of the bits each, so that products of such terms are exact.
Pair halve(Value x) {
  const std::int64_t unit = std::int64_t{1} << (fraction_bits(x) / 2 + 1);
  const Value high = float_of((bits_of(x) + unit / 2) & -unit);
  return {high, x - high};
}

/// Vulkan promises no more than f32's accuracy of f64's division and root, so f64 starts from f32's.
int newton_steps(Value x) { return by_width(x, 0, 2); }

}  // namespace

Value polynomial(const Machine& machine, Value x, Coefficients coefficients) {
  Value sum = constant_like(x, coefficients.back());
  for (std::size_t k = coefficients.size() - 1; k-- > 0;) sum = multiply_add(machine, sum, x, coefficients[k]);
  return sum;
}

Value odd_polynomial(const Machine& machine, Value x, Coefficients coefficients) {
  const Value square = x * x;
  return multiply_add(machine, square * polynomial(machine, square, coefficients), x, x);
}

Pair constant_pair(Value like, Coefficients terms) {
  return {constant_like(like, terms[0]), constant_like(like, terms[1])};
}

Pair exact_product(const Machine& machine, Value a, Value b) {
  const Value product = a * b;
  if (machine.fuses()) return {product, multiply_add(machine, a, b, -product)};
  const Pair x = halve(a);
  const Pair y = halve(b);
  return {product, x.high * y.high - product + x.high * y.low + x.low * y.high + x.low * y.low};
}

Value residual(const Machine& machine, Value c, Value a, Value b) {
  if (machine.fuses()) return multiply_add(machine, -a, b, c);
  const Pair product = exact_product(machine, a, b);
  return c - product.high - product.low;
}

Whole nearest_whole(const Machine& machine, Value x, double factor, int offset) {
  // Floats of this size are a unit apart.
  const double shifter = 1.5 * two_to(fraction_bits(x)) + offset;
  const Value shifted = factor == 1 ? x + shifter : multiply_add(machine, x, factor, shifter);
  return {shifted - shifter, as_unsigned(shifted)};
}

Value power_of_two(Value biased) { return float_of(biased << (size_of(biased.element()) == 8 ? 52 : 23)); }

Normalized normalize(Value x) {
  const int bits = fraction_bits(x);
  const Value magnitude = abs(x);
  const Value subnormal = magnitude < least_normal(x);
  const Value normal = as_unsigned(where(subnormal, magnitude * two_to(bits), magnitude));
  const Value exponent = bits_of(normal >> bits) - exponent_bias(x);
  const Value mantissa = float_of((normal & ((Bits{1} << bits) - 1)) | as_unsigned(constant_like(x, 1)));
  return {mantissa, where(subnormal, exponent - bits, exponent)};
}

Value except_where(Value rare, Value common, const std::function<Value()>& otherwise) {
  Builder& builder = *common.builder;
  const Local result = builder.local(common);
  builder.if_rarely(builder.any_lane(rare),
                    [&] { result.set(rare.lanes() == 1 ? otherwise() : where(rare, otherwise(), common)); });
  return result.get();
}

Value estimate_reciprocal(const Machine& machine, Value x) {
  const Value narrow = cast(x, DType::f32);
  Value estimate = cast(x.builder->compute(Op::divide, {constant_like(narrow, 1), narrow}, Math::fast), x.element());
  for (int step = 0; step < newton_steps(x); ++step) {
    estimate = multiply_add(machine, multiply_add(machine, -x, estimate, 1), estimate, estimate);
  }
  return estimate;
}

Value estimate_reciprocal_root(const Machine& machine, Value x) {
  Value estimate = cast(x.builder->compute(Op::rsqrt, {cast(x, DType::f32)}, Math::fast), x.element());
  for (int step = 0; step < newton_steps(x); ++step) {
    estimate = multiply_add(machine, multiply_add(machine, -x * estimate, estimate, 1), estimate * 0.5, estimate);
  }
  return estimate;
}

Value moderate_divide(const Machine& machine, Value a, Value b) {
  if (machine.native(Op::divide, a.element(), a.element(), Math::exact)) return a / b;
  const Value reciprocal = estimate_reciprocal(machine, b);
  const Value quotient = a * reciprocal;
  return multiply_add(machine, residual(machine, a, quotient, b), reciprocal, quotient);
}

}  // namespace accy::kir::math
