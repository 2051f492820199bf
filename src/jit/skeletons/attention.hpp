// What the skeletons of attention share: a group's part of the work, scores, weights and the epilogue.
#pragma once

#include "jit/skeletons/products.hpp"

namespace accy::jit {

class Attention {
 public:
  explicit Attention(Frame& frame);

  const Product& product;
  const AttentionParts parts;
  const DType dtype;  ///< Of scores and sums.
  const Math math;
  /// Its depth ends after the last key that any of its rows sees, and so may be empty. The rows that see most come
  /// first.
  const ProductShare share;

  [[nodiscard]] bool is_causal() const { return parts.last_key != no_term; }
  /// The last key that the query of a scope sees, if the attention is causal.
  Value last_key(Scope& row) const { return row.position(parts.last_key); }
  /// A query, a key or a value, in the type of the sums and with all lanes of the scope.
  Value operand(Scope scope, TermId term) const;
  /// The score of a scope's query and key, whose dot product is given, or -inf where `visible` is false.
  Value score(Scope scope, Value dot, Value visible = {}) const;

  [[nodiscard]] Value zero(int lanes = 1) const { return frame_.builder.real({dtype, lanes}, 0); }
  [[nodiscard]] Value first_peak(int lanes = 1) const {
    return frame_.builder.constant({dtype, lanes}, lowest_float(dtype));
  }
  /// The greater of the two. A NaN may be lost here, but then shows in its weight.
  [[nodiscard]] Value higher(Value a, Value b) const { return frame_.builder.unchecked(ir::Op::maximum, a, b); }
  [[nodiscard]] Value weight(Value score, Value peak) const {
    return frame_.builder.compute(ir::Op::exp, {score - peak}, math);
  }
  [[nodiscard]] Value multiply_add(Value a, Value b, Value c) const {
    return frame_.builder.compute(ir::Op::fma, {a, b, c}, Math::fast);
  }

  /// The values of all stores, for a scope at a row and at some columns, whose results these are.
  StoreValues epilogue(Scope& scope, Value weighted, Value peak, Value total) const;

 private:
  Frame& frame_;
};

}  // namespace accy::jit
