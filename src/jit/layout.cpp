// Checks shapes, and works out the layouts of slices and reshapes.
#include "jit/layout.hpp"

#include <algorithm>

#include "jit/text.hpp"

namespace accy::jit {
namespace {

using detail::fail;
using Extents = std::span<const std::int64_t>;

bool is_empty(Extents shape) { return std::find(shape.begin(), shape.end(), 0) != shape.end(); }

}  // namespace

std::int64_t checked_count(std::string_view context, Extents shape, int element_bytes) {
  std::int64_t bytes = element_bytes;
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail(ErrorCode::invalid_argument, context, ": the shape ", shape, " has a negative extent");
    if (extent > 0 && __builtin_mul_overflow(bytes, extent, &bytes)) {
      fail(ErrorCode::limit_exceeded, context, ": the size of the shape ", shape, " does not fit in 63 bits");
    }
    count *= extent;
  }
  return count;
}

void set_row_major(Extents shape, std::span<std::int64_t> strides) {
  std::int64_t stride = 1;
  for (std::size_t k = shape.size(); k-- > 0;) {
    strides[k] = stride;
    stride *= std::max<std::int64_t>(shape[k], 1);
  }
}

bool is_row_major(Extents shape, Extents strides) {
  std::int64_t expected = 1;
  for (std::size_t k = shape.size(); k-- > 0;) {
    if (shape[k] != 1 && strides[k] != expected) return is_empty(shape);
    expected *= shape[k];
  }
  return true;
}

SliceRange resolve_slice(std::string_view context, Extents shape, int axis, std::int64_t begin, std::int64_t end,
                         std::int64_t step) {
  if (step < 1) fail(ErrorCode::invalid_argument, context, ": the step is ", step, ", and must be 1 or more");
  const std::int64_t extent = shape[axis];
  const auto position = [&](const char* name, std::int64_t bound) {
    if (bound < -extent || bound > extent) {
      fail(ErrorCode::out_of_range, context, ": ", name, " ", bound, " is out of range for axis ", axis, " of ", shape);
    }
    return bound < 0 ? bound + extent : bound;
  };
  const std::int64_t first = position("begin", begin);
  const std::int64_t length = position("end", end) - first;
  if (length <= 0) return {};
  const std::int64_t count = (length - 1) / step + 1;
  return {first, count, count > 1 ? step : 1};
}

void resolve_reshape(std::string_view context, Extents from, std::span<std::int64_t> to) {
  const std::int64_t count = checked_count(context, from);
  const auto unknown = std::find(to.begin(), to.end(), -1);
  bool fits = false;
  if (unknown == to.end()) {
    fits = checked_count(context, to) == count;
  } else {
    if (std::count_if(to.begin(), to.end(), [](std::int64_t extent) { return extent < 0; }) > 1) {
      fail(ErrorCode::invalid_argument, context, ": only one extent of ", Extents(to), " may be negative");
    }
    *unknown = 1;
    const std::int64_t known = checked_count(context, to);
    fits = known != 0 && count % known == 0;
    *unknown = fits ? count / known : -1;
  }
  if (!fits) {
    fail(ErrorCode::shape_mismatch, context, ": ", from, " has ", count, " elements, and cannot become ", Extents(to));
  }
}

bool reshape_strides(Extents shape, Extents strides, Extents new_shape, std::span<std::int64_t> new_strides) {
  if (is_empty(shape)) {
    set_row_major(new_shape, new_strides);
    return true;
  }
  // From the last axis on, each new axis is cut from a run of `left` evenly spaced elements. The run takes in further
  // old axes until it divides, and they must continue its spacing.
  std::size_t unread = shape.size();
  std::int64_t left = 1;
  std::int64_t stride = 1;
  for (std::size_t k = new_shape.size(); k-- > 0;) {
    while (left % new_shape[k] != 0) {
      --unread;
      if (shape[unread] == 1) continue;
      if (left == 1) stride = strides[unread];
      if (strides[unread] != stride * left) return false;
      left *= shape[unread];
    }
    new_strides[k] = stride;
    left /= new_shape[k];
    stride *= new_shape[k];
  }
  return true;
}

}  // namespace accy::jit
