// Arrays defined element by element, and the functions that pick elements by index.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <accy/dsl/elementwise.hpp>
#include <accy/dsl/views.hpp>

namespace accy {
namespace detail {

/// One i64 node for each axis: a shape, or a position.
struct PerAxis {
  template <class T, int Rank>
  static constexpr PerAxis shape_of(const Expr<T, Rank>& x) {
    PerAxis shape;
    for (int axis = 0; axis < Rank; ++axis) shape.push(x.handle.builder->extent(x.handle.node, axis));
    return shape;
  }

  constexpr void push(NodeId node) { nodes[rank++] = node; }

  /// Appends the entries of `other` from `begin` up to `end`.
  constexpr PerAxis& push(const PerAxis& other, int begin, int end) {
    for (int axis = begin; axis < end; ++axis) push(other.nodes[axis]);
    return *this;
  }

  [[nodiscard]] constexpr PerAxis with(int axis, NodeId node) const {
    PerAxis changed = *this;
    changed.nodes[axis] = node;
    return changed;
  }

  [[nodiscard]] constexpr NodeId list(Builder& builder) const { return builder.list(nodes, rank); }

  NodeId nodes[max_rank]{};
  int rank = 0;
};

/// Clamps by default, which costs least where the position is known to be in range or the element is discarded.
template <class T, int Rank>
constexpr Expr<T, 0> read_at(const Expr<T, Rank>& x, const PerAxis& position,
                             ir::OutOfRange outside = ir::OutOfRange::clamp) {
  Builder& builder = *x.handle.builder;
  return wrap<T, 0>(builder, element_node(builder, x.handle.node, position.nodes, Rank, outside));
}

/// The array of that shape whose element at a position is `body(position)`, an `Expr` of rank 0.
template <int Rank, class Body>
constexpr auto tabulated(Builder& builder, const PerAxis& shape, const Body& body) {
  PerAxis position;
  if constexpr (Rank == 0) {
    return body(position);
  } else {
    const NodeId extents = shape.list(builder);
    const std::uint32_t binder = builder.open();
    for (int axis = 0; axis < Rank; ++axis) position.push(builder.variable(binder, axis, DType::i64));
    const auto value = body(position);
    const ir::Node node{.op = Op::tabulate,
                        .dtype = value.dtype,
                        .rank = Rank,
                        .operands = {value.handle.node, extents, no_node},
                        .payload = binder};
    return wrap<typename decltype(value)::value_type, Rank>(builder, builder.close(node));
  }
}

/// An array as it is, and a number as an array of rank 0 of type `T`.
template <class T, class X>
constexpr auto as_array(Builder& builder, const X& x) {
  return wrap<T, rank_of<X>>(builder, node_of(builder, dtype_of<T>, x));
}

template <class X>
constexpr auto as_indices(Builder& builder, const X& x) {
  return wrap<std::int64_t, rank_of<X>>(builder, index_node(builder, x));
}

template <class Entry, std::size_t Rank>
constexpr PerAxis shape_from(Builder& builder, const std::array<Entry, Rank>& extents) {
  PerAxis shape;
  for (std::size_t axis = 0; axis < Rank && axis < max_rank; ++axis) shape.push(bound_node(builder, extents[axis]));
  return shape;
}

/// The builder of the first traced one among the bounds, of which there must be one.
template <std::size_t Rank>
constexpr Builder& builder_of_shape(const std::array<Bound, Rank>& extents) {
  std::size_t axis = 0;
  while (axis + 1 < Rank && extents[axis].builder() == nullptr) ++axis;
  return *extents[axis].builder();
}

template <class Entry, std::size_t Rank>
constexpr std::array<Bound, Rank> to_bounds(const Entry* extents) {
  return [&]<std::size_t... Axis>(std::index_sequence<Axis...>) {
    return std::array<Bound, Rank>{Bound(extents[Axis])...};
  }(std::make_index_sequence<Rank>{});
}

/// An inline expression with no tensor in it, whose last operands are a shape.
template <class Operation, std::size_t Rank, class... X>
auto lazy_with_shape(const Shape<Rank>& shape, const X&... x) {
  return [&]<std::size_t... Axis>(std::index_sequence<Axis...>) {
    return detail::defer<Operation>(x..., shape[Axis]...);
  }(std::make_index_sequence<Rank>{});
}

struct Tabulate {
  template <class Function, int... Axis>
  static constexpr auto over(Builder& builder, const PerAxis& shape, const Function& function,
                             std::integer_sequence<int, Axis...> /*axes*/) {
    constexpr int rank = sizeof...(Axis);
    if constexpr (rank > max_rank) {
      return refused<Mistake::bad_rank, float, (rank > 0 ? 1 : 0)>(builder);
    } else if constexpr (!std::is_invocable_v<const Function&, Expr<std::int64_t, 0 * Axis>...>) {
      return refused<Mistake::body_arguments, float, rank>(builder);
    } else {
      return tabulated<rank>(builder, shape, [&]([[maybe_unused]] const PerAxis& position) {
        return single(builder, function(wrap<std::int64_t, 0>(builder, position.nodes[Axis])...));
      });
    }
  }

