// Sorts the axes of an attention by which of its operands change along them, and splits many keys among groups.
#include "jit/schedule/attention.hpp"

#include <algorithm>
#include <array>

#include "jit/schedule/axes.hpp"
#include "jit/schedule/sequence.hpp"

namespace accy::jit {
namespace {

using ir::Op;

/// Fewer queries than this share their tile with those of other heads that have the same keys.
constexpr std::int64_t fewest_queries_alone = 32;

void name_terms(Launch& launch) {
  Product& product = launch.schedule.product.value();
  product.sum = launch.stage.find(TermKind::attention);
  const AttentionParts parts(launch.stage[product.sum]);
  product.left.term = parts.score;
  product.right.term = parts.value;
}

/// Leaves the longest axis in the list.
void keep_longest(const Stage& stage, AxisList& axes, AxisList& batch) {
  if (axes.empty()) return;
  const std::size_t longest =
      std::ranges::max(axes, {}, [&](std::size_t axis) { return stage.axes[axis].extent.value; });
  std::ranges::remove_copy(axes, std::back_inserter(batch), longest);
  std::ranges::sort(batch);
  axes = {longest};
}

/// A new stage over the results of each split, into which the terms of a scheduled attention are copied.
struct OverSplits {
  OverSplits(const Stage& whole, const std::array<Layout, 3>& results, bool joins, Fit fit)
      : terms(fit), copier(whole, terms) {
    Index along;
    for (const std::size_t axis : {batch_axis, row_axis, column_axis}) {
      along.push_back(terms.new_axis(whole.axes[axis].extent));
      copier.replace_axis(axis, along.back());
    }
    along.insert(along.begin(), terms.new_axis(results[0].shape[0], joins));
    for (std::size_t axis = depth_axis; !joins && axis <= feature_axis; ++axis)
      copier.replace_axis(axis, terms.new_axis(whole.axes[axis].extent, true));
    for (std::size_t k = 0; k < results.size(); ++k) places[k] = terms.place(results[k], along);
  }

  Terms terms;
  TermCopier copier;
  std::array<Place, 3> places;
};

/// The results over all keys, from those of each split.
std::array<TermId, 3> join_splits(OverSplits& over, const Term& attention) {
  Terms& terms = over.terms;
  const TermId own_peak = terms.load(over.places[AttentionParts::peak]);
  const TermId peak = terms.reduce(Op::maximum, own_peak);
  const TermId share =
      terms.compute(Op::exp, attention.dtype, {terms.apply(Op::subtract, own_peak, peak)}, attention.math);
  const auto joined = [&](AttentionParts::Result result) {
    return terms.reduce(Op::add, terms.apply(Op::multiply, terms.load(over.places[result]), share));
  };
  return {joined(AttentionParts::weighted), peak, joined(AttentionParts::total)};
}

}  // namespace

Launch flatten_attention(const Stage& stage, Fit fit) {
  const AttentionParts parts(stage[stage.find(TermKind::attention)]);
  const AxisSet of_keys = stage[parts.key].axes | stage[parts.value].axes;
  const AxisSet of_scores = stage[parts.query].axes | stage[parts.key].axes | stage[parts.score].axes;
  const AxisSet may_be_rows = parts.last_key == no_term ? ~of_keys : stage[parts.last_key].axes;
  const auto key_axis =
      static_cast<std::size_t>(std::ranges::find(stage.axes, true, &Axis::reduced) - stage.axes.begin());

  std::array<AxisList, feature_axis + 1> lists;
  for (std::size_t axis = 0; axis < stage.axes.size(); ++axis) {
    if (stage.axes[axis].extent == Size{1}) continue;
    const std::size_t kept = has_axis(may_be_rows, axis) ? row_axis
                             : has_axis(of_scores, axis) ? batch_axis
                                                         : column_axis;
    lists[axis == key_axis ? depth_axis : stage.axes[axis].reduced ? feature_axis : kept].push_back(axis);
  }
  const auto is_long = [&](std::size_t axis) { return stage.axes[axis].extent.value >= fewest_queries_alone; };
  if (fit == Fit::this_layout && std::ranges::any_of(lists[row_axis], is_long))
    keep_longest(stage, lists[row_axis], lists[batch_axis]);

  Terms terms(fit);
  TermCopier copier(stage, terms);
  for (std::size_t axis = 0; axis < lists.size(); ++axis)
    merge_axes(stage, lists[axis], axis >= depth_axis, terms, copier);
  for (const Store& store : stage.stores) copier.copy(store);
  Launch launch{prune(terms.stage()), {.product = Product{}}};
  name_terms(launch);
  return launch;
}

std::vector<Launch> finish_attention(Launch launch, std::int64_t splits, const ScheduleContext& context,
                                     Temporaries& temporaries) {
  Sequence sequence(context, temporaries);
  const Stage& whole = launch.stage;
  Product& product = launch.schedule.product.value();
  const std::int64_t keys = std::max<std::int64_t>(whole.axes[depth_axis].extent.value, 1);
  const std::int64_t length = round_up(divide_up(keys, std::max<std::int64_t>(splits, 1)), product.tile.depth);
  if (context.fit == Fit::this_layout ? length >= keys : splits <= 1) {
    sequence.add(std::move(launch));
    return sequence.take();
  }
  product.split_length = {length, false};
  product.splits = {divide_up(keys, length), false};
  const Term& attention = whole[product.sum];
  std::array<Layout, 3> results;
  for (std::size_t k = 0; k < results.size(); ++k) {
    // Only that skeleton can store something once for a row. The others repeat a peak and a total for each column.
    const bool per_row = k != AttentionParts::weighted && launch.schedule.skeleton == Skeleton::gpu_attention;
    results[k] = temporaries.allocate(attention.dtype,
                                      {product.splits, whole.axes[batch_axis].extent, whole.axes[row_axis].extent,
                                       per_row ? Size{1} : whole.axes[column_axis].extent});
  }

  OverSplits first(whole, results, false, context.fit);
  for (std::size_t k = 0; k < results.size(); ++k)
    first.terms.store(first.places[k], first.terms.project(first.copier.copy(product.sum), k, attention.dtype));
  Launch by_splits{prune(first.terms.stage()), launch.schedule};
  name_terms(by_splits);
  sequence.add(std::move(by_splits));

  OverSplits second(whole, results, true, context.fit);
  const std::array<TermId, 3> joined = join_splits(second, attention);
  for (const TermId result : whole.projections(product.sum))
    second.copier.replace(result, joined[whole[result].payload]);
  for (const Store& store : whole.stores) second.copier.copy(store);
  sequence.add(second.terms);
  return sequence.take();
}

}  // namespace accy::jit
