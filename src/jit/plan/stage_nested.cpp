// Works out one element of a reduction, scan, sort or scatter by loops, for those that depend on a variable and so
// cannot be stored.
#include <algorithm>
#include <limits>

#include "jit/plan/stage_builder.hpp"

namespace accy::jit {
namespace {

using ir::Op;

/// A sum takes this many elements plainly, and then adds them to a total that carries its rounding error.
constexpr std::int64_t block_length = 32;
/// Stands in for the size of a body that has no binder to count it by.
constexpr std::int64_t usual_body = 32;
constexpr std::int64_t never_unrolled = std::int64_t{1} << 32U;

TermId identity_of(Terms& terms, Op op, DType dtype) {
  const bool starts_high = op == Op::minimum || op == Op::argmin;
  if (!starts_high && op != Op::maximum && op != Op::argmax)
    return terms.number(dtype, op == Op::multiply || op == Op::bit_and ? 1 : 0);
  if (is_float(dtype))
    return terms.constant(dtype, float_bits(dtype, (starts_high ? 1 : -1) * std::numeric_limits<double>::infinity()));
  const Bits least = is_signed(dtype) ? Bits{1} << (8 * size_of(dtype) - 1) : 0;
  return terms.constant(dtype, integer_bits(dtype, static_cast<std::int64_t>(starts_high ? least - 1 : least)));
}

/// `a < b`, or with NaN as the greatest value if `nan_is_greatest` and as the least if not.
TermId precedes(Terms& terms, TermId a, TermId b, bool nan_is_greatest) {
  const TermId less = terms.apply(Op::less, a, b);
  if (!is_float(terms[a].dtype)) return less;
  const TermId nan = nan_is_greatest ? b : a;
  const TermId number = nan_is_greatest ? a : b;
  const TermId is_nan = terms.apply(Op::not_equal, nan, nan);
  return terms.apply(Op::bit_or, less, terms.apply(Op::bit_and, is_nan, terms.apply(Op::equal, number, number)));
}

void add_compensated(Terms& terms, TermId& total, TermId& error, TermId more) {
  const DType dtype = terms[total].dtype;
  const TermId corrected = terms.apply(Op::subtract, more, error);
  const TermId sum = terms.apply(Op::add, total, corrected);
  const TermId lost = terms.apply(Op::subtract, terms.apply(Op::subtract, sum, total), corrected);
  // Once the sum is not finite its error means nothing, and would turn an infinity into NaN.
  const TermId finite =
      terms.apply(Op::less, terms.compute(Op::abs, dtype, {lost}), identity_of(terms, Op::minimum, dtype));
  error = terms.where(finite, lost, terms.number(dtype, 0));
  total = sum;
}

}  // namespace

/// `index`, with the axes of the mask at the row-major place that the counter names.
Index StageBuilder::index_at(TermId counter, Index index, const Shape& shape, std::uint64_t axes) {
  const Shape extents = on_axes(shape, axes);
  const bool is_constant = terms_[counter].summands.empty() && element_count(extents).fixed;
  const Values along = is_constant ? Values{} : terms_.coordinates(counter, {extents.data(), extents.size()});
  std::int64_t rest = terms_[counter].amount.value;
  for (std::size_t axis = shape.size(), next = extents.size(); axis-- > 0;) {
    if (!has_axis(axes, axis)) continue;
    const Size size = extents[--next];
    if (is_constant) {
      index[axis] = terms_.position({rest % size.value});
      rest /= size.value;
    } else {
      const bool is_tight = !knows_sizes() || terms_.interval(along[next]).within(0, size.value - 1);
      index[axis] = is_tight ? along[next] : terms_.bounded(along[next], terms_.position(size), Bound::none);
    }
  }
  return index;
}

/// Each reduction has a running result. After those come the places that searches found, and the errors of sums.
StageBuilder::Values StageBuilder::reduce_in_loop(const std::vector<ir::NodeId>& reductions, const Index& index,
                                                  Size count) {
  const ir::Node& model = program_.nodes[reductions.front()];
  Values states;
  std::vector<std::size_t> sums;
  for (const ir::NodeId id : reductions) {
    const ir::Node& node = program_.nodes[id];
    const DType given = program_.nodes[node.operands[0]].dtype;
    const DType dtype = is_half(given)                                       ? DType::f32
                        : given == DType::boolean && finds_position(node.op) ? DType::u8
                                                                             : given;
    if (node.op == Op::sum && is_float(dtype)) sums.push_back(states.size());
    states.push_back(identity_of(terms_, combining_op(node), dtype));
  }
  for (const ir::NodeId id : reductions) {
    if (finds_position(program_.nodes[id].op)) states.push_back(terms_.number(DType::i64, 0));
  }

  const Step take = [&](TermId counter, Values next) {
    const Index at = index_at(counter, index, shapes_.nodes[model.operands[0]], model.payload);
    for (std::size_t k = 0, place = reductions.size(); k < reductions.size(); ++k) {
      const ir::Node& node = program_.nodes[reductions[k]];
      const TermId given = element(node.operands[0], at);
      const TermId value = terms_.compute(Op::cast, terms_[next[k]].dtype, {given});
      if (!finds_position(node.op)) {
        next[k] = terms_.compute(combining_op(node), terms_[value].dtype, {next[k], value}, node.math);
        continue;
      }
      const TermId better =
          node.op == Op::argmax ? precedes(terms_, next[k], value, true) : precedes(terms_, value, next[k], false);
      next[k] = terms_.where(better, value, next[k]);
      next[place] = terms_.where(better, counter, next[place]);
      ++place;
    }
    return next;
  };

  if (sums.empty() || (count.value <= block_length && (count.fixed || knows_sizes()))) {
    states = repeat(terms_.position(count), usual_body, states, take);
  } else {
    const auto carried = static_cast<std::ptrdiff_t>(states.size());
    for (const std::size_t sum : sums) states.push_back(states[sum]);
    const Values zeros(states.begin() + carried, states.end());
    const TermId blocks = terms_.position(divide_up(count, Size{block_length}));
    states = repeat(blocks, never_unrolled, states, [&](TermId block, Values next) {
      Values inner(next.begin(), next.begin() + carried);
      for (std::size_t k = 0; k < sums.size(); ++k) inner[sums[k]] = zeros[k];
      const TermId left = terms_.position(count, {{block, {-block_length}}});
      const TermId length = terms_.bounded(left, terms_.position({block_length + 1}), Bound::clamp);
      inner = repeat(length, never_unrolled, inner, [&](TermId step, const Values& partials) {
        return take(terms_.position({0}, {{block, {block_length}}, {step, {1}}}), partials);
      });
      for (std::size_t k = 0; k < sums.size(); ++k) {
        add_compensated(terms_, next[sums[k]], next[carried + k], inner[sums[k]]);
        inner[sums[k]] = next[sums[k]];
      }
      std::ranges::copy(inner, next.begin());
      return next;
    });
  }

  Values results;
  for (std::size_t k = 0, place = reductions.size(); k < reductions.size(); ++k) {
    const ir::Node& node = program_.nodes[reductions[k]];
    results.push_back(finds_position(node.op) ? states[place++] : terms_.compute(Op::cast, node.dtype, {states[k]}));
  }
  return results;
}

/// Reductions over the same elements share one loop, and so whatever their operands have in common.
TermId StageBuilder::nested_reduction(const Request& request, Size count) {
  if (const auto found = elements_.find(key_of(request)); found != elements_.end()) return found->second;
  const ir::Node& node = program_.nodes[request.node];
  std::vector<ir::NodeId> together{request.node};
  for (const ir::NodeId sibling : variables_.siblings(request.node)) {
    const ir::Node& other = program_.nodes[sibling];
    if (knows_sizes() && sibling != request.node && other.payload == node.payload &&
        shapes_.nodes[other.operands[0]] == shapes_.nodes[node.operands[0]]) {
      together.push_back(sibling);
    }
  }
  const Values results = reduce_in_loop(together, request.index, count);
  for (std::size_t k = 0; k < together.size(); ++k) elements_[key_of({together[k], request.index})] = results[k];
  return results.front();
}

StageBuilder::Values StageBuilder::combine(ir::NodeId scan, const Values& left, const Values& right) {
  Values operands = left;
  operands.insert(operands.end(), right.begin(), right.end());
  return bind(scan, operands, [&] { return elements(program_.nodes[scan].operands[2], {}); });
}

StageBuilder::Values StageBuilder::nested_scan(ir::NodeId scan, const Index& index) {
  const ir::Node& node = program_.nodes[scan];
  const std::size_t axis = scan_axis(node);
  const Size length = shapes_.nodes[member(program_.nodes, node.operands[0], 0)][axis];
  if (terms_.known(length, 1) && scan_kind(node) != ir::ScanKind::exclusive) return elements(node.operands[0], index);
  Values identities = elements(node.operands[1], {});
  if (terms_.known(length, 0) || terms_.known(length, 1)) return identities;
  const TermId count =
      scan_kind(node) == ir::ScanKind::total
          ? terms_.position(length)
          : terms_.position({scan_kind(node) == ir::ScanKind::inclusive ? 1 : 0}, {{index[axis], {1}}});
  return repeat(count, usual_body, identities, [&](TermId counter, const Values& states) {
    Index at = index;
    at[axis] = counter;
    return combine(scan, states, elements(node.operands[0], at));
  });
}

/// The element that belongs at a place is the one that as many others come before.
TermId StageBuilder::nested_sort(ir::NodeId sort, const Index& index) {
  const ir::Node& node = program_.nodes[sort];
  const std::size_t axis = sort_axis(node);
  const TermId length = extent(sort, axis);
  const auto key_at = [&](TermId place) {
    Index at = index;
    at[axis] = place;
    return element(node.operands[0], at);
  };
  const auto comes_first = [&](TermId a, TermId b) {
    return sort_descends(node) ? precedes(terms_, b, a, true) : precedes(terms_, a, b, true);
  };
  const Step choose = [&](TermId place, const Values& found) {
    const TermId key = key_at(place);
    const Step count_earlier = [&](TermId other, const Values& earlier) {
      const TermId rival = key_at(other);
      const TermId ties = terms_.compute(Op::bit_not, DType::boolean, {comes_first(key, rival)});
      const TermId before = terms_.where(terms_.apply(Op::less, other, place), ties, comes_first(rival, key));
      return Values{terms_.apply(Op::add, earlier[0], terms_.compute(Op::cast, DType::i64, {before}))};
    };
    const TermId rank = repeat(length, usual_body, {terms_.number(DType::i64, 0)}, count_earlier).front();
    return Values{
        terms_.where(terms_.apply(Op::equal, rank, index[axis]), node.op == Op::sort ? key : place, found[0])};
  };
  return repeat(length, usual_body, {terms_.number(node.dtype, 0)}, choose).front();
}

TermId StageBuilder::nested_scatter(ir::NodeId scatter, const Index& index) {
  const ir::Node& node = program_.nodes[scatter];
  const Shape& shape = shapes_.nodes[node.operands[2]];
  const std::size_t leading = shape.size() + 1 - node.rank;
  const std::uint64_t axes = (std::uint64_t{1} << leading) - 1;
  Index from(leading, no_term);
  from.insert(from.end(), index.begin() + 1, index.end());
  const Step add = [&](TermId counter, const Values& total) {
    const Index at = index_at(counter, from, shape, axes);
    const TermId to = element(node.operands[1], at);
    const TermId inside = check_index(to, scatter, 0, ir::OutOfRange::fault, Fault::scatter).inside;
    const TermId here = terms_.apply(Op::equal, to, index[0]);
    return Values{terms_.where(inside == no_term ? here : terms_.apply(Op::bit_and, inside, here),
                               terms_.apply(Op::add, total[0], element(node.operands[2], at)), total[0])};
  };
  const TermId count = terms_.position(element_count(on_axes(shape, axes)));
  return repeat(count, usual_body, {element(node.operands[0], index)}, add).front();
}

}  // namespace accy::jit
