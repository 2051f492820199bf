// Unrolls the short side of a product into reductions of its own.
#include "jit/schedule/thin_products.hpp"

#include <algorithm>

#include "jit/schedule/products.hpp"

namespace accy::jit {
namespace {

/// Each has up to four lanes of sums in a thread's registers.
constexpr int most_rows = 16;
constexpr int usual_rows = 8;

/// A divisor of `extent`, and above the usual only if that leaves no other.
std::int64_t rows_together(std::int64_t extent, int usual) {
  std::int64_t rows = std::min<std::int64_t>(extent, usual);
  while (extent % rows != 0) --rows;
  return rows == 1 && usual > 1 && extent <= most_rows ? extent : rows;
}

}  // namespace

std::optional<Stage> with_rows_together(const Stage& stage, const ScheduleContext& context) {
  std::optional<ProductAxes> axes =
      context.profile.supports(Feature::workgroups) ? find_product(stage, context.fit) : std::nullopt;
  if (!axes || axes->rows.empty() || axes->columns.empty()) return std::nullopt;
  const std::int64_t columns = extent_of(stage, axes->columns).value;
  if (columns <= most_rows && extent_of(stage, axes->rows).value > 4 * columns) std::swap(axes->rows, axes->columns);
  const std::size_t short_axis = axes->rows.back();
  const std::int64_t count = rows_together(stage.axes[short_axis].extent.value, usual_rows);
  if (count == 1) return std::nullopt;

  // Any product may be fused with its sum.
  Stage fused = stage;
  fused.terms[stage[stage.find(TermKind::reduce)].operands[0]].math = Math::fast;
  Terms terms(context.fit);
  std::vector<TermId> along;
  along.reserve(stage.axes.size());
  for (std::size_t axis = 0; axis < stage.axes.size(); ++axis) {
    const auto [extent, reduced] = stage.axes[axis];
    along.push_back(terms.new_axis(axis == short_axis ? Size{extent.value / count, extent.fixed} : extent, reduced));
  }
  for (std::int64_t row = 0; row < count; ++row) {
    TermCopier copier(fused, terms);
    for (std::size_t axis = 0; axis < along.size(); ++axis)
      copier.replace_axis(axis, axis == short_axis ? terms.position({row}, {{along[axis], {count}}}) : along[axis]);
    for (const Store& store : stage.stores) copier.copy(store);
  }
  return prune(terms.stage());
}

}  // namespace accy::jit
