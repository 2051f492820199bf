// Loops whose length is known only at run time. Where the state holds arrays, each element runs a loop of its own.
#pragma once

#include <cstdint>
#include <tuple>
#include <type_traits>

#include <accy/dsl/states.hpp>
#include <accy/dsl/views.hpp>

namespace accy {
namespace detail {

template <class Function, class... X>
using ReturnedBy = std::remove_cvref_t<std::invoke_result_t<const Function&, X...>>;

template <class Function, class... X>
inline constexpr int returned_rank = member_rank<ReturnedBy<Function, X...>>;

template <class X>
inline constexpr bool is_truth = IsTraced<X> && misfit<DType::boolean, X> == Mistake::none;

/// A loop while its body is being traced. Every state has the loop's rank.
template <int Rank, class... T>
class OpenLoop {
  using Types = States<T...>;

 public:
  template <class... X>
  constexpr explicit OpenLoop(Builder& builder, const X&... first)
      : builder_(builder), first_{raised<T>(first)...}, binder_(builder.open()) {}

  [[nodiscard]] constexpr auto states() const {
    return Types::template values<Rank>(builder_, [&](std::uint32_t position, DType type) {
      return builder_.broadcast_with(builder_.variable(binder_, position, type), first_[position]);
    });
  }

  [[nodiscard]] constexpr auto counter() const {
    return wrap<std::int64_t, 0 * Rank>(builder_, builder_.variable(binder_, Types::count, DType::i64));
  }

  /// Gives the last states.
  template <class Next>
  constexpr auto close(Op op, NodeId control, const Next& next) {
    const ir::Node loop{.op = op,
                        .dtype = Types::dtypes[0],
                        .rank = Rank,
                        .operands = {control, builder_.tuple(first_, Types::count), Types::tuple_of(builder_, next)},
                        .payload = binder_};
    return Types::template projections<Rank>(builder_, builder_.close(loop, Rank > 0 ? Types::count : 0));
  }

 private:
  template <class Element, class X>
  constexpr NodeId raised(const X& x) {
    const NodeId node = node_of(builder_, dtype_of<Element>, x);
    if (rank_of<X> == Rank) return node;
    return builder_.add(Op::expand_dims, dtype_of<Element>, Rank, (1U << (Rank - rank_of<X>)) - 1, node);
  }

  Builder& builder_;
  NodeId first_[sizeof...(T)];
  std::uint32_t binder_;
};

/// Both loops start from the greatest rank among the first states, and raise it if their functions give a higher one.
template <bool AsTuple, int AtLeast = 0>
struct Fold {
  template <class Body, class Begin, class End, class... X>
  static constexpr auto trace(const Body& body, const Begin& begin, const End& end, const X&... first) {
    constexpr int rank = greatest_rank<Expr<bool, AtLeast>, X...>();
    Builder& builder = detail::builder_of(begin, end, first...);
    if constexpr (!std::is_invocable_v<const Body&, Index, Expr<typename CommonElement<X>::type, rank>...>) {
      return in_given_form<AsTuple>(StatesOf<X...>::template refused<Mistake::body_arguments, rank>(builder));
    } else if constexpr (constexpr int given =
                             returned_rank<Body, Index, Expr<typename CommonElement<X>::type, rank>...>;
                         given > rank) {
      return Fold<AsTuple, given>::trace(body, begin, end, first...);
    } else {
      const NodeId bounds[] = {bound_node(builder, begin), bound_node(builder, end)};
      OpenLoop<rank, typename CommonElement<X>::type...> loop(builder, first...);
      const auto step = [&](auto... states) { return body(loop.counter(), states...); };
      return in_given_form<AsTuple>(loop.close(Op::fold, builder.tuple(bounds, 2), std::apply(step, loop.states())));
    }
  }
};

template <bool AsTuple, int AtLeast = 0>
struct WhileLoop {
  template <class Condition, class Body, class... X>
  static constexpr auto trace(const Condition& condition, const Body& body, const X&... first) {
    constexpr int rank = greatest_rank<Expr<bool, AtLeast>, X...>();
    return run<rank, Expr<typename CommonElement<X>::type, rank>...>(condition, body, first...);
  }

  template <int Rank, class... State, class Condition, class Body, class... X>
  static constexpr auto run(const Condition& condition, const Body& body, const X&... first) {
    Builder& builder = detail::builder_of(first...);
    if constexpr (!std::is_invocable_v<const Condition&, State...> || !std::is_invocable_v<const Body&, State...>) {
      return in_given_form<AsTuple>(StatesOf<X...>::template refused<Mistake::body_arguments, Rank>(builder));
    } else if constexpr (!is_truth<ReturnedBy<Condition, State...>>) {
      return in_given_form<AsTuple>(StatesOf<X...>::template refused<Mistake::loop_condition, Rank>(builder));
    } else if constexpr (constexpr int given = greatest_rank<ReturnedBy<Condition, State...>,
                                                             Expr<bool, returned_rank<Body, State...>>>();
                         given > Rank) {
      return WhileLoop<AsTuple, given>::trace(condition, body, first...);
    } else {
      OpenLoop<Rank, typename State::value_type...> loop(builder, first...);
      const auto states = loop.states();
      const NodeId goes_on = node_of(builder, DType::boolean, std::apply(condition, states));
      return in_given_form<AsTuple>(loop.close(Op::while_loop, goes_on, std::apply(body, states)));
    }
  }
};

/// Runs a loop unless it has only host numbers to start from, which belong to no kernel.
template <class Loop, class State, class... Limit>
constexpr auto start_loop(const Loop& loop, const State& state, const Limit&... bounds) {
  return with_members(state, [&]<class... X>(const X&... first) {
    if constexpr (Operands<Limit..., X...>) {
      return loop(bounds..., first...);
    } else {
      refuse<Mistake::nothing_traced, void(X...)>();
      return state;
    }
  });
}

}  // namespace detail

/// Starts from `first`, and replaces the state by `body(i, state)` for each `i` from `begin` up to `end`, which is
/// excluded. The members of a `std::tuple` arrive as separate arguments, and a number keeps its C++ type.
template <class Begin, class End, class State, class Body>
constexpr auto fold(const Begin& begin, const End& end, const State& first, const Body& body) {
  return detail::start_loop(detail::perform_with<detail::Fold<detail::is_tuple<State>>>(body), first, begin, end);
}

/// Starts from `first`, and replaces the state by `body(state)` for as long as `condition(state)` holds.
template <class State, class Condition, class Body>
constexpr auto while_loop(const State& first, const Condition& condition, const Body& body) {
  return detail::start_loop(detail::perform_with<detail::WhileLoop<detail::is_tuple<State>>>(condition, body), first);
}

}  // namespace accy
