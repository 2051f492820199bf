// Works out each op in a type wider than any element type, and then rounds or wraps once.
#include "judge/elements.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "jit/text.hpp"

namespace accy::judging {
namespace {

using ir::Op;
using Integer = __int128;
using Real = long double;

static_assert(std::numeric_limits<Real>::digits >= 64, "every 64-bit integer must be exact as a Real");

[[noreturn]] void refuse(Op op, DType type) {
  fail(ErrorCode::internal, "the interpreter was given ", info(op).name, " on ", type);
}

Integer integer_of(DType type, Bits bits) { return is_signed(type) ? Integer{integer_value(type, bits)} : bits; }

Real real_of(DType type, Bits bits) {
  return is_float(type) ? float_value(type, bits) : static_cast<Real>(integer_of(type, bits));
}

Bits wrapped(DType type, Integer value) { return integer_bits(type, static_cast<std::int64_t>(value)); }

/// Rounds `nearest + rest` to a type narrower than f64. Making an inexact double odd first keeps it off every tie, so
/// that the two roundings give what one would.
Bits narrowed(DType type, double nearest, Real rest) {
  if (std::isfinite(nearest) && rest != 0 && to_bits(nearest) % 2 == 0) {
    nearest = std::nextafter(nearest, rest > 0 ? HUGE_VAL : -HUGE_VAL);
  }
  return float_bits(type, nearest);
}

Bits rounded(DType type, Real value) {
  const auto nearest = static_cast<double>(value);
  return type == DType::f64 ? to_bits(nearest) : narrowed(type, nearest, value - nearest);
}

Bits convert(DType to, DType from, Bits bits) {
  const Real value = real_of(from, bits);
  if (to == DType::boolean) return value != 0 ? 1 : 0;
  if (is_float(to)) return rounded(to, value);
  if (!is_float(from)) return wrapped(to, integer_of(from, bits));
  if (std::isnan(value)) return 0;
  const Real limit = std::ldexp(Real{1}, 8 * size_of(to) - (is_signed(to) ? 1 : 0));
  return wrapped(to, static_cast<Integer>(std::clamp(value, is_signed(to) ? -limit : 0, limit - 1)));
}

Integer floored_quotient(Integer x, Integer y) { return x / y - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0); }

Integer on_integers(Op op, DType type, Bits a, Bits b, Bits c) {
  const Integer x = integer_of(type, a);
  const Integer y = integer_of(type, b);
  const int width = 8 * size_of(type);
  const bool shifts_all_out = y < 0 || y >= width;
  switch (op) {
    case Op::add: return x + y;
    case Op::subtract: return x - y;
    case Op::multiply: return static_cast<Bits>(a * b);
    case Op::fma: return static_cast<Bits>(a * b + c);
    case Op::divide: return y == 0 ? 0 : x / y;
    case Op::modulo: return y == 0 ? 0 : x % y;
    case Op::floor_divide: return y == 0 ? 0 : floored_quotient(x, y);
    case Op::remainder: return y == 0 ? 0 : x - floored_quotient(x, y) * y;
    case Op::negate: return -x;
    case Op::abs: return x < 0 ? -x : x;
    case Op::maximum: return std::max(x, y);
    case Op::minimum: return std::min(x, y);
    case Op::bit_and: return x & y;
    case Op::bit_or: return x | y;
    case Op::bit_xor: return x ^ y;
    case Op::bit_not: return type == DType::boolean ? 1 - x : ~x;
    case Op::shift_left: return shifts_all_out ? 0 : x << y;
    case Op::shift_right: return x >> (shifts_all_out ? width : y);
    case Op::popcount: return std::popcount(a);
    case Op::countl_zero: return width - static_cast<int>(std::bit_width(a));
    default: refuse(op, type);
  }
}

Real floored_remainder(Real x, Real y) {
  const Real rest = std::fmod(x, y);
  if (rest == 0) return std::copysign(Real{0}, y);
  return (rest < 0) != (y < 0) ? rest + y : rest;
}

/// The floor of the exact quotient, which rounding the quotient first could carry past an integer.
Real floored_quotient(Real x, Real y) {
  const Real rest = std::fmod(x, y);
  if (std::isnan(rest)) return x / y;
  const Real whole = std::nearbyint((x - rest) / y) - (rest != 0 && (rest < 0) != (y < 0) ? 1 : 0);
  return std::copysign(whole, x / y);
}

Bits fused_multiply_add(DType type, double x, double y, double z) {
  if (type == DType::f64) return to_bits(std::fma(x, y, z));
  const double product = x * y;  // Exact.
  const double sum = product + z;
  const double from_z = sum - product;
  return narrowed(type, sum, (product - (sum - from_z)) + (z - from_z));
}

Real real_function(Op op, DType type, Real x, Real y) {
  switch (op) {
    case Op::floor_divide: return floored_quotient(x, y);
    case Op::remainder: return floored_remainder(x, y);
    case Op::maximum: return std::isnan(x) || x > y ? x : y;
    case Op::minimum: return std::isnan(x) || x < y ? x : y;
    case Op::floor: return std::floor(x);
    case Op::ceil: return std::ceil(x);
    case Op::trunc: return std::trunc(x);
    case Op::round: return std::nearbyint(x);
    case Op::rsqrt: return 1 / std::sqrt(x);
    case Op::pow: return std::pow(x, y);
    case Op::exp: return std::exp(x);
    case Op::exp2: return std::exp2(x);
    case Op::expm1: return std::expm1(x);
    case Op::log: return std::log(x);
    case Op::log2: return std::log2(x);
    case Op::log1p: return std::log1p(x);
    case Op::sin: return std::sin(x);
    case Op::cos: return std::cos(x);
    case Op::tan: return std::tan(x);
    case Op::asin: return std::asin(x);
    case Op::acos: return std::acos(x);
    case Op::atan: return std::atan(x);
    case Op::atan2: return std::atan2(x, y);
    case Op::hypot: return std::hypot(x, y);
    case Op::sinh: return std::sinh(x);
    case Op::cosh: return std::cosh(x);
    case Op::tanh: return std::tanh(x);
    case Op::erf: return std::erf(x);
    case Op::erfc: return std::erfc(x);
    default: refuse(op, type);
  }
}

Bits on_floats(Op op, DType type, Bits a, Bits b, Bits c) {
  const double x = float_value(type, a);
  const double y = float_value(type, b);
  const Bits sign = Bits{1} << (8 * size_of(type) - 1);
  switch (op) {
    // These are correctly rounded in a double, and it has over twice the digits of any narrower type, which makes a
    // second rounding harmless. A Real has too few more than a double for that.
    case Op::add: return float_bits(type, x + y);
    case Op::subtract: return float_bits(type, x - y);
    case Op::multiply: return float_bits(type, x * y);
    case Op::divide: return float_bits(type, x / y);
    case Op::sqrt: return float_bits(type, std::sqrt(x));
    case Op::fma: return fused_multiply_add(type, x, y, float_value(type, c));
    case Op::negate: return a ^ sign;
    case Op::abs: return a & ~sign;
    default: return rounded(type, real_function(op, type, x, y));
  }
}

/// The position of the first NaN, else of the first greatest or least value.
std::size_t find_extreme(DType type, std::span<const Bits> values, bool greatest) {
  std::size_t best = 0;
  for (std::size_t k = 0; k < values.size(); ++k) {
    const Real value = real_of(type, values[k]);
    if (std::isnan(value)) return k;
    if (greatest ? value > real_of(type, values[best]) : value < real_of(type, values[best])) best = k;
  }
  return best;
}

/// Pairwise, so that even a long f64 sum stays well inside the error of what it judges.
Real accumulate(Op op, DType type, std::span<const Bits> values) {
  if (values.empty()) return op == Op::sum ? 0 : 1;
  if (values.size() == 1) return real_of(type, values[0]);
  const Real left = accumulate(op, type, values.first(values.size() / 2));
  const Real right = accumulate(op, type, values.subspan(values.size() / 2));
  return op == Op::sum ? left + right : left * right;
}

}  // namespace

