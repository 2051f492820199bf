// Traced values and the places that they are written to. Both are small handles into a builder, and their types hold
// only the element type and the rank.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <accy/dsl/builder_threads.hpp>
#include <accy/dsl/number.hpp>

namespace accy {

template <class T, int Rank>
class Expr;

using Index = Expr<std::int64_t, 0>;

/// For accy's own use. As a base, it lets operators and functions be found by their arguments.
struct FoundInAccy {};

namespace detail {

struct Handle {
  Builder* builder;
  NodeId node;
};

template <class X>
concept IsTraced = requires { typename X::traced; };

template <class X>
concept IsPlace = requires { typename X::writable; };

/// A number in an inline expression. It is a scalar parameter, and like a literal takes the type of its operand.
template <class N>
struct HostNumber {
  Handle handle;
};

/// The C++ type of a number of either kind, or else `void`.
template <class X>
struct NumberOf : std::conditional<Number<X>, X, void> {};
template <class N>
struct NumberOf<HostNumber<N>> : std::type_identity<N> {};

template <class X>
concept AnyNumber = !std::is_void_v<typename NumberOf<X>::type>;

template <class X>
inline constexpr int rank_of = 0;
template <IsTraced X>
inline constexpr int rank_of<X> = X::rank;

template <class X>
inline constexpr bool is_floating_number = AnyNumber<X> && !std::is_integral_v<typename NumberOf<X>::type>;

/// Why `X` cannot stand for a value of that type, if it cannot.
template <DType Type, class X>
inline constexpr Mistake misfit =
    is_floating_number<X> && !is_float(Type) ? Mistake::float_with_integer : Mistake::none;
template <DType Type, IsTraced X>
inline constexpr Mistake misfit<Type, X> = X::dtype == Type ? Mistake::none : Mistake::mixed_types;

/// The node for a traced value, or for a number taken as `type`.
template <class X>
constexpr NodeId node_of(Builder& builder, DType type, const X& x) {
  if constexpr (IsPlace<X>) {
    return builder.load(x.handle.node);
  } else if constexpr (IsTraced<X>) {
    return x.handle.node;
  } else if constexpr (Number<X>) {
    const Converted literal = convert_number(x, type);
    if (!literal.fits) builder.note(Mistake::unfit_literal);
    return builder.add(Op::literal, type, 0, literal.bits);
  } else {
    return builder.use_scalar(x.handle.node, type, "number");
  }
}

/// Refuses the kernel, and gives a value with which tracing can go on.
template <Mistake Found, class T, int Rank>
constexpr auto refused(Builder& builder) {
  builder.refuse<Found, T>();
  return Expr<T, Rank>(Handle{&builder, builder.add(Op::literal, dtype_of<T>, 0, 0)});
}

template <class X>
inline constexpr bool holds_integers = AnyNumber<X> && is_integer(dtype_of<typename NumberOf<X>::type>);
template <IsTraced X>
inline constexpr bool holds_integers<X> = is_integer(X::dtype);

/// The node for integers of any type, as i64.
template <class X>
constexpr NodeId index_node(Builder& builder, const X& x) {
  return builder.convert(node_of(builder, DType::i64, x), DType::i64);
}

constexpr NodeId element_node(Builder& builder, NodeId array, const NodeId* indices, int rank, ir::OutOfRange outside) {
  return rank == 0 ? array : builder.element(array, indices, rank, outside);
}

template <int Rank, class... Subscript>
inline constexpr Mistake subscript_mistake =
    sizeof...(Subscript) != Rank                                      ? Mistake::subscript_count
    : ((holds_integers<Subscript> && rank_of<Subscript> == 0) && ...) ? Mistake::none
                                                                      : Mistake::bad_subscript;

template <class T, int Rank, class... Subscript>
constexpr auto element_at(Handle array, ir::OutOfRange outside, const Subscript&... subscripts) {
  Builder& builder = *array.builder;
  if constexpr (subscript_mistake<Rank, Subscript...> != Mistake::none) {
    return refused<subscript_mistake<Rank, Subscript...>, T, 0>(builder);
  } else {
    const NodeId indices[] = {index_node(builder, subscripts)..., no_node};
    return Expr<T, 0>(Handle{&builder, element_node(builder, array.node, indices, Rank, outside)});
  }
}

namespace exposed {

/// What values and places have in common.
template <class T, int Rank>
class Traced : FoundInAccy {
 public:
  using traced = void;
  using value_type = T;
  static constexpr int rank = Rank;
  static constexpr DType dtype = dtype_of<T>;

