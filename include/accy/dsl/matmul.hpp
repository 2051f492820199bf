// `matmul`, and the tracing of the labelled product that it, `einsum`, `conv2d` and `attention` are made from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <accy/dsl/primitive.hpp>
#include <accy/ir/products.hpp>

namespace accy {
namespace detail {

/// The extent of an axis, if it follows from `dims` by a short path through ops that keep it.
constexpr std::int64_t known_extent(const Builder& builder, NodeId id, int axis, int steps = 6) {
  const ir::Node& node = builder.recorded(id);
  if (node.op == Op::read) return builder.buffers.items[ir::read_buffer(node)].extents[axis];
  if (steps == 0) return dyn;
  if (node.op == Op::permute)
    return known_extent(builder, node.operands[0], static_cast<int>((node.payload >> (4 * axis)) & 15U), steps - 1);
  if (!ir::is_elementwise(node.op) && !ir::is_product(node.op)) return dyn;
  std::int64_t found = 1;
  for (int k = 0; k < info(node.op).arity; ++k) {
    const int rank = builder.recorded(node.operands[k]).rank;
    for (int own = 0; own < rank; ++own) {
      if ((ir::is_product(node.op) ? ir::label_of(node, k, own) : own + node.rank - rank) != axis) continue;
      const std::int64_t extent = known_extent(builder, node.operands[k], own, steps - 1);
      if (extent != dyn && extent != 1) return extent;
      if (extent == dyn) found = dyn;
    }
  }
  return found;
}

/// A kernel that is traced at run time leaves this to its launch, whose error can give the shapes in words.
constexpr void check_inner_sizes(Builder& builder, const ir::Node& product) {
  if (!std::is_constant_evaluated() || builder.mistake != Mistake::none) return;
  KnownShape shapes[2];
  for (int k = 0; k < 2; ++k) {
    shapes[k].rank = builder.recorded(product.operands[k]).rank;
    for (int axis = 0; axis < shapes[k].rank; ++axis)
      shapes[k].extents[axis] = known_extent(builder, product.operands[k], axis);
  }
  for (int left = 0; left < shapes[0].rank; ++left) {
    for (int right = 0; right < shapes[1].rank; ++right) {
      const int label = ir::label_of(product, 0, left);
      const std::int64_t a = shapes[0].extents[left];
      const std::int64_t b = shapes[1].extents[right];
      if (label < product.rank || label != ir::label_of(product, 1, right) || a == b || a == dyn || b == dyn) continue;
      if (product.op == Op::einsum && (a == 1 || b == 1)) continue;
      builder.note(Mistake::inner_sizes);
      builder.misfits = {shapes[0], shapes[1]};
    }
  }
}

constexpr NodeId product_node(Builder& builder, Op op, DType type, int rank, std::uint64_t labels, NodeId a, NodeId b) {
  const NodeId id = builder.compute(op, type, rank, labels, a, b);
  check_inner_sizes(builder, builder.recorded(id));
  return id;
}

/// The type of a product of `T`, which is `Wide` unless that is `void`.
template <class Wide, class T>
using Widened = std::conditional_t<is_element<std::conditional_t<std::is_void_v<Wide>, std::nullptr_t, Wide>>, Wide, T>;

template <class Wide, class T, class... Other>
inline constexpr Mistake product_mistake =
    first_mistake((std::is_same_v<T, Other> && ...) ? Mistake::none : Mistake::mixed_types,
                  std::is_void_v<Wide> || std::is_same_v<Widened<Wide, T>, Wide> ? Mistake::none : Mistake::bad_element,
                  refusal(Takes::numbers, dtype_of<Widened<Wide, T>>));

/// A factor keeps its type where the product's own conversion is exact, so that it is read and multiplied narrow.
template <class Result, class T, int Rank>
constexpr NodeId factor_node(const Expr<T, Rank>& x) {
  constexpr bool widens = is_half(dtype_of<T>) && dtype_of<Result> == DType::f32;
  return widens ? x.handle.node : x.handle.builder->convert(x.handle.node, dtype_of<Result>);
}

template <class Wide>
struct Matmul {
  template <class T, int Rank, class U, int OtherRank>
  static constexpr auto trace(const Expr<T, Rank>& a, const Expr<U, OtherRank>& b) {
    using Result = Widened<Wide, T>;
    constexpr ir::MatrixLabels labels(Rank, OtherRank);
    constexpr Mistake mistake =
        first_mistake(Rank == 0 || OtherRank == 0 ? Mistake::needs_axis : Mistake::none, product_mistake<Wide, T, U>);
    Builder& builder = *a.handle.builder;
    if constexpr (mistake != Mistake::none) {
      return refused<mistake, Result, labels.rank>(builder);
    } else {
      return wrap<Result, labels.rank>(builder,
                                       product_node(builder, Op::matmul, dtype_of<Result>, labels.rank, labels.payload,
                                                    factor_node<Result>(a), factor_node<Result>(b)));
    }
  }
};

}  // namespace detail

/// The product of the last two axes, broadcast over the others. An operand of rank 1 is a row on the left and a column
/// on the right, and its axis is dropped. `matmul<T>` converts the elements to `T` first, and so gives a wider result.
template <class Wide = void, detail::Operand A, detail::Operand B>
constexpr auto matmul(const A& a, const B& b) {
  return detail::perform<detail::Matmul<Wide>>(a, b);
}

}  // namespace accy
