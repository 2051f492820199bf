// Broadcasts, views and reductions of dense arrays, each of which makes a new one.
#include "judge/arrays.hpp"

#include <algorithm>
#include <limits>

#include "jit/text.hpp"
#include "judge/elements.hpp"

namespace accy::judging {
namespace {

using ir::Op;

bool has_axis(const ir::Node& node, std::size_t axis) { return (node.payload >> axis & 1U) != 0; }

/// The array of `shape` whose element at each index is that of `source` at the index that `locate` makes of it.
template <class Locate>
Array gather(const Array& source, const Dimensions& shape, Locate locate) {
  Array result{source.dtype, shape, std::vector<Bits>(count_of(shape))};
  Dimensions index(shape.size());
  Dimensions from(source.shape.size());
  for (Bits& element : result.elements) {
    locate(index, from);
    std::int64_t position = 0;
    for (std::size_t k = 0; k < from.size(); ++k) position = position * source.shape[k] + from[k];
    element = source.elements.at(position);
    for (std::size_t k = shape.size(); k-- > 0;) {
      if (++index[k] < shape[k]) break;
      index[k] = 0;
    }
  }
  return result;
}

Array permute(const Array& array, const std::vector<std::size_t>& order) {
  Dimensions shape(order.size());
  for (std::size_t k = 0; k < order.size(); ++k) shape[k] = array.shape.at(order[k]);
  return gather(array, shape, [&](const Dimensions& index, Dimensions& from) {
    for (std::size_t k = 0; k < order.size(); ++k) from[order[k]] = index[k];
  });
}

Array reshape(const Array& array, Dimensions shape) {
  const std::int64_t count = count_of(array.shape);
  if (const auto unknown = std::find(shape.begin(), shape.end(), -1); unknown != shape.end()) {
    *unknown = 1;
    const std::int64_t others = count_of(shape);
    if (others == 0) fail(ErrorCode::shape_mismatch, "an extent of -1 beside one of 0 could be anything");
    *unknown = count / others;
  }
  if (count_of(shape) != count) fail(ErrorCode::shape_mismatch, array.shape, " cannot be reshaped to ", shape);
  return {array.dtype, shape, array.elements};
}

Array slice(const Array& array, std::size_t axis, std::int64_t begin, std::int64_t end, std::int64_t step) {
  const std::int64_t extent = array.shape.at(axis);
  if (step <= 0) fail(ErrorCode::invalid_argument, "a slice's step is ", step);
  if (std::min(begin, end) < -extent || std::max(begin, end) > extent) {
    fail(ErrorCode::out_of_range, "the slice from ", begin, " to ", end, " leaves axis ", axis, " of ", array.shape);
  }
  if (begin < 0) begin += extent;
  if (end < 0) end += extent;
  Dimensions shape = array.shape;
  shape[axis] = 0;
  for (std::int64_t at = begin; at < end; at += std::min(step, extent)) ++shape[axis];
  return gather(array, shape, [&](const Dimensions& index, Dimensions& from) {
    from = index;
    from[axis] = begin + index[axis] * step;
  });
}

Array flip(const ir::Node& node, const Array& array) {
  return gather(array, array.shape, [&](const Dimensions& index, Dimensions& from) {
    for (std::size_t k = 0; k < index.size(); ++k)
      from[k] = has_axis(node, k) ? array.shape[k] - 1 - index[k] : index[k];
  });
}

Dimensions expanded_shape(const ir::Node& node, Dimensions shape) {
  for (int k = 0; k < node.rank; ++k) {
    if (has_axis(node, k)) shape.insert(shape.begin() + k, 1);
  }
  return shape;
}

Dimensions squeezed_shape(const ir::Node& node, const Dimensions& shape) {
  Dimensions kept;
  for (std::size_t k = 0; k < shape.size(); ++k) {
    if (!has_axis(node, k)) {
      kept.push_back(shape[k]);
    } else if (shape[k] != 1) {
      fail(ErrorCode::shape_mismatch, "axis ", k, " of ", shape, " cannot be squeezed");
    }
  }
  return kept;
}

}  // namespace

std::int64_t count_of(const Dimensions& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail(ErrorCode::invalid_argument, shape, " has a negative extent");
    if (__builtin_mul_overflow(count, extent, &count)) fail(ErrorCode::limit_exceeded, shape, " is too large");
  }
  return count;
}

