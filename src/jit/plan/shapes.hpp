// Works out the shape of every node of a program for one call, or says what does not fit.
#pragma once

#include <optional>
#include <vector>

#include "jit/plan/arguments.hpp"

namespace accy::jit {

/// The elements that a `slice` keeps along its axis.
struct SliceSteps {
  Size first;
  Size step;
};

struct Shapes {
  std::vector<Shape> nodes;
  std::vector<SliceSteps> slices;  ///< One for each node; only those of slices mean anything.
  std::vector<Shape> statements;   ///< What each statement writes.
  std::vector<Shape> results;
  /// For each node, its value if it is an integer made of literals, extents and shaping scalars.
  std::vector<std::optional<Size>> numbers;
};

/// The extent of two axes that broadcast together, if they do.
std::optional<Size> broadcast(Size a, Size b);

/// Throws an `Error` that names the op, the kernel, the parameters and their shapes.
Shapes infer_shapes(const Program& program, const Arguments& arguments);

/// The scalars whose values decide some shape, view or window of indices, in rising order.
std::vector<std::uint32_t> shaping_scalars(const Program& program);

}  // namespace accy::jit
