// Runs a kernel's body on a device and in the reference interpreter, and compares the two.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "support/data.hpp"
#include "support/devices.hpp"
#include "support/programs.hpp"

namespace accy::testing {

/// Floats lie between -1 and 1, and integers between -100 and 100. A third of the booleans are false.
template <class T = float, std::size_t Rank>
Tensor<T, Rank> random_tensor(const Device& device, const std::int64_t (&extents)[Rank], unsigned seed = 1) {
  Shape<Rank> shape;
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < Rank; ++axis) count *= shape[axis] = extents[axis];
  const auto values = std::make_unique<T[]>(count);
  std::ranges::transform(noise(count, -1, 1, seed), values.get(), [](float value) {
    if constexpr (std::is_same_v<T, bool>) {
      return value > -1.F / 3;
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(static_cast<int>(value * 100));
    } else {
      return static_cast<T>(value);
    }
  });
  return tensor(device, std::span<const T>(values.get(), count), shape);
}

template <class T, int Rank>
Array array_of(const Tensor<T, Rank>& x) {
  const Shape<Rank> shape = x.shape();
  return Array::of<T>({shape.begin(), shape.end()}, x.to_vector());
}

inline std::vector<double> reals_of(const Array& array) {
  std::vector<double> reals(array.elements.size());
  std::ranges::transform(array.elements, reals.begin(),
                         [&](detail::Bits bits) { return detail::float_value(array.dtype, bits); });
  return reals;
}

inline ::testing::AssertionResult agree(const Array& got, const Array& wanted, double tolerance) {
  if (got.shape != wanted.shape) return ::testing::AssertionFailure() << "the shapes differ";
  return detail::is_float(got.dtype) ? all_close(reals_of(got), reals_of(wanted), tolerance)
                                     : all_equal(got.elements, wanted.elements);
}

/// A body that returns one array, as a kernel and as a program.
template <class Body>
class Checked {
 public:
  explicit Checked(const Body& body, Math math = Math::exact)
      : kernel(trace("checked", body, math)), program_(recorded(body, math)) {}

  template <class... X>
  [[nodiscard]] ::testing::AssertionResult matches(double tolerance, const X&... x) const {
    ::testing::AssertionResult result =
        agree(array_of(kernel(x...)), interpreted(program_, {array_of(x)...}).back(), tolerance);
    return result ? result : result << "\n" << kernel.explain(x...).text;
  }

  template <class... X>
  [[nodiscard]] bool explains(std::string_view words, const X&... x) const {
    return kernel.explain(x...).text.find(words) != std::string::npos;
  }

  decltype(trace("", std::declval<Body>())) kernel;

 private:
  jit::Program program_;
};

}  // namespace accy::testing
