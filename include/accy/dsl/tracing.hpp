// Runs a kernel's body on traced parameters: fresh ones to record its program, or a caller's values to inline it.
#pragma once

#include <cstddef>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <accy/dsl/names.hpp>
#include <accy/dsl/signature.hpp>

namespace accy::detail {

template <class P, class Kind>
constexpr ir::BufferParameter array_parameter(std::string_view name) {
  ir::BufferParameter array{name, Kind::role, P::dtype, P::rank};
  for (int axis = 0; axis < P::rank; ++axis) array.extents[axis] = Kind::dims.extents[axis];
  return array;
}

template <class P>
constexpr NodeId declare_parameter(Builder& builder, std::string_view name) {
  if constexpr (BufferParameter<P>) {
    const NodeId buffer = builder.declare(array_parameter<P, typename P::buffer_kind>(name));
    return P::rank == 0 && !IsPlace<P> && builder.is_per_thread() ? builder.load(buffer) : buffer;
  } else if constexpr (SharedParameter<P>) {
    return builder.declare_shared(array_parameter<P, typename P::shared_kind>(name));
  } else if constexpr (GroupParameter<P>) {
    return builder.declare(P::group_kind);
  } else if constexpr (IsTraced<P>) {
    return builder.declare(ir::ScalarParameter{name, P::dtype});
  } else {
    NodeId last = 0;
    for_each_member(typename P::scalar_type{}, [&]<class Member>(std::string_view member, const Member& /*value*/) {
      last = builder.declare(ir::ScalarParameter{member, dtype_of<Member>});
    });
    return last + 1 - static_cast<NodeId>(count_scalars<P>());
  }
}

/// Calls `body` with parameters that stand for `nodes`, which are in declared order whatever order C++ makes them in.
template <class Body, class... P, std::size_t... Position>
constexpr auto run_body(const Body& body, [[maybe_unused]] Builder& builder, [[maybe_unused]] const NodeId* nodes,
                        const hana::basic_tuple<hana::basic_type<P>...>& /*parameters*/,
                        std::index_sequence<Position...> /*positions*/) {
  return body(P(Handle{&builder, nodes[Position]})...);
}

template <class Body>
constexpr auto run_body(const Body& body, Builder& builder, const NodeId* nodes) {
  using Signature = SignatureOf<Body>;
  return run_body(body, builder, nodes, Signature::parameters, std::make_index_sequence<Signature::parameter_count>{});
}

template <IsTraced Value>
constexpr void give_results(Builder& builder, const Value& value) {
  builder.give_result("result", node_of(builder, Value::dtype, value));
}

template <class... Value>
constexpr void give_results(Builder& builder, const std::tuple<Value...>& values) {
  std::apply(
      [&](const Value&... value) {
        [[maybe_unused]] std::size_t number = 0;
        (builder.give_result(result_names[number++], node_of(builder, Value::dtype, value)), ...);
      },
      values);
}

/// Records `body` as a whole program. `spelling` must outlive the builder.
template <class Body>
constexpr void record(Builder& builder, std::string_view spelling, const Body& body) {
  using Signature = SignatureOf<Body>;
  NameReader names(spelling);
  builder.name = names.kernel();
  NodeId nodes[Signature::parameter_count + 1]{};
  NodeId* next = nodes;
  hana::for_each(Signature::parameters, [&]<class P>(hana::basic_type<P> /*parameter*/) {
    *next++ = declare_parameter<P>(builder, GroupParameter<P> ? "" : names.next_parameter());
  });
  if (!names.matched()) builder.note(Mistake::bad_names);

  if constexpr (std::is_void_v<typename Signature::Returned>) {
    run_body(body, builder, nodes);
  } else {
    give_results(builder, run_body(body, builder, nodes));
  }
}

/// Whether a call with this argument is part of another kernel.
template <class X>
concept TracedArgument = IsTraced<X> || ScalarParameter<X>;

template <class P, class X>
constexpr Mistake inlined_argument_mistake() {
  if constexpr (Deferred<X>) {
    return Mistake::tensor_in_kernel;
  } else if constexpr (!IsTraced<P>) {
    return std::is_same_v<X, P> || std::is_same_v<X, typename P::scalar_type> ? Mistake::none
                                                                              : Mistake::argument_scalar;
  } else if constexpr (!IsTraced<X> && !Number<X>) {
    return Mistake::argument_kind;
  } else if constexpr (IsPlace<P> && !IsPlace<X>) {
    return Mistake::argument_read_only;
  } else {
    return misfit<P::dtype, X> != Mistake::none ? Mistake::argument_type
           : rank_of<X> != P::rank              ? Mistake::argument_rank
                                                : Mistake::none;
  }
}

/// `node` with the same value, but failing at launch unless it has the fixed extents of `P`.
template <class P>
constexpr NodeId with_extents_checked(Builder& builder, NodeId node) {
  NodeId extents[max_rank]{};
  bool has_fixed = false;
  for (int axis = 0; axis < P::rank; ++axis) {
    const std::int64_t fixed = P::buffer_kind::dims.extents[axis];
    has_fixed = has_fixed || fixed != dyn;
    extents[axis] = fixed != dyn ? node_of(builder, DType::i64, fixed) : builder.extent(node, axis);
  }
  return has_fixed ? builder.with_shape(node, builder.list(extents, P::rank)) : node;
}

template <class P, class X>
constexpr NodeId inlined_argument(Builder& builder, const X& x) {
  if constexpr (IsPlace<P>) {
    const NodeId checked = with_extents_checked<P>(builder, x.handle.node);
    if (checked != x.handle.node) builder.keep_errors(x.handle.node, checked);
    return x.handle.node;
  } else if constexpr (BufferParameter<P>) {
    return with_extents_checked<P>(builder, node_of(builder, P::dtype, x));
  } else if constexpr (IsTraced<P>) {
    return node_of(builder, P::dtype, x);
  } else if constexpr (std::is_same_v<X, P>) {
    return x.handle.node;
  } else {
    NodeId last = 0;
    for_each_member(x, [&]<class Member>(std::string_view /*name*/, const Member& member) {
      last = node_of(builder, dtype_of<Member>, member);
    });
    return last + 1 - static_cast<NodeId>(count_scalars<P>());
  }
}

/// Traces `body` into the kernel that the arguments belong to, under its own `math`.
template <class Body, class... X>
constexpr auto inline_body(const Body& body, Math math, const X&... x) {
  Builder& builder = builder_of(x...);
  const FreedomScope scope(builder, {math, false});
  return hana::unpack(SignatureOf<Body>::parameters, [&]<class... P>(hana::basic_type<P>... /*parameters*/) {
    constexpr Mistake mistake = [] {
      if constexpr (sizeof...(P) != sizeof...(X)) {
        return Mistake::argument_count;
      } else {
        return first_mistake(inlined_argument_mistake<P, X>()...);
      }
    }();
    if constexpr (mistake != Mistake::none) {
      builder.refuse<mistake, Body>();
      const NodeId stand_ins[] = {declare_parameter<P>(builder, {})..., no_node};
      return run_body(body, builder, stand_ins);
    } else {
      const NodeId nodes[] = {inlined_argument<P>(builder, x)...};
      return run_body(body, builder, nodes);
    }
  });
}

}  // namespace accy::detail
