// Views of a `Tensor`. Each is a `Tensor` that shares its memory, or an error: never a copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <accy/runtime/axes.hpp>
#include <accy/runtime/memory.hpp>
#include <accy/runtime/tensor.hpp>

namespace accy {
namespace detail {

template <class T, int Rank>
Tensor<T, Rank> flip_axes(const Tensor<T, Rank>& x, unsigned axes) {
  const Shape<Rank> shape = x.shape();
  Shape<Rank> strides = x.strides();
  std::int64_t offset = 0;
  for (int k = 0; k < Rank; ++k) {
    if ((axes >> k & 1U) == 0 || shape[k] < 2) continue;
    offset += (shape[k] - 1) * strides[k];
    strides[k] = -strides[k];
  }
  return TensorAccess::view(x, offset, shape, strides);
}

}  // namespace detail

/// Axis `k` of the result is the `k`th of `Axis` in `x`.
template <int... Axis, class T, int Rank>
[[nodiscard]] Tensor<T, Rank> permute(const Tensor<T, Rank>& x) {
  static_assert(sizeof...(Axis) == Rank, "accy: permute names every axis of its operand once");
  if constexpr (sizeof...(Axis) == Rank) {
    detail::axis_mask<Rank>(axis<Axis...>);
    return detail::TensorAccess::view(x, 0, Shape<Rank>{x.shape()[detail::axis_index<Rank, Axis>()]...},
                                      Shape<Rank>{x.strides()[detail::axis_index<Rank, Axis>()]...});
  } else {
    return x;
  }
}

/// Swaps the last two axes.
template <class T, int Rank>
[[nodiscard]] Tensor<T, Rank> transpose(const Tensor<T, Rank>& x) {
  static_assert(Rank >= 2, "accy: transpose needs an operand of rank 2 or more");
  Shape<Rank> shape = x.shape();
  Shape<Rank> strides = x.strides();
  std::swap(shape[Rank - 2], shape[Rank - 1]);
  std::swap(strides[Rank - 2], strides[Rank - 1]);
  return detail::TensorAccess::view(x, 0, shape, strides);
}

/// The same elements in row-major order. One extent may be -1, and is worked out.
template <class T, int SourceRank, std::size_t Rank = 0>
[[nodiscard]] Tensor<T, Rank> reshape(const Tensor<T, SourceRank>& x, Shape<Rank> shape) {
  Shape<Rank> strides{};
  detail::reshape_view(detail::TensorAccess::ref(x), {shape, strides});
  return detail::TensorAccess::view(x, 0, shape, strides);
}
template <class T, int SourceRank, std::size_t Rank>
[[nodiscard]] Tensor<T, Rank> reshape(const Tensor<T, SourceRank>& x, const Extent (&shape)[Rank]) {
  return reshape(x, detail::to_shape(shape));
}

/// Every `step`th position from `begin` up to `end`, which is excluded. A negative bound counts from the end.
template <class T, int Rank, int Axis>
[[nodiscard]] Tensor<T, Rank> slice(const Tensor<T, Rank>& x, Axes<Axis> /*axis*/, Extent begin, Extent end,
                                    Extent step = 1) {
  Shape<Rank> shape{};
  Shape<Rank> strides{};
  const std::int64_t offset = detail::slice_view(detail::TensorAccess::ref(x), detail::axis_index<Rank, Axis>(),
                                                 begin.value, end.value, step.value, {shape, strides});
  return detail::TensorAccess::view(x, offset, shape, strides);
}

template <class T, int Rank, int... Axis>
[[nodiscard]] Tensor<T, Rank> flip(const Tensor<T, Rank>& x, Axes<Axis...> axes) {
  return detail::flip_axes(x, detail::axis_mask<Rank>(axes));
}
/// Reverses every axis.
template <class T, int Rank>
[[nodiscard]] Tensor<T, Rank> flip(const Tensor<T, Rank>& x) {
  return detail::flip_axes(x, ~0U);
}

/// Adds axes of extent 1, at these positions in the result.
template <class T, int SourceRank, int... Axis>
[[nodiscard]] auto expand_dims(const Tensor<T, SourceRank>& x, Axes<Axis...> /*axes*/) {
  constexpr int rank = SourceRank + sizeof...(Axis);
  constexpr unsigned added = detail::axis_mask<rank>(axis<Axis...>);
  const detail::TensorRef source = detail::TensorAccess::ref(x);
  Shape<rank> shape{};
  Shape<rank> strides{};
  for (int k = 0, next = 0; k < rank; ++k) {
    const bool is_new = (added >> k & 1U) != 0;
    shape[k] = is_new ? 1 : source.shape()[next];
    strides[k] = is_new ? 1 : source.strides()[next++];
  }
  return detail::TensorAccess::view(x, 0, shape, strides);
}

/// Removes these axes, which must have extent 1.
template <class T, int SourceRank, int... Axis>
[[nodiscard]] auto squeeze(const Tensor<T, SourceRank>& x, Axes<Axis...> /*axes*/) {
  constexpr unsigned removed = detail::axis_mask<SourceRank>(axis<Axis...>);
  Shape<SourceRank - std::popcount(removed)> shape{};
  auto strides = shape;
  detail::squeeze_view(detail::TensorAccess::ref(x), removed, {shape, strides});
  return detail::TensorAccess::view(x, 0, shape, strides);
}

/// Repeats `x` along new leading axes and along its axes of extent 1.
template <class T, int SourceRank, std::size_t Rank = 0>
[[nodiscard]] Tensor<T, Rank> broadcast_to(const Tensor<T, SourceRank>& x, Shape<Rank> shape) {
  static_assert(static_cast<int>(Rank) >= SourceRank, "accy: broadcast_to cannot lower the rank");
  Shape<Rank> strides{};
  detail::broadcast_view(detail::TensorAccess::ref(x), {shape, strides});
  return detail::TensorAccess::view(x, 0, shape, strides);
}
template <class T, int SourceRank, std::size_t Rank>
[[nodiscard]] Tensor<T, Rank> broadcast_to(const Tensor<T, SourceRank>& x, const Extent (&shape)[Rank]) {
  return broadcast_to(x, detail::to_shape(shape));
}

}  // namespace accy
