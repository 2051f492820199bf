// Reads the order of axes from the strides of a stage's accesses.
#include "jit/schedule/axes.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "jit/schedule/schedule.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {
namespace {

/// Shorter runs than this gain nothing from a tile.
constexpr std::int64_t shortest_tiled_run = 8;
constexpr std::size_t most_transposed_loads = 4;
/// In bytes. Rows that start further apart share few cache lines.
constexpr std::int64_t longest_shared_step = 128;
/// The lines that a shorter row reads are still in the cache for the next.
constexpr std::int64_t shortest_crossed_row = 4096;

struct Traffic {
  TermId position;
  double bytes;
};

/// Stores come first.
std::vector<Traffic> traffic_of(const Stage& stage) {
  std::vector<Traffic> traffic;
  const auto add = [&](TermId position, DType dtype) {
    traffic.push_back({position, size_of(dtype) * points_of(stage, stage[position].axes)});
  };
  for (const Store& store : stage.stores) add(store.position, stage.views[store.view].dtype);
  for (const Term& term : stage.terms) {
    if (term.kind == TermKind::load) add(term.operands[0], term.dtype);
  }
  return traffic;
}

/// An axis that does not move the position counts as the farthest.
std::int64_t distance(const Stage& stage, TermId position, std::size_t axis) {
  const std::int64_t stride = std::abs(stage.factor(position, axis).value);
  return stride == 0 ? std::numeric_limits<std::int64_t>::max() : stride;
}

std::int64_t nearest(const Stage& stage, TermId position, const AxisList& axes) {
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (const std::size_t axis : axes) least = std::min(least, distance(stage, position, axis));
  return least;
}

bool continues(const Stage& stage, std::size_t outer, std::size_t inner) {
  for (TermId id = 0; id < stage.terms.size(); ++id) {
    if (stage.factor(id, outer).value != stage.factor(id, inner).value * stage.axes[inner].extent.value) return false;
  }
  return true;
}

}  // namespace

AxisOrder order_axes(const Stage& stage, Fit fit, double scattering_cost) {
  AxisOrder order;
  for (std::size_t axis = 0; axis < stage.axes.size(); ++axis) {
    const Size extent = stage.axes[axis].extent;
    if (extent.value == 1 && (extent.fixed || fit == Fit::this_layout)) continue;
    (stage.axes[axis].reduced ? order.columns : order.rows).push_back(axis);
  }
  if (fit == Fit::any_layout) return order;

  const std::vector<Traffic> traffic = traffic_of(stage);
  const TermId leader =
      order.columns.empty() ? traffic.front().position : std::ranges::max(traffic, {}, &Traffic::bytes).position;
  const auto farther = [&](std::size_t a, std::size_t b) {
    return std::pair(distance(stage, leader, a), b) > std::pair(distance(stage, leader, b), a);
  };
  std::ranges::sort(order.rows, farther);
  std::ranges::sort(order.columns, farther);

  double lean = 0;
  for (std::size_t k = 0; k < traffic.size(); ++k) {
    const auto [position, bytes] = traffic[k];
    const bool is_scattered = k < stage.stores.size() && stage.is_per_column(stage.stores[k]);
    const double weight = is_scattered ? scattering_cost * bytes : bytes;
    lean += nearest(stage, position, order.rows) < nearest(stage, position, order.columns) ? weight : -weight;
  }
  order.rows_are_innermost = lean > 0;
  return order;
}

bool takes_all_pairs(const Stage& stage) {
  const AxisSet columns = stage.columns();
  const auto of_pair = [&](TermId term) {
    return (stage[term].axes & columns) != 0 && (stage[term].axes & ~columns) != 0;
  };
  return std::ranges::none_of(traffic_of(stage), of_pair, &Traffic::position);
}

Size extent_of(const Stage& stage, const AxisList& axes) {
  Size extent{1};
  for (const std::size_t axis : axes) extent = extent * stage.axes[axis].extent;
  return extent;
}

