// Tensors as text for people.
#pragma once

#include <concepts>
#include <ostream>
#include <string>

#include <accy/export.hpp>
#include <accy/runtime/tensor.hpp>

namespace accy {

namespace detail {
ACCY_EXPORT std::string tensor_text(const TensorRef& tensor, int digits);
}

/// The element type, shape and device, and then the elements with that many significant digits. Of more than 1000
/// elements, only the first and last three along each axis are shown. Waits for the work that writes the tensor.
template <class T, int Rank>
[[nodiscard]] std::string to_string(const Tensor<T, Rank>& tensor, int digits = 6) {
  return detail::tensor_text(detail::TensorAccess::ref(tensor), digits);
}

/// With the stream's precision. It takes the stream's own type, so that it is preferred to the shift of arrays.
template <std::derived_from<std::ostream> Stream, class T, int Rank>
Stream& operator<<(Stream& out, const Tensor<T, Rank>& tensor) {
  static_cast<std::ostream&>(out) << to_string(tensor, static_cast<int>(out.precision()));
  return out;
}

}  // namespace accy
