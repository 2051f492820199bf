// Views of traced values and inline expressions. A view of an `Out` or `InOut` can be written. Views of a plain
// `Tensor` are in runtime/views.hpp.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <accy/dsl/primitive.hpp>
#include <accy/runtime/axes.hpp>

namespace accy {
namespace detail {

template <class X>
concept Viewable = IsTraced<X> || IsLazy<X>;

template <int Rank, int... Axis>
constexpr bool axes_are_valid(Axes<Axis...> /*axes*/) {
  unsigned mask = 0;
  ((mask |= Axis >= -Rank && Axis < Rank && Rank <= max_rank ? 1U << (Axis < 0 ? Axis + Rank : Axis) : 0U), ...);
  return std::popcount(mask) == sizeof...(Axis);
}

template <class X>
constexpr auto bound_node(Builder& builder, const X& x) {
  if constexpr (rank_of<X> != 0 || !holds_integers<X>) {
    builder.refuse<Mistake::bad_bound, X>();
    return node_of(builder, DType::i64, 0);
  } else {
    return index_node(builder, x);
  }
}

/// One entry of a braced shape: a host integer or a traced one.
class Bound {
 public:
  template <class X>
    requires(IsTraced<X> || Number<X>)
  constexpr Bound(const X& x) {
    if constexpr (IsTraced<X>) {
      builder_ = x.handle.builder;
      node_ = bound_node(*x.handle.builder, x);
    } else if constexpr (std::is_integral_v<X>) {
      constant_ = Extent(x).value;
    } else {
      refuse<Mistake::bad_bound, X>();
    }
  }

  [[nodiscard]] constexpr std::int64_t constant() const { return constant_; }

  /// Null for a host integer.
  [[nodiscard]] constexpr Builder* builder() const { return builder_; }

  friend constexpr NodeId bound_node(Builder& builder, const Bound& bound) {
    return bound.node_ != no_node ? bound.node_ : node_of(builder, DType::i64, bound.constant_);
  }

