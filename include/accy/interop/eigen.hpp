// Tensors to and from Eigen's matrices, arrays, maps and blocks, with no copy.
#pragma once

#include <type_traits>

#include <Eigen/Core>

#include <accy/interop/span.hpp>
#include <accy/runtime/tensor.hpp>

namespace accy {
namespace detail {

/// `T`, or `To` in place of `From`, keeping `const`.
template <class T, class From, class To>
using Replace =
    std::conditional_t<std::is_same_v<T, From>, To, std::conditional_t<std::is_same_v<T, const From>, const To, T>>;
template <class T>
using FromEigen = Replace<Replace<T, Eigen::half, f16>, Eigen::bfloat16, bf16>;
template <class T>
using ToEigen = Replace<Replace<T, f16, Eigen::half>, bf16, Eigen::bfloat16>;

}  // namespace detail

/// The memory of an Eigen object, which must outlive the tensor. The rank is 1 for a vector type, and otherwise 2.
template <detail::EigenDense Dense>
[[nodiscard]] auto borrow(const Device& device, Dense&& dense) {
  using Type = std::remove_cvref_t<Dense>;
  constexpr bool owns_memory = std::is_base_of_v<Eigen::PlainObjectBase<Type>, Type>;
  static_assert((Type::Flags & Eigen::DirectAccessBit) != 0,
                "accy: this Eigen expression has no memory to borrow; assign it to a matrix first");
  static_assert(!owns_memory || std::is_lvalue_reference_v<Dense>,
                "accy: a temporary matrix would be gone before its Tensor; give it a name");
  if constexpr (owns_memory) detail::require_host("borrow", device);
  auto* data = reinterpret_cast<detail::FromEigen<std::remove_pointer_t<decltype(dense.data())>>*>(dense.data());
  if constexpr (Type::IsVectorAtCompileTime) {
    return borrow(device, data, {dense.size()}, {dense.innerStride()});
  } else {
    return borrow(device, data, {dense.rows(), dense.cols()}, {dense.rowStride(), dense.colStride()});
  }
}

/// A tensor on the CPU as an `Eigen::Map` of a vector or a matrix, valid while a handle keeps the memory. Its rows are
/// contiguous, or under `Eigen::ColMajor` its columns, so that Eigen vectorises its work on it.
template <int Order = Eigen::RowMajor, class T, int Rank>
[[nodiscard]] auto as_eigen(const Tensor<T, Rank>& tensor) {
  static_assert(Rank == 1 || Rank == 2, "accy: Eigen has vectors and matrices; reshape the Tensor to rank 1 or 2");
  using Element = detail::ToEigen<std::remove_const_t<T>>;
  using Plain = std::conditional_t<Rank == 1, Eigen::Matrix<Element, Eigen::Dynamic, 1>,
                                   Eigen::Matrix<Element, Eigen::Dynamic, Eigen::Dynamic, Order>>;
  using Mapped = std::conditional_t<std::is_const_v<T>, const Plain, Plain>;
  detail::require_host("as_eigen", tensor.device());
  auto* data = reinterpret_cast<detail::ToEigen<T>*>(tensor.data());
  const detail::TensorRef ref = detail::TensorAccess::ref(tensor);
  if constexpr (Rank == 1) {
    if (!tensor.is_contiguous()) detail::refuse_layout("as_eigen", ref, "a contiguous vector");
    return Eigen::Map<Mapped>(data, tensor.size());
  } else {
    constexpr int inner = Plain::IsRowMajor ? 1 : 0;
    const Eigen::Index length = tensor.shape(inner);
    const Eigen::Index pitch = tensor.size() > 0 && tensor.shape(1 - inner) > 1 ? ref.strides()[1 - inner] : length;
    if (pitch < length || (tensor.size() > 0 && length > 1 && ref.strides()[inner] != 1)) {
      detail::refuse_layout("as_eigen", ref, Plain::IsRowMajor ? "Eigen::RowMajor" : "Eigen::ColMajor");
    }
    return Eigen::Map<Mapped, Eigen::Unaligned, Eigen::OuterStride<>>(data, tensor.shape(0), tensor.shape(1),
                                                                      Eigen::OuterStride<>(pitch));
  }
}

}  // namespace accy
