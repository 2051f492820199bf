// Scans, and reductions with a user's operator. Both keep the order of operands, and may group them in any way.
#pragma once

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

#include <accy/dsl/reductions.hpp>
#include <accy/dsl/states.hpp>

namespace accy {

struct Exclusive {};

/// Makes each result of a scan leave out its own element, so that the first is the identity.
inline constexpr Exclusive exclusive{};

namespace detail {

/// A scan of `Count` inputs. Its operands are those, and then their identities.
template <int Axis, ir::ScanKind Kind, std::size_t Count, bool AsTuple, bool KeepsAxis = true>
struct Scan {
  template <class Operator, class... X>
  static constexpr auto trace(const Operator& combine, const X&... operands) {
    const auto all = std::tie(operands...);
    return [&]<std::size_t... Input, std::size_t... Identity>(std::index_sequence<Input...>,
                                                              std::index_sequence<Identity...>) {
      return in_given_form<AsTuple>(
          checked(combine, std::tie(std::get<Count + Identity>(all)...), std::get<Input>(all)...));
    }(std::make_index_sequence<Count>{}, std::make_index_sequence<sizeof...(X) - Count>{});
  }

  template <class Operator, class Identities, class... X>
  static constexpr auto checked(const Operator& combine, const Identities& identities, const X&... inputs) {
    using Types = StatesOf<X...>;
    constexpr int rank = greatest_rank<X...>();
    constexpr int result_rank = KeepsAxis || rank == 0 ? rank : rank - 1;
    Builder& builder = detail::builder_of(inputs...);
    if constexpr (!axes_are_valid<rank>(axis<Axis>)) {
      return Types::template refused<Mistake::bad_axis, result_rank>(builder);
    } else if constexpr (member_rank<Identities> != 0) {
      return Types::template refused<Mistake::body_rank, result_rank>(builder);
    } else {
      constexpr int along = axis_index<rank, Axis>();
      NodeId members[] = {node_of(builder, dtype_of<typename CommonElement<X>::type>, inputs)...};
      for (std::size_t k = 1; k < Count; ++k) members[0] = builder.broadcast_with(members[0], members[k]);
      for (std::size_t k = 1; k < Count; ++k) members[k] = builder.broadcast_with(members[k], members[0]);
      ir::Node scan{.op = Op::scan,
                    .dtype = Types::dtypes[0],
                    .rank = rank,
                    .operands = {builder.tuple(members, Count), Types::tuple_of(builder, identities), no_node}};
      const std::uint32_t binder = builder.open();
      const auto operand = [&](std::uint32_t first) {
        return Types::template values<0>(builder, [&](std::uint32_t position, DType type) {
          return builder.variable(binder, first + position, type);
        });
      };
      scan.operands[2] = Types::tuple_of(builder, combined<Types>(builder, combine, operand(0), operand(Count)));
      scan.payload = ir::scan_payload(binder, along, Kind);
      const NodeId results = builder.close(scan);
      return Types::template values<result_rank>(builder, [&](std::uint32_t position, DType type) {
        const NodeId result = builder.add(Op::project, type, rank, position, results);
        return KeepsAxis ? result : builder.add(Op::squeeze, type, result_rank, 1U << along, result);
      });
    }
  }

  template <class Types, class Result>
  static constexpr auto single(Builder& builder, const Result& result) {
    if constexpr (member_rank<Result> == 0) {
      return result;
    } else {
      return Types::template refused<Mistake::body_rank, 0>(builder);
    }
  }

