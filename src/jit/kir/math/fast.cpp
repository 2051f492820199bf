// The `fast` forms of the f32 functions that kernels spend their time in, each in as few instructions as its bound
// allows.
#include <numbers>
#include <vector>

#include "jit/kir/math/coefficients.hpp"
#include "jit/kir/math/library.hpp"
#include "jit/kir/math/logarithm.hpp"

namespace accy::kir::math {
namespace {

using namespace coefficients;
using std::numbers::ln2;
using std::numbers::log2e;

constexpr int least_exponent = -126;

/// `scale * (1 + f P(f))`, with the scale folded into the coefficients.
Value scaled_polynomial(const Machine& machine, Value f, Coefficients coefficients, double scale) {
  std::vector<double> scaled{scale};
  for (const double coefficient : coefficients) scaled.push_back(scale * coefficient);
  return polynomial(machine, f, scaled);
}

Value fraction_of(const Machine& machine, Value x, double factor, const Whole& n) {
  return factor == 1 ? x - n.real : multiply_add(machine, x, factor, -n.real);
}

/// `2^(factor x)`, for a product of at most 128.25. It is 0 from `least_exponent` down.
Value bounded_exp2(const Machine& machine, Value x, double factor, Coefficients slope) {
  x = at_least(x, least_exponent / factor);
  // Twice the polynomial times half the power, which is still finite where the result only just is.
  const Whole n = nearest_whole(machine, x, factor, -least_exponent);
  const Value f = fraction_of(machine, x, factor, n);
  return scaled_polynomial(machine, f, slope, 2) * power_of_two(n.bits);
}

Value scaled_exp2(const Machine& machine, Value x, double factor) {
  return bounded_exp2(machine, at_most(x, 128.25 / factor), factor, fast_exp2_f32);
}

Value erfc_of_magnitude(const Machine& machine, Value x, Coefficients slope) {
  const Value magnitude = abs(x);
  return bounded_exp2(machine, magnitude * polynomial(machine, magnitude, fast_erfc_f32), 1, slope);
}

/// `factor * log2 x`, which `exact` gives for every `x`.
Value scaled_log2(const Machine& machine, Value x, double factor, Value (*exact)(const Machine&, Value)) {
  const auto [exponent, f] = split_octaves(x);
  const Value slope = scaled_polynomial(machine, f, fast_log1p_f32, factor * log2e);
  const Value common = multiply_add(machine, slope, f, factor == 1 ? exponent : exponent * factor);
  const Bits least = float_bits(DType::f32, least_normal(x));
  const Value abnormal = as_unsigned(x) - least >= float_bits(DType::f32, infinity) - least;
  return except_where(abnormal, common, [&] { return exact(machine, x); });
}

}  // namespace

Value fast_exp(const Machine& machine, Value x) { return scaled_exp2(machine, x, log2e); }
Value fast_exp2(const Machine& machine, Value x) { return scaled_exp2(machine, x, 1); }
Value fast_log(const Machine& machine, Value x) { return scaled_log2(machine, x, ln2, log); }
Value fast_log2(const Machine& machine, Value x) { return scaled_log2(machine, x, 1, log2); }

// tanh |x| = 1 - 2 / (e^2|x| + 1), whose error vanishes as it nears 1, so that `1 + tanh x` may be scaled by a large x.
Value fast_tanh(const Machine& machine, Value x) {
  const Value magnitude = at_most(abs(x), 10);
  // The division is there anyway, so the exponential may be a ratio too, of half a polynomial's degree.
  const Whole n = nearest_whole(machine, magnitude, 2 * log2e, exponent_bias(x));
  const Value f = fraction_of(machine, magnitude, 2 * log2e, n);
  const Value even = multiply_add(machine, f, f, fast_coth_f32[0] / fast_coth_f32[1]);
  const Value above = multiply_add(machine, f, 1 / fast_coth_f32[1], even);
  const Value below = multiply_add(machine, f, -1 / fast_coth_f32[1], even);
  const Value total = multiply_add(machine, power_of_two(n.bits), above, below);
  const Value share = x.builder->compute(Op::divide, {below, total}, Math::fast);
  return times_sign(multiply_add(machine, share, -2, 1), x);
}

Value fast_erf(const Machine& machine, Value x) {
  return times_sign(1 - erfc_of_magnitude(machine, x, finer_exp2_f32), x);
}

Value fast_erfc(const Machine& machine, Value x) {
  const Value result = erfc_of_magnitude(machine, x, fast_exp2_f32);
  return where(x < 0, 2 - result, result);
}

// The error of `y log2 x` grows with its size, so results above 2^24 go the exact way. Those below 2^-24 are within the
// absolute bound.
Value fast_pow(const Machine& machine, Value x, Value y) {
  const auto accurate = [&](Op op, Value (*ours)(const Machine&, Value), Value operand) {
    return machine.native(op, DType::f32, DType::f32, Math::exact) ? x.builder->compute(op, {operand})
                                                                   : ours(machine, operand);
  };
  const Value exponent = y * accurate(Op::log2, log2, abs(x));
  const Value magnitude = accurate(Op::exp2, exp2, exponent);
  const Value whole = equal(floor(y), y);
  const Value odd = whole & not_equal(floor(y * 0.5), y * 0.5);
  const Value common = (exponent <= 24) & (whole | (x >= 0));
  return except_where(~common, where(odd, times_sign(magnitude, x), magnitude), [&] { return pow(machine, x, y); });
}

}  // namespace accy::kir::math
