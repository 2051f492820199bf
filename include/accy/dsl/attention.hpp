// `attention`. Its scores are an ordinary expression, which the JIT works out a block at a time and never stores.
#pragma once

#include <limits>
#include <type_traits>

#include <accy/dsl/matmul.hpp>
#include <accy/dsl/reductions.hpp>

namespace accy {

struct Causal {};
/// Lets each query see the keys up to its own, the last key being the last query's.
inline constexpr Causal causal;

namespace detail {

template <bool IsCausal>
struct Attention {
  template <class T, int Rank, class K, class V, class... Mask>
  static constexpr auto trace(const Expr<T, Rank>& q, const K& k, const V& v, const Mask&... mask) {
    constexpr int rank = greatest_rank<Expr<T, Rank>, K, V, Mask...>();
    constexpr bool masks_fit = ((Mask::dtype == DType::boolean || Mask::dtype == dtype_of<T>) && ...);
    constexpr Mistake mistake =
        first_mistake(Rank < 2 || K::rank < 2 || V::rank < 2 ? Mistake::attention_rank : Mistake::none,
                      misfit<dtype_of<T>, K>, misfit<dtype_of<T>, V>, refusal(Takes::floats, dtype_of<T>),
                      masks_fit ? Mistake::none : Mistake::attention_mask);
    Builder& builder = *q.handle.builder;
    if constexpr (mistake != Mistake::none) {
      return refused<mistake, T, rank>(builder);
    } else {
      using W = Working<T>;
      constexpr ir::MatrixLabels labels(Rank, K::rank, true);
      const auto products = wrap<W, labels.rank>(builder, product_node(builder, Op::scores, dtype_of<W>, labels.rank,
                                                                       labels.payload, q.handle.node, k.handle.node));
      const auto scores = masked(products * (1 / sqrt(cast<W>(maximum(q.shape(-1), 1)))), mask...);
      return wrap<T, rank>(builder, builder.compute(Op::attend, dtype_of<T>, rank, ir::attend_payload(IsCausal, false),
                                                    scores.handle.node, v.handle.node));
    }
  }

  template <class Scores>
  static constexpr Scores masked(const Scores& scores) {
    return scores;
  }

  template <class W, int Rank, class Mask>
  static constexpr auto masked(const Expr<W, Rank>& scores, const Mask& mask) {
    if constexpr (Mask::dtype == DType::boolean) {
      return where(mask, scores, -std::numeric_limits<W>::infinity());
    } else {
      return scores + cast<W>(mask);
    }
  }
};

}  // namespace detail

/// softmax(q k^T / sqrt(feature)) v on [..., position, feature], with the leading axes broadcast. A mask broadcasts
/// against [..., query, key]: one of bool keeps where it is true, and one of the queries' type is added to the scores.
/// A query that sees no key gives zeros.
template <detail::Operand Q, detail::Operand K, detail::Operand V, detail::Operand... Mask>
  requires(sizeof...(Mask) <= 1)
constexpr auto attention(const Q& q, const K& k, const V& v, const Mask&... mask) {
  return detail::perform<detail::Attention<false>>(q, k, v, mask...);
}

template <detail::Operand Q, detail::Operand K, detail::Operand V, detail::Operand... Mask>
  requires(sizeof...(Mask) <= 1)
constexpr auto attention(const Q& q, const K& k, const V& v, Causal /*causal*/, const Mask&... mask) {
  return detail::perform<detail::Attention<true>>(q, k, v, mask...);
}

}  // namespace accy
