// Rewrites a stage whose reductions are divided among groups as stages that need no group to wait for another.
#pragma once

#include <vector>

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

struct SplitStage {
  Stage stage;
  /// Whether it reduces each piece on its own, under the schedule of the whole. The others need a schedule.
  bool by_pieces = false;
};

/// A new stage over the rows of a scheduled one, into which that one's terms are copied.
struct RowsPart {
  RowsPart(const Stage& whole, Fit fit, Size columns, bool reduced, Size pieces);

  Place row_place(const Layout& layout) { return terms.place(layout, {along[batch_axis], along[row_axis]}); }
  Place piece_place(const Layout& layout, TermId piece) {
    return terms.place(layout, {along[batch_axis], along[row_axis], piece});
  }

  Terms terms;
  TermCopier copier;
  Index along;
};

/// Indexed by batch, row and piece, and contiguous in the direction of the vectors.
Layout allocate_partials(const Launch& whole, DType dtype, Temporaries& temporaries);

std::vector<Launch> schedule_split(const Launch& whole, std::vector<SplitStage> parts, const ScheduleContext& context,
                                   Temporaries& temporaries);

/// For each phase, or two that can share a pass, a stage that reduces the pieces and one that combines them; then a
/// map, if anything is stored for each column.
std::vector<SplitStage> split_columns(const Launch& whole, Fit fit, Temporaries& temporaries);

}  // namespace accy::jit
