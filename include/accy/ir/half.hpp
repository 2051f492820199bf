// The two 16-bit floating-point element types, as host values.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace accy {
namespace detail {

/// A sign, `ExponentBits` and the rest as fraction. Converts from any number, rounding to nearest even, and to `float`
/// exactly, which is where arithmetic on it happens.
template <int ExponentBits>
class Half {
 public:
  constexpr Half() = default;
  template <class Number>
    requires std::is_arithmetic_v<Number>
  constexpr Half(Number value) : bits_(round(static_cast<double>(value))) {}

  constexpr operator float() const {
    const std::uint32_t sign = (bits_ & 0x8000U) << 16U;
    const std::uint32_t exponent = (bits_ & 0x7fffU) >> fraction_bits;
    const std::uint32_t fraction = bits_ & ((1U << fraction_bits) - 1);
    if (ExponentBits < 8 && exponent == 0) {
      const float magnitude = static_cast<float>(fraction) * 0x1p-24F;
      return sign != 0 ? -magnitude : magnitude;
    }
    const std::uint32_t widened = exponent == top_exponent ? 255 : exponent + 127 - bias;
    return std::bit_cast<float>(sign | widened << 23U | fraction << (23 - fraction_bits));
  }

 private:
  static constexpr int fraction_bits = 15 - ExponentBits;
  static constexpr int top_exponent = (1 << ExponentBits) - 1;
  static constexpr int bias = top_exponent / 2;

  static constexpr std::uint16_t round(double value) {
    constexpr std::uint64_t infinity = std::uint64_t{top_exponent} << fraction_bits;
    constexpr std::uint64_t hidden_bit = std::uint64_t{1} << 52U;
    const auto wide = std::bit_cast<std::uint64_t>(value);
    const std::uint64_t sign = (wide >> 48U) & 0x8000U;
    const std::uint64_t magnitude = wide << 1U >> 1U;
    if (magnitude > 2047 * hidden_bit) return static_cast<std::uint16_t>(sign | infinity | 1U << (fraction_bits - 1));

    const int exponent = static_cast<int>(magnitude >> 52U) - 1023 + bias;
    const int dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53) return static_cast<std::uint16_t>(sign);
    const std::uint64_t significand = (magnitude & (hidden_bit - 1)) | hidden_bit;
    const std::uint64_t odd = (significand >> dropped) & 1U;
    const std::uint64_t kept = (significand + (std::uint64_t{1} << (dropped - 1)) - 1 + odd) >> dropped;
    // The hidden bit, and any carry out of the fraction, add into the exponent.
    const std::uint64_t result = kept + (static_cast<std::uint64_t>(exponent < 1 ? 0 : exponent - 1) << fraction_bits);
    return static_cast<std::uint16_t>(sign | (result < infinity ? result : infinity));
  }

  std::uint16_t bits_ = 0;
};

}  // namespace detail

using f16 = detail::Half<5>;
using bf16 = detail::Half<8>;

}  // namespace accy
