// The extents of the labels of a product, for one call.
#pragma once

#include <accy/ir/products.hpp>

#include "jit/plan/shapes.hpp"

namespace accy::jit {

using LabelExtents = boost::container::static_vector<Size, ir::label_count>;

/// Those of the summed labels, in their order. The operands' shapes must fit.
inline LabelExtents summed_extents(const ir::Node& product, const Shapes& shapes) {
  LabelExtents extents;
  for (int k = 0; k < 2; ++k) {
    const Shape& shape = shapes.nodes[product.operands[k]];
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      const int place = label_of(product, k, axis) - product.rank;
      if (place >= std::ssize(extents)) extents.resize(place + 1, Size{1});
      if (place >= 0) extents[place] = broadcast(extents[place], shape[axis]).value();
    }
  }
  return extents;
}

/// How many products are summed for each element of the result.
inline Size depth_of(const ir::Node& product, const Shapes& shapes) {
  Size depth{1};
  for (const Size extent : summed_extents(product, shapes)) depth = depth * extent;
  return depth;
}

}  // namespace accy::jit
