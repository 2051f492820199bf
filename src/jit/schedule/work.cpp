// Counts the bytes and operations of a stage.
#include "jit/schedule/work.hpp"

#include <algorithm>

namespace accy::jit {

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
  for (const Term& term : stage.terms) {
    if (term.kind == TermKind::load) work.bytes_read += access(term.dtype, term.axes);
    if (term.kind == TermKind::compute) work.operations += info(term.op).cost * points_of(stage, term.axes);
    if (term.kind == TermKind::reduce) work.operations += info(term.op).cost * work.points;
    if (term.kind == TermKind::compute && (term.axes & inner) != 0) {
      work.widest_value = std::max(work.widest_value, is_half(term.dtype) ? 4 : size_of(term.dtype));
    }
  }
  for (const Store& store : stage.stores) {
    work.bytes_written += access(stage.views[store.view].dtype, stage[store.position].axes);
  }
  work.widest_value = std::max(work.widest_value, work.widest_access);
  return work;
}

}  // namespace accy::jit
