// Reductions, as `f(x)` over all axes, `f(x, axis<0, 2>)`, or either with `keepdims` last.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include <accy/dsl/elementwise.hpp>
#include <accy/dsl/views.hpp>

namespace accy {
namespace detail {

struct Reduced {
  unsigned axes = 0;
  bool keep = false;
  Mistake mistake = Mistake::none;
};

template <int Rank, class... How>
inline constexpr Reduced reduced{0, false, Mistake::bad_reduction};
template <int Rank>
inline constexpr Reduced reduced<Rank>{(1U << Rank) - 1};
template <int Rank>
inline constexpr Reduced reduced<Rank, KeepDims>{(1U << Rank) - 1, true};
template <int Rank, int... Axis>
inline constexpr Reduced reduced<Rank, Axes<Axis...>> = [] {
  if constexpr (axes_are_valid<Rank>(axis<Axis...>)) {
    return Reduced{axis_mask<Rank>(axis<Axis...>)};
  } else {
    return Reduced{Rank > 0 ? 1 : 0, false, Mistake::bad_axis};
  }
}();
template <int Rank, int... Axis>
inline constexpr Reduced reduced<Rank, Axes<Axis...>, KeepDims>{reduced<Rank, Axes<Axis...>>.axes, true,
                                                                reduced<Rank, Axes<Axis...>>.mistake};

/// The primitive, which leaves the axes in place with extent 1.
template <Op Which, class T, int Rank>
constexpr auto reduce_axes(const Expr<T, Rank>& x, unsigned axes) {
  constexpr bool finds_position = Which == Op::argmax || Which == Op::argmin;
  using Result = std::conditional_t<finds_position, std::int64_t, T>;
  Builder& builder = *x.handle.builder;
  NodeId node = x.handle.node;
  if (axes != 0) {
    node = builder.compute(Which, dtype_of<Result>, Rank, axes, node);
  } else if (finds_position) {
    node = builder.broadcast_with(node_of(builder, DType::i64, 0), node);
  }
  return wrap<Result, Rank>(builder, node);
}

/// The type in which a library function works.
template <class T>
using Working = std::conditional_t<is_half(dtype_of<T>), float, T>;

template <class T, int Rank>
constexpr Expr<T, Rank> mean_over(const Expr<T, Rank>& x, unsigned axes) {
  if (axes == 0) return x;
  Index count = x.shape(std::countr_zero(axes));
  for (unsigned rest = axes & (axes - 1); rest != 0; rest &= rest - 1) count = count * x.shape(std::countr_zero(rest));
  return reduce_axes<Op::sum>(x, axes) / cast<T>(count);
}

/// `sum` and `prod`, in `Wide` unless that is `void`.
template <Op Which, class Wide>
struct Accumulate {
  static constexpr Takes takes = std::is_void_v<Wide> || std::is_same_v<Wide, bool> ? Takes::numbers : Takes::anything;

  template <class T, int Rank>
  static constexpr auto over(const Expr<T, Rank>& x, unsigned axes) {
    using Result = std::conditional_t<std::is_void_v<Wide> || std::is_same_v<Wide, bool>, T, Wide>;
    if constexpr (std::is_same_v<Wide, bool>) x.handle.builder->template refuse<Mistake::needs_number, Wide>();
    return reduce_axes<Which>(cast<Result>(x), axes);
  }
};

/// `max`, `min` and their positions. `false` is less than `true`.
template <Op Which>
struct Extreme {
  static constexpr Takes takes = Takes::anything;

  template <class T, int Rank>
  static constexpr auto over(const Expr<T, Rank>& x, unsigned axes) {
    const auto found = reduce_axes<Which>(cast<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>>(x), axes);
    return cast<std::conditional_t<Which == Op::max || Which == Op::min, T, std::int64_t>>(found);
  }
};

/// `any`, `all` and `count_nonzero`.
template <Op Which, class Result>
struct OverTruth {
  static constexpr Takes takes = Takes::anything;

  template <class T, int Rank>
  static constexpr auto over(const Expr<T, Rank>& x, unsigned axes) {
    return reduce_axes<Which>(cast<Result>(cast<bool>(x)), axes);
  }
};

struct Mean {
  static constexpr Takes takes = Takes::floats;

  template <class T, int Rank>
  static constexpr auto over(const Expr<T, Rank>& x, unsigned axes) {
    const KeepOrder scope(x.handle);
    return cast<T>(mean_over(cast<Working<T>>(x), axes));
  }
};

/// Two passes, because the mean of squares less the squared mean cancels.
struct Variance {
  static constexpr Takes takes = Takes::floats;

  template <class T, int Rank>
  static constexpr auto over(const Expr<T, Rank>& x, unsigned axes) {
    const KeepOrder scope(x.handle);
    const auto wide = cast<Working<T>>(x);
    const auto deviation = wide - mean_over(wide, axes);
    return cast<T>(mean_over(deviation * deviation, axes));
  }
};

/// Checks the operand and the axes for `Kind::over`, and drops the reduced axes unless asked to keep them.
template <class Kind, class... How>
struct Reduction {
  template <class T, int Rank>
  static constexpr auto trace(const Expr<T, Rank>& x) {
    constexpr Reduced how = reduced<Rank, How...>;
    constexpr int rank = how.keep ? Rank : Rank - std::popcount(how.axes);
    constexpr Mistake mistake = first_mistake(how.mistake, refusal(Kind::takes, dtype_of<T>));
    if constexpr (mistake != Mistake::none) {
      return refused<mistake, T, 0>(*x.handle.builder);
    } else if constexpr (rank == Rank) {
      return Kind::over(x, how.axes);
    } else {
      return viewed<rank>(Op::squeeze, Kind::over(x, how.axes), how.axes);
    }
  }
};

}  // namespace detail

/// `sum<T>` converts the elements to `T` first, and so gives a wider result.
template <class Wide = void, detail::Operand X, class... How>
constexpr auto sum(const X& x, const How&... /*how*/) {
  return detail::perform<detail::Reduction<detail::Accumulate<detail::Op::sum, Wide>, How...>>(x);
}

template <class Wide = void, detail::Operand X, class... How>
constexpr auto prod(const X& x, const How&... /*how*/) {
  return detail::perform<detail::Reduction<detail::Accumulate<detail::Op::prod, Wide>, How...>>(x);
}

#define ACCY_REDUCTION(name, ...)                                              \
  template <detail::Operand X, class... How>                                   \
  constexpr auto name(const X& x, const How&... /*how*/) {                     \
    return detail::perform<detail::Reduction<detail::__VA_ARGS__, How...>>(x); \
  }
ACCY_REDUCTION(max, Extreme<detail::Op::max>)
ACCY_REDUCTION(min, Extreme<detail::Op::min>)
ACCY_REDUCTION(argmax, Extreme<detail::Op::argmax>)
ACCY_REDUCTION(argmin, Extreme<detail::Op::argmin>)
ACCY_REDUCTION(any, OverTruth<detail::Op::any, bool>)
ACCY_REDUCTION(all, OverTruth<detail::Op::all, bool>)
ACCY_REDUCTION(count_nonzero, OverTruth<detail::Op::sum, std::int64_t>)
ACCY_REDUCTION(mean, Mean)
ACCY_REDUCTION(var, Variance)
#undef ACCY_REDUCTION

}  // namespace accy
