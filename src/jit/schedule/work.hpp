// Measures a stage: what it moves and computes.
#pragma once

#include "jit/plan/stage.hpp"

namespace accy::jit {

struct Work {
  double bytes_read = 0;  ///< Each element once.
  double bytes_written = 0;
  double operations = 0;  ///< In additions.
  double points = 1;
  int widest_access = 1;  ///< In bytes, among those that differ from point to point.
  int widest_value = 1;   ///< The same among all values, with 16-bit floats as the f32 that they are computed in.

  [[nodiscard]] double bytes() const { return bytes_read + bytes_written; }
  [[nodiscard]] double operations_per_point() const { return points > 0 ? operations / points : 0; }
};

/// The number of points of these axes.
double points_of(const Stage& stage, AxisSet axes);

Work measure(const Stage& stage);

}  // namespace accy::jit
