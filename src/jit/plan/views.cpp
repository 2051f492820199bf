// The index arithmetic of each kind of view.
#include "jit/plan/views.hpp"

namespace accy::jit {
namespace {

using ir::Op;

/// Goes through the row-major position, separately for each run of axes with the same element count on both sides, so
/// that splitting an axis or leaving one alone needs no division.
Index reshaped_index(Terms& terms, const Index& index, const Shape& shape, const Shape& source) {
  const std::vector<TermId> meant(index.begin(), index.end());
  Index result(source.size(), terms.position({0}));
  std::vector<TermId> run;
  std::vector<Size> extents;
  std::vector<Size> source_extents;
  std::vector<std::size_t> source_axes;
  std::int64_t count = 1;
  std::int64_t source_count = 1;
  for (std::size_t axis = 0, source_axis = 0; axis < shape.size() || source_axis < source.size();) {
    if (axis < shape.size() && (count <= source_count || source_axis == source.size())) {
      run.push_back(meant[axis]);
      extents.push_back(shape[axis]);
      count *= shape[axis++].value;
    } else if (terms.known(source[source_axis], 1)) {
      ++source_axis;
    } else {
      source_axes.push_back(source_axis);
      source_extents.push_back(source[source_axis]);
      source_count *= source[source_axis++].value;
    }
    const bool last = axis == shape.size() && source_axis == source.size();
    if (!last && (count != source_count || terms.fit() == Fit::any_layout)) continue;
    const auto coordinates = terms.coordinates(terms.linear(run, extents), source_extents);
    for (std::size_t k = 0; k < source_axes.size(); ++k) result[source_axes[k]] = coordinates[k];
    run.clear();
    extents.clear();
    source_extents.clear();
    source_axes.clear();
  }
  return result;
}

}  // namespace

Index within(Terms& terms, const Index& index, const Shape& shape) {
  Index meant;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Size scale{shape[axis].value == 1 ? 0 : 1, shape[axis].fixed || terms.fit() == Fit::this_layout};
    meant.push_back(scale == Size{1} ? index[axis] : terms.position({0}, {{index[axis], scale}}));
  }
  return meant;
}

Index operand_index(Terms& terms, const Program& program, const Shapes& shapes, ir::NodeId view, const Index& index) {
  const ir::Node& node = program.nodes[view];
  const Shape& shape = shapes.nodes[view];
  const Shape& source = shapes.nodes[node.operands[0]];
  Index result;
  switch (node.op) {
    case Op::permute:
      result.resize(index.size());
      for (std::size_t axis = 0; axis < index.size(); ++axis) result[(node.payload >> (4 * axis)) & 15U] = index[axis];
      return result;
    case Op::expand_dims:
      for (std::size_t axis = 0; axis < index.size(); ++axis) {
        if (!has_axis(node.payload, axis)) result.push_back(index[axis]);
      }
      return result;
    case Op::squeeze:
      for (std::size_t axis = 0, kept = 0; axis < source.size(); ++axis) {
        result.push_back(has_axis(node.payload, axis) ? terms.position({0}) : index[kept++]);
      }
      return result;
    case Op::slice:
      for (const TermId position : within(terms, index, shape)) {
        const auto [first, step] = shapes.slices[view];
        result.push_back(result.size() == node.payload ? terms.position(first, {{position, step}}) : position);
      }
      return result;
    case Op::flip:
      for (const TermId position : within(terms, index, shape)) {
        const Size last = shape[result.size()] - Size{1};
        result.push_back(has_axis(node.payload, result.size()) ? terms.position(last, {{position, {-1}}}) : position);
      }
      return result;
    case Op::reshape: return reshaped_index(terms, within(terms, index, shape), shape, source);
    default: return trailing(index, source.size());  // `broadcast_to`, `broadcast_with` and `convolvable`
  }
}

}  // namespace accy::jit