Bits apply(Op op, DType result, DType operand, Bits a, Bits b, Bits c) {
  switch (op) {
    case Op::where: return a != 0 ? b : c;
    case Op::bit_cast: return a;
    case Op::cast: return convert(result, operand, a);
    case Op::equal: return to_bits(real_of(operand, a) == real_of(operand, b));
    case Op::not_equal: return to_bits(real_of(operand, a) != real_of(operand, b));
    case Op::less: return to_bits(real_of(operand, a) < real_of(operand, b));
    case Op::less_equal: return to_bits(real_of(operand, a) <= real_of(operand, b));
    default: break;
  }
  return is_float(operand) ? on_floats(op, operand, a, b, c) : wrapped(result, on_integers(op, operand, a, b, c));
}

Bits reduce(Op op, DType result, DType operand, std::span<const Bits> values) {
  const auto holds = [&](Bits value) { return real_of(operand, value) != 0; };
  switch (op) {
    case Op::any: return to_bits(std::any_of(values.begin(), values.end(), holds));
    case Op::all: return to_bits(std::all_of(values.begin(), values.end(), holds));
    case Op::max:
    case Op::min: return values[find_extreme(operand, values, op == Op::max)];
    case Op::argmax:
    case Op::argmin: return find_extreme(operand, values, op == Op::argmax);
    default: break;
  }
  if (is_float(result)) return rounded(result, accumulate(op, operand, values));
  Bits total = op == Op::sum ? 0 : 1;
  for (const Bits value : values) {
    total = apply(op == Op::sum ? Op::add : Op::multiply, result, result, total, convert(result, operand, value));
  }
  return total;
}

}  // namespace accy::judging
