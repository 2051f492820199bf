// Uses intervals to decide comparisons, to narrow arithmetic, and to drop the guards of divisions and shifts.
#include "jit/threads/single.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include <boost/container/static_vector.hpp>

#include "jit/kir/passes/bundles.hpp"

namespace accy::jit {
namespace {

using ir::Op;
using kir::Value;

bool divides(Op op) { return op >= Op::divide && op <= Op::remainder; }
bool shifts(Op op) { return op == Op::shift_left || op == Op::shift_right; }

/// Beyond `of_op`, what the indices of threads are often made with.
Interval before_wrapping(Op op, Interval a, Interval b, Interval c) {
  const Interval up_to_a{std::min<std::int64_t>(a.least, 0), std::max<std::int64_t>(a.greatest, 0)};
  switch (op) {
    case Op::shift_left:
      return b.within(0, 62) ? a * Interval{std::int64_t{1} << b.least, std::int64_t{1} << b.greatest} : Interval{};
    case Op::bit_or:
    case Op::bit_xor: {
      if (a.least < 0 || b.least < 0) return {};
      const int bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(a.greatest | b.greatest)));
      return {0, static_cast<std::int64_t>((std::uint64_t{1} << bits) - 1)};
    }
    case Op::shift_right: return a.least >= 0 && b.within(0, 31) ? of_op(op, a, b, c) : up_to_a;
    case Op::divide:
    case Op::floor_divide:
      return a.least >= 0 && b.least > 0 ? of_op(op, a, b, c) : b.least >= 0 ? up_to_a : Interval{};
    case Op::modulo: return a.least >= 0 && b.least > 0 ? of_op(op, a, b, c) : up_to_a;
    default: return of_op(op, a, b, c);
  }
}

/// Whether the intervals of the operands are those of their values, which for a large u64 they are not.
bool are_bounded(DType type, std::span<const Single> operands) {
  const auto is_small = [](const Single& operand) { return operand.range.least >= 0; };
  return !is_float(type) && (type != DType::u64 || std::ranges::all_of(operands, is_small));
}

Interval range_of(const ir::Node& node, DType type, std::span<const Single> operands) {
  const Interval whole = all_of(node.dtype);
  if (!is_integer(node.dtype) || !are_bounded(type, operands)) return whole;
  const auto range = [&](std::size_t k) { return k < operands.size() ? operands[k].range : Interval{}; };
  const Interval result = before_wrapping(node.op, range(0), range(1), range(2));
  return result.within(node.dtype == DType::u64 ? 0 : whole.least, whole.greatest) ? result : whole;
}

std::optional<bool> decide(Op op, Interval a, Interval b) {
  const bool below = a.greatest < b.least;
  const bool above = b.greatest < a.least;
  if (op == Op::less && (below || b.greatest <= a.least)) return below;
  if (op == Op::less_equal && (above || a.greatest <= b.least)) return !above;
  if ((op == Op::equal || op == Op::not_equal) && (below || above)) return op == Op::not_equal;
  return std::nullopt;
}

/// Whether an op on i64 gives the same value in 32 bits.
bool narrows(const ir::Node& node, Interval result, std::span<const Single> operands) {
  const auto is_narrow = [](const Single& operand) { return fits_32_bits(operand.range); };
  if (node.op == Op::popcount || node.op == Op::countl_zero) return false;
  if (shifts(node.op) && !operands[1].range.within(0, 31)) return false;
  return fits_32_bits(result) && std::ranges::all_of(operands, is_narrow);
}

Value value_of(const ir::Node& node, DType type, Interval result, std::span<const Single> operands) {
  kir::Builder& builder = *operands[0].value.builder;
  const Op op = node.op;
  if (op == Op::bit_cast) return builder.bit_cast(operands[0].as(type), node.dtype);
  if (op == Op::cast) {
    return operands[0].as(node.dtype == DType::i64 && is_integer(type) && fits_32_bits(result) ? DType::i32
                                                                                               : node.dtype);
  }
  const bool has_bounds = is_integer(type) && are_bounded(type, operands);
  if (has_bounds && operands.size() == 2) {
    if (const auto known = decide(op, operands[0].range, operands[1].range)) return builder.integer({}, *known ? 1 : 0);
  }

  if (type == DType::i64 && narrows(node, result, operands)) type = DType::i32;
  if (has_bounds && divides(op) && operands[0].range.least >= 0 && operands[1].range.least > 0) {
    const DType plain = integer_dtype(size_of(type), false);
    const Op truncating = op == Op::divide || op == Op::floor_divide ? Op::divide : Op::modulo;
    return builder.cast(builder.unchecked(truncating, operands[0].as(plain), operands[1].as(plain)), type);
  }
  boost::container::static_vector<Value, 3> values;
  for (const Single& operand : operands) {
    values.push_back(op == Op::where && values.empty() ? operand.value : operand.as(type));
  }
  if (ir::commutes(op) && values[0].constant()) std::swap(values[0], values[1]);
  const bool unchecked = shifts(op) && operands[1].range.within(0, 8 * size_of(type) - 1);
  return builder.compute(op, std::span(values.data(), values.size()), node.math, unchecked);
}

Stray only_if(Value condition, const Stray& stray) {
  return stray.happened ? Stray{condition & stray.happened, stray.index} : stray;
}

}  // namespace

bool fits_32_bits(Interval range) { return range.within(INT32_MIN, INT32_MAX); }

Single Single::of(Value value, DType dtype, Interval range) {
  const bool narrow = dtype == DType::i64 && fits_32_bits(range);
  return {narrow ? value.builder->cast(value, DType::i32) : value, range};
}

Value Single::as(DType type) const {
  const bool widens = is_integer(value.element()) && is_integer(type) && size_of(type) > size_of(value.element());
  return value.builder->cast(value, type, widens && range.within(-kir::small_integer, kir::small_integer));
}

Stray either(const Stray& a, const Stray& b) {
  if (!a.happened || !b.happened) return a.happened ? a : b;
  return {a.happened | b.happened, where(a.happened, a.index, b.index)};
}

Single compute(const ir::Node& node, DType operand, std::span<const Single> operands) {
  const Interval range = range_of(node, operand, operands);
  Single result = Single::of(value_of(node, operand, range, operands), node.dtype, range);
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (!operands[k].stray.happened) continue;
    const bool is_arm = node.op == Op::where && k > 0;
    const Value chosen = operands[0].value;
    result.stray =
        either(result.stray, is_arm ? only_if(k == 1 ? chosen : ~chosen, operands[k].stray) : operands[k].stray);
  }
  return result;
}

Single compute(Op op, const Single& a, const Single& b) {
  const Single operands[] = {a, b};
  return compute({.op = op, .dtype = info(op).op_class == ir::OpClass::predicate ? DType::boolean : DType::i64},
                 DType::i64, operands);
}

}  // namespace accy::jit
