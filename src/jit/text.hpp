// Builds text for messages and generated code without consulting any locale.
#pragma once

#include <charconv>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include <accy/ir/dtype.hpp>
#include <accy/runtime/error.hpp>

namespace accy::detail {

inline void append(std::string& out, std::string_view part) { out += part; }
inline void append(std::string& out, char part) { out += part; }
inline void append(std::string& out, DType part) { out += name_of(part); }
inline void append(std::string& out, Math part) { out += name_of(part); }

template <class Number>
  requires std::is_arithmetic_v<Number>
void append(std::string& out, Number part) {
  char digits[32];
  out.append(digits, std::to_chars(digits, digits + sizeof digits, part).ptr);
}

/// A shape or strides, as `[8, 3]`.
inline void append(std::string& out, std::span<const std::int64_t> part) {
  out += '[';
  for (std::size_t k = 0; k < part.size(); ++k) {
    if (k > 0) out += ", ";
    append(out, part[k]);
  }
  out += ']';
}

template <class... Parts>
std::string text(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

inline std::string element_text(DType type, Bits bits) {
  if (type == DType::f64) return text(from_bits<double>(bits));
  if (is_float(type)) return text(static_cast<float>(float_value(type, bits)));
  return is_signed(type) ? text(integer_value(type, bits)) : text(bits);
}

template <class... Parts>
[[noreturn]] void fail(ErrorCode code, const Parts&... parts) {
  throw Error(code, text(parts...));
}

}  // namespace accy::detail