  /// The operator takes the members of the left operand and then those of the right, or else two tuples.
  template <class Types, class Operator, class... Value>
  static constexpr auto combined(Builder& builder, const Operator& combine, const std::tuple<Value...>& left,
                                 const std::tuple<Value...>& right) {
    if constexpr (std::is_invocable_v<const Operator&, Value..., Value...>) {
      return single<Types>(builder, std::apply(combine, std::tuple_cat(left, right)));
    } else if constexpr (std::is_invocable_v<const Operator&, std::tuple<Value...>, std::tuple<Value...>>) {
      return single<Types>(builder, combine(left, right));
    } else {
      return Types::template refused<Mistake::body_arguments, 0>(builder);
    }
  }
};

template <int Axis, ir::ScanKind Kind, bool KeepsAxis, class Input, class Identity, class Operator>
constexpr auto start_scan(const Input& input, const Identity& identity, const Operator& combine) {
  return with_members(input, [&](const auto&... inputs) {
    return with_members(identity, [&](const auto&... identities) {
      return perform_with<Scan<Axis, Kind, sizeof...(inputs), is_tuple<Input>, KeepsAxis>>(combine)(inputs...,
                                                                                                    identities...);
    });
  });
}

template <class X>
inline constexpr bool is_scan_input = Operand<X>;
template <class... X>
inline constexpr bool is_scan_input<std::tuple<X...>> = Operands<std::remove_cvref_t<X>...>;

template <class... How>
inline constexpr ir::ScanKind scan_kind_for = sizeof...(How) == 0 ? ir::ScanKind::inclusive : ir::ScanKind::exclusive;

/// An argument that may be left out.
template <class Option, class... Given>
concept Optional = sizeof...(Given) <= 1 && (std::is_same_v<Given, Option> && ...);

/// `cumulative_sum` and `cumulative_prod`, in `Wide` unless that is `void`.
template <Op Which, class Wide, int Axis, ir::ScanKind Kind>
struct Cumulative {
  template <class T, int Rank>
  static constexpr auto trace(const Expr<T, Rank>& x) {
    using Result = std::conditional_t<std::is_void_v<Wide>, T, Wide>;
    if constexpr (std::is_same_v<Result, bool>) {
      return refused<Mistake::needs_number, T, Rank>(*x.handle.builder);
    } else {
      const auto combine = [](const auto& left, const auto& right) {
        return Primitive<Which, Takes::numbers>::trace(left, right);
      };
      const std::tuple<int> identity(Which == Op::add ? 0 : 1);
      return cast<Result>(
          std::get<0>(Scan<Axis, Kind, 1, false>::checked(combine, identity, cast<Working<Result>>(cast<Result>(x)))));
    }
  }
};

}  // namespace detail

/// Running sums along an axis. `cumulative_sum<T>` converts the elements to `T` first. `exclusive` may come last.
template <class Wide = void, detail::Operand X, int Axis, class... How>
  requires detail::Optional<Exclusive, How...>
constexpr auto cumulative_sum(const X& x, Axes<Axis> /*axis*/, How... /*how*/) {
  return detail::perform<detail::Cumulative<detail::Op::add, Wide, Axis, detail::scan_kind_for<How...>>>(x);
}

template <class Wide = void, detail::Operand X, int Axis, class... How>
  requires detail::Optional<Exclusive, How...>
constexpr auto cumulative_prod(const X& x, Axes<Axis> /*axis*/, How... /*how*/) {
  return detail::perform<detail::Cumulative<detail::Op::multiply, Wide, Axis, detail::scan_kind_for<How...>>>(x);
}

/// Running results of `combine(left, right)`, which must be associative and leave a value as it is beside `identity`.
/// The input and the identity may be a `std::tuple` each, whose arrays broadcast together. `exclusive` may come last.
template <class Input, int Axis, class Identity, class Operator, class... How>
  requires(detail::is_scan_input<Input> && detail::Optional<Exclusive, How...>)
constexpr auto scan(const Input& input, Axes<Axis> /*axis*/, const Identity& identity, const Operator& combine,
                    How... /*how*/) {
  return detail::start_scan<Axis, detail::scan_kind_for<How...>, true>(input, identity, combine);
}

/// The last result of that `scan`, or the identity if the axis is empty. `keepdims` may come last.
template <class Input, int Axis, class Identity, class Operator, class... How>
  requires(detail::is_scan_input<Input> && detail::Optional<KeepDims, How...>)
constexpr auto reduce(const Input& input, Axes<Axis> /*axis*/, const Identity& identity, const Operator& combine,
                      How... /*how*/) {
  return detail::start_scan < Axis, detail::ir::ScanKind::total, sizeof...(How) == 1 > (input, identity, combine);
}

}  // namespace accy
