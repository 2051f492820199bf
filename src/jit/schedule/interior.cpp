// Shrinks the interior until each index that moves with one axis stays in range, from the outermost reads inwards.
#include "jit/schedule/interior.hpp"

#include <algorithm>
#include <cstdlib>

namespace accy::jit {
namespace {

bool is_check(const Term& term) {
  return term.kind == TermKind::inside || (term.kind == TermKind::bounded && Bound(term.payload) != Bound::none);
}

/// Whether the term takes a position as an index, and says nothing of its own about that position's range.
bool takes_position(const Stage& stage, const Term& term) {
  const bool only_keeps = term.kind == TermKind::bounded && term.operands[1] == no_term;
  return (is_check(term) || only_keeps) && stage[term.operands[0]].kind == TermKind::position;
}

Index add_axes(Terms& terms, const Stage& flat) {
  Index along;
  for (const Axis& axis : flat.axes) along.push_back(terms.new_axis(axis.extent));
  return along;
}

/// Gives the copier the index term's copy, in the one form that lets equal indices of different rows meet.
void copy_index(Terms& terms, TermCopier& copier, TermId id, Term term, bool drops_check) {
  term.change_inputs([&](TermId input) { return copier.copy(input); });
  if (is_check(term) && !drops_check) {
    term.operands[0] = terms.opened(term.operands[0]);
    copier.replace(id, terms.add(std::move(term)));
  } else {
    copier.replace(id,
                   term.kind == TermKind::inside ? terms.number(DType::boolean, 1) : terms.in_range(term.operands[0]));
  }
}

}  // namespace

AxisSet shifted_axes(const Stage& stage) {
  AxisSet axes = 0;
  for (const Term& term : stage.terms) {
    if (!takes_position(stage, term)) continue;
    for (const Summand& summand : stage[term.operands[0]].summands) {
      if (stage[summand.atom].kind == TermKind::variable) axes |= stage[summand.atom].axes;
    }
  }
  return axes;
}

InteriorFinder::InteriorFinder(const Stage& flat) : flat_(flat), needless_(flat.terms.size()) {
  for (std::size_t axis = 0; axis <= column_axis; ++axis) {
    interior_.begin[axis] = {0};
    interior_.end[axis] = flat.axes[axis].extent;
  }
  Terms terms(Fit::this_layout);
  add_axes(terms, flat);
  TermCopier copier(flat, terms);
  for (TermId id = 0; id < flat.terms.size(); ++id) {
    const Term& term = flat[id];
    if (!takes_position(flat, term)) continue;
    needless_[id] = is_check(term) &&
                    make_room(terms, terms.opened(copier.copy(term.operands[0])), flat[term.operands[1]].amount.value);
    copy_index(terms, copier, id, term, needless_[id]);
  }
}

/// Shrinks the interior so that the index is in range, unless that would leave less than half of an axis.
bool InteriorFinder::make_room(const Terms& terms, TermId index, std::int64_t extent) {
  Interval rest = exactly(terms[index].amount.value);
  std::size_t axis = 0;
  std::int64_t step = 0;
  for (const auto& [atom, factor] : terms[index].summands) {
    if (terms[atom].kind == TermKind::variable && step == 0) {
      axis = terms[atom].payload;
      step = factor.value;
    } else {
      rest = rest + terms.interval(atom) * exactly(factor.value);
    }
  }
  if (step == 0 || !rest.within(-flat_.reach, flat_.reach)) return false;

  // Bounds on the position along the axis times the size of the step.
  const std::int64_t least = step > 0 ? -rest.least : rest.greatest - (extent - 1);
  const std::int64_t greatest = step > 0 ? extent - 1 - rest.greatest : rest.least;
  const std::int64_t begin = std::max(interior_.begin[axis].value, divide_up(least, std::abs(step)));
  const std::int64_t end = std::min(interior_.end[axis].value, 1 - divide_up(-greatest, std::abs(step)));
  if (2 * (end - begin) < flat_.axes[axis].extent.value) return false;
  interior_.begin[axis] = {begin, false};
  interior_.end[axis] = {end, false};
  return true;
}

void InteriorFinder::copy_step(Terms& terms, const Index& along, int rows, int columns, bool in_interior) const {
  // A step of several columns lies wholly within the stage, so what it reads of its own points needs no check.
  const auto stays_in_step = [&](TermId index, TermId extent) {
    const Term& sum = terms[terms.opened(index)];
    if (sum.summands.size() != 1 || sum.summands[0].factor != Size{1}) return false;
    const bool is_row = sum.summands[0].atom == along[row_axis];
    const std::int64_t last = flat_.axes[is_row ? row_axis : column_axis].extent.value - (is_row ? rows : columns);
    return (is_row || sum.summands[0].atom == along[column_axis]) && sum.amount.value >= 0 &&
           last + sum.amount.value < flat_[extent].amount.value;
  };
  for (int point = 0; point < rows * columns; ++point) {
    TermCopier copier(flat_, terms);
    const auto shift = [&](std::size_t axis, int by) {
      copier.replace_axis(axis, terms.in_range(terms.position({by}, {{along[axis], {1}}})));
    };
    shift(row_axis, point / columns);
    if (columns > 1) shift(column_axis, point % columns);
    for (TermId id = 0; id < flat_.terms.size(); ++id) {
      const Term& term = flat_[id];
      if (!takes_position(flat_, term)) continue;
      const bool drops_check =
          needless_[id] &&
          (in_interior || (columns > 1 && stays_in_step(copier.copy(term.operands[0]), term.operands[1])));
      copy_index(terms, copier, id, term, drops_check);
    }
    for (const Store& store : flat_.stores) {
      copier.copy(store);
      terms.stage().stores.back().interior = in_interior;
    }
  }
}

Stage InteriorFinder::with_rows(int rows, int columns) const {
  Terms terms(Fit::this_layout);
  const Index along = add_axes(terms, flat_);
  copy_step(terms, along, rows, columns, false);
  if (std::ranges::count(needless_, true) != 0) copy_step(terms, along, rows, columns, true);
  return prune(terms.stage());
}

}  // namespace accy::jit
