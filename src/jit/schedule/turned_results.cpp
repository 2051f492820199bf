// Makes two stages over the same rows: one with the reductions, and one with the stores.
#include "jit/schedule/turned_results.hpp"

#include <algorithm>
#include <cstdlib>

#include "jit/schedule/axes.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/schedule/sequence.hpp"

namespace accy::jit {
namespace {

/// In bytes. Lines that lie a multiple of this apart share one set of the first-level cache.
constexpr int cache_period = 4096;
/// Beside a longer reduction, its one store takes little time however it is made.
constexpr std::int64_t longest_turned_reduction = 64;

/// Whether the lines that one batch stores to have left the cache when the next comes to fill them.
bool loses_lines(const Launch& whole, const DeviceProfile& profile) {
  const Stage& flat = whole.stage;
  const auto overflows = [&](const Store& store) {
    const std::int64_t stride = flat.factor(store.position, row_axis).value * size_of(flat.views[store.view].dtype);
    const int room = std::max(power_dividing(stride, cache_period), cache_line);
    return std::abs(stride) >= cache_line && flat.axes[row_axis].extent.value * room > profile.l1_bytes;
  };
  return whole.schedule.skeleton == Skeleton::cpu_across && !flat.has_column_stores() && !flat.may_fault() &&
         flat.axes[batch_axis].extent.value > 1 && flat.axes[column_axis].extent.value <= longest_turned_reduction &&
         std::ranges::any_of(flat.stores, overflows);
}

/// A new stage with the rows of another, in the order of its operands, and its columns if it `reduces`.
struct Half {
  Half(const Stage& stage, const AxisList& order, bool reduces) : terms(Fit::this_layout), copier(stage, terms) {
    std::vector<TermId> along;
    along.reserve(stage.axes.size());
    for (const Axis& axis : stage.axes)
      along.push_back(axis.reduced && !reduces ? terms.position({0}) : terms.new_axis(axis.extent, axis.reduced));
    for (std::size_t axis = 0; axis < along.size(); ++axis) copier.replace_axis(axis, along[axis]);
    for (const std::size_t axis : order) row.push_back(along[axis]);
  }

  Terms terms;
  TermCopier copier;
  Index row;
};

}  // namespace

std::optional<std::vector<Launch>> schedule_turned(const Stage& stage, const Launch& whole,
                                                   const ScheduleContext& context, Temporaries& temporaries) {
  if (!context.may_split || !loses_lines(whole, context.profile)) return std::nullopt;
  const AxisList order = order_axes(stage, context.fit).rows;
  if (order.size() > detail::max_rank) return std::nullopt;
  Shape shape;
  for (const std::size_t axis : order) shape.push_back(stage.axes[axis].extent);

  Half reducing(stage, order, true);
  Half turning(stage, order, false);
  for (const Store& store : stage.stores) {
    const Layout results = temporaries.allocate(stage[store.value].dtype, shape);
    reducing.terms.store(reducing.terms.place(results, reducing.row), reducing.copier.copy(store.value));
    turning.copier.replace(store.value, turning.terms.load(turning.terms.place(results, turning.row)));
    turning.copier.copy(store);
  }
  Sequence sequence(context, temporaries);
  sequence.add(reducing.terms, context.tuning);
  sequence.add(turning.terms);
  return sequence.take();
}

}  // namespace accy::jit
