// The rules for shapes and strides that eager views and the planner share. Strides count elements.
//
// An error's message starts with `context`, such as `slice` or `slice in "blur"`.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace accy::jit {

/// The number of elements. A negative extent is `invalid_argument`. It is `limit_exceeded` when the extents that are
/// not 0, times `element_bytes`, overflow, so that row-major strides and byte counts of a checked shape never do.
std::int64_t checked_count(std::string_view context, std::span<const std::int64_t> shape, int element_bytes = 1);

void set_row_major(std::span<const std::int64_t> shape, std::span<std::int64_t> strides);
/// Ignores the strides that address nothing: those of an empty array, and of axes of extent 1.
bool is_row_major(std::span<const std::int64_t> shape, std::span<const std::int64_t> strides);

/// The positions `first`, `first + step` and so on. `step` is 1 unless there are two or more, so that multiplying a
/// stride by it cannot overflow, and `first` is 0 when there are none.
struct SliceRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
};

/// A bound beyond `[-extent, extent]` is `out_of_range`, and a step below 1 `invalid_argument`. An `end` before `begin`
/// gives no positions.
SliceRange resolve_slice(std::string_view context, std::span<const std::int64_t> shape, int axis, std::int64_t begin,
                         std::int64_t end, std::int64_t step);

/// Replaces a -1 in `to`. A different number of elements is `shape_mismatch`.
void resolve_reshape(std::string_view context, std::span<const std::int64_t> from, std::span<std::int64_t> to);

/// Finds the strides under which the resolved `new_shape` visits the same elements in the same order, if there are any.
[[nodiscard]] bool reshape_strides(std::span<const std::int64_t> shape, std::span<const std::int64_t> strides,
                                   std::span<const std::int64_t> new_shape, std::span<std::int64_t> new_strides);

}  // namespace accy::jit
