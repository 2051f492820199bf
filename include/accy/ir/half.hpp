// The two 16-bit floating-point element types, as host values.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace accy {
/// Holds the internal types of values that callers get. It has no functions, so a call of the caller's own function
/// with such a value finds none of accy's internals by its argument.
namespace detail::exposed {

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

}  // namespace detail::exposed

using f16 = detail::exposed::Half<5>;
using bf16 = detail::exposed::Half<8>;

}  // namespace accy

template <int ExponentBits>  // NOLINTNEXTLINE(bugprone-std-namespace-modification): it is for a type of our own.
class std::numeric_limits<accy::detail::exposed::Half<ExponentBits>> : public std::numeric_limits<float> {
  using Half = accy::detail::exposed::Half<ExponentBits>;
  static constexpr bool is_f16 = ExponentBits == 5;

 public:
  static constexpr bool is_iec559 = false;
  static constexpr bool has_signaling_NaN = false;
  static constexpr int digits = 16 - ExponentBits;
  static constexpr int digits10 = is_f16 ? 3 : 2;
  static constexpr int max_digits10 = digits10 + 2;
  static constexpr int max_exponent = 1 << (ExponentBits - 1);
  static constexpr int min_exponent = 3 - max_exponent;
  static constexpr int max_exponent10 = is_f16 ? 4 : 38;
  static constexpr int min_exponent10 = is_f16 ? -4 : -37;

  static constexpr Half min() noexcept { return is_f16 ? 0x1p-14 : 0x1p-126; }
  static constexpr Half max() noexcept { return is_f16 ? 0x1.ffcp15 : 0x1.fep127; }
  static constexpr Half lowest() noexcept { return -max(); }
  static constexpr Half epsilon() noexcept { return 1.0 / (1 << (digits - 1)); }
  static constexpr Half round_error() noexcept { return 0.5; }
  static constexpr Half denorm_min() noexcept { return is_f16 ? 0x1p-24 : 0x1p-133; }
  static constexpr Half infinity() noexcept { return std::numeric_limits<double>::infinity(); }
  static constexpr Half quiet_NaN() noexcept { return std::numeric_limits<double>::quiet_NaN(); }
  static constexpr Half signaling_NaN() noexcept { return quiet_NaN(); }
};