 private:
  Builder* builder_ = nullptr;
  NodeId node_ = no_node;
  std::int64_t constant_ = 0;
};

template <class... X>
constexpr auto bound_list(Builder& builder, const X&... bounds) {
  const NodeId entries[] = {bound_node(builder, bounds)..., no_node};
  return builder.list(entries, sizeof...(X));
}

template <int ResultRank, class T, int Rank>
constexpr Expr<T, ResultRank> viewed(Op op, const Expr<T, Rank>& x, std::uint64_t payload, NodeId list = no_node) {
  Builder& builder = *x.handle.builder;
  return wrap<T, ResultRank>(builder, builder.add(op, dtype_of<T>, ResultRank, payload, x.handle.node, list));
}

/// Refuses the kernel, and gives `x`, which stays a valid place if it was one.
template <Mistake Found, int ResultRank, class T, int Rank>
constexpr auto refused_view(const Expr<T, Rank>& x) {
  x.handle.builder->template refuse<Found, T>();
  return Expr<T, ResultRank>(x.handle);
}

template <int... Axis>
struct Permute {
  template <class T, int Rank>
  static constexpr auto trace(const Expr<T, Rank>& x) {
    if constexpr (sizeof...(Axis) != Rank || !axes_are_valid<Rank>(axis<Axis...>)) {
      return refused_view<Mistake::bad_permutation, Rank>(x);
    } else {
      std::uint64_t payload = 0;
      [[maybe_unused]] int position = 0;
      ((payload |= std::uint64_t{axis_index<Rank, Axis>()} << (4 * position++)), ...);
      return Rank < 2 ? x : viewed<Rank>(Op::permute, x, payload);
    }
  }
};

struct Transpose {
  template <class T, int Rank>
  static constexpr auto trace(const Expr<T, Rank>& x) {
    if constexpr (Rank < 2) {
      return refused_view<Mistake::needs_matrix, Rank>(x);
    } else {
      return [&]<int... Leading>(std::integer_sequence<int, Leading...>) {
        return Permute<Leading..., -1, -2>::trace(x);
      }(std::make_integer_sequence<int, Rank - 2>{});
    }
  }
};

/// `reshape` and `broadcast_to`.
template <Op Which>
struct ToShape {
  template <class T, int Rank, class... X>
  static constexpr auto trace(const Expr<T, Rank>& x, const X&... extents) {
    constexpr int rank = sizeof...(X);
    if constexpr (rank > max_rank) {
      return refused_view<Mistake::bad_rank, Rank>(x);
    } else if constexpr (Which == Op::broadcast_to && rank < Rank) {
      return refused_view<Mistake::lowers_rank, rank>(x);
    } else {
      return viewed<rank>(Which, x, 0, bound_list(*x.handle.builder, extents...));
    }
  }
};

template <int Axis>
struct Slice {
  template <class T, int Rank, class... X>
  static constexpr auto trace(const Expr<T, Rank>& x, const X&... bounds) {
    if constexpr (!axes_are_valid<Rank>(axis<Axis>)) {
      return refused_view<Mistake::bad_axis, Rank>(x);
    } else if constexpr (sizeof...(X) == 2) {
      return trace(x, bounds..., 1);
    } else {
      return viewed<Rank>(Op::slice, x, axis_index<Rank, Axis>(), bound_list(*x.handle.builder, bounds...));
    }
  }
};

/// `flip`, `expand_dims` and `squeeze`. The axes are those of the operand or of the result, whichever has more.
template <Op Which, int... Axis>
struct OnAxes {
  template <class T, int Rank>
  static constexpr auto trace(const Expr<T, Rank>& x) {
    constexpr int count = sizeof...(Axis);
    constexpr int named_rank = Which == Op::expand_dims ? Rank + count : Rank;
    constexpr int rank = Which != Op::squeeze ? named_rank : Rank < count ? 0 : Rank - count;
    if constexpr (rank > max_rank) {
      return refused_view<Mistake::bad_rank, Rank>(x);
    } else if constexpr (!axes_are_valid<named_rank>(axis<Axis...>)) {
      return refused_view<Mistake::bad_axis, rank>(x);
    } else {
      return viewed<rank>(Which, x, axis_mask<named_rank>(axis<Axis...>));
    }
  }
};

struct FlipAll {
  template <class T, int Rank>
  static constexpr auto trace(const Expr<T, Rank>& x) {
    return viewed<Rank>(Op::flip, x, (1U << Rank) - 1);
  }
};

/// Like `perform`, but a view of a place is a place.
template <class Operation, class X, class... Rest>
constexpr auto take_view(const X& x, const Rest&... rest) {
  if constexpr (IsPlace<X> && !std::is_same_v<Operation, ToShape<Op::broadcast_to>>) {
    const auto view = detail::perform<Operation>(Expr<typename X::value_type, X::rank>(x.handle), rest...);
    return View<typename X::value_type, decltype(view)::rank>(view.handle);
  } else {
    return detail::perform<Operation>(x, rest...);
  }
}

template <Op Which, class X, class Entry, std::size_t... Axis>
constexpr auto take_shape(const X& x, [[maybe_unused]] const Entry* shape, std::index_sequence<Axis...> /*axes*/) {
  if constexpr (IsLazy<X> && std::is_same_v<Entry, Bound>) {
    return take_view<ToShape<Which>>(x, shape[Axis].constant()...);
  } else {
    return take_view<ToShape<Which>>(x, shape[Axis]...);
  }
}

}  // namespace detail

/// Axis `k` of the result is the `k`th of `Axis` in `x`.
template <int... Axis, detail::Viewable X>
constexpr auto permute(const X& x) {
  return detail::take_view<detail::Permute<Axis...>>(x);
}

/// Swaps the last two axes.
template <detail::Viewable X>
constexpr auto transpose(const X& x) {
  return detail::take_view<detail::Transpose>(x);
}

#define ACCY_SHAPED_VIEW(name)                                                                      \
  template <detail::Viewable X, std::size_t Rank>                                                   \
  constexpr auto name(const X& x, const detail::Bound(&shape)[Rank]) {                              \
    return detail::take_shape<detail::Op::name>(x, +shape, std::make_index_sequence<Rank>{});       \
  }                                                                                                 \
  template <detail::Viewable X, class Entry = std::int64_t, std::size_t Rank = 0>                   \
  constexpr auto name(const X& x, const std::array<Entry, Rank>& shape) {                           \
    return detail::take_shape<detail::Op::name>(x, shape.data(), std::make_index_sequence<Rank>{}); \
  }
/// The same elements in row-major order. One extent may be -1, and is worked out.
ACCY_SHAPED_VIEW(reshape)
/// Repeats `x` along new leading axes and along its axes of extent 1.
ACCY_SHAPED_VIEW(broadcast_to)
#undef ACCY_SHAPED_VIEW

/// Every `step`th position from `begin` up to `end`, which is excluded. A negative bound counts from the end.
template <detail::Viewable X, int Axis, class Begin, class End, class... Step>
  requires(sizeof...(Step) <= 1)
constexpr auto slice(const X& x, Axes<Axis> /*axis*/, const Begin& begin, const End& end, const Step&... step) {
  return detail::take_view<detail::Slice<Axis>>(x, begin, end, step...);
}

template <detail::Viewable X, int... Axis>
constexpr auto flip(const X& x, Axes<Axis...> /*axes*/) {
  return detail::take_view<detail::OnAxes<detail::Op::flip, Axis...>>(x);
}

/// Reverses every axis.
template <detail::Viewable X>
constexpr auto flip(const X& x) {
  return detail::take_view<detail::FlipAll>(x);
}

/// Adds axes of extent 1, at these positions in the result.
template <detail::Viewable X, int... Axis>
constexpr auto expand_dims(const X& x, Axes<Axis...> /*axes*/) {
  return detail::take_view<detail::OnAxes<detail::Op::expand_dims, Axis...>>(x);
}

/// Removes these axes, which must have extent 1.
template <detail::Viewable X, int... Axis>
constexpr auto squeeze(const X& x, Axes<Axis...> /*axes*/) {
  return detail::take_view<detail::OnAxes<detail::Op::squeeze, Axis...>>(x);
}

}  // namespace accy
