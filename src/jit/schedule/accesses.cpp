// Derives alignment from addresses and strides.
#include "jit/schedule/accesses.hpp"

#include <algorithm>

#include "jit/kir/lower.hpp"
#include "jit/schedule/streams.hpp"

namespace accy::jit {
namespace {

/// Leaves room for the steps by which a loop or a vector passes its end.
constexpr std::int64_t narrow_reach = (std::int64_t{1} << 31U) - (std::int64_t{1} << 24U);

/// Of a vector of `lanes` that starts at a multiple of `lanes` along the axis.
int alignment_along(const Stage& stage, const View& view, TermId position, std::size_t axis, int lanes) {
  const int element = size_of(view.dtype);
  if (stage.factor(position, axis) != Size{1}) return element;
  int alignment = std::min(view.alignment, lanes * element);
  for (const auto& [atom, factor] : stage[position].summands) {
    if (stage[atom].kind == TermKind::variable && stage[atom].payload == axis) continue;
    alignment = std::min(alignment, alignment_of(factor.value * element));
  }
  return alignment;
}

/// Each access of a product is taken in the widest vectors, along whichever axis it is contiguous.
void align_product(Stage& stage, int vector_bytes) {
  const auto alignment = [&](const View& view, TermId position) {
    int widest = 0;
    for (const std::size_t axis : {row_axis, column_axis, depth_axis, feature_axis})
      widest = std::max(widest, alignment_along(stage, view, position, axis, vector_bytes / size_of(view.dtype)));
    return widest;
  };
  for (Term& term : stage.terms) {
    if (term.kind == TermKind::load) term.alignment = alignment(stage.views[term.payload], term.operands[0]);
  }
  for (Store& store : stage.stores) store.alignment = alignment(stage.views[store.view], store.position);
}

/// A core loads the elements of such a stride as whole vectors, which repays code of its own.
void fix_small_strides(Stage& stage, std::size_t axis) {
  for (const Term& load : stage.terms) {
    if (load.kind != TermKind::load) continue;
    for (auto& [atom, factor] : stage.terms[load.operands[0]].summands) {
      const bool is_along = stage[atom].kind == TermKind::variable && stage[atom].payload == axis;
      factor.fixed = factor.fixed || (is_along && factor.value >= 2 && factor.value <= kir::widest_shuffled_stride);
    }
  }
}

void mark_read_only(Stage& stage) {
  for (View& view : stage.views) {
    view.read_only = std::ranges::none_of(stage.stores, [&](const Store& store) {
      const View& written = stage.views[store.view];
      return written.origin == view.origin && (view.temporary == 0 || written.offset == view.offset);
    });
  }
}

}  // namespace

bool divides_axis(const Stage& stage, const Term& term, std::size_t axis) {
  if (term.kind != TermKind::quotient) return false;
  const Term& operand = stage[term.operands[0]];
  return operand.amount == Size{0} && operand.summands.size() == 1 && stage.factor(term.operands[0], axis) == Size{1};
}

int lanes_within_quotients(const Stage& stage, std::size_t axis, int lanes) {
  for (const Term& term : stage.terms) {
    while (divides_axis(stage, term, axis) && term.amount.value % lanes != 0) lanes /= 2;
  }
  return lanes;
}

bool is_run(const Stage& stage, const Term& load) {
  const TermId position = load.operands[0];
  return load.operands[1] == no_term && load.levels == 0 && stage.is_direct(position) &&
         stage.factor(position, column_axis) == Size{1} && stage.factor(position, row_axis) == Size{0} &&
         !has_axis(stage.uneven_axes(position), column_axis);
}

int run_alignment(const Stage& stage, const Term& load, int run) {
  return is_run(stage, load) ? alignment_along(stage, stage.views[load.payload], load.operands[0], column_axis, run)
                             : 0;
}

void describe_accesses(Launch& launch, const ScheduleContext& context) {
  Stage& stage = launch.stage;
  Schedule& schedule = launch.schedule;
  if (context.fit == Fit::any_layout) return;
  schedule.narrow = stage.reach < narrow_reach;

  const bool on_cores = !context.profile.supports(Feature::workgroups);
  mark_read_only(stage);
  if (schedule.product && !on_cores) return align_product(stage, context.profile.vector_bytes);
  const std::size_t axis = schedule.vector_axis();
  if (on_cores) fix_small_strides(stage, axis);
  // A team's last vector of rows is moved back to end with them, and so may start anywhere.
  const bool starts_anywhere = schedule.skeleton == Skeleton::gpu_rows && schedule.across &&
                               stage.axes[row_axis].extent.value % schedule.lanes != 0;
  const int lanes = starts_anywhere ? 1 : schedule.lanes;
  const int width = on_cores ? lanes * schedule.unroll : lanes;
  for (TermId id = 0; id < stage.terms.size(); ++id) {
    Term& term = stage.terms[id];
    term.uniform = !starts_anywhere && divides_axis(stage, term, axis) && term.amount.value % width == 0;
    // Cores load as fast from any address, so their code need not differ by alignment.
    if (term.kind != TermKind::load || on_cores) continue;
    const bool transposed = std::ranges::count(schedule.transposed, id) != 0;
    term.alignment =
        alignment_along(stage, stage.views[term.payload], term.operands[0], transposed ? row_axis : axis, lanes);
    if (schedule.depth != 0) term.alignment = std::max(term.alignment, run_alignment(stage, term, schedule.depth));
  }
  for (Store& store : stage.stores) {
    // A core asks only whether its runs start with a cache line, and so can stream.
    const View& view = stage.views[store.view];
    store.alignment =
        alignment_along(stage, view, store.position, axis, on_cores ? cache_line / size_of(view.dtype) : lanes);
  }
  choose_streaming(launch, context);
  if (on_cores) choose_fetched(launch, context.profile);
  for (Store& store : stage.stores) {
    if (on_cores && !store.streaming) store.alignment = 0;
  }
}

}  // namespace accy::jit
