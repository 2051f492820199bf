// Reads arrays by index: keeps affine arithmetic as positions, and checks each index that could be out of range.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "jit/plan/stage_builder.hpp"

namespace accy::jit {
namespace {

using ir::Op;

/// No partial sum of the position is larger.
double magnitude(const Terms& terms, TermId position) {
  double sum = std::abs(static_cast<double>(terms[position].amount.value));
  for (const auto& [atom, factor] : terms[position].summands) {
    const Interval range = terms.interval(atom);
    sum += std::abs(static_cast<double>(factor.value)) *
           std::max({1.0, -static_cast<double>(range.least), static_cast<double>(range.greatest)});
  }
  return sum;
}

}  // namespace

/// The i64 as a position, or `no_term`.
TermId StageBuilder::as_position(TermId term) {
  if (!knows_sizes()) return no_term;
  if (terms_[term].kind == TermKind::position) return magnitude(terms_, term) <= largest_index ? term : no_term;
  const Interval range = terms_.interval(term);
  const bool is_small = terms_[term].kind == TermKind::constant && range.within(-largest_index, largest_index);
  return is_small ? terms_.position({range.least}) : no_term;
}

/// Adds a `compute` term, or the position that equals it.
TermId StageBuilder::arithmetic(Term term) {
  const Op op = term.op;
  const bool divides = op == Op::divide || op == Op::floor_divide;
  if (term.dtype != DType::i64 ||
      !(op == Op::add || op == Op::subtract || op == Op::multiply || op == Op::negate || divides))
    return terms_.add(std::move(term));
  TermId a = op == Op::negate ? as_position(terms_.number(DType::i64, 0)) : as_position(term.operands[0]);
  TermId b = as_position(term.operands[op == Op::negate ? 0 : 1]);
  if (a == no_term || b == no_term) return terms_.add(std::move(term));

  if (op == Op::multiply && terms_[a].summands.empty()) std::swap(a, b);
  const Size number = terms_[b].amount;
  const double size =
      op == Op::multiply ? magnitude(terms_, a) * magnitude(terms_, b) : magnitude(terms_, a) + magnitude(terms_, b);
  const bool is_linear = (op != Op::multiply && !divides) || terms_[b].summands.empty();
  if (!is_linear || size > largest_index || (divides && (number.value < 1 || terms_.interval(a).least < 0)))
    return terms_.add(std::move(term));

  terms_.stage().reach = std::max(terms_.stage().reach, static_cast<std::int64_t>(size));
  if (op == Op::multiply) return terms_.position({0}, {{a, number}});
  if (!divides) return terms_.position({0}, {{a, {1}}, {b, {op == Op::add ? 1 : -1}}});
  const TermId quotient = terms_.add({.kind = TermKind::quotient, .operands = {a, no_term, no_term}, .amount = number});
  return terms_.position({0}, {{quotient, {1}}});
}

TermId StageBuilder::integer(Op op, TermId a, TermId b) {
  return arithmetic({.kind = TermKind::compute, .op = op, .operands = {a, b, no_term}});
}

TermId StageBuilder::extent(ir::NodeId node, std::size_t axis) {
  const Size size = shapes_.nodes[node][axis];
  terms_.stage().reach = std::max(terms_.stage().reach, size.value);
  const auto [entry, is_new] = extents_.try_emplace({node, axis});
  if (is_new) entry->second = terms_.position(size);
  return entry->second;
}

StageBuilder::Checked StageBuilder::check_index(TermId index, ir::NodeId array, std::size_t axis, ir::OutOfRange rule,
                                                Fault fault) {
  const std::int64_t count = shapes_.nodes[array][axis].value;
  const TermId limit = extent(array, axis);
  if (const TermId position = as_position(index); position != no_term) index = position;
  if (terms_[index].kind == TermKind::position) {
    // The check is made in the type of positions, which must hold the index however far out it is.
    const double size = std::min<double>(magnitude(terms_, index), largest_index);
    terms_.stage().reach = std::max(terms_.stage().reach, static_cast<std::int64_t>(size));
  }
  const Interval range = knows_sizes() ? terms_.interval(index) : Interval{};
  if (range.within(0, count - 1)) return {terms_.in_range(index)};

  const Bound wrap = range.within(-count, count - 1 + std::min(count, largest_index)) ? Bound::wrap_once : Bound::wrap;
  Checked checked{terms_.bounded(index, limit, rule == ir::OutOfRange::wrap ? wrap : Bound::clamp)};
  if (rule == ir::OutOfRange::clamp || rule == ir::OutOfRange::wrap) return checked;
  checked.inside = terms_.add({.kind = TermKind::inside, .dtype = DType::boolean, .operands = {index, limit, no_term}});
  if (fault == Fault::none) return checked;
  const TermId holds =
      guard_ == no_term ? checked.inside : terms_.where(guard_, checked.inside, terms_.number(DType::boolean, 1));
  checked.inside = terms_.check(holds, index, fault);
  return checked;
}

/// The array is worked out at an index that is in range whatever was asked for, so nothing below needs to know.
TermId StageBuilder::indexed(ir::NodeId id) {
  const ir::Node& node = program_.nodes[id];
  const ir::NodeId array = node.operands[0];
  const Fault fault = may_fault(node) ? Fault::take : checks_indices_ ? Fault::element : Fault::none;
  const auto both = [&](TermId a, TermId b) {
    return a == no_term ? b : b == no_term ? a : terms_.apply(Op::bit_and, a, b);
  };

  Index index;
  TermId inside = no_term;
  TermId has_elements = no_term;
  for (const TermId asked : elements(node.operands[1], {})) {
    const std::size_t axis = index.size();
    const Checked checked = check_index(asked, array, axis, out_of_range(node), fault);
    index.push_back(checked.position);
    inside = both(inside, checked.inside);
    if (!knows_sizes())
      has_elements = both(has_elements, terms_.apply(Op::less, terms_.number(DType::i64, 0), extent(array, axis)));
  }

  const TermId zero = terms_.number(node.dtype, 0);
  TermId value = zero;
  if (!terms_.known(element_count(shapes_.nodes[array]), 0)) {
    const TermId outer = std::exchange(guard_, both(guard_, has_elements));
    value = element(array, index);
    guard_ = outer;
  }
  inside = both(inside, has_elements);
  return inside == no_term ? value : terms_.where(inside, value, zero);
}

Place StageBuilder::accumulate(ir::NodeId scatter, const Layout& target) {
  const ir::Node& node = program_.nodes[scatter];
  const Index index = *admit(shapes_.nodes[node.operands[2]]);
  // Every point of the stage adds a value, so no reduction may give it further axes.
  in_order_ = Request{scatter, index};
  const Checked first =
      check_index(element(node.operands[1], index), scatter, 0, ir::OutOfRange::fault, Fault::scatter);
  Index to = trailing(index, node.rank - 1);
  // A constant index would move the view away from the target's first element.
  const bool is_fixed = terms_[first.position].summands.empty();
  TermId row = is_fixed ? terms_.bounded(first.position, no_term, Bound::none) : first.position;
  // Nothing is added where the check fails, so the index that it checks needs no clamp.
  if (first.inside != no_term && terms_[first.inside].kind == TermKind::check) {
    row = terms_.bounded(terms_[first.inside].operands[1], no_term, Bound::none);
  }
  to.insert(to.begin(), row);
  const Place place = terms_.place(target, to);
  const Store store{.view = place.view,
                    .position = place.position,
                    .value = element(node.operands[2], index),
                    .accumulates = true,
                    .guard = first.inside == no_term ? terms_.number(DType::boolean, 1) : first.inside,
                    .extent = element_count(target.shape)};
  terms_.stage().stores.push_back(store);
  return place;
}

}  // namespace accy::jit
