// Derives alignment from addresses and strides, and decides which stores bypass the caches.
#include "jit/schedule/accesses.hpp"

#include <algorithm>

#include "jit/kir/lower.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {
namespace {

/// Leaves room for the steps by which a loop or a vector passes its end.
constexpr std::int64_t narrow_reach = (std::int64_t{1} << 31U) - (std::int64_t{1} << 24U);
/// In bytes. A peeled row writes parts of cache lines at its ends, which costs more than a buffer does for short ones.
constexpr std::int64_t shortest_peeled_row = 1024;
constexpr std::int64_t longest_buffered_row = 3072;

bool divides_axis(const Stage& stage, const Term& term, std::size_t axis) {
  if (term.kind != TermKind::quotient) return false;
  const Term& operand = stage[term.operands[0]];
  return operand.amount == Size{0} && operand.summands.size() == 1 && stage.factor(term.operands[0], axis) == Size{1};
}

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

/// Whether a group's rows follow each other without a gap, in memory whose writes may wait for later rows.
bool can_be_buffered(const Launch& launch, const Store& store) {
  const Stage& stage = launch.stage;
  const std::int64_t columns = stage.axes[column_axis].extent.value;
  const auto is_linear = [&](const Summand& summand) { return stage[summand.atom].kind == TermKind::variable; };
  const auto may_overlap = [&](const Store& other) {
    return &other != &store && stage.views[other.view].origin == stage.views[store.view].origin;
  };
  return launch.schedule.pieces.value == 1 && columns > 0 && columns <= most_buffered_columns &&
         stage.factor(store.position, row_axis).value == columns &&
         std::ranges::all_of(stage[store.position].summands, is_linear) &&
         std::ranges::none_of(stage.stores, may_overlap);
}

/// Writing around the caches saves reading each line first, and pays when the output would not stay there anyway.
void choose_streaming(Launch& launch, const ScheduleContext& context) {
  Stage& stage = launch.stage;
  Schedule& schedule = launch.schedule;
  const bool on_cores = !context.profile.supports(Feature::workgroups);
  const double cache = std::min<double>(static_cast<double>(context.profile.last_level_bytes) / 2, 12 << 20);
  if (!context.tuning.streaming.value_or(on_cores && measure(stage).bytes_written >= cache)) return;

  const auto is_loaded = [&](const Store& store) {
    return std::ranges::any_of(stage.terms,
                               [&](const Term& t) { return t.kind == TermKind::load && t.payload == store.view; });
  };
  const Store& first = stage.stores.front();
  for (Store& store : stage.stores) {
    const View& view = stage.views[store.view];
    if (!has_axis(stage[store.position].axes, column_axis) || is_loaded(store) ||
        stage.factor(store.position, schedule.vector_axis()) != Size{1}) {
      continue;
    }
    const int vector = std::min(schedule.lanes * size_of(view.dtype), cache_line);
    if (&store == &first && store.alignment < vector && schedule.skeleton == Skeleton::cpu_rows) {
      const std::int64_t row = stage.axes[column_axis].extent.value * size_of(view.dtype);
      if (row <= longest_buffered_row && can_be_buffered(launch, store)) {
        schedule.buffered = true;
      } else if (row >= shortest_peeled_row && !has_axis(stage.uneven_axes(store.position), column_axis) &&
                 std::ranges::none_of(stage.terms, &Term::uniform)) {
        schedule.peeled = schedule.ragged = true;
      }
    }
    if (schedule.buffered) {
      store.streaming = can_be_buffered(launch, store);
      store.alignment = cache_line;
      continue;
    }
    const View& leader = stage.views[first.view];
    const bool follows = store.position == first.position && view.dtype == leader.dtype &&
                         std::min(view.alignment, leader.alignment) >= vector;
    store.streaming = schedule.peeled ? &store == &first || follows : !on_cores || store.alignment >= vector;
    if (store.streaming && on_cores) store.alignment = vector;
  }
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

int lanes_within_quotients(const Stage& stage, std::size_t axis, int lanes) {
  for (const Term& term : stage.terms) {
    while (divides_axis(stage, term, axis) && term.amount.value % lanes != 0) lanes /= 2;
  }
  return lanes;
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
  }
  for (Store& store : stage.stores) {
    store.alignment = alignment_along(stage, stage.views[store.view], store.position, axis, lanes);
  }
  choose_streaming(launch, context);
  for (Store& store : stage.stores) {
    if (on_cores && !store.streaming) store.alignment = 0;
  }
}

}  // namespace accy::jit
