// What loops and scans share: a state is one value or a `std::tuple` of them, and comes back in the same form.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

#include <accy/dsl/primitive.hpp>

namespace accy::detail {

template <class X>
inline constexpr bool is_tuple = false;
template <class... X>
inline constexpr bool is_tuple<std::tuple<X...>> = true;

/// Calls `function` with the members of a tuple, or with any other value as it is.
template <class Function, class X>
constexpr auto with_members(const X& x, const Function& function) {
  if constexpr (is_tuple<X>) {
    return std::apply(function, x);
  } else {
    return function(x);
  }
}

/// The greatest rank among the members of what a user's function returns.
template <class X>
inline constexpr int member_rank = rank_of<X>;
template <class... X>
inline constexpr int member_rank<std::tuple<X...>> = greatest_rank<std::remove_cvref_t<X>...>();

/// The element types of the states.
template <class... T>
struct States {
  static constexpr int count = sizeof...(T);
  static constexpr DType dtypes[sizeof...(T)] = {dtype_of<T>...};

  template <class... X>
  static constexpr bool suit() {
    if constexpr (sizeof...(X) != count) {
      return false;
    } else {
      return (((IsTraced<X> || AnyNumber<X>) && misfit<dtype_of<T>, X> == Mistake::none) && ...);
    }
  }

  /// The tuple node of one value for each state.
  template <class Values>
  static constexpr auto tuple_of(Builder& builder, const Values& values) {
    return with_members(values, [&]<class... X>(const X&... x) {
      if constexpr (suit<X...>()) {
        const NodeId members[] = {node_of(builder, dtype_of<T>, x)...};
        return builder.tuple(members, count);
      } else {
        builder.refuse<Mistake::state_type, void(X...)>();
        return builder.tuple(nullptr, 0);
      }
    });
  }

  /// One value for each state, from `node(position, dtype)`.
  template <int Rank, class MakeNode>
  static constexpr auto values(Builder& builder, const MakeNode& node) {
    return [&]<std::uint32_t... Position>(std::integer_sequence<std::uint32_t, Position...>) {
      return std::tuple<Expr<T, Rank>...>{wrap<T, Rank>(builder, node(Position, dtype_of<T>))...};
    }(std::make_integer_sequence<std::uint32_t, count>{});
  }

  template <int Rank>
  static constexpr auto projections(Builder& builder, NodeId binder) {
    return values<Rank>(builder, [&](std::uint32_t position, DType type) {
      return builder.add(Op::project, type, Rank, position, binder);
    });
  }

  /// What an operation gives once it has been refused.
  template <Mistake Found, int Rank>
  static constexpr auto refused(Builder& builder) {
    builder.refuse<Found, States>();
    return values<Rank>(builder,
                        [&](std::uint32_t /*position*/, DType type) { return builder.add(Op::literal, type, 0, 0); });
  }
};

/// A number keeps its C++ type.
template <class... X>
using StatesOf = States<typename CommonElement<X>::type...>;

/// The tuple itself, or its only member.
template <bool AsTuple, class Tuple>
constexpr auto in_given_form(const Tuple& values) {
  if constexpr (AsTuple) {
    return values;
  } else {
    return std::get<0>(values);
  }
}

}  // namespace accy::detail
