// What the ops that move elements by index mean.
#pragma once

#include <cstdint>
#include <span>

#include <accy/ir/binders.hpp>

#include "judge/arrays.hpp"

namespace accy::judging {

/// The runs of elements along one axis of a dense array.
class Lines {
 public:
  Lines(const Dimensions& shape, int axis);

  /// Where element `step` of a line is.
  [[nodiscard]] std::int64_t position(std::int64_t line, std::int64_t step) const {
    return (line / stride_ * length + step) * stride_ + line % stride_;
  }

  std::int64_t count = 1;
  std::int64_t length = 0;

 private:
  std::int64_t stride_ = 1;
};

/// Throws `out_of_range` for a fault.
Bits element(const Array& array, std::span<const std::int64_t> indices, ir::OutOfRange outside);

/// `sort` or `argsort`.
Array sort(const ir::Node& node, const Array& array);

/// Each sum is rounded once. Throws `out_of_range` for a fault.
Array scatter_add(const Array& base, const Array& indices, const Array& values);

}  // namespace accy::judging