  constexpr explicit Traced(Handle where) : handle(where) {}

  /// A negative axis counts from the last. Needs no elements, so it may come before an `Out` is written.
  template <class Extent = Index>  // A template, because `Index` is not yet complete.
  [[nodiscard]] constexpr Extent shape(int axis) const {
    if (axis >= -Rank && axis < Rank) {
      return Extent(Handle{handle.builder, handle.builder->extent(handle.node, axis < 0 ? axis + Rank : axis)});
    }
    handle.builder->note(Mistake::bad_axis);
    return Extent(Handle{handle.builder, handle.builder->add(Op::literal, DType::i64, 0, 0)});
  }

  [[nodiscard]] constexpr auto shape() const {
    return [this]<int... Axis>(std::integer_sequence<int, Axis...>) {
      return std::array<Index, Rank>{this->shape(Axis)...};
    }(std::make_integer_sequence<int, Rank>{});
  }

  template <Number N>
  constexpr explicit operator N() const noexcept(noexcept(refuse<Mistake::host_branch, N>())) {
    handle.builder->template refuse<Mistake::host_branch, N>();
    return N{};
  }

  Handle handle;  ///< For accy's own use.
};

}  // namespace exposed

}  // namespace detail

/// An array value inside a kernel. It is valid only while that kernel's body is being traced.
template <class T, int Rank>
class Expr : public detail::exposed::Traced<T, Rank> {
  template <class X>
  static constexpr detail::Mistake unfit = (detail::IsTraced<X> || detail::Number<X>) && detail::rank_of<X> == Rank &&
                                                   detail::misfit<detail::dtype_of<T>, X> == detail::Mistake::none
                                               ? detail::Mistake::none
                                               : detail::Mistake::variable_type;

 public:
  constexpr explicit Expr(detail::Handle where) : detail::exposed::Traced<T, Rank>(where) {}
  constexpr Expr(const Expr& other) : detail::exposed::Traced<T, Rank>(other.handle) {}

  /// Takes the present value of an `Out`, an `InOut` or a view of one.
  template <detail::IsTraced X>
    requires(!std::is_base_of_v<Expr, X>)
  constexpr Expr(const X& value) noexcept(noexcept(detail::refuse<unfit<X>, X>()))
      : detail::exposed::Traced<T, Rank>(value.handle) {
    rebind(value);
  }

  /// The element at these subscripts, or 0 if one of them is out of range.
  template <class... Subscript>
  constexpr auto operator()(const Subscript&... subscripts) const {
    return detail::element_at<T, Rank>(this->handle, detail::ir::OutOfRange::zero, subscripts...);
  }

  /// Makes the variable stand for another value. No memory is written.
  constexpr Expr& operator=(const Expr& value) & { return operator= <Expr>(value); }
  template <class X>
  constexpr auto& operator=(const X& value) & {
    this->handle.builder->check_assignment(blocks_before_);
    rebind(value);
    return *this;
  }
  /// g++ 12 looks this up for an assignment of a `std::array`, and never calls it, so it cannot assert.
  constexpr Expr& operator=(const Expr& /*value*/) && {
    this->handle.builder->note(detail::Mistake::assigns_temporary);
    return *this;
  }
  template <class X>
  constexpr auto operator=(const X& /*value*/) && {
    this->handle.builder->template refuse<detail::Mistake::assigns_temporary, X>();
  }

