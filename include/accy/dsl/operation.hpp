// How an operation meets its operands. It is defined once, as `Operation::trace` on traced values. On tensors it gives
// an inline expression instead, which keeps the operands and calls the same `trace` when it is evaluated.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include <accy/dsl/expr.hpp>
#include <accy/runtime/tensor.hpp>

namespace accy::detail {

template <std::size_t Position, class X>
struct Slot {
  X operand;
};

template <class Positions, class... X>
struct Slots;
template <std::size_t... Position, class... X>
struct Slots<std::index_sequence<Position...>, X...> : Slot<Position, X>... {
  template <class Visitor>
  void for_each(const Visitor& visit) const {
    (visit(static_cast<const Slot<Position, X>&>(*this).operand), ...);
  }
};

/// eval.hpp defines it, with `of(expression)`.
template <class X>
struct InferredShape;

namespace exposed {

/// Unlike the operation itself, a `Tag` among the arguments of a template does not lead a lookup to `detail`.
template <class Named>
struct Naming {
  struct Tag {
    using Operation = Named;
  };
};

/// An inline expression. It owns its operands, so it may outlive the variables that it was made from.
template <class Tag, class... X>
struct [[nodiscard]] Lazy : FoundInAccy {
  using lazy = void;

  /// The shape that `eval` would give, with nothing computed. Throws if the operands' shapes do not fit.
  [[nodiscard]] auto shape() const { return InferredShape<Lazy>::of(*this); }
  /// A negative axis counts from the last.
  [[nodiscard]] std::int64_t shape(int axis) const { return extent_along(axis, shape()); }

  template <Number N>
  explicit operator N() const noexcept(noexcept(refuse<Mistake::lazy_value, N>())) {
    return N{};
  }

  Slots<std::index_sequence_for<X...>, X...> operands;  ///< For accy's own use.
};

}  // namespace exposed

template <class Operation, class... X>
constexpr auto defer(const X&... x) {
  return exposed::Lazy<typename exposed::Naming<Operation>::Tag, X...>{{}, {{x}...}};
}

template <class X>
concept IsLazy = requires { typename X::lazy; };

template <class X>
concept Deferred = is_tensor<X> || IsLazy<X>;

/// An array of any kind: in a kernel, in memory, or not yet computed.
template <class X>
concept Operand = IsTraced<X> || Deferred<X>;

/// Without an array among the operands, an operator or a function such as `exp` is not ours.
template <class... X>
concept Operands = (Operand<X> || ...) && ((Operand<X> || AnyNumber<X>) && ...);

template <class X, class... Rest>
constexpr const auto& first_traced(const X& x, const Rest&... rest) {
  if constexpr (IsTraced<X>) {
    return x;
  } else {
    return first_traced(rest...);
  }
}

/// Any traced value as a plain `Expr`, so that an operation is instantiated once for each type and rank.
template <class X>
constexpr auto plain(const X& x) {
  if constexpr (IsPlace<X>) {
    return x.value();
  } else if constexpr (IsTraced<X>) {
    return Expr<typename X::value_type, X::rank>(x.handle);
  } else {
    return x;
  }
}

template <class Operation, class... X>
constexpr auto perform(const X&... x) {
  if constexpr (!(Deferred<X> || ...)) {
    return Operation::trace(detail::plain(x)...);
  } else if constexpr (!(IsTraced<X> || ...)) {
    return detail::defer<Operation>(x...);
  } else {
    detail::first_traced(x...).handle.builder->template refuse<Mistake::tensor_in_kernel, Operation>();
    return detail::plain(detail::first_traced(x...));
  }
}

/// Stands in for an operation that was refused.
struct Unchanged {
  template <class... X>
  static constexpr auto trace(const X&... x) {
    return detail::first_traced(x...);
  }
};

/// An operation whose functions hold no state, so that their types are enough to trace it.
template <class Operation, class... Function>
struct WithFunctions {
  template <class... X>
  static constexpr auto trace(const X&... x) {
    return Operation::trace(Function{}..., x...);
  }
};

/// Like `perform`, for an operation whose `trace` takes the user's functions before its operands.
template <class Operation, class... Function>
constexpr auto perform_with(const Function&... functions) {
  return [&]<class... X>(const X&... x) {
    if constexpr (!(Deferred<X> || ...)) {
      return Operation::trace(functions..., detail::plain(x)...);
    } else if constexpr ((std::is_empty_v<Function> && ...) && (std::is_default_constructible_v<Function> && ...)) {
      return perform<WithFunctions<Operation, Function...>>(x...);
    } else {
      refuse<Mistake::inline_captures, void(X...)>();
      return perform<Unchanged>(x...);
    }
  };
}

/// The builder of operands of which at least one is traced, or is a number of an inline expression.
template <class X, class... Rest>
constexpr Builder& builder_of(const X& x, const Rest&... rest) {
  if constexpr (requires { x.handle.builder; }) {
    return *x.handle.builder;
  } else {
    return detail::builder_of(rest...);
  }
}

/// A traced value from the node that a builder has just given.
template <class T, int Rank>
constexpr Expr<T, Rank> wrap(Builder& builder, NodeId node) {
  return Expr<T, Rank>(Handle{&builder, node});
}

/// Until it ends, no rule may regroup the nodes that are traced: the accuracy of a library function depends on them.
class KeepOrder : FreedomScope {
 public:
  constexpr explicit KeepOrder(Handle handle) : FreedomScope(*handle.builder, {handle.builder->freedom.math, true}) {}
};

}  // namespace accy::detail
