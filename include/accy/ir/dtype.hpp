// Element types and math tiers, and the mapping between C++ types and element types.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <accy/ir/half.hpp>

namespace accy {

enum class DType : std::uint8_t { boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64 };

/// How much freedom the compiler has with floating-point arithmetic.
enum class Math : std::uint8_t { exact, fast, tf32_tensor };

namespace detail {

inline constexpr int dtype_count = 13;
inline constexpr int max_rank = 8;

constexpr bool is_float(DType type) { return type >= DType::f16; }
constexpr bool is_half(DType type) { return type == DType::f16 || type == DType::bf16; }
constexpr bool is_signed(DType type) { return type >= DType::i8 && type <= DType::i64; }
constexpr bool is_unsigned(DType type) { return type >= DType::u8 && type <= DType::u64; }
constexpr bool is_integer(DType type) { return is_signed(type) || is_unsigned(type); }

/// Bytes in memory. A `bool` is one byte that holds 0 or 1.
constexpr int size_of(DType type) {
  constexpr int sizes[dtype_count] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  return sizes[static_cast<int>(type)];
}

constexpr DType integer_dtype(int bytes, bool with_sign) {
  const DType first = with_sign ? DType::i8 : DType::u8;
  return static_cast<DType>(static_cast<int>(first) + std::countr_zero(static_cast<unsigned>(bytes)));
}

constexpr std::string_view name_of(DType type) {
  constexpr const char* names[dtype_count] = {"bool", "i8",  "i16", "i32",  "i64", "u8", "u16",
                                              "u32",  "u64", "f16", "bf16", "f32", "f64"};
  return names[static_cast<int>(type)];
}

constexpr std::string_view name_of(Math math) {
  constexpr const char* names[] = {"exact", "fast", "tf32_tensor"};
  return names[static_cast<int>(math)];
}

template <class T>
inline constexpr bool is_element = (std::is_integral_v<T> && sizeof(T) <= 8) || std::is_same_v<T, f16> ||
                                   std::is_same_v<T, bf16> || std::is_same_v<T, float> || std::is_same_v<T, double>;

template <class T>
inline constexpr DType dtype_of = std::is_same_v<T, bool>    ? DType::boolean
                                  : std::is_integral_v<T>    ? integer_dtype(sizeof(T), std::is_signed_v<T>)
                                  : std::is_same_v<T, f16>   ? DType::f16
                                  : std::is_same_v<T, bf16>  ? DType::bf16
                                  : std::is_same_v<T, float> ? DType::f32
                                                             : DType::f64;

/// One element of any type: its bit pattern, extended with zeros.
using Bits = std::uint64_t;

template <class T>
using BitsOf = std::conditional_t<
    sizeof(T) == 1, std::uint8_t,
    std::conditional_t<sizeof(T) == 2, std::uint16_t, std::conditional_t<sizeof(T) == 4, std::uint32_t, Bits>>>;

template <class T>
constexpr Bits to_bits(T value) {
  return std::bit_cast<BitsOf<T>>(value);
}

template <class T>
constexpr T from_bits(Bits bits) {
  return std::bit_cast<T>(static_cast<BitsOf<T>>(bits));
}

/// `value` wrapped into an integer or boolean type.
constexpr Bits integer_bits(DType type, std::int64_t value) {
  if (type == DType::boolean) return value != 0 ? 1 : 0;
  const int unused = 64 - 8 * size_of(type);
  return static_cast<Bits>(value) << unused >> unused;
}

/// The value of an integer or boolean. A u64 above the range of i64 wraps.
constexpr std::int64_t integer_value(DType type, Bits bits) {
  const int unused = is_signed(type) ? 64 - 8 * size_of(type) : 0;
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

/// `value` rounded to a floating-point type.
constexpr Bits float_bits(DType type, double value) {
  if (type == DType::f16) return to_bits(f16(value));
  if (type == DType::bf16) return to_bits(bf16(value));
  return type == DType::f32 ? to_bits(static_cast<float>(value)) : to_bits(value);
}

constexpr double float_value(DType type, Bits bits) {
  if (type == DType::f16) return from_bits<f16>(bits);
  if (type == DType::bf16) return from_bits<bf16>(bits);
  return type == DType::f32 ? from_bits<float>(bits) : from_bits<double>(bits);
}

}  // namespace detail
}  // namespace accy