 private:
  template <class X>
  constexpr auto rebind(const X& value) {
    if constexpr (unfit<X> == detail::Mistake::none) {
      this->handle.node = detail::node_of(*this->handle.builder, Expr::dtype, value);
    } else {
      this->handle.builder->template refuse<unfit<X>, X>();
    }
  }

  std::uint32_t blocks_before_ = this->handle.builder->blocks;
};

namespace detail::exposed {

/// Memory that a kernel may write. Reading it gives what it holds at that point of the kernel.
template <class T, int Rank>
class Place : public Traced<T, Rank> {
 public:
  using writable = void;
  using Traced<T, Rank>::Traced;

  /// A snapshot, which later writes leave as it is.
  [[nodiscard]] constexpr Expr<T, Rank> value() const {
    return Expr<T, Rank>(Handle{this->handle.builder, this->handle.builder->load(this->handle.node)});
  }

  template <class... Subscript>
  constexpr auto operator()(const Subscript&... subscripts) const {
    return value()(subscripts...);
  }

  /// Writes `value`, broadcast to this shape.
  template <class X>
  constexpr auto assign(const X& value) const {
    Builder& builder = *this->handle.builder;
    if constexpr (!IsTraced<X> && !AnyNumber<X>) {
      builder.refuse<Mistake::tensor_in_kernel, X>();
    } else if constexpr (misfit<Place::dtype, X> != Mistake::none) {
      builder.refuse<Mistake::store_type, X>();
    } else if constexpr (rank_of<X> > Rank) {
      builder.refuse<Mistake::store_rank, X>();
    } else {
      builder.store(this->handle.node, node_of(builder, Place::dtype, value));
    }
  }
};

}  // namespace detail::exposed

/// What `at` gives in a Group kernel: an element that can be assigned, read, or given to an atomic operation.
template <class T>
class ElementRef : public detail::exposed::Place<T, 0> {
 public:
  using detail::exposed::Place<T, 0>::Place;
  constexpr ElementRef(const ElementRef&) = default;

  constexpr const ElementRef& operator=(const ElementRef& value) const { return operator= <ElementRef>(value); }
  template <class X>
  constexpr const auto& operator=(const X& value) const {
    this->assign(value);
    return *this;
  }
};

namespace detail::exposed {

/// A parameter whose elements a Group kernel may write.
template <class T, int Rank>
class Indexed : public Place<T, Rank> {
 public:
  using Place<T, Rank>::Place;

  /// If a subscript is out of range, the element reads as 0 and writing it does nothing.
  template <class... Subscript>
  [[nodiscard]] constexpr auto at(const Subscript&... subscripts) const {
    Builder& builder = *this->handle.builder;
    if constexpr (subscript_mistake<Rank, Subscript...> != Mistake::none) {
      builder.refuse<subscript_mistake<Rank, Subscript...>, T>();
      return ElementRef<T>(this->handle);
    } else {
      const NodeId indices[] = {index_node(builder, subscripts)..., no_node};
      return ElementRef<T>(Handle{&builder, builder.place_of(this->handle.node, indices, Rank)});
    }
  }
};

}  // namespace detail::exposed

/// A view of an `Out` or `InOut`.
template <class T, int Rank>
class View : public detail::exposed::Place<T, Rank> {
 public:
  using detail::exposed::Place<T, Rank>::Place;
  constexpr View(const View&) = default;

  constexpr auto operator=(const View& /*value*/) const { refuse_assignment(); }
  template <class X>
  constexpr auto operator=(const X& /*value*/) const {
    refuse_assignment();
  }

 private:
  constexpr auto refuse_assignment() const {
    this->handle.builder->template refuse<detail::Mistake::assigns_temporary, T>();
  }
};

}  // namespace accy