Dimensions common_shape(Dimensions a, const Dimensions& b) {
  const Dimensions given = a;
  if (a.size() < b.size()) a.insert(a.begin(), b.size() - a.size(), 1);
  for (std::size_t k = 0; k < b.size(); ++k) {
    std::int64_t& extent = a[a.size() - b.size() + k];
    if (extent == 1) extent = b[k];
    if (b[k] != 1 && b[k] != extent) fail(ErrorCode::shape_mismatch, given, " and ", b, " do not broadcast");
  }
  return a;
}

Array broadcast(const Array& array, const Dimensions& shape) {
  if (array.shape == shape) return array;
  if (common_shape(shape, array.shape) != shape) {
    fail(ErrorCode::shape_mismatch, array.shape, " does not broadcast to ", shape);
  }
  return gather(array, shape, [&](const Dimensions& index, Dimensions& from) {
    const std::size_t added = index.size() - from.size();
    for (std::size_t k = 0; k < from.size(); ++k) from[k] = array.shape[k] == 1 ? 0 : index[added + k];
  });
}

Array map(const ir::Node& node, std::span<const Array* const> operands) {
  Dimensions shape;
  for (const Array* operand : operands) shape = common_shape(shape, operand->shape);
  Array spread[3];
  for (std::size_t k = 0; k < operands.size(); ++k) spread[k] = broadcast(*operands[k], shape);
  Array result{node.dtype, shape, std::vector<Bits>(count_of(shape))};
  for (std::size_t at = 0; at < result.elements.size(); ++at) {
    const auto element = [&](std::size_t k) { return k < operands.size() ? spread[k].elements[at] : 0; };
    result.elements[at] = apply(node.op, node.dtype, operands.back()->dtype, element(0), element(1), element(2));
  }
  return result;
}

Array view(const ir::Node& node, const Array& array, const Array& second) {
  if (node.op == Op::broadcast_with) return broadcast(array, common_shape(array.shape, second.shape));
  const Dimensions list = second.values<std::int64_t>();
  switch (node.op) {
    case Op::permute: {
      std::vector<std::size_t> order(node.rank);
      for (std::size_t k = 0; k < order.size(); ++k) order[k] = node.payload >> (4 * k) & 15U;
      return permute(array, order);
    }
    case Op::reshape: return reshape(array, list);
    case Op::slice: return slice(array, node.payload, list.at(0), list.at(1), list.at(2));
    case Op::flip: return flip(node, array);
    case Op::expand_dims: return reshape(array, expanded_shape(node, array.shape));
    case Op::squeeze: return reshape(array, squeezed_shape(node, array.shape));
    case Op::broadcast_to: return broadcast(array, list);
    default: fail(ErrorCode::internal, "the interpreter does not know the view ", info(node.op).name);
  }
}

Array reduce(const ir::Node& node, const Array& array) {
  // With the reduced axes moved last, each result comes from one run of elements.
  Array result{node.dtype, array.shape, {}};
  std::vector<std::size_t> order;
  std::size_t run = 1;
  for (std::size_t k = 0; k < array.shape.size(); ++k) {
    if (!has_axis(node, k)) order.push_back(k);
  }
  for (std::size_t k = 0; k < array.shape.size(); ++k) {
    if (!has_axis(node, k)) continue;
    order.push_back(k);
    run *= array.shape[k];
    result.shape[k] = 1;
  }
  const bool has_identity = node.op == Op::sum || node.op == Op::prod || node.op == Op::any || node.op == Op::all;
  if (run == 0 && node.op == Op::max && node.keep_order) {  // Within softmax and its kin, which take an empty axis.
    result.elements.assign(count_of(result.shape), float_bits(node.dtype, -std::numeric_limits<double>::infinity()));
    return result;
  }
  if (run == 0 && !has_identity) fail(ErrorCode::invalid_argument, "a reduced axis of ", array.shape, " is empty");

  const Array runs = permute(array, order);
  result.elements.resize(count_of(result.shape));
  for (std::size_t at = 0; at < result.elements.size(); ++at) {
    result.elements[at] = reduce(node.op, node.dtype, array.dtype, std::span(runs.elements).subspan(at * run, run));
  }
  return result;
}

}  // namespace accy::judging
