// Operators and elementwise functions. Operands broadcast as in NumPy, and a number takes the type of the array beside
// it. These are function templates, because a function object named `exp` would be ambiguous with the C library's.
#pragma once

#include <limits>
#include <type_traits>

#include <accy/dsl/primitive.hpp>

namespace accy {
namespace detail {

/// `floor` and its kin, which leave integers as they are.
template <Op Which>
struct Rounding {
  template <class T, int Rank>
  static constexpr auto trace(const Expr<T, Rank>& x) {
    if constexpr (is_float(dtype_of<T>)) {
      return Primitive<Which, Takes::floats>::trace(x);
    } else {
      return x;
    }
  }
};

/// `!`, `&&` and `||`, for which any value but 0 is true. Both sides are always computed.
template <Op Which>
struct Logical {
  template <class X>
  static constexpr auto truth(const X& x) {
    if constexpr (IsTraced<X>) {
      return Cast<bool>::trace(x);
    } else {
      return x;
    }
  }

  template <class... X>
  static constexpr auto trace(const X&... x) {
    return Primitive<Which, Takes::bit_sets>::trace(truth(x)...);
  }
};

}  // namespace detail

#define ACCY_UNARY(name, ...)                       \
  template <detail::Operand A>                      \
  constexpr auto name(const A& a) {                 \
    return detail::perform<detail::__VA_ARGS__>(a); \
  }
#define ACCY_BINARY(name, ...)                         \
  template <class A, class B>                          \
    requires detail::Operands<A, B>                    \
  constexpr auto name(const A& a, const B& b) {        \
    return detail::perform<detail::__VA_ARGS__>(a, b); \
  }
#define ACCY_TERNARY(name, ...)                             \
  template <class A, class B, class C>                      \
    requires detail::Operands<A, B, C>                      \
  constexpr auto name(const A& a, const B& b, const C& c) { \
    return detail::perform<detail::__VA_ARGS__>(a, b, c);   \
  }
#define ACCY_PRIMITIVE(op, takes) Primitive<detail::Op::op, detail::Takes::takes>

ACCY_BINARY(operator+, ACCY_PRIMITIVE(add, numbers))
ACCY_BINARY(operator-, ACCY_PRIMITIVE(subtract, numbers))
ACCY_BINARY(operator*, ACCY_PRIMITIVE(multiply, numbers))
ACCY_BINARY(operator/, ACCY_PRIMITIVE(divide, numbers))
ACCY_BINARY(operator%, ACCY_PRIMITIVE(modulo, integers))
ACCY_BINARY(operator&, ACCY_PRIMITIVE(bit_and, bit_sets))
ACCY_BINARY(operator|, ACCY_PRIMITIVE(bit_or, bit_sets))
ACCY_BINARY(operator^, ACCY_PRIMITIVE(bit_xor, bit_sets))
ACCY_BINARY(operator<<, ACCY_PRIMITIVE(shift_left, integers))
ACCY_BINARY(operator>>, ACCY_PRIMITIVE(shift_right, integers))
ACCY_BINARY(operator==, ACCY_PRIMITIVE(equal, anything))
ACCY_BINARY(operator!=, ACCY_PRIMITIVE(not_equal, anything))
ACCY_BINARY(operator<, ACCY_PRIMITIVE(less, anything))
ACCY_BINARY(operator<=, ACCY_PRIMITIVE(less_equal, anything))
ACCY_BINARY(operator&&, Logical<detail::Op::bit_and>)
ACCY_BINARY(operator||, Logical<detail::Op::bit_or>)
ACCY_UNARY(operator!, Logical<detail::Op::bit_not>)
ACCY_UNARY(operator-, ACCY_PRIMITIVE(negate, numbers))
ACCY_UNARY(operator~, ACCY_PRIMITIVE(bit_not, bit_sets))

template <detail::Operand A>
constexpr auto operator+(const A& a) {
  return detail::plain(a);
}

template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto operator>(const A& a, const B& b) {
  return b < a;
}

template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto operator>=(const A& a, const B& b) {
  return b <= a;
}

ACCY_TERNARY(where, Where)
ACCY_TERNARY(fma, ACCY_PRIMITIVE(fma, numbers))
ACCY_BINARY(maximum, ACCY_PRIMITIVE(maximum, anything))
ACCY_BINARY(minimum, ACCY_PRIMITIVE(minimum, anything))
ACCY_BINARY(floor_divide, ACCY_PRIMITIVE(floor_divide, numbers))
ACCY_BINARY(remainder, ACCY_PRIMITIVE(remainder, numbers))
ACCY_BINARY(pow, ACCY_PRIMITIVE(pow, floats))
ACCY_BINARY(atan2, ACCY_PRIMITIVE(atan2, floats))
ACCY_BINARY(hypot, ACCY_PRIMITIVE(hypot, floats))
ACCY_UNARY(abs, ACCY_PRIMITIVE(abs, numbers))
ACCY_UNARY(popcount, ACCY_PRIMITIVE(popcount, integers))
ACCY_UNARY(countl_zero, ACCY_PRIMITIVE(countl_zero, integers))
ACCY_UNARY(floor, Rounding<detail::Op::floor>)
ACCY_UNARY(ceil, Rounding<detail::Op::ceil>)
ACCY_UNARY(trunc, Rounding<detail::Op::trunc>)
ACCY_UNARY(round, Rounding<detail::Op::round>)

#define ACCY_MATH_FUNCTION(name) ACCY_UNARY(name, ACCY_PRIMITIVE(name, floats))
ACCY_MATH_FUNCTION(sqrt)
ACCY_MATH_FUNCTION(rsqrt)
ACCY_MATH_FUNCTION(exp)
ACCY_MATH_FUNCTION(exp2)
ACCY_MATH_FUNCTION(expm1)
ACCY_MATH_FUNCTION(log)
ACCY_MATH_FUNCTION(log2)
ACCY_MATH_FUNCTION(log1p)
ACCY_MATH_FUNCTION(sin)
ACCY_MATH_FUNCTION(cos)
ACCY_MATH_FUNCTION(tan)
ACCY_MATH_FUNCTION(asin)
ACCY_MATH_FUNCTION(acos)
ACCY_MATH_FUNCTION(atan)
ACCY_MATH_FUNCTION(sinh)
ACCY_MATH_FUNCTION(cosh)
ACCY_MATH_FUNCTION(tanh)
ACCY_MATH_FUNCTION(erf)
ACCY_MATH_FUNCTION(erfc)
#undef ACCY_MATH_FUNCTION
#undef ACCY_PRIMITIVE

/// Integers wrap. A float is truncated and saturates, and NaN gives 0. Any value but 0 is `true`.
template <class To, detail::Operand A>
constexpr auto cast(const A& a) {
  return detail::perform<detail::Cast<To>>(a);
}

template <class To, detail::Operand A>
constexpr auto bit_cast(const A& a) {
  return detail::perform<detail::BitCast<To>>(a);
}

namespace detail {

struct Clip {
  template <class X, class Low, class High>
  static constexpr auto trace(const X& x, const Low& low, const High& high) {
    if constexpr (IsTraced<X> || IsTraced<Low>) {
      return minimum(maximum(x, low), high);
    } else {
      return where(high < low, high, maximum(minimum(x, high), low));
    }
  }
};

struct Sign {
  template <class T, int Rank>
  static constexpr auto trace(const Expr<T, Rank>& x) {
    if constexpr (is_float(dtype_of<T>) || is_signed(dtype_of<T>)) {
      return where(x > 0, 1, where(x < 0, -1, x));
    } else {
      return minimum(x, 1);
    }
  }
};

struct IsNan {
  template <class T, int Rank>
  static constexpr auto trace(const Expr<T, Rank>& x) {
    return x != x;
  }
};

/// Compares the magnitude with infinity.
template <bool Finite>
struct Finiteness {
  template <class T, int Rank>
  static constexpr auto trace(const Expr<T, Rank>& x) {
    constexpr float infinity = std::numeric_limits<float>::infinity();
    if constexpr (is_float(dtype_of<T>)) {
      return Finite ? abs(x) < infinity : abs(x) == infinity;
    } else {
      return Finite ? x == x : x != x;
    }
  }
};

template <class To>
struct SaturateCast {
  template <class T, int Rank>
  static constexpr auto trace(Expr<T, Rank> x) {
    if constexpr (std::is_integral_v<To> && std::is_integral_v<T>) {
      using Source = std::numeric_limits<T>;
      using Target = std::numeric_limits<To>;
      if constexpr (Source::is_signed && (!Target::is_signed || Target::digits < Source::digits)) {
        x = maximum(x, Target::min());
      }
      if constexpr (Target::digits < Source::digits) x = minimum(x, Target::max());
    } else if constexpr (std::is_same_v<To, f16> && std::is_integral_v<T>) {
      return cast<To>(clip(cast<float>(x), -65504, 65504));
    } else if constexpr (is_float(dtype_of<To>) && is_float(dtype_of<T>) &&
                         greatest_finite(dtype_of<To>) < greatest_finite(dtype_of<T>)) {
      constexpr double limit = greatest_finite(dtype_of<To>);
      return cast<To>(clip(cast<std::conditional_t<is_half(dtype_of<T>), float, T>>(x), -limit, limit));
    }
    return cast<To>(x);
  }
};

/// `a += b` writes a place or a tensor, and rebinds a variable.
template <class A, class Value>
constexpr auto&& write_back(A&& a, const Value& value) {
  if constexpr (IsPlace<std::remove_cvref_t<A>> || is_tensor<std::remove_cvref_t<A>>) {
    a.assign(value);
  } else {
    static_cast<A&&>(a) = value;
  }
  return static_cast<A&&>(a);
}

}  // namespace detail

ACCY_TERNARY(clip, Clip)
ACCY_UNARY(sign, Sign)
ACCY_UNARY(isnan, IsNan)
ACCY_UNARY(isinf, Finiteness<false>)
ACCY_UNARY(isfinite, Finiteness<true>)
#undef ACCY_UNARY
#undef ACCY_BINARY
#undef ACCY_TERNARY

/// A value beyond the range of a narrower `To` becomes the nearest finite one within it.
template <class To, detail::Operand A>
constexpr auto saturate_cast(const A& a) {
  return detail::perform<detail::SaturateCast<To>>(a);
}

#define ACCY_COMPOUND(symbol)                                                                       \
  template <class A, class B>                                                                       \
    requires detail::Operand<std::remove_cvref_t<A>> && detail::Operands<std::remove_cvref_t<A>, B> \
  constexpr auto&& operator symbol##=(A && a, const B & b) {                                        \
    return detail::write_back(static_cast<A&&>(a), a symbol b);                                     \
  }
ACCY_COMPOUND(+)
ACCY_COMPOUND(-)
ACCY_COMPOUND(*)
ACCY_COMPOUND(/)
ACCY_COMPOUND(%)
ACCY_COMPOUND(&)
ACCY_COMPOUND(|)
ACCY_COMPOUND(^)
ACCY_COMPOUND(<<)
ACCY_COMPOUND(>>)
#undef ACCY_COMPOUND

}  // namespace accy
