// Sorts the axes of a sum of products by which factors change along them, and splits a long depth among groups.
#include "jit/schedule/products.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "jit/schedule/accesses.hpp"
#include "jit/schedule/sequence.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {
namespace {

using ir::Op;

constexpr std::int64_t farthest = std::numeric_limits<std::int64_t>::max();

bool is_op(const Term& term, Op op) { return term.kind == TermKind::compute && term.op == op; }

TermId before_widening(const Stage& stage, TermId id) {
  const Term& term = stage[id];
  const bool widens = is_op(term, Op::cast) && term.dtype == DType::f32 && is_half(stage[term.operands[0]].dtype);
  return widens ? term.operands[0] : id;
}

/// A fused multiply-add does not round the product, so one of 16-bit floats may be taken in the type of the sum.
std::optional<std::pair<TermId, TermId>> factors_of(const Stage& stage, TermId sum) {
  const Term& product = stage[before_widening(stage, stage[sum].operands[0])];
  if (stage[sum].op != Op::add || !is_op(product, Op::multiply) || product.dtype == DType::boolean) return std::nullopt;
  return std::pair(before_widening(stage, product.operands[0]), before_widening(stage, product.operands[1]));
}

/// How far a position moves for a step along an axis, where it moves at all.
std::int64_t stride_of(const Stage& stage, TermId position, std::size_t axis) {
  std::int64_t stride = 0;
  for (const auto& [atom, factor] : stage[position].summands) {
    const Term& term = stage[atom];
    if (term.kind == TermKind::variable && term.payload == axis) stride += factor.value;
    if (term.kind == TermKind::bounded) stride += factor.value * stride_of(stage, term.operands[0], axis);
  }
  return stride;
}

std::int64_t distance(const Stage& stage, TermId position, std::size_t axis) {
  const std::int64_t stride = position == no_term ? 0 : std::abs(stride_of(stage, position, axis));
  return stride == 0 ? farthest : stride;
}

TermId main_position(const Stage& stage, TermId root) {
  const TermId load = main_load(stage, root);
  return load == no_term ? no_term : stage[load].operands[0];
}

void order_by(const Stage& stage, TermId position, AxisList& axes) {
  std::ranges::sort(axes, [&](std::size_t a, std::size_t b) {
    return std::pair(distance(stage, position, a), b) > std::pair(distance(stage, position, b), a);
  });
}

bool lies_along_depth(const Stage& stage, const Factor& factor, std::size_t own_axis) {
  const TermId position = main_position(stage, factor.term);
  return distance(stage, position, depth_axis) < distance(stage, position, own_axis);
}

void name_terms(Launch& launch) {
  const Stage& stage = launch.stage;
  Product& product = launch.schedule.product.value();
  product.sum = stage.find(TermKind::reduce);
  auto [left, right] = factors_of(stage, product.sum).value();
  if (has_axis(stage[left].axes, column_axis) || has_axis(stage[right].axes, row_axis)) std::swap(left, right);
  product.left.term = left;
  product.right.term = right;
}

/// A new stage over the results of a scheduled product, into which that one's terms are copied.
struct ResultsPart {
  ResultsPart(const Stage& whole, const Layout& partials, bool sums_splits)
      : terms(Fit::this_layout), copier(whole, terms) {
    Index along;
    for (const std::size_t axis : {batch_axis, row_axis, column_axis}) {
      along.push_back(terms.new_axis(whole.axes[axis].extent));
      copier.replace_axis(axis, along.back());
    }
    along.insert(along.begin(), terms.new_axis(partials.shape[0], sums_splits));
    if (!sums_splits) copier.replace_axis(depth_axis, terms.new_axis(whole.axes[depth_axis].extent, true));
    partial = terms.place(partials, along);
  }

  Terms terms;
  TermCopier copier;
  Place partial;
};

}  // namespace

std::optional<ProductAxes> find_product(const Stage& stage, Fit fit) {
  const auto for_each_sum = [&](const Store& store) {
    return !stage.is_per_column(store) &&
           points_of(stage, stage[store.position].axes) == points_of(stage, ~stage.columns());
  };
  if (fit != Fit::this_layout || std::ranges::count(stage.terms, TermKind::reduce, &Term::kind) != 1 ||
      points_of(stage, ~AxisSet{0}) == 0 || !std::ranges::all_of(stage.stores, for_each_sum)) {
    return std::nullopt;
  }
  const auto factors = factors_of(stage, stage.find(TermKind::reduce));
  if (!factors) return std::nullopt;
  const auto [left, right] = *factors;

  ProductAxes axes;
  for (std::size_t axis = 0; axis < stage.axes.size(); ++axis) {
    if (stage.axes[axis].extent.value == 1) continue;
    const bool in_left = has_axis(stage[left].axes, axis);
    const bool in_right = has_axis(stage[right].axes, axis);
    AxisList& kept = in_left && in_right ? axes.batch : in_right ? axes.columns : axes.rows;
    (stage.axes[axis].reduced ? axes.depth : kept).push_back(axis);
  }
  const TermId result = stage.stores.front().position;
  for (AxisList* list : {&axes.batch, &axes.rows, &axes.columns}) order_by(stage, result, *list);
  const bool left_is_larger = points_of(stage, stage[left].axes) > points_of(stage, stage[right].axes);
  order_by(stage, main_position(stage, left_is_larger ? left : right), axes.depth);

  const auto nearest = [&](const AxisList& list) {
    return list.empty() ? farthest : distance(stage, result, list.back());
  };
  if (nearest(axes.rows) < nearest(axes.columns)) std::swap(axes.rows, axes.columns);
  // A sum that is merely scaled is owed the accuracy of a sum.
  const bool is_scaled = (stage[left].axes & stage.columns()) == 0 || (stage[right].axes & stage.columns()) == 0;
  if (is_scaled && axes.rows.empty()) return std::nullopt;
  return axes;
}

