// How a caller names axes and writes shapes.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace accy {

/// The type of `axis<...>`.
template <int... Axis>
struct Axes {};

/// One axis or several. A negative one counts from the last.
template <int... Axis>
inline constexpr Axes<Axis...> axis{};

struct KeepDims {};

/// Makes a reduction leave its axes in place, with extent 1.
inline constexpr KeepDims keepdims{};

/// One entry of a braced shape, from any integer type. A value beyond `std::int64_t` saturates, and is refused later.
struct Extent {
  template <class Integer>
    requires(std::is_integral_v<Integer> && !std::is_same_v<Integer, bool>)
  constexpr Extent(Integer extent)
      : value(std::is_unsigned_v<Integer> && static_cast<std::int64_t>(extent) < 0
                  ? INT64_MAX
                  : static_cast<std::int64_t>(extent)) {}

  std::int64_t value;
};

/// The extents or strides of a tensor.
template <std::size_t Rank>
using Shape = std::array<std::int64_t, Rank>;

namespace detail {

template <std::size_t Rank>
constexpr Shape<Rank> to_shape(const Extent (&extents)[Rank]) {
  Shape<Rank> shape{};
  for (std::size_t k = 0; k < Rank; ++k) shape[k] = extents[k].value;
  return shape;
}

/// `Axis` counted from the first of `Rank` axes.
template <int Rank, int Axis>
constexpr int axis_index() {
  constexpr bool in_range = Axis >= -Rank && Axis < Rank;
  static_assert(in_range, "accy: this axis is out of range for the operand's rank");
  return !in_range ? 0 : Axis < 0 ? Axis + Rank : Axis;
}

/// A bit for each of the axes.
template <int Rank, int... Axis>
constexpr unsigned axis_mask(Axes<Axis...> /*axes*/ = {}) {
  constexpr unsigned mask = (0U | ... | (1U << axis_index<Rank, Axis>()));
  constexpr bool in_range = ((Axis >= -Rank && Axis < Rank) && ...);
  static_assert(!in_range || std::popcount(mask) == sizeof...(Axis), "accy: an axis is named twice");
  return mask;
}

}  // namespace detail
}  // namespace accy
