// Adding values at indices: `scatter_add` and `bincount`.
#pragma once

#include <cstdint>
#include <type_traits>

#include <accy/dsl/eval.hpp>
#include <accy/dsl/indexing.hpp>

namespace accy {
namespace detail {

/// Gives the base with the values added.
struct ScatterAdd {
  template <class T, int Rank, class Indices, class Values>
  static constexpr auto trace(const Expr<T, Rank>& base, const Indices& indices, const Values& values) {
    constexpr int leading = rank_of<Indices>;
    constexpr int rank = leading + Rank - 1;
    constexpr Mistake mistake = first_mistake(Rank == 0                 ? Mistake::needs_axis
                                              : rank > max_rank         ? Mistake::bad_rank
                                              : rank_of<Values> > rank  ? Mistake::store_rank
                                              : holds_integers<Indices> ? Mistake::none
                                                                        : Mistake::needs_indices,
                                              refusal(Takes::numbers, dtype_of<T>), misfit<dtype_of<T>, Values>);
    Builder& builder = *base.handle.builder;
    if constexpr (mistake != Mistake::none) {
      return refused<mistake, T, Rank>(builder);
    } else {
      // Halves accumulate in f32, and narrow integers wrap to the same sums from 32 bits.
      using Wide =
          std::conditional_t<(sizeof(T) >= 4), T, std::conditional_t<is_half(dtype_of<T>), float, std::int32_t>>;
      const auto rows = as_indices(builder, indices);
      const NodeId shape = PerAxis::shape_of(rows).push(PerAxis::shape_of(base), 1, Rank).list(builder);
      const auto padded = [&] {
        if constexpr (Rank == 1) {
          return rows;
        } else {
          return viewed<rank>(Op::broadcast_to, viewed<rank>(Op::expand_dims, rows, (1U << rank) - (1U << leading)), 0,
                              shape);
        }
      }();
      const auto addends = viewed<rank>(Op::broadcast_to, cast<Wide>(as_array<T>(builder, values)), 0, shape);
      const NodeId sums = builder.compute(Op::scatter_add, dtype_of<Wide>, Rank, 0, cast<Wide>(base).handle.node,
                                          padded.handle.node, addends.handle.node);
      return cast<T>(wrap<Wide, Rank>(builder, sums));
    }
  }
};

struct Bincount {
  template <class Indices, class Count, class Weights = std::int64_t>
  static constexpr auto trace(const Indices& indices, const Count& count, const Weights& weights = 1) {
    Builder& builder = *indices.handle.builder;
    const auto zero = as_array<typename CommonElement<Weights>::type>(builder, 0);
    return ScatterAdd::trace(ToShape<Op::broadcast_to>::trace(zero, count), indices, weights);
  }
};

/// `scatter_add` on tensors. The target comes last.
template <class T, int Rank, class Indices, class Values>
struct ScatterRecipe {
  static constexpr Math math = Math::exact;

  static constexpr void record(Builder& builder) {
    builder.name = "scatter_add";
    const auto indices = Replay<Indices>::trace(builder);
    const auto values = Replay<Values>::trace(builder);
    const ir::BufferParameter buffer{"target", ir::BufferRole::in_out, dtype_of<T>, Rank};
    const exposed::Place<T, Rank> target(Handle{&builder, builder.declare(buffer)});
    target.assign(ScatterAdd::trace(target.value(), indices, values));
  }
};

}  // namespace detail

/// Adds `values[k]` to `target[indices[k]]` for each `k`. The values broadcast to the shape of the indices followed by
/// that of one row. An index out of range spoils the launch.
template <detail::IsTraced Target, class Indices, class Values>
  requires detail::Operands<Target, Indices, Values>
constexpr auto scatter_add(const Target& target, const Indices& indices, const Values& values) {
  if constexpr (detail::IsPlace<Target>) {
    target.assign(detail::perform<detail::ScatterAdd>(target, indices, values));
  } else {
    target.handle.builder->template refuse<detail::Mistake::writes_input, Target>();
  }
}

/// The same on a tensor, at once.
template <class T, int Rank, class Indices, class Values>
  requires detail::Operands<Tensor<T, Rank>, Indices, Values>
auto scatter_add(const Tensor<T, Rank>& target, const Indices& indices, const Values& values) {
  if constexpr (detail::IsTraced<Indices> || detail::IsTraced<Values>) {
    detail::refuse<detail::Mistake::tensor_in_kernel, T>();
  } else if constexpr (std::is_const_v<T>) {
    detail::refuse<detail::Mistake::argument_read_only, T>();
  } else {
    detail::launch_inline<detail::ScatterRecipe<T, Rank, Indices, Values>, void>(nullptr, indices, values, target);
  }
}

/// How often each of 0 to `count - 1` occurs, as `std::int64_t`; or the sum of the weights at those places. An index
/// out of range spoils the launch.
template <detail::Operand Indices, class Count, class... Weights>
  requires(sizeof...(Weights) <= 1 && detail::Operands<Indices, Count, Weights...>)
constexpr auto bincount(const Indices& indices, const Count& count, const Weights&... weights) {
  return detail::perform<detail::Bincount>(indices, count, weights...);
}

}  // namespace accy
