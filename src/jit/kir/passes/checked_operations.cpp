// Spells out the cases that the language defines and machines do not: zero divisors, overflowing quotients, shift
// counts out of range, floats that do not fit an integer, and NaN in `maximum` and `minimum`.
#include "jit/kir/math/bits.hpp"
#include "jit/kir/passes/passes.hpp"
#include "jit/kir/rewrite.hpp"

namespace accy::kir {
namespace {

using namespace math;

Value lower_division(Op op, Value a, Value b, bool unchecked) {
  Builder& builder = *a.builder;
  const bool with_sign = is_signed(a.element());
  const bool wants_quotient = op == Op::divide || op == Op::floor_divide;
  const Value never = builder.integer(a.type().with(DType::boolean), 0);
  const Value by_zero = unchecked ? never : equal(b, 0);
  const Value by_minus_one = unchecked || !with_sign ? never : equal(b, -1);
  const Value divisor = where(by_zero | by_minus_one, 1, b);

  Value result = builder.unchecked(wants_quotient ? Op::divide : Op::modulo, a, divisor);
  if (with_sign && (op == Op::floor_divide || op == Op::remainder)) {
    const Value rest = wants_quotient ? a - result * divisor : result;
    const Value inexact = not_equal(rest, 0);
    const Value rounded_up = inexact & ((rest ^ divisor) < 0);
    result = where(rounded_up, wants_quotient ? result - 1 : result + divisor, result);
  }
  return wants_quotient ? where(by_zero, 0, where(by_minus_one, -a, result)) : result;
}

Value lower_shift(Op op, Value a, Value count) {
  const int width = 8 * size_of(a.element());
  const Value in_range = as_unsigned(count) < width;
  if (op == Op::shift_right && is_signed(a.element())) {
    return a.builder->unchecked(op, a, where(in_range, count, width - 1));
  }
  return where(in_range, a.builder->unchecked(op, a, count), 0);
}

Value saturate(Value x, DType to) {
  const int value_bits = 8 * size_of(to) - (is_signed(to) ? 1 : 0);
  const Bits greatest = ~Bits{0} >> (64 - value_bits);
  const Value number = where(is_nan(x), 0, x);
  const Value converted = cast(at_least(number, is_signed(to) ? -two_to(value_bits) : 0), to);
  return where(x >= two_to(value_bits), greatest, converted);
}

Value propagate_nan(Op op, Value a, Value b) {
  const Value unless_a_is_nan = where(op == Op::maximum ? a > b : a < b, a, b);
  return where(is_nan(a), a, unless_a_is_nan);
}

bool needs_lowering(const Instruction& instruction, DType operand) {
  const bool checked = !instruction.unchecked;
  switch (instruction.op) {
    case Op::floor_divide:
    case Op::remainder:
    case Op::fma: return is_integer(operand);
    case Op::divide:
    case Op::modulo:
    case Op::shift_left:
    case Op::shift_right: return checked && is_integer(operand);
    case Op::maximum:
    case Op::minimum: return checked && is_float(operand);
    case Op::cast: return checked && is_float(operand) && is_integer(instruction.type.element);
    default: return false;
  }
}

Value lower_operation(Site& site) {
  const Op op = site.instruction.op;
  const Value a = site.operand(0);
  if (op == Op::cast) return saturate(a, site.instruction.type.element);
  const Value b = site.operand(1);
  switch (op) {
    case Op::fma: return a * b + site.operand(2);
    case Op::shift_left:
    case Op::shift_right: return lower_shift(op, a, b);
    case Op::maximum:
    case Op::minimum: return propagate_nan(op, a, b);
    default: return lower_division(op, a, b, site.instruction.unchecked);
  }
}

}  // namespace

void lower_checked_operations(Kernel& kernel, const Machine& machine) {
  const auto selects = [&](const Instruction& instruction) {
    if (instruction.kind != Kind::compute) return false;
    const DType operand = operand_element(kernel, instruction);
    return needs_lowering(instruction, operand) &&
           !machine.native(instruction.op, instruction.type.element, operand, instruction.math);
  };
  rewrite(kernel, selects, lower_operation);
}

}  // namespace accy::kir
