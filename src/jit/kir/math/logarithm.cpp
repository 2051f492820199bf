// Logarithms and powers.
#include "jit/kir/math/logarithm.hpp"

#include <numbers>

#include "jit/kir/math/coefficients.hpp"
#include "jit/kir/math/exponential.hpp"
#include "jit/kir/math/library.hpp"

namespace accy::kir::math {
namespace {

using namespace coefficients;

Octaves split_any_octaves(Value x) {
  const Value subnormal = x < least_normal(x);
  const auto [exponent, f] = split_octaves(where(subnormal, x * two_to(fraction_bits(x)), x));
  return {where(subnormal, exponent - fraction_bits(x), exponent), f};
}

/// `logarithm` where `x` is positive and finite.
Value with_special_values(Value x, Value logarithm) {
  const Value special = where(x < 0, not_a_number, where(equal(x, 0), -infinity, x));
  return where((x > 0) & (x < infinity), logarithm, special);
}

/// `log(1 + f) - f`.
Value logarithm_tail(const Machine& machine, Value f) {
  if (!is_double(f)) return f * f * polynomial(machine, f, log1p_f32);
  // A polynomial in f would be too long. With s = f / (2 + f), log(1 + f) = 2 atanh s and 2 s = f - s f.
  const Value s = moderate_divide(machine, f, f + 2);
  const Value z = s * s;
  const Value series = multiply_add(machine, z, polynomial(machine, z, atanh_f64), two_thirds_f64[0]);
  return s * multiply_add(machine, z, series, -f);
}

Value natural_logarithm(const Machine& machine, const Octaves& x) {
  const Coefficients ln2 = table_for(x.f, ln2_f32, ln2_f64);
  const Value small = x.f + multiply_add(machine, x.exponent, ln2[1], logarithm_tail(machine, x.f));
  return multiply_add(machine, x.exponent, ln2[0], small);
}

Pair multiply(const Machine& machine, const Pair& a, const Pair& b) {
  const Pair product = exact_product(machine, a.high, b.high);
  return {product.high, multiply_add(machine, a.high, b.low, multiply_add(machine, a.low, b.high, product.low))};
}

/// `log x` to about ten bits more than the type has, all of which a large power needs.
Pair extended_logarithm(const Machine& machine, Value x) {
  const auto [exponent, f] = split_any_octaves(x);
  const Pair divisor = ordered_sum(constant_like(x, 2), f);
  const Value reciprocal = estimate_reciprocal(machine, divisor.high);
  const Value estimate = f * reciprocal;
  const Value missing = multiply_add(machine, -estimate, divisor.low, residual(machine, f, estimate, divisor.high));
  const Pair s = ordered_sum(estimate, missing * reciprocal);

  const Pair square = multiply(machine, s, s);
  const Pair two_thirds = constant_pair(x, table_for(x, two_thirds_f32, two_thirds_f64));
  const Value higher = polynomial(machine, square.high, table_for(x, atanh_f32, atanh_f64));
  const Pair series = ordered_sum(two_thirds.high, multiply_add(machine, square.high, higher, two_thirds.low));
  const Pair cubic = multiply(machine, multiply(machine, square, s), series);

  const Coefficients ln2 = table_for(x, ln2_f32, ln2_f64);
  const Pair linear = ordered_sum(exponent * ln2[0], s.high * 2);
  const Pair sum = ordered_sum(linear.high, cubic.high);
  const Value lows = multiply_add(machine, s.low, 2, cubic.low) + linear.low + sum.low;
  return ordered_sum(sum.high, multiply_add(machine, exponent, ln2[1], lows));
}

}  // namespace

Octaves split_octaves(Value x) {
  const Value least = bits_of(constant_like(x, std::numbers::sqrt2 / 2));
  const Value above = bits_of(x) - least;
  const Value mantissa = float_of((above & ((Bits{1} << fraction_bits(x)) - 1)) + least);
  const Value upper_word = cast(as_unsigned(above) >> by_width(x, 0, 32), DType::i32);
  return {cast(upper_word >> (fraction_bits(x) % 32), x.element()), mantissa - 1};
}

Value log(const Machine& machine, Value x) {
  return with_special_values(x, natural_logarithm(machine, split_any_octaves(x)));
}

Value log2(const Machine& machine, Value x) {
  using std::numbers::log2e;
  const auto [exponent, f] = split_any_octaves(x);
  // Only the smaller part of the factor meets a rounded product.
  const Value beyond_f = multiply_add(machine, f, log2e - 1, logarithm_tail(machine, f) * log2e);
  return with_special_values(x, exponent + (f + beyond_f));
}

Value log1p(const Machine& machine, Value x) {
  const Pair sum = exact_sum(x, constant_like(x, 1));
  const auto [exponent, f] = split_octaves(sum.high);
  // What the sum lost goes back into f, scaled as f was; beyond the limit it is too small to matter.
  const Whole down = nearest_whole(machine, -at_most(exponent, 100), 1, exponent_bias(x));
  const Value restored = multiply_add(machine, sum.low, power_of_two(down.bits), f);
  return where(equal(x, 0), x, with_special_values(sum.high, natural_logarithm(machine, {exponent, restored})));
}

Value pow(const Machine& machine, Value x, Value y) {
  const Value base = abs(x);
  const Pair logarithm = extended_logarithm(machine, base);
  // Even the base nearest to 1 overflows or underflows at this power.
  const double largest = two_to(fraction_bits(x) + 13);
  const Value power = at_most(at_least(y, -largest), largest);
  const Pair product = exact_product(machine, with_special_values(base, logarithm.high), power);
  const Value exponent = limit_exponent(product.high);
  const Value correction =
      where(equal(exponent, product.high), multiply_add(machine, logarithm.low, power, product.low), 0);
  const Exponential parts = split_exponential(machine, exponent, correction);
  const Value magnitude = parts.scale(parts.mantissa());

  const Value whole = equal(floor(y), y);
  const Value odd = whole & not_equal(floor(y * 0.5), y * 0.5);
  const Value undefined = (x < 0) & (x > -infinity) & ~whole;
  const Value result = where(undefined, not_a_number, where(odd, times_sign(magnitude, x), magnitude));
  return where(equal(y, 0) | equal(x, 1), 1, result);
}

}  // namespace accy::kir::math
