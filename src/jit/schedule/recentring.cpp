// Matches centred sums, and moves their centres.
#include "jit/schedule/recentring.hpp"

#include <algorithm>
#include <limits>
#include <optional>

namespace accy::jit {
namespace {

using ir::Op;

struct CentredSum {
  bool of_exponentials = false;
  TermId difference = no_term;
  TermId x = no_term;
};

/// Writes terms of the type and tier of a sum's elements.
struct Algebra {
  TermId operator()(Op op, std::initializer_list<TermId> operands) const {
    return terms.compute(op, info(op).op_class == ir::OpClass::predicate ? DType::boolean : like.dtype, operands,
                         like.math);
  }
  [[nodiscard]] TermId number(double value) const { return terms.constant(like.dtype, float_bits(like.dtype, value)); }

  Terms& terms;
  const Term& like;
};

std::optional<CentredSum> as_centred_sum(const Stage& stage, TermId reduction) {
  const Term& element = stage[stage[reduction].operands[0]];
  const bool squares = element.op == Op::multiply && element.operands[0] == element.operands[1];
  if (stage[reduction].op != Op::add || element.kind != TermKind::compute || element.math == Math::exact ||
      !is_float(element.dtype) || (!squares && element.op != Op::exp)) {
    return std::nullopt;
  }
  const Term& difference = stage[element.operands[0]];
  if (difference.kind != TermKind::compute) return std::nullopt;
  std::optional<CentredSum> found;
  for (int k = 0; k < info(difference.op).arity; ++k) {
    const Term& operand = stage[difference.operands[k]];
    if ((operand.axes & stage.columns()) == 0) continue;
    const bool is_added =
        difference.op == Op::add || (difference.op == Op::subtract && k == 0) || (difference.op == Op::fma && k == 2);
    if (found || !is_added || operand.phase != 0) return std::nullopt;
    found = CentredSum{!squares, element.operands[0], difference.operands[k]};
  }
  return found;
}

}  // namespace

bool can_recentre(const Stage& stage) {
  const std::vector<TermId> second = stage.reductions(1);
  return !second.empty() &&
         std::ranges::all_of(second, [&](TermId sum) { return as_centred_sum(stage, sum).has_value(); });
}

std::vector<TermId> around_own_centre(const Stage& stage, TermId sum, TermCopier& copier, Terms& terms) {
  const CentredSum centred = *as_centred_sum(stage, sum);
  const Algebra make{terms, stage[stage[sum].operands[0]]};
  const TermId x = copier.copy(centred.x);
  if (centred.of_exponentials) {
    // Subtracting an infinite peak would give NaN, and a piece may well be all masked.
    const TermId peak = terms.reduce(Op::maximum, x);
    const TermId finite = make(Op::less, {make(Op::abs, {peak}), make.number(std::numeric_limits<double>::infinity())});
    const TermId centre = make(Op::where, {finite, peak, make.number(0)});
    return {peak, terms.reduce(Op::add, make(Op::exp, {make(Op::subtract, {x, centre})}))};
  }
  const TermId count = terms.reduce(Op::add, make.number(1));
  const TermId mean = make(Op::divide, {terms.reduce(Op::add, x), count});
  const TermId deviation = make(Op::subtract, {x, mean});
  // The deviations would sum to 0 if the mean were not rounded.
  return {mean, count, terms.reduce(Op::add, deviation),
          terms.reduce(Op::add, make(Op::multiply, {deviation, deviation}))};
}

TermId around_true_centre(const Stage& stage, TermId sum, const std::vector<TermId>& left, TermCopier& copier,
                          Terms& terms) {
  const CentredSum centred = *as_centred_sum(stage, sum);
  const Algebra make{terms, stage[stage[sum].operands[0]]};
  Term moved = stage[centred.difference];
  for (TermId& operand : moved.operands) {
    if (operand != no_term) operand = operand == centred.x ? left[0] : copier.copy(operand);
  }
  const TermId shift = terms.add(std::move(moved));
  if (centred.of_exponentials) return make(Op::multiply, {left[1], make(Op::exp, {shift})});
  const TermId slope = make(Op::add, {make(Op::multiply, {left[1], shift}), make(Op::add, {left[2], left[2]})});
  return make(Op::add, {left[3], make(Op::multiply, {slope, shift})});
}

}  // namespace accy::jit
