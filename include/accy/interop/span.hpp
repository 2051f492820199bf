// Tensors to and from `std::span`, contiguous containers and views like `std::mdspan`, with no copy.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>

#include <accy/export.hpp>
#include <accy/runtime/tensor.hpp>

namespace accy {
namespace detail {

/// The members of `std::mdspan` that say where its elements are, when they are plain memory.
template <class View>
concept Mdspan = requires(const View& view) {
  requires std::is_pointer_v<typename View::data_handle_type>;
  requires std::is_lvalue_reference_v<typename View::reference>;
  requires View::is_always_strided();
  view.data_handle();
  view.extent(View::rank());
};

/// These have overloads of their own.
template <class X>
concept EigenDense = requires { std::remove_cvref_t<X>::IsVectorAtCompileTime; };

/// Throws `device_mismatch` unless `device` is the CPU.
ACCY_EXPORT void require_host(const char* operation, const Device& device);
/// Throws `invalid_argument` for a tensor that the view `wanted` cannot describe.
[[noreturn]] ACCY_EXPORT void refuse_layout(const char* operation, const TensorRef& tensor, const char* wanted);

}  // namespace detail

/// The memory of a span on `device`, or of a container such as `std::vector` on the CPU. It must outlive the tensor.
template <std::ranges::contiguous_range Range>
  requires(std::ranges::sized_range<Range> && std::ranges::borrowed_range<Range> && !detail::EigenDense<Range>)
[[nodiscard]] auto borrow(const Device& device, Range&& range) {
  if constexpr (!std::ranges::view<std::remove_cvref_t<Range>>) detail::require_host("borrow", device);
  return borrow(device, std::ranges::data(range), {std::ranges::size(range)});
}

/// The memory of a view on `device`, in any strided layout. It must outlive the tensor and the work queued on it.
template <detail::Mdspan View>
[[nodiscard]] auto borrow(const Device& device, const View& view) {
  Shape<View::rank()> shape{};
  Shape<View::rank()> strides{};
  if constexpr (View::rank() > 0) {
    for (std::size_t k = 0; k < View::rank(); ++k) {
      shape[k] = Extent(view.extent(k)).value;
      strides[k] = Extent(view.stride(k)).value;
    }
  }
  return borrow(device, view.data_handle(), shape, strides);
}

/// The elements of a contiguous tensor on the CPU, in row-major order. It is valid while a handle keeps the memory.
template <class T, int Rank>
[[nodiscard]] std::span<T> as_span(const Tensor<T, Rank>& tensor) {
  detail::require_host("as_span", tensor.device());
  if (!tensor.is_contiguous()) detail::refuse_layout("as_span", detail::TensorAccess::ref(tensor), "a span");
  return {tensor.data(), static_cast<std::size_t>(tensor.size())};
}

/// The tensor as a `View`, whose extents and layout must be able to describe it. On a GPU, only kernels may follow it.
template <detail::Mdspan View, class T, int Rank>
[[nodiscard]] View as_mdspan(const Tensor<T, Rank>& tensor) {
  static_assert(View::rank() == Rank, "accy: the view's rank is not the Tensor's");
  using Mapping = typename View::mapping_type;
  using Integer = typename View::index_type;
  const detail::TensorRef ref = detail::TensorAccess::ref(tensor);
  const auto require = [&](bool fits) {
    if (!fits) detail::refuse_layout("as_mdspan", ref, "that type of view");
  };
  std::array<Integer, Rank> extents{};
  std::array<Integer, Rank> strides{};
  std::int64_t reach = tensor.size() > 0 ? 1 : 0;
  for (std::size_t k = 0; k < extents.size(); ++k) {
    const std::int64_t extent = ref.shape()[k];
    // A view's strides are positive. Those that address nothing may be anything here.
    const std::int64_t stride = extent > 1 && tensor.size() > 0 ? ref.strides()[k] : 1;
    if (tensor.size() > 0) reach += (extent - 1) * stride;
    require(stride > 0 && std::in_range<Integer>(extent) && std::in_range<Integer>(reach));
    require(View::static_extent(k) == std::dynamic_extent || std::cmp_equal(View::static_extent(k), extent));
    extents[k] = static_cast<Integer>(extent);
    strides[k] = static_cast<Integer>(stride);
  }
  const auto shape = std::apply([](auto... extent) { return typename View::extents_type{extent...}; }, extents);
  if constexpr (requires { std::declval<Mapping>().strides(); }) {
    // Each library's mapping takes that library's own kind of array.
    using Strides = std::remove_cvref_t<decltype(std::declval<Mapping>().strides())>;
    return View(tensor.data(), Mapping(shape, std::apply([](auto... stride) { return Strides{stride...}; }, strides)));
  } else {
    const View view(tensor.data(), Mapping(shape));
    if constexpr (Rank > 0) {
      for (std::size_t k = 0; k < extents.size(); ++k)
        require(reach == 0 || extents[k] < 2 || view.stride(k) == strides[k]);
    }
    return view;
  }
}

}  // namespace accy
