// Works in double. For the narrower types it has enough digits that rounding twice does no harm to + - * / and sqrt.
#include "jit/extract/folder.hpp"

#include <cmath>
#include <optional>

namespace accy::jit {
namespace {

using ir::Op;

std::optional<double> evaluate(Op op, double a, double b) {
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::negate: return -a;
    case Op::abs: return std::fabs(a);
    case Op::maximum: return std::isnan(a) || a > b ? a : b;
    case Op::minimum: return std::isnan(a) || a < b ? a : b;
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::trunc: return std::trunc(a);
    case Op::round: return std::nearbyint(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::rsqrt: return 1 / std::sqrt(a);
    case Op::pow: return std::pow(a, b);
    case Op::exp: return std::exp(a);
    case Op::exp2: return std::exp2(a);
    case Op::expm1: return std::expm1(a);
    case Op::log: return std::log(a);
    case Op::log2: return std::log2(a);
    case Op::log1p: return std::log1p(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::tan: return std::tan(a);
    case Op::asin: return std::asin(a);
    case Op::acos: return std::acos(a);
    case Op::atan: return std::atan(a);
    case Op::atan2: return std::atan2(a, b);
    case Op::hypot: return std::hypot(a, b);
    case Op::sinh: return std::sinh(a);
    case Op::cosh: return std::cosh(a);
    case Op::tanh: return std::tanh(a);
    case Op::erf: return std::erf(a);
    case Op::erfc: return std::erfc(a);
    case Op::equal: return a == b;
    case Op::not_equal: return a != b;
    case Op::less: return a < b;
    case Op::less_equal: return a <= b;
    case Op::cast: return a;
    default: return std::nullopt;
  }
}

Bits convert(double value, DType to) {
  if (is_float(to)) return float_bits(to, value);
  if (to == DType::boolean) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  const double limit = std::ldexp(1.0, ir::digits_of(to));
  const Bits greatest = ~Bits{0} >> (64 - ir::digits_of(to));
  if (value >= limit) return greatest;
  if (value <= (is_signed(to) ? -limit : 0)) return is_signed(to) ? greatest + 1 : 0;
  return is_signed(to) ? integer_bits(to, static_cast<std::int64_t>(value)) : static_cast<Bits>(value);
}

ir::Folded integer_to_float(DType from, Bits bits, DType to) {
  const double value = is_signed(from) ? static_cast<double>(integer_value(from, bits)) : static_cast<double>(bits);
  return {to == DType::f64 || std::fabs(value) < 0x1p53, float_bits(to, value)};
}

}  // namespace

ir::Folded Folder::operator()(const ir::Node& node, DType type, const Bits (&operands)[3]) const {
  if (node.op == Op::bit_cast) return {true, operands[0]};
  if (node.op == Op::where) return {true, operands[operands[0] != 0 ? 1 : 2]};
  if (!is_float(type)) {
    return is_float(node.dtype) ? integer_to_float(type, operands[0], node.dtype)
                                : ir::IntegerFolder{}(node, type, operands);
  }
  const double a = float_value(type, operands[0]);
  const double b = float_value(type, operands[1]);
  if (node.op == Op::fma) {
    const double c = float_value(type, operands[2]);
    if (type == DType::f64) return {true, to_bits(std::fma(a, b, c))};
    return {type == DType::f32, to_bits(std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c)))};
  }
  const std::optional<double> value = evaluate(node.op, a, b);
  return value ? ir::Folded{true, convert(*value, node.dtype)} : ir::Folded{};
}

}  // namespace accy::jit
