// Interval arithmetic over the integer ops that indices are commonly made of.
#include "jit/plan/intervals.hpp"

#include <algorithm>

namespace accy::jit {

using ir::Op;

Interval all_of(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  if (is_float(dtype) || size_of(dtype) == 8) return {};
  const std::int64_t count = std::int64_t{1} << (8 * size_of(dtype));
  return is_signed(dtype) ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

Interval of_op(Op op, Interval a, Interval b, Interval c) {
  const bool divides = a.least >= 0 && b.least > 0;
  switch (op) {
    case Op::cast: return a;
    case Op::add: return a + b;
    case Op::subtract: return a + b * exactly(-1);
    case Op::negate: return a * exactly(-1);
    case Op::multiply: return a * b;
    case Op::minimum: return {std::min(a.least, b.least), std::min(a.greatest, b.greatest)};
    case Op::maximum: return {std::max(a.least, b.least), std::max(a.greatest, b.greatest)};
    case Op::where: return {std::min(b.least, c.least), std::max(b.greatest, c.greatest)};
    case Op::divide:
    case Op::floor_divide: return divides ? Interval{a.least / b.greatest, a.greatest / b.least} : Interval{};
    case Op::modulo: return divides ? Interval{0, b.greatest - 1} : Interval{};
    case Op::remainder: return b.least > 0 ? Interval{0, b.greatest - 1} : Interval{};
    case Op::shift_right: return a.least >= 0 && b.within(0, 63) ? Interval{0, a.greatest >> b.least} : Interval{};
    case Op::bit_and:
      return b.least >= 0 ? Interval{0, b.greatest} : a.least >= 0 ? Interval{0, a.greatest} : Interval{};
    default: return {};
  }
}

namespace {

Interval of_compute(const Stage& stage, const Term& term, std::span<const Interval> known) {
  const Interval whole = all_of(term.dtype);
  if (is_float(term.dtype) || term.dtype == DType::boolean) return whole;
  Interval operands[3];
  for (int k = 0; k < info(term.op).arity; ++k) {
    operands[k] = known[term.operands[k]];
    if (stage[term.operands[k]].dtype == DType::u64 && operands[k].least < 0) return whole;
  }
  const Interval result = of_op(term.op, operands[0], operands[1], operands[2]);
  return result.within(term.dtype == DType::u64 ? 0 : whole.least, whole.greatest) ? result : whole;
}

Interval below(std::int64_t extent) { return {0, std::max<std::int64_t>(extent, 1) - 1}; }

}  // namespace

Interval operator+(Interval a, Interval b) {
  Interval sum;
  const bool overflows = __builtin_add_overflow(a.least, b.least, &sum.least) ||
                         __builtin_add_overflow(a.greatest, b.greatest, &sum.greatest);
  return overflows ? Interval{} : sum;
}

Interval operator*(Interval a, Interval b) {
  std::int64_t corners[4] = {};
  for (int k = 0; k < 4; ++k) {
    if (__builtin_mul_overflow(k < 2 ? a.least : a.greatest, k % 2 == 0 ? b.least : b.greatest, &corners[k])) return {};
  }
  return {std::ranges::min(corners), std::ranges::max(corners)};
}

Interval interval_of(const Stage& stage, const Term& term, std::span<const Interval> known) {
  switch (term.kind) {
    case TermKind::constant: {
      if (is_float(term.dtype)) return {};
      const std::int64_t value = integer_value(term.dtype, term.payload);
      return term.dtype == DType::u64 && value < 0 ? Interval{} : exactly(value);
    }
    case TermKind::variable:
      return term.payload < stage.axes.size() ? below(stage.axes[term.payload].extent.value) : Interval{};
    case TermKind::position: {
      Interval sum = exactly(term.amount.value);
      for (const auto& [atom, factor] : term.summands) sum = sum + known[atom] * exactly(factor.value);
      return sum;
    }
    case TermKind::quotient:
      return {0, std::max<std::int64_t>(known[term.operands[0]].greatest, 0) / term.amount.value};
    case TermKind::compute: return of_compute(stage, term, known);
    case TermKind::bounded:
      return term.operands[1] == no_term ? known[term.operands[0]] : below(known[term.operands[1]].greatest);
    case TermKind::parameter:
      return term.operands[0] == no_term ? all_of(term.dtype) : below(known[term.operands[0]].greatest);
    default: return all_of(term.dtype);
  }
}

}  // namespace accy::jit
