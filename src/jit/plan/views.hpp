// Maps an index into a view to the index of the same element in the view's operand.
#pragma once

#include "jit/plan/shapes.hpp"
#include "jit/plan/terms.hpp"

namespace accy::jit {

/// The last `rank` positions, which is how NumPy lines up an operand of lower rank.
inline Index trailing(const Index& index, std::size_t rank) {
  return {index.end() - static_cast<std::ptrdiff_t>(rank), index.end()};
}

/// The entries of `all` on the axes of the mask.
template <class List>
List on_axes(const List& all, std::uint64_t mask) {
  List chosen;
  for (std::size_t axis = 0; axis < all.size(); ++axis) {
    if (has_axis(mask, axis)) chosen.push_back(all[axis]);
  }
  return chosen;
}

/// Broadcasting is applied late: an index may run past an extent of 1 until it meets something that is not elementwise.
/// This gives the index that is meant.
Index within(Terms& terms, const Index& index, const Shape& shape);

Index operand_index(Terms& terms, const Program& program, const Shapes& shapes, ir::NodeId view, const Index& index);

}  // namespace accy::jit
