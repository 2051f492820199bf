// Sorting and searching. One order serves all of them: the two zeros are equal, and NaN is greater than any number.
#pragma once

#include <cstdint>
#include <tuple>
#include <type_traits>

#include <accy/dsl/indexing.hpp>
#include <accy/dsl/loops.hpp>

namespace accy {

struct Descending {};

/// Makes a sort put the greatest first. Equal elements still keep their order.
inline constexpr Descending descending{};

struct SideRight {};

/// Makes `searchsorted` give the position after any equal elements, rather than before them.
inline constexpr SideRight side_right{};

namespace detail {

/// The arguments after the operands: an axis, which is the last by default, and then `Flag`.
template <class Flag, class... How>
struct AxisAndFlag {
  static constexpr int along = -1;
  static constexpr bool flag = sizeof...(How) > 0;
  static constexpr Mistake mistake =
      sizeof...(How) <= 1 && (std::is_same_v<How, Flag> && ...) ? Mistake::none : Mistake::bad_option;
};
template <class Flag, int Axis, class... How>
struct AxisAndFlag<Flag, Axes<Axis>, How...>
    : AxisAndFlag<Flag, std::conditional_t<std::is_same_v<How, Flag>, Flag, void>...> {
  static constexpr int along = Axis;
};

template <class How, int Rank>
inline constexpr Mistake ordering_mistake =
    first_mistake(How::mistake, axes_are_valid<Rank>(axis<How::along>) ? Mistake::none : Mistake::bad_axis);

/// `sort` and `argsort`.
template <Op Which, class How>
struct Sort {
  template <class T, int Rank>
  static constexpr auto trace(const Expr<T, Rank>& x) {
    using Key = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    using Sorted = std::conditional_t<Which == Op::sort, Key, std::int64_t>;
    using Result = std::conditional_t<Which == Op::sort, T, std::int64_t>;
    Builder& builder = *x.handle.builder;
    if constexpr (ordering_mistake<How, Rank> != Mistake::none) {
      return refused<ordering_mistake<How, Rank>, Result, Rank>(builder);
    } else {
      const std::uint64_t payload = ir::sort_payload(axis_index<Rank, How::along>(), How::flag);
      return cast<Result>(
          wrap<Sorted, Rank>(builder, builder.add(Which, dtype_of<Sorted>, Rank, payload, cast<Key>(x).handle.node)));
    }
  }
};

template <int Axis>
struct TopK {
  template <class T, int Rank, class Count>
  static constexpr auto trace(const Expr<T, Rank>& x, const Count& count) {
    const auto order = Sort<Op::argsort, AxisAndFlag<Descending, Axes<Axis>, Descending>>::trace(x);
    if constexpr (!axes_are_valid<Rank>(axis<Axis>)) {
      return std::tuple{x, order};
    } else {
      constexpr int along = axis_index<Rank, Axis>();
      Builder& builder = *x.handle.builder;
      const auto end = wrap<decltype(std::int64_t{Rank}), 0>(builder, bound_node(builder, count));
      // A slice would take a negative count from the end, where a shape refuses it.
      const NodeId shape = PerAxis::shape_of(x).with(along, end.handle.node).list(builder);
      const auto positions = viewed<Rank>(Op::broadcast_to, Slice<along>::trace(order, 0, end), 0, shape);
      return std::tuple{pick_along(x, positions, along, ir::OutOfRange::clamp), positions};
    }
  }
};

template <class T>
constexpr auto precedes(const Expr<T, 0>& a, const Expr<T, 0>& b) {
  if constexpr (is_float(dtype_of<T>)) {
    return a == a && !(b <= a);
  } else {
    return a < b;
  }
}

template <class How>
struct SearchSorted {
  template <class T, int Rank, class Values>
  static constexpr auto trace(const Expr<T, Rank>& sorted, const Values& given) {
    constexpr int rank = rank_of<Values>;
    constexpr Mistake mistake = first_mistake(ordering_mistake<How, Rank>, misfit<dtype_of<T>, Values>,
                                              Rank == 1 || Rank == rank ? Mistake::none : Mistake::rank_mismatch);
    Builder& builder = *sorted.handle.builder;
    if constexpr (mistake != Mistake::none) {
      return refused<mistake, std::int64_t, rank>(builder);
    } else {
      constexpr int along = axis_index<Rank, How::along>();
      const auto values = as_array<T>(builder, given);
      Expr<T, Rank> lines = sorted;
      if constexpr (Rank > 1) lines = broadcast_beside(sorted, values, along);
      const auto length = sorted.shape(along);
      const auto bits = 64 - countl_zero(length);
      // Settles the bits of the answer from the highest, so that every element takes the same number of steps.
      return tabulated<rank>(builder, PerAxis::shape_of(values), [&](const PerAxis& position) {
        const Expr<T, 0> value = read_at(values, position);
        return fold(0, bits, std::int64_t{0}, [&](const auto& step, const auto& passed) {
          const auto last = passed + ((1 << (bits - 1 - step)) - 1);
          const Expr<T, 0> probe = read_at(lines, position.with(along, last.handle.node));
          return where(last < length && (How::flag ? !precedes(value, probe) : precedes(probe, value)), last + 1,
                       passed);
        });
      });
    }
  }
};

}  // namespace detail

/// A stable sort along the last axis, or as `sort(x, axis<A>)`. `descending` may come last.
template <detail::Operand X, class... How>
constexpr auto sort(const X& x, const How&... /*how*/) {
  return detail::perform<detail::Sort<detail::Op::sort, detail::AxisAndFlag<Descending, How...>>>(x);
}

/// For each element of that `sort`, the position that it comes from.
template <detail::Operand X, class... How>
constexpr auto argsort(const X& x, const How&... /*how*/) {
  return detail::perform<detail::Sort<detail::Op::argsort, detail::AxisAndFlag<Descending, How...>>>(x);
}

/// A `std::tuple` of the `count` greatest elements along an axis, in descending order, and their positions.
template <detail::Operand X, class Count, int Axis = -1>
  requires detail::Operands<X, Count>
constexpr auto top_k(const X& x, const Count& count, Axes<Axis> /*axis*/ = {}) {
  return detail::perform<detail::TopK<Axis>>(x, count);
}

/// For each value, how many elements of the ascending `sorted` come before it. If `sorted` has several axes, the values
/// have as many, and each is sought in its own line along the last axis, or along `axis<A>`. `side_right` may come
/// last.
template <detail::Operand Sorted, class Values, class... How>
  requires detail::Operands<Sorted, Values>
constexpr auto searchsorted(const Sorted& sorted, const Values& values, const How&... /*how*/) {
  return detail::perform<detail::SearchSorted<detail::AxisAndFlag<SideRight, How...>>>(sorted, values);
}

}  // namespace accy
