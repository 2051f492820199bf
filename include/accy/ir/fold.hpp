// Evaluates elementwise ops on integer and boolean constants, with the wrapping and the special cases of the language.
#pragma once

#include <bit>
#include <cstdint>

#include <accy/ir/dtype.hpp>
#include <accy/ir/op.hpp>

namespace accy::detail::ir {

/// The quotient or remainder for `divide`, `modulo`, `floor_divide` and `remainder`, before wrapping.
constexpr Bits fold_division(Op op, DType type, Bits a, Bits b) {
  const bool wants_quotient = op == Op::divide || op == Op::floor_divide;
  if (b == 0) return 0;
  if (!is_signed(type)) return wants_quotient ? a / b : a % b;
  const std::int64_t x = integer_value(type, a);
  const std::int64_t y = integer_value(type, b);
  if (y == -1) return wants_quotient ? 0 - a : 0;
  const bool adjust = (op == Op::floor_divide || op == Op::remainder) && x % y != 0 && (x < 0) != (y < 0);
  return static_cast<Bits>(wants_quotient ? x / y - (adjust ? 1 : 0) : x % y + (adjust ? y : 0));
}

/// `op` on operands of the integer or boolean `type`, giving an integer or boolean `result`.
constexpr Bits fold_integer(Op op, DType result, DType type, Bits a, Bits b = 0, Bits c = 0) {
  const std::int64_t x = integer_value(type, a);
  const bool below = is_signed(type) ? x < integer_value(type, b) : a < b;
  const Bits width = Bits{8} * size_of(type);
  Bits value = 0;
  switch (op) {
    case Op::add: value = a + b; break;
    case Op::subtract: value = a - b; break;
    case Op::multiply: value = a * b; break;
    case Op::divide:
    case Op::modulo:
    case Op::floor_divide:
    case Op::remainder: value = fold_division(op, type, a, b); break;
    case Op::negate: value = 0 - a; break;
    case Op::abs: value = is_signed(type) && x < 0 ? 0 - a : a; break;
    case Op::maximum: value = below ? b : a; break;
    case Op::minimum: value = below ? a : b; break;
    case Op::fma: value = a * b + c; break;
    case Op::bit_and: value = a & b; break;
    case Op::bit_or: value = a | b; break;
    case Op::bit_xor: value = a ^ b; break;
    case Op::bit_not: value = type == DType::boolean ? a ^ 1U : ~a; break;
    case Op::shift_left: value = b < width ? a << b : 0; break;
    case Op::shift_right:
      if (is_signed(type)) {
        value = static_cast<Bits>(x >> (b < width ? b : 63));
      } else {
        value = b < width ? a >> b : 0;
      }
      break;
    case Op::popcount: value = std::popcount(a); break;
    case Op::countl_zero: value = std::countl_zero(a) - (64 - width); break;
    case Op::where: value = a != 0 ? b : c; break;
    case Op::equal: return a == b ? 1 : 0;
    case Op::not_equal: return a != b ? 1 : 0;
    case Op::less: return below ? 1 : 0;
    case Op::less_equal: return below || a == b ? 1 : 0;
    default: value = static_cast<Bits>(x); break;  // `cast` and `bit_cast`
  }
  return integer_bits(result, static_cast<std::int64_t>(value));
}

}  // namespace accy::detail::ir