  template <class X>
  static constexpr auto single(Builder& builder, const X& x) {
    if constexpr (!IsTraced<X> && !Number<X>) {
      builder.refuse<Deferred<X> ? Mistake::tensor_in_kernel : Mistake::body_rank, X>();
      return as_array<float>(builder, 0);
    } else if constexpr (rank_of<X> != 0) {
      return refused<Mistake::body_rank, typename X::value_type, 0>(builder);
    } else {
      return as_array<typename CommonElement<X>::type>(builder, x);
    }
  }

  template <class Function, class... X>
  static constexpr auto trace(const Function& function, const X&... extents) {
    Builder& builder = detail::builder_of(extents...);
    return over(builder, shape_from(builder, std::array{extents...}), function,
                std::make_integer_sequence<int, sizeof...(X)>{});
  }
};

/// What `clamped` and `wrapped` give.
template <class T, int Rank>
struct Bordered {
  template <class... Subscript>
  constexpr auto operator()(const Subscript&... subscripts) const {
    return element_at<T, Rank>(array, outside, subscripts...);
  }

  Handle array;
  ir::OutOfRange outside;
};

/// The mistake, if any, in picking from an array of that rank along that axis.
template <int Rank, int Axis, class Indices>
inline constexpr Mistake picking_mistake = !axes_are_valid<Rank>(axis<Axis>) ? Mistake::bad_axis
                                           : !holds_integers<Indices>        ? Mistake::needs_indices
                                                                             : Mistake::none;

template <int Axis>
struct Take {
  template <class T, int Rank, class Indices>
  static constexpr auto trace(const Expr<T, Rank>& x, const Indices& given) {
    constexpr int added = rank_of<Indices>;
    constexpr int rank = Rank - 1 + added;
    constexpr Mistake mistake = rank > max_rank ? Mistake::bad_rank : picking_mistake<Rank, Axis, Indices>;
    Builder& builder = *x.handle.builder;
    if constexpr (mistake != Mistake::none) {
      return refused<mistake, T, Rank>(builder);
    } else {
      constexpr int along = axis_index<Rank, Axis>();
      const auto indices = as_indices(builder, given);
      const PerAxis own = PerAxis::shape_of(x);
      const PerAxis shape =
          PerAxis().push(own, 0, along).push(PerAxis::shape_of(indices), 0, added).push(own, along + 1, Rank);
      return tabulated<rank>(builder, shape, [&](const PerAxis& position) {
        PerAxis source = PerAxis().push(position, 0, along);
        source.push(read_at(indices, PerAxis().push(position, along, along + added)).handle.node);
        return read_at(x, source.push(position, along + added, rank), ir::OutOfRange::fault);
      });
    }
  }
};

/// `indices` must have the extents of `x` along the other axes.
template <class T, int Rank>
constexpr auto pick_along(const Expr<T, Rank>& x, const Expr<std::int64_t, Rank>& indices, int along,
                          ir::OutOfRange outside) {
  return tabulated<Rank>(*x.handle.builder, PerAxis::shape_of(indices), [&](const PerAxis& position) {
    return read_at(x, position.with(along, read_at(indices, position).handle.node), outside);
  });
}

/// `x`, broadcast to the shape of `other` along every axis but one.
template <class T, class Other, int Rank>
constexpr auto broadcast_beside(const Expr<T, Rank>& x, const Expr<Other, Rank>& other, int along) {
  const PerAxis shape = PerAxis::shape_of(other).with(along, x.shape(along).handle.node);
  return viewed<Rank>(Op::broadcast_to, x, 0, shape.list(*x.handle.builder));
}

template <int Axis>
struct TakeAlongAxis {
  template <class T, int Rank, class Indices>
  static constexpr auto trace(const Expr<T, Rank>& x, const Indices& indices) {
    constexpr Mistake mistake =
        rank_of<Indices> != Rank ? Mistake::rank_mismatch : picking_mistake<Rank, Axis, Indices>;
    Builder& builder = *x.handle.builder;
    if constexpr (mistake != Mistake::none) {
      return refused<mistake, T, Rank>(builder);
    } else {
      constexpr int along = axis_index<Rank, Axis>();
      return pick_along(x, broadcast_beside(as_indices(builder, indices), x, along), along, ir::OutOfRange::fault);
    }
  }
};

template <int Axis>
struct Concat {
  template <class T, int Rank, class... Rest>
  static constexpr auto trace(const Expr<T, Rank>& first, const Rest&... rest) {
    constexpr Mistake mistake =
        first_mistake(axes_are_valid<Rank>(axis<Axis>) ? Mistake::none : Mistake::bad_axis,
                      rank_of<Rest> == Rank ? misfit<dtype_of<T>, Rest> : Mistake::rank_mismatch...);
    Builder& builder = *first.handle.builder;
    if constexpr (mistake != Mistake::none) {
      return refused<mistake, T, Rank>(builder);
    } else {
      constexpr int along = axis_index<Rank, Axis>();
      const PerAxis shape = PerAxis::shape_of(first);
      [[maybe_unused]] const auto checked = [&](const auto& part) {
        const NodeId expected = shape.with(along, part.shape(along).handle.node).list(builder);
        return wrap<T, Rank>(builder, builder.with_shape(part.handle.node, expected));
      };
      const Expr<T, Rank> parts[] = {first, checked(rest)...};
      const auto length = (first.shape(along) + ... + rest.shape(along));
      return tabulated<Rank>(builder, shape.with(along, length.handle.node), [&](const PerAxis& position) {
        auto step = wrap<decltype(std::int64_t{Rank}), 0>(builder, position.nodes[along]);
        Expr<T, 0> value = read_at(first, position);
        for (std::size_t k = 0; k != sizeof...(Rest); ++k) {
          step = step - parts[k].shape(along);
          value = where(step < 0, value, read_at(parts[k + 1], position.with(along, step.handle.node)));
        }
        return value;
      });
    }
  }
};

struct Materialize {
  template <class T, int Rank>
  static constexpr auto trace(const Expr<T, Rank>& x) {
    return viewed<Rank>(Op::materialize, x, 0);
  }
};

}  // namespace detail

/// The array of that shape whose element at `(i, j, ...)` is `function(i, j, ...)`. Each argument is an `Index`.
template <detail::IsTraced Entry, std::size_t Rank, class Function>
  requires(Rank > 0)
constexpr auto tabulate(const std::array<Entry, Rank>& shape, const Function& function) {
  detail::Builder& builder = *shape[0].handle.builder;
  return detail::Tabulate::over(builder, detail::shape_from(builder, shape), function,
                                std::make_integer_sequence<int, Rank>{});
}

template <std::size_t Rank, class Function>
constexpr auto tabulate(const detail::Bound (&shape)[Rank], const Function& function) {
  const auto extents = detail::to_bounds<detail::Bound, Rank>(shape);
  detail::Builder& builder = detail::builder_of_shape(extents);
  return detail::Tabulate::over(builder, detail::shape_from(builder, extents), function,
                                std::make_integer_sequence<int, Rank>{});
}

/// With host integers alone for a shape, the result is an inline expression, and the function cannot capture.
template <std::size_t Rank, class Function>
  requires(Rank > 0)
constexpr auto tabulate(const Shape<Rank>& shape, const Function& /*function*/) {
  if constexpr (std::is_empty_v<Function> && std::is_default_constructible_v<Function>) {
    return detail::lazy_with_shape<detail::WithFunctions<detail::Tabulate, Function>>(shape);
  } else {
    detail::refuse<detail::Mistake::nothing_traced, Function>();
    return 0;
  }
}

/// Braces around host integers also suit `Bound`. Binding the function more closely wins that tie.
template <std::size_t Rank, class Function>
constexpr auto tabulate(const Extent (&shape)[Rank], Function&& function) {
  return tabulate(detail::to_shape(shape), function);
}

/// `clamped(x)(i, j)` takes an index that is out of range to the nearer edge.
template <detail::IsTraced X>
constexpr auto clamped(const X& x) {
  return detail::Bordered<typename X::value_type, X::rank>{detail::plain(x).handle, detail::ir::OutOfRange::clamp};
}

/// `wrapped(x)(i, j)` repeats `x` without end in every direction.
template <detail::IsTraced X>
constexpr auto wrapped(const X& x) {
  return detail::Bordered<typename X::value_type, X::rank>{detail::plain(x).handle, detail::ir::OutOfRange::wrap};
}

/// The slices of `x` at those indices, whose axes take the place of that one. An index out of range spoils the launch.
template <detail::Operand X, class Indices, int Axis>
  requires detail::Operands<X, Indices>
constexpr auto take(const X& x, const Indices& indices, Axes<Axis> /*axis*/) {
  return detail::perform<detail::Take<Axis>>(x, indices);
}

/// Like `take`, but each line along the axis has indices of its own, as `argsort` gives them.
template <detail::Operand X, detail::Operand Indices, int Axis = -1>
constexpr auto take_along_axis(const X& x, const Indices& indices, Axes<Axis> /*axis*/ = {}) {
  return detail::perform<detail::TakeAlongAxis<Axis>>(x, indices);
}

/// The parts one after another along that axis. Their other extents must be the same.
template <int Axis, detail::Operand First, detail::Operand... Rest>
constexpr auto concat(Axes<Axis> /*axis*/, const First& first, const Rest&... rest) {
  return detail::perform<detail::Concat<Axis>>(first, rest...);
}

/// The same values, computed once and kept in memory rather than fused into their users.
template <detail::Operand X>
constexpr auto materialize(const X& x) {
  return detail::perform<detail::Materialize>(x);
}

}  // namespace accy
