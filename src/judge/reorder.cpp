// Single elements, sorting and scattering, on dense arrays.
#include "judge/reorder.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "jit/text.hpp"
#include "judge/elements.hpp"

namespace accy::judging {
namespace {

[[noreturn]] void fault(std::int64_t index, std::size_t axis, const Dimensions& shape) {
  fail(ErrorCode::out_of_range, "index ", index, " is outside axis ", axis, " of ", shape);
}

bool precedes(DType type, Bits a, Bits b) {
  if (!is_float(type)) return is_signed(type) ? integer_value(type, a) < integer_value(type, b) : a < b;
  const double left = float_value(type, a);
  const double right = float_value(type, b);
  return std::isnan(right) ? !std::isnan(left) : left < right;
}

}  // namespace

Lines::Lines(const Dimensions& shape, int axis) : length(shape.at(axis)) {
  for (int k = 0; k < std::ssize(shape); ++k) {
    if (k != axis) count *= shape[k];
    if (k > axis) stride_ *= shape[k];
  }
}

Bits element(const Array& array, std::span<const std::int64_t> indices, ir::OutOfRange outside) {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    const std::int64_t extent = array.shape[axis];
    std::int64_t index = indices[axis];
    if (index < 0 || index >= extent) {
      if (outside == ir::OutOfRange::fault) fault(index, axis, array.shape);
      if (outside == ir::OutOfRange::zero || extent == 0) return 0;
      index = outside == ir::OutOfRange::clamp ? std::clamp<std::int64_t>(index, 0, extent - 1)
                                               : (index % extent + extent) % extent;
    }
    position = position * extent + index;
  }
  return array.elements[position];
}

Array sort(const ir::Node& node, const Array& array) {
  Array result{node.dtype, array.shape, array.elements};
  const Lines lines(array.shape, ir::sort_axis(node));
  std::vector<std::int64_t> order(array.elements.empty() ? 0 : lines.length);
  for (std::int64_t line = 0; line < lines.count && !order.empty(); ++line) {
    const auto key = [&](std::int64_t step) { return array.elements[lines.position(line, step)]; };
    std::iota(order.begin(), order.end(), 0);
    const auto comes_first = [&](std::int64_t a, std::int64_t b) {
      return ir::sort_descends(node) ? precedes(array.dtype, key(b), key(a)) : precedes(array.dtype, key(a), key(b));
    };
    std::ranges::sort(order,
                      [&](std::int64_t a, std::int64_t b) { return a < b ? !comes_first(b, a) : comes_first(a, b); });
    for (std::int64_t step = 0; step < lines.length; ++step) {
      result.elements[lines.position(line, step)] = node.op == ir::Op::sort ? key(order[step]) : to_bits(order[step]);
    }
  }
  return result;
}

Array scatter_add(const Array& base, const Array& indices, const Array& values) {
  const std::int64_t width = Lines(base.shape, 0).count;
  std::vector<std::vector<Bits>> addends(base.elements.size());
  for (std::int64_t at = 0; at < std::ssize(values.elements); ++at) {
    const auto row = from_bits<std::int64_t>(indices.elements.at(at));
    if (row < 0 || row >= base.shape[0]) fault(row, 0, base.shape);
    addends[row * width + at % width].push_back(values.elements[at]);
  }
  Array result = base;
  for (std::size_t at = 0; at < addends.size(); ++at) {
    if (addends[at].empty()) continue;
    addends[at].push_back(base.elements[at]);
    result.elements[at] = reduce(ir::Op::sum, base.dtype, base.dtype, addends[at]);
  }
  return result;
}

}  // namespace accy::judging
