// Counts the bytes and operations of a stage.
#include "jit/schedule/work.hpp"

#include <algorithm>

namespace accy::jit {
namespace {

/// A term is worked out `trips` times at each point of `axes`.
struct Repeats {
  AxisSet axes = 0;
  double trips = 1;
};

/// An i64 that is the same along the rows that a map stores stays out of its vectors.
bool is_index_of_row(const Stage& stage, const Term& term) {
  if (term.dtype != DType::i64 || stage.columns() != 0 || stage.stores.empty()) return false;
  const auto& summands = stage[stage.stores.front().position].summands;
  const auto inner = std::ranges::find(summands, Size{1}, &Summand::factor);
  return inner != summands.end() && (term.axes & stage[inner->atom].axes) == 0;
}

/// Those of the keys and the queries, without their features.
AxisSet score_axes(const Stage& stage, const AttentionParts& parts) {
  return (stage[parts.query].axes & ~stage.columns()) | (stage[parts.value].axes & stage.columns()) |
         stage[parts.score].axes;
}

/// The two products and the weights. A causal attention does about half of that.
double attention_operations(const Stage& stage, const Term& attention) {
  const AttentionParts parts(attention);
  const AxisSet scores = score_axes(stage, parts);
  const double products = points_of(stage, scores | stage.columns()) + points_of(stage, scores | attention.axes);
  const double all = 2 * products + info(ir::Op::attend).cost * points_of(stage, scores);
  return parts.last_key == no_term ? all : all / 2;
}

std::vector<Repeats> repeats_of(const Stage& stage) {
  std::vector<Repeats> repeats(stage.terms.size());
  for (auto id = static_cast<TermId>(stage.terms.size()); id-- > 0;) {
    const Term& term = stage[id];
    repeats[id].axes |= term.axes;
    Repeats inside = repeats[id];
    if (term.kind == TermKind::attention) inside.axes = score_axes(stage, AttentionParts(term));
    if (term.kind == TermKind::loop) inside.trips *= static_cast<double>(term.trips);
    term.for_each_input([&](TermId input) {
      if (stage[input].levels == 0) return;
      repeats[input] = {repeats[input].axes | inside.axes, std::max(repeats[input].trips, inside.trips)};
    });
  }
  return repeats;
}

}  // namespace

double points_of(const Stage& stage, AxisSet axes) {
  double points = 1;
  for (std::size_t axis = 0; axis < stage.axes.size(); ++axis) {
    if (has_axis(axes, axis)) points *= static_cast<double>(stage.axes[axis].extent.value);
  }
  return points;
}

Work measure(const Stage& stage) {
  Work work{.points = points_of(stage, ~AxisSet{0})};
  const AxisSet inner = stage.columns() != 0 ? stage.columns() : ~AxisSet{0};
  const auto access = [&](DType dtype, AxisSet axes) {
    if ((axes & inner) != 0) work.widest_access = std::max(work.widest_access, size_of(dtype));
    return size_of(dtype) * points_of(stage, axes);
  };
  const std::vector<Repeats> repeats = repeats_of(stage);
  std::vector<double> read(stage.views.size());
  for (TermId id = 0; id < stage.terms.size(); ++id) {
    const Term& term = stage[id];
    const auto [axes, trips] = repeats[id];
    if (term.kind == TermKind::load) read[term.payload] = std::max(read[term.payload], access(term.dtype, term.axes));
    if (term.kind == TermKind::load && term.levels != 0) work.operations += trips * points_of(stage, axes);
    if (term.kind == TermKind::compute) work.operations += info(term.op).cost * trips * points_of(stage, axes);
    if (term.kind == TermKind::attention) work.operations += attention_operations(stage, term);
    if (term.kind == TermKind::reduce) work.operations += info(term.op).cost * work.points;
    if (term.kind == TermKind::compute && !is_index_of_row(stage, term) &&
        ((term.levels != 0 && term.dtype != DType::i64 ? axes : term.axes) & inner) != 0) {
      work.widest_value = std::max(work.widest_value, is_half(term.dtype) ? 4 : size_of(term.dtype));
    }
  }
  // The stores of a stencil's rows, and of its interior, share their view.
  std::vector<double> written(stage.views.size());
  for (const Store& store : stage.stores)
    written[store.view] = access(stage.views[store.view].dtype, stage[store.position].axes);
  for (std::size_t view = 0; view < stage.views.size(); ++view) {
    if (stage.views[view].tile_elements != 0) continue;
    work.bytes_read += read[view];
    work.bytes_written += written[view];
  }
  work.widest_value = std::max(work.widest_value, work.widest_access);
  return work;
}

}  // namespace accy::jit
