// Finds where a stencil needs no checks, and lays several of its points into one step.
#pragma once

#include <vector>

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// The axes along which some index lies at an offset from the stage's own point.
AxisSet shifted_axes(const Stage& stage);

class InteriorFinder {
 public:
  /// `flat` has the four axes of a scheduled stage, and must outlive this.
  explicit InteriorFinder(const Stage& flat);

  [[nodiscard]] const Interior& interior() const { return interior_; }
  /// The stage with its stores repeated for the points of a step, which share what they both load and compute. If any
  /// check cannot fail in the interior, the same follow again without it, as the interior's stores.
  [[nodiscard]] Stage with_rows(int rows, int columns = 1) const;

 private:
  bool make_room(const Terms& terms, TermId index, std::int64_t extent);
  void copy_step(Terms& terms, const Index& along, int rows, int columns, bool in_interior) const;

  const Stage& flat_;
  Interior interior_;
  std::vector<bool> needless_;  ///< For each term, whether it is a check that the interior does without.
};

}  // namespace accy::jit
