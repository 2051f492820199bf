// Orders the axes of a stage by how they lie in memory, and flattens them into the four of a scheduled stage.
#pragma once

#include <optional>
#include <vector>

#include "jit/plan/terms.hpp"

namespace accy::jit {

/// Axes, the outermost first.
using AxisList = std::vector<std::size_t>;

/// The axes of a stage that are longer than 1.
struct AxisOrder {
  AxisList rows;
  AxisList columns;
  /// Whether most of the data is closer together along a row axis than along any column axis.
  bool rows_are_innermost = false;
};

/// `scattering_cost` is that of a store across memory, beside such a load.
AxisOrder order_axes(const Stage& stage, Fit fit, double scattering_cost = 1);

/// Whether a reduction pairs every row with every column, and loads nothing that belongs to a pair. Lanes that hold
/// rows then share each load.
bool takes_all_pairs(const Stage& stage);

Size extent_of(const Stage& stage, const AxisList& axes);

/// Removes and gives the axes from `axes[last]` outwards that every access walks as if they were one.
AxisList take_run(const Stage& stage, AxisList& axes, std::size_t last);

/// The axes of a map whose loads run along one run of axes, and whose stores run along another.
struct Transposition {
  AxisList batch;
  AxisList rows;
  AxisList columns;
};
std::optional<Transposition> find_transposition(const Stage& stage, AxisList axes);
/// The same where no tile would serve, but a load has several rows in each cache line, and a row spans many lines. The
/// columns are then all the axes within the rows.
std::optional<Transposition> find_crossing(const Stage& stage, const AxisList& axes);

/// The loads of a flattened stage that are contiguous along rows and strided along columns.
std::vector<TermId> transposed_loads(const Stage& stage);

/// Adds one axis to `terms`, and has the copier put it in place of those of the list.
void merge_axes(const Stage& stage, const AxisList& axes, bool reduced, Terms& terms, TermCopier& copier);

Stage flatten(const Stage& stage, const AxisList& batch, const AxisList& rows, const AxisList& columns, Fit fit);

/// Whether a position of a scheduled stage takes a fixed number of columns from each row, with no gap between rows.
bool lies_end_to_end(const Stage& stage, TermId position);

}  // namespace accy::jit