AxisList take_run(const Stage& stage, AxisList& axes, std::size_t last) {
  if (axes.empty()) return {};
  const auto end = axes.begin() + static_cast<std::ptrdiff_t>(last) + 1;
  auto begin = end - 1;
  while (begin != axes.begin() && continues(stage, begin[-1], begin[0])) --begin;
  AxisList run(begin, end);
  axes.erase(begin, end);
  return run;
}

std::optional<Transposition> find_transposition(const Stage& stage, AxisList axes) {
  const AxisList columns = take_run(stage, axes, axes.size() - 1);
  if (axes.empty() || extent_of(stage, columns).value < shortest_tiled_run) return std::nullopt;
  for (const Term& term : stage.terms) {
    if (term.kind != TermKind::load || !stage.is_affine(term.operands[0])) continue;
    if (std::abs(stage.factor(term.operands[0], columns.back()).value) < shortest_tiled_run) continue;
    for (std::size_t k = 0; k < axes.size(); ++k) {
      if (stage.factor(term.operands[0], axes[k]).value != 1) continue;
      AxisList batch = axes;
      AxisList rows = take_run(stage, batch, k);
      if (extent_of(stage, rows).value >= shortest_tiled_run) return Transposition{batch, rows, columns};
    }
  }
  return std::nullopt;
}

std::optional<Transposition> find_crossing(const Stage& stage, const AxisList& axes) {
  for (const Term& term : stage.terms) {
    if (term.kind != TermKind::load || !stage.is_affine(term.operands[0])) continue;
    const auto bytes = [&](std::size_t axis) {
      return std::abs(stage.factor(term.operands[0], axis).value) * size_of(term.dtype);
    };
    for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
      if (bytes(*axis) == 0 || bytes(*axis) >= longest_shared_step) continue;
      const AxisList inner(axis + 1, axes.end());
      const bool is_crossed =
          std::ranges::any_of(inner, [&](std::size_t other) { return bytes(other) > bytes(*axis); });
      if (is_crossed && extent_of(stage, inner).value >= shortest_crossed_row)
        return Transposition{{axes.begin(), axis}, {*axis}, inner};
    }
  }
  return std::nullopt;
}

std::vector<TermId> transposed_loads(const Stage& stage) {
  std::vector<TermId> loads;
  for (TermId id = 0; id < stage.terms.size() && loads.size() < most_transposed_loads; ++id) {
    if (stage[id].kind != TermKind::load || !stage.is_direct(stage[id].operands[0])) continue;
    // Its guard must be known before anything else is.
    if (stage[id].phase != 0 || stage[id].levels != 0) continue;
    const TermId position = stage[id].operands[0];
    if ((stage.uneven_axes(position) & ~axis_bit(batch_axis)) == 0 && stage.factor(position, row_axis).value == 1 &&
        std::abs(stage.factor(position, column_axis).value) > 1) {
      loads.push_back(id);
    }
  }
  return loads;
}

void merge_axes(const Stage& stage, const AxisList& axes, bool reduced, Terms& terms, TermCopier& copier) {
  std::vector<Size> extents;
  extents.reserve(axes.size());
  for (const std::size_t axis : axes) extents.push_back(stage.axes[axis].extent);
  const std::vector<TermId> coordinates = terms.coordinates(terms.new_axis(extent_of(stage, axes), reduced), extents);
  for (std::size_t k = 0; k < axes.size(); ++k) copier.replace_axis(axes[k], coordinates[k]);
}

bool lies_end_to_end(const Stage& stage, TermId position) {
  const Size count = stage.axes[column_axis].extent;
  return count.fixed && stage.is_affine(position) && stage.factor(position, column_axis) == Size{1} &&
         stage.factor(position, row_axis) == count;
}

Stage flatten(const Stage& stage, const AxisList& batch, const AxisList& rows, const AxisList& columns, Fit fit) {
  Terms terms(fit);
  TermCopier copier(stage, terms);
  for (const AxisList* axes : {&batch, &rows, &columns})
    merge_axes(stage, *axes, axes == &columns && stage.columns() != 0, terms, copier);
  terms.new_axis({1});
  for (const Store& store : stage.stores) copier.copy(store);
  return prune(terms.stage());
}

}  // namespace accy::jit
