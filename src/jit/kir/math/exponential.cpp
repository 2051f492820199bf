// Exponentials, hyperbolic functions and error functions.
#include "jit/kir/math/exponential.hpp"

#include <numbers>

#include "jit/kir/math/coefficients.hpp"
#include "jit/kir/math/library.hpp"

namespace accy::kir::math {
namespace {

using namespace coefficients;
using std::numbers::ln2;
using std::numbers::log2e;

/// The range of base-2 exponents, times `unit`. At its lower end `scale` multiplies by 0, which unlike an underflow
/// costs no extra time, so that masking with -inf is cheap.
Value limit(Value x, double unit) {
  return at_most(at_least(x, -2 * exponent_bias(x) * unit), (exponent_bias(x) + 3) * unit);
}

Whole nearest_exponent(const Machine& machine, Value x, double factor) {
  return nearest_whole(machine, x, factor, 2 * exponent_bias(x));
}

/// `e^r - 1 - r + addend`.
Value exponential_tail(const Machine& machine, Value r, Value addend) {
  return multiply_add(machine, r * r, polynomial(machine, r, table_for(r, exp_f32, exp_f64)), addend);
}

/// `e^r` for a reduced argument, in fewer steps than through `Exponential::mantissa`.
Value reduced_exponential(const Machine& machine, Value r) {
  const Value slope = multiply_add(machine, polynomial(machine, r, table_for(r, exp_f32, exp_f64)), r, 1);
  return multiply_add(machine, slope, r, 1);
}

/// `x * 2^n`, by two factors that are each in range.
Value scale_by(Value x, const Whole& n) {
  const Value half = n.bits >> 1;
  return x * power_of_two(half) * power_of_two(n.bits - half);
}

/// `x - n ln 2`, of which `high` is exact.
Pair subtract_octaves(const Machine& machine, Value x, Value n) {
  const Coefficients terms = table_for(x, ln2_f32, ln2_f64);
  return {multiply_add(machine, n, -terms[0], x), n * -terms[1]};
}

/// `2^(n - 1)`, for an `n` that is within the normal range or one above it.
Value half_scale(const Exponential& power) { return power_of_two(power.n.bits - (exponent_bias(power.head) + 1)); }

/// `scale * (1 + head + tail) - one`, in an order that keeps what cancellation would lose.
Value scale_and_subtract(const Machine& machine, const Exponential& power, Value scale, double one) {
  return multiply_add(machine, scale, power.tail, multiply_add(machine, scale, power.head, scale - one));
}

/// `e^|x| / 2` and `e^-|x| / 2`, the second only as far as it can matter beside the first.
Pair hyperbolic_terms(const Machine& machine, Value x) {
  const Exponential power = split_exponential(machine, limit_exponent(abs(x)));
  const Value rising = power.scale(power.mantissa() * 0.5);
  return {rising, moderate_divide(machine, constant_like(x, 0.25), at_most(rising, 0x1p40))};
}

}  // namespace

Value Exponential::scale(Value x) const { return scale_by(x, n); }

Value limit_exponent(Value x) { return limit(x, ln2); }

Exponential split_exponential(const Machine& machine, Value x, Value correction) {
  const Whole n = nearest_exponent(machine, correction ? x + correction : x, log2e);
  auto [head, low] = subtract_octaves(machine, x, n.real);
  if (correction) low = low + correction;
  return {n, head, exponential_tail(machine, head + low, low)};
}

Value exp(const Machine& machine, Value x) {
  x = limit_exponent(x);
  const Whole n = nearest_exponent(machine, x, log2e);
  const Value head = subtract_octaves(machine, x, n.real).high;
  const Value r = multiply_add(machine, n.real, -table_for(x, ln2_f32, ln2_f64)[1], head);
  return scale_by(reduced_exponential(machine, r), n);
}

Value exp2(const Machine& machine, Value x) {
  x = limit(x, 1);
  const Whole n = nearest_exponent(machine, x, 1);
  return scale_by(reduced_exponential(machine, (x - n.real) * ln2), n);
}

Value expm1(const Machine& machine, Value x) {
  const Exponential power = split_exponential(machine, at_most(at_least(x, -40), (exponent_bias(x) + 1.25) * ln2));
  // Halving keeps the greatest scale finite, but would round the least arguments.
  return where(abs(x) < 0x1p-60, x, scale_and_subtract(machine, power, half_scale(power), 0.5) * 2);
}

Value sinh(const Machine& machine, Value x) {
  const auto [rising, falling] = hyperbolic_terms(machine, x);
  const Value near = odd_polynomial(machine, x, table_for(x, sinh_f32, sinh_f64));
  return where(abs(x) < 1, near, times_sign(rising - falling, x));
}

Value cosh(const Machine& machine, Value x) {
  const auto [rising, falling] = hyperbolic_terms(machine, x);
  return rising + falling;
}

Value tanh(const Machine& machine, Value x) {
  const Exponential power = split_exponential(machine, at_most(abs(x), 20) * 2);
  const Value less_one = scale_and_subtract(machine, power, power_of_two(power.n.bits - exponent_bias(x)), 1);
  return times_sign(moderate_divide(machine, less_one, less_one + 2), x);
}

Value erf(const Machine& machine, Value x) {
  const Value near = multiply_add(machine, polynomial(machine, x * x, table_for(x, erf_near_f32, erf_near_f64)), x, x);
  const Value offset = at_most(abs(x), by_width(x, 4, 6)) - 2;
  const Value logarithm = polynomial(machine, offset, table_for(x, erf_far_f32, erf_far_f64));
  const Exponential power = split_exponential(machine, logarithm);
  const Value far = multiply_add(machine, half_scale(power), power.mantissa() * -2, 1);
  return where(abs(x) < 1, near, times_sign(far, x));
}

Value erfc(const Machine& machine, Value x) {
  const Value magnitude = at_most(abs(x), by_width(x, 10.5, 28.0));
  const Value q = multiply_add(machine, moderate_divide(machine, magnitude, magnitude + 1.5), 2, -1);
  const Pair square = exact_product(machine, magnitude, magnitude);
  // The rounding errors of the square and the divisor join the exponent. A rough 1 / (1 + 2 x) is enough for that.
  const Pair divisor = exact_sum(magnitude * 2, constant_like(x, 1));
  const Value reciprocal = multiply_add(machine, multiply_add(machine, q, 0.25, -0.5), q, 0.25);
  const Value errors = multiply_add(machine, divisor.low, reciprocal, square.low);
  const Value correction = polynomial(machine, q, table_for(x, erfc_f32, erfc_f64)) - errors;
  const Exponential power = split_exponential(machine, -square.high, correction);
  const Value result = power.scale(moderate_divide(machine, power.mantissa(), divisor.high));
  return where(x < 0, 2 - result, result);
}

}  // namespace accy::kir::math
