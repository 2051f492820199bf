// Divides 64-bit integers by estimates in f32, with no division of integers and no branch.
#include <bit>

#include "jit/kir/math/bits.hpp"
#include "jit/kir/passes/passes.hpp"
#include "jit/kir/rewrite.hpp"

namespace accy::kir {
namespace {

using namespace math;

/// The roundings of an estimate add up to less than 2^-20, so scaling it by 1 - 2^-19 keeps it below the true quotient
/// and within 2^-18 of it. Four estimates therefore leave a quotient of 0 or 1.
Value unsigned_quotient(Value dividend, Value divisor) {
  Builder& builder = *dividend.builder;
  if (const auto known = divisor.constant(); known && std::has_single_bit(*known))
    return builder.unchecked(Op::shift_right, dividend, constant_like(dividend, std::countr_zero(*known)));

  const Value rounded = cast(divisor, DType::f32);
  const Value reciprocal = builder.compute(Op::divide, {constant_like(rounded, 1 - 0x1p-19), rounded}, Math::fast);
  Value quotient = constant_like(dividend, 0);
  Value rest = dividend;
  for (int step = 0; step < 4; ++step) {
    const Value estimate = cast(cast(rest, DType::f32) * reciprocal, DType::u64);
    quotient = quotient + estimate;
    rest = rest - estimate * divisor;
  }
  return where(rest < divisor, quotient, quotient + 1);
}

Value quotient_of(Value a, Value b) {
  if (!is_signed(a.element())) return unsigned_quotient(a, b);
  const Value magnitude = bit_cast(unsigned_quotient(as_unsigned(abs(a)), as_unsigned(abs(b))), DType::i64);
  return where((a ^ b) < 0, -magnitude, magnitude);
}

}  // namespace

void lower_wide_division(Kernel& kernel) {
  const auto selects = [](const Instruction& instruction) {
    const DType type = instruction.type.element;
    return instruction.kind == Kind::compute && (instruction.op == Op::divide || instruction.op == Op::modulo) &&
           is_integer(type) && size_of(type) == 8;
  };
  rewrite(kernel, selects, [](const Site& site) {
    const Value quotient = quotient_of(site.operand(0), site.operand(1));
    return site.instruction.op == Op::divide ? quotient : site.operand(0) - quotient * site.operand(1);
  });
}

}  // namespace accy::kir
