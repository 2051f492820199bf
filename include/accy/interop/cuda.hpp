// The caller's CUDA streams, and pinned host memory. It needs no header of CUDA's.
#pragma once

#include <cstddef>

#include <accy/export.hpp>
#include <accy/runtime/tensor.hpp>

/// What `CUstream` and `cudaStream_t` point to.
struct CUstream_st;

namespace accy {

namespace detail {
/// These two give storage with one reference.
ACCY_EXPORT Storage* allocate_pinned_storage(const Device& device, DType dtype, Extents shape);
ACCY_EXPORT Storage* map_storage(const Device& device, const TensorRef& host);
}  // namespace detail

namespace cuda {

/// A queue whose work goes to the caller's stream, which must outlive the queue's handles. Null is the legacy default
/// stream. While a handle lasts, borrowing the stream again gives the same queue.
[[nodiscard]] ACCY_EXPORT Queue borrow_queue(const Device& device, CUstream_st* stream);

/// The stream that the queue's work goes to, for the caller's own launches. It is valid while the queue has a handle.
[[nodiscard]] ACCY_EXPORT CUstream_st* stream_of(const Queue& queue);

/// A tensor on the CPU in page-locked memory, which `device` copies at the full speed of the bus.
template <class T, std::size_t Rank = 0>
[[nodiscard]] Tensor<T, Rank> empty_pinned(const Device& device, const Shape<Rank>& shape) {
  detail::Storage* storage = detail::allocate_pinned_storage(device, Tensor<T, Rank>::dtype, shape);
  return detail::TensorAccess::adopt<T>(storage, shape, detail::row_major_strides(shape));
}
template <class T, std::size_t Rank>
[[nodiscard]] Tensor<T, Rank> empty_pinned(const Device& device, const Extent (&shape)[Rank]) {
  return empty_pinned<T>(device, detail::to_shape(shape));
}

/// A pinned tensor of the CPU as a tensor of `device`, with no copy. Work on it is asynchronous, so wait for that
/// before the host touches the memory.
template <class T, int Rank>
[[nodiscard]] Tensor<T, Rank> mapped(const Device& device, const Tensor<T, Rank>& pinned) {
  detail::Storage* storage = detail::map_storage(device, detail::TensorAccess::ref(pinned));
  return detail::TensorAccess::adopt<T>(storage, pinned.shape(), pinned.strides());
}

}  // namespace cuda
}  // namespace accy