Launch flatten_product(const Stage& stage, const ProductAxes& axes) {
  Terms terms(Fit::this_layout);
  TermCopier copier(stage, terms);
  const AxisList no_splits;
  for (const AxisList* list : {&axes.batch, &axes.rows, &axes.columns, &no_splits, &axes.depth})
    merge_axes(stage, *list, list == &axes.depth, terms, copier);
  for (const Store& store : stage.stores) copier.copy(store);
  Launch launch{prune(terms.stage()), {.product = Product{}}};
  name_terms(launch);
  Product& product = launch.schedule.product.value();
  product.left.along_depth = lies_along_depth(launch.stage, product.left, row_axis);
  product.right.along_depth = lies_along_depth(launch.stage, product.right, column_axis);
  return launch;
}

TermId main_load(const Stage& stage, TermId root) {
  std::vector<bool> needed(root + 1);
  needed[root] = true;
  TermId best = no_term;
  for (TermId id = root + 1; id-- > 0;) {
    if (!needed[id]) continue;
    const Term& term = stage[id];
    term.for_each_input([&](TermId input) { needed[input] = true; });
    if (term.kind != TermKind::load) continue;
    if (best == no_term || points_of(stage, term.axes) > points_of(stage, stage[best].axes)) best = id;
  }
  return best;
}

TermId load_to_fetch(const Stage& stage, const Schedule& schedule, TermId root) {
  const TermId load = schedule.prefetch ? main_load(stage, root) : no_term;
  return load != no_term && stage.is_direct(stage[load].operands[0]) ? load : no_term;
}

std::vector<TermId> quotients_of(const Stage& stage, std::size_t axis) {
  std::vector<TermId> quotients;
  for (TermId id = 0; id < stage.terms.size(); ++id) {
    if (divides_axis(stage, stage[id], axis)) quotients.push_back(id);
  }
  return quotients;
}

bool repeats_along_depth(const Stage& stage, TermId root, std::int64_t period) {
  // What a period adds to each term, where that is known.
  std::vector<std::optional<std::int64_t>> gains(root + 1);
  for (TermId id = 0; id <= root; ++id) {
    const Term& term = stage[id];
    bool is_known = term.levels == 0;
    bool stays = true;
    term.for_each_input([&](TermId input) {
      is_known = is_known && gains[input].has_value();
      stays = stays && gains[input] == 0;
    });
    if (!is_known) continue;
    if (term.kind == TermKind::variable) {
      gains[id] = term.payload == depth_axis ? period : 0;
    } else if (term.kind == TermKind::position) {
      std::int64_t sum = 0;
      for (const auto& [atom, factor] : term.summands) sum += gains[atom].value_or(0) * factor.value;
      gains[id] = sum;
    } else if (stays) {
      gains[id] = 0;
    } else if (stage.seen_through(id) != no_term) {
      gains[id] = gains[term.operands[0]];
    } else if (term.kind == TermKind::quotient) {
      const std::int64_t gain = gains[term.operands[0]].value_or(0);
      if (gain % term.amount.value == 0) gains[id] = gain / term.amount.value;
    }
  }
  return gains[root] == 0;
}

const Term* plain_load(const Stage& stage, const Factor& factor) {
  const Term& term = stage[factor.term];
  const bool plain = term.kind == TermKind::load && term.operands[1] == no_term && stage.is_affine(term.operands[0]);
  return plain ? &term : nullptr;
}

std::vector<Launch> finish_product(Launch launch, std::int64_t splits, const ScheduleContext& context,
                                   Temporaries& temporaries) {
  Sequence sequence(context, temporaries);
  const Stage& whole = launch.stage;
  Product& product = launch.schedule.product.value();
  const std::int64_t depth = whole.axes[depth_axis].extent.value;
  const std::int64_t length = round_up(divide_up(depth, std::max<std::int64_t>(splits, 1)), product.tile.depth);
  if (length >= depth || !context.may_split) {
    sequence.add(std::move(launch));
    return sequence.take();
  }
  product.split_length = {length, false};
  product.splits = {divide_up(depth, length), false};
  const Layout partials = temporaries.allocate(
      whole[product.sum].dtype,
      {product.splits, whole.axes[batch_axis].extent, whole.axes[row_axis].extent, whole.axes[column_axis].extent});

  ResultsPart first(whole, partials, false);
  first.terms.store(first.partial, first.copier.copy(product.sum));
  Launch by_splits{prune(first.terms.stage()), launch.schedule};
  name_terms(by_splits);
  sequence.add(std::move(by_splits));

  ResultsPart second(whole, partials, true);
  second.copier.replace(product.sum, second.terms.reduce(Op::add, second.terms.load(second.partial)));
  for (const Store& store : whole.stores) second.copier.copy(store);
  sequence.add(second.terms);
  return sequence.take();
}

}  // namespace accy::jit
