// The typing of elementwise primitives: what type the operands agree on, and which types each op takes.
#pragma once

#include <cstdint>
#include <type_traits>

#include <accy/dsl/operation.hpp>

namespace accy::detail {

/// The type of the first traced operand. Where there is none, the type that C++ would give the numbers.
template <class... X>
struct CommonElement;
template <AnyNumber X>
struct CommonElement<X> : std::conditional<is_element<typename NumberOf<X>::type>, typename NumberOf<X>::type, double> {
};
template <IsTraced X, class... Rest>
struct CommonElement<X, Rest...> : std::type_identity<typename X::value_type> {};
template <AnyNumber X, class Next, class... Rest>
struct CommonElement<X, Next, Rest...> {
  using Own = typename CommonElement<X>::type;
  using Later = typename CommonElement<Next, Rest...>::type;
  using type = std::conditional_t < ((IsTraced<Next> || ... || IsTraced<Rest>)) || dtype_of<Own>
               <dtype_of<Later>, Later, Own>;
};

template <class... X>
constexpr int greatest_rank() {
  int rank = 0;
  ((rank = rank_of<X> > rank ? rank_of<X> : rank), ...);
  return rank;
}

template <class... Mistakes>
constexpr Mistake first_mistake(Mistakes... mistakes) {
  Mistake found = Mistake::none;
  ((found = found == Mistake::none ? mistakes : found), ...);
  return found;
}

/// The element types that an operation takes.
enum class Takes : std::uint8_t { anything, numbers, floats, integers, bit_sets };

constexpr Mistake refusal(Takes takes, DType type) {
  if (takes == Takes::floats) return is_float(type) ? Mistake::none : Mistake::needs_float;
  if (is_float(type)) return takes >= Takes::integers ? Mistake::needs_integer : Mistake::none;
  const bool takes_bool = takes == Takes::anything || takes == Takes::bit_sets;
  return type != DType::boolean || takes_bool ? Mistake::none : Mistake::needs_number;
}

template <Op Which, Takes Domain>
struct Primitive {
  template <class... X>
  static constexpr auto trace(const X&... x) {
    using T = typename CommonElement<X...>::type;
    using Result = std::conditional_t<ir::info(Which).op_class == ir::OpClass::predicate, bool, T>;
    constexpr int rank = greatest_rank<X...>();
    constexpr Mistake mistake = first_mistake(misfit<dtype_of<T>, X>..., refusal(Domain, dtype_of<T>));
    Builder& builder = *detail::first_traced(x...).handle.builder;
    if constexpr (mistake != Mistake::none) {
      return refused<mistake, Result, rank>(builder);
    } else if constexpr (std::is_same_v<T, bool> && (Which == Op::maximum || Which == Op::minimum)) {
      return Primitive<(Which == Op::maximum ? Op::bit_or : Op::bit_and), Domain>::trace(x...);
    } else if constexpr (std::is_same_v<T, bool> && (Which == Op::less || Which == Op::less_equal)) {
      return wrap<bool, rank>(builder,
                              builder.compute(Which, DType::boolean, rank, 0,
                                              builder.convert(node_of(builder, DType::boolean, x), DType::u8)...));
    } else {
      return Expr<Result, rank>(
          Handle{&builder, builder.compute(Which, dtype_of<Result>, rank, 0, node_of(builder, dtype_of<T>, x)...)});
    }
  }
};

struct Where {
  template <class Condition, class A, class B>
  static constexpr auto trace(const Condition& condition, const A& a, const B& b) {
    using T = typename CommonElement<A, B>::type;
    constexpr int rank = greatest_rank<Condition, A, B>();
    constexpr bool is_bool = std::is_same_v<typename CommonElement<Condition>::type, bool>;
    constexpr Mistake mistake =
        first_mistake(is_bool ? Mistake::none : Mistake::needs_bool, misfit<dtype_of<T>, A>, misfit<dtype_of<T>, B>);
    Builder& builder = *detail::first_traced(condition, a, b).handle.builder;
    if constexpr (mistake != Mistake::none) {
      return refused<mistake, T, rank>(builder);
    } else {
      return wrap<T, rank>(builder,
                           builder.compute(Op::where, dtype_of<T>, rank, 0, node_of(builder, DType::boolean, condition),
                                           node_of(builder, dtype_of<T>, a), node_of(builder, dtype_of<T>, b)));
    }
  }
};

template <class To>
struct Cast {
  template <class T, int Rank>
  static constexpr auto trace(const Expr<T, Rank>& x) {
    Builder& builder = *x.handle.builder;
    if constexpr (!is_element<To>) {
      return refused<Mistake::bad_element, T, Rank>(builder);
    } else {
      return wrap<To, Rank>(builder, builder.convert(x.handle.node, dtype_of<To>));
    }
  }
};

template <class To>
struct BitCast {
  template <class T, int Rank>
  static constexpr auto trace(const Expr<T, Rank>& x) {
    Builder& builder = *x.handle.builder;
    if constexpr (!is_element<To> || dtype_of<To> == dtype_of<T>) {
      return Cast<To>::trace(x);
    } else if constexpr (sizeof(To) != sizeof(T) || std::is_same_v<To, bool> || std::is_same_v<T, bool>) {
      return refused<Mistake::bit_cast_size, To, Rank>(builder);
    } else {
      return wrap<To, Rank>(builder, builder.compute(Op::bit_cast, dtype_of<To>, Rank, 0, x.handle.node));
    }
  }
};

}  // namespace accy::detail
