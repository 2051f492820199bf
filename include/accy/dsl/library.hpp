// Softmax, norms and activations, written in the language itself. All work on f16 and bf16 in f32 and round once.
#pragma once

#include <limits>
#include <type_traits>

#include <accy/dsl/elementwise.hpp>
#include <accy/dsl/reductions.hpp>

namespace accy {
namespace detail {

/// Runs `Formula::of` on floating-point values in their working type, with its order kept.
template <class Formula>
struct LibraryFunction {
  template <class T, int Rank, class... Rest>
  static constexpr auto trace(const Expr<T, Rank>& x, const Rest&... rest) {
    if constexpr (!is_float(dtype_of<T>)) {
      return refused<Mistake::needs_float, T, Rank>(*x.handle.builder);
    } else {
      const KeepOrder scope(x.handle);
      return cast<T>(Formula::of(cast<Working<T>>(x), rest...));
    }
  }
};

/// Gives `Formula::of` the bit mask of the axes.
template <class Formula, int... Axis>
struct AlongAxes {
  template <class T, int Rank, class... Rest>
  static constexpr auto of(const Expr<T, Rank>& x, const Rest&... rest) {
    constexpr Reduced how = reduced<Rank, Axes<Axis...>>;
    if constexpr (how.mistake != Mistake::none) {
      return refused<how.mistake, T, Rank>(*x.handle.builder);
    } else {
      return Formula::of(x, how.axes, rest...);
    }
  }
};

struct Softmax {
  template <class X>
  static constexpr X of(const X& x, unsigned axes) {
    const X e = exp(x - reduce_axes<Op::max>(x, axes));
    return e * (1 / reduce_axes<Op::sum>(e, axes));
  }
};

struct LogSoftmax {
  template <class X>
  static constexpr X of(const X& x, unsigned axes) {
    const X shifted = x - reduce_axes<Op::max>(x, axes);
    return shifted - log(reduce_axes<Op::sum>(exp(shifted), axes));
  }
};

struct LogSumExp {
  static constexpr Takes takes = Takes::floats;

  /// An infinite peak is the answer itself, and subtracting it would give NaN.
  template <class X>
  static constexpr X of(const X& x, unsigned axes) {
    const X peak = reduce_axes<Op::max>(x, axes);
    const X shift = where(isfinite(peak), peak, 0);
    return log(reduce_axes<Op::sum>(exp(x - shift), axes)) + shift;
  }

  template <class X>
  static constexpr X over(const X& x, unsigned axes) {
    return LibraryFunction<LogSumExp>::trace(x, axes);
  }
};

struct RmsNorm {
  template <class X, class Epsilon>
  static constexpr X of(const X& x, unsigned axes, const Epsilon& epsilon) {
    if constexpr (IsTraced<Epsilon>) {
      return x * rsqrt(mean_over(x * x, axes) + cast<typename X::value_type>(epsilon));
    } else {
      return x * rsqrt(mean_over(x * x, axes) + epsilon);
    }
  }
};

struct LayerNorm {
  template <class X, class Epsilon>
  static constexpr X of(const X& x, unsigned axes, const Epsilon& epsilon) {
    return RmsNorm::of(x - mean_over(x, axes), axes, epsilon);
  }
};

/// The exponential is never above 1, so results are accurate all the way down to 0.
struct Sigmoid {
  template <class X>
  static constexpr X of(const X& x) {
    const X e = exp(-abs(x));
    return where(x < 0, e, 1) / (1 + e);
  }
};

/// The activations below all tend to 0 on the left, where `-inf` itself would give NaN.
template <class T, int Rank>
constexpr Expr<T, Rank> without_minus_infinity(const Expr<T, Rank>& x) {
  constexpr T lowest = std::numeric_limits<T>::lowest();
  return where(x < lowest, lowest, x);
}

/// Where the exponential overflows, the result is within 1e-36 of the 0 that the division gives.
struct Silu {
  template <class X>
  static constexpr X of(const X& x) {
    return without_minus_infinity(x) / (1 + exp(-x));
  }
};

/// Through erfc, because `1 + erf` cancels on the left.
struct Gelu {
  template <class X>
  static constexpr X of(const X& x) {
    constexpr double root_half = 0.70710678118654752440;
    return without_minus_infinity(x) * 0.5 * erfc(x * -root_half);
  }
};

/// (1 + tanh(u)) / 2 is sigmoid(2u), which takes one exponential and does not cancel.
struct GeluTanh {
  template <class X>
  static constexpr X of(const X& x) {
    constexpr double linear = -2 * 0.79788456080286535588;  // The root of 2 / pi.
    constexpr double cubic = linear * 0.044715;
    return without_minus_infinity(x) / (1 + exp(x * (x * x * cubic + linear)));
  }
};

struct Relu {
  template <class T, int Rank>
  static constexpr auto trace(const Expr<T, Rank>& x) {
    return where(x < 0, 0, x);
  }
};

}  // namespace detail

/// Over the last axis by default. `-inf` masks an element; a row with nothing else gives NaN.
template <detail::Operand X, int First = -1, int... Rest>
constexpr auto softmax(const X& x, Axes<First, Rest...> /*axes*/ = {}) {
  return detail::perform<detail::LibraryFunction<detail::AlongAxes<detail::Softmax, First, Rest...>>>(x);
}

template <detail::Operand X, int First = -1, int... Rest>
constexpr auto log_softmax(const X& x, Axes<First, Rest...> /*axes*/ = {}) {
  return detail::perform<detail::LibraryFunction<detail::AlongAxes<detail::LogSoftmax, First, Rest...>>>(x);
}

/// Takes axes and `keepdims` as a reduction does.
template <detail::Operand X, class... How>
constexpr auto logsumexp(const X& x, const How&... /*how*/) {
  return detail::perform<detail::Reduction<detail::LogSumExp, How...>>(x);
}

/// (x - mean) / sqrt(variance + epsilon) over the last axis.
template <detail::Operand X, class Epsilon>
  requires detail::Operands<X, Epsilon>
constexpr auto layer_norm(const X& x, const Epsilon& epsilon) {
  return detail::perform<detail::LibraryFunction<detail::AlongAxes<detail::LayerNorm, -1>>>(x, epsilon);
}

/// x / sqrt(mean of squares + epsilon) over the last axis.
template <detail::Operand X, class Epsilon>
  requires detail::Operands<X, Epsilon>
constexpr auto rms_norm(const X& x, const Epsilon& epsilon) {
  return detail::perform<detail::LibraryFunction<detail::AlongAxes<detail::RmsNorm, -1>>>(x, epsilon);
}

#define ACCY_ACTIVATION(name, operation)          \
  template <detail::Operand X>                    \
  constexpr auto name(const X& x) {               \
    return detail::perform<detail::operation>(x); \
  }
ACCY_ACTIVATION(relu, Relu)
ACCY_ACTIVATION(sigmoid, LibraryFunction<detail::Sigmoid>)
ACCY_ACTIVATION(silu, LibraryFunction<detail::Silu>)
ACCY_ACTIVATION(gelu, LibraryFunction<detail::Gelu>)
ACCY_ACTIVATION(gelu_tanh, LibraryFunction<detail::GeluTanh>)
#undef ACCY_ACTIVATION

}  // namespace accy
