// Converts a host number to the element type that its place in a kernel asks for.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include <accy/ir/dtype.hpp>

namespace accy::detail {

template <class N>
concept Number = is_element<N> || std::is_same_v<N, long double>;

struct Converted {
  Bits bits = 0;
  bool fits = false;
};

constexpr double greatest_finite(DType type) {
  if (is_half(type)) return type == DType::f16 ? 65504.0 : 0x1.fep127;
  return type == DType::f32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

/// A number fits a floating-point type unless rounding makes it infinite, and an integer type if its value is kept.
template <Number N>
constexpr Converted convert_number(N number, DType type) {
  if constexpr (is_element<N>) {
    if (type == dtype_of<N>) return {to_bits(number), true};
  }
  if constexpr (std::is_integral_v<N>) {
    if (type == DType::f32) return {to_bits(static_cast<float>(number)), true};
    if (is_float(type)) return convert_number(static_cast<double>(number), type);
    const auto value = integer_value(dtype_of<N>, to_bits(number));
    const Bits bits = integer_bits(type, value);
    return {bits, integer_value(type, bits) == value && (value >= 0 || std::is_signed_v<N> == is_signed(type))};
  } else {
    // Bits are compared, since g++ takes neither overflow nor the order of NaN as a constant.
    const auto value = static_cast<double>(number);
    if (type == DType::f64 || !is_float(type)) return {to_bits(value), is_float(type)};
    const double overflow = type == DType::f32 ? 0x1.ffffffp127 : type == DType::f16 ? 65520.0 : 0x1.ffp127;
    const Bits magnitude = to_bits(value) << 1U >> 1U;
    if (magnitude >= to_bits(overflow) && magnitude < to_bits(std::numeric_limits<double>::infinity())) return {};
    return {float_bits(type, value), true};
  }
}

}  // namespace accy::detail
