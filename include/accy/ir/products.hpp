// The conventions of the ops that multiply and sum, and the way to read their nodes.
//
// A product    Each axis of its two operands has a label from 0 to 15. Label k below the rank is axis k of the result,
//              and the others are summed over. Axes with one label have one extent, though between the operands an
//              extent of 1 broadcasts. A label twice in one operand takes a diagonal. The operands have one type. They
//              are converted to the result's, or to f32 if that has 16 bits, and multiplied and summed in it.
// attend       softmax(scores) x values, for scores [..., query, key] of f32 or f64 and values [..., key, feature],
//              whose leading axes broadcast. A score of -inf hides its key from its query.
// convolvable  The images, once it is checked that the filters and the numbers fit them.
#pragma once

#include <cstdint>

#include <accy/ir/program.hpp>

namespace accy::detail::ir {

inline constexpr int label_count = 2 * max_rank;

constexpr bool is_product(Op op) { return info(op).op_class == OpClass::product; }

/// The payload of a product is the union of one of these for each axis of each operand.
constexpr std::uint64_t label_payload(int operand, int axis, int label) {
  return static_cast<std::uint64_t>(label) << (4 * (max_rank * operand + axis));
}
constexpr int label_of(const Node& node, int operand, int axis) {
  return static_cast<int>((node.payload >> (4 * (max_rank * operand + axis))) & 15U);
}

/// Which axes of two stacks of matrices, or of vectors, meet in their product.
struct MatrixLabels {
  constexpr MatrixLabels(int left_rank, int right_rank, bool right_is_transposed = false) {
    const int left_batch = left_rank > 2 ? left_rank - 2 : 0;
    const int right_batch = right_rank > 2 ? right_rank - 2 : 0;
    const int batch = left_batch > right_batch ? left_batch : right_batch;
    rank = batch + (left_rank > 1 ? 1 : 0) + (right_rank > 1 ? 1 : 0);
    for (int axis = 0; axis < left_rank; ++axis)
      payload |= label_payload(0, axis, axis == left_rank - 1 ? rank : batch - left_batch + axis);
    const int inner = right_is_transposed ? right_rank - 1 : right_batch;
    for (int axis = 0; axis < right_rank; ++axis)
      payload |= label_payload(1, axis,
                               axis < right_batch ? batch - right_batch + axis
                               : axis == inner    ? rank
                                                  : rank - 1);
  }

  int rank = 0;
  std::uint64_t payload = 0;
};

/// `causal` hides the keys after a query's own, the last key being the last query's. A query that sees no key gives 0,
/// or with `like_softmax` the NaN that `softmax` would.
constexpr std::uint64_t attend_payload(bool causal, bool like_softmax) {
  return (causal ? 1U : 0U) | (like_softmax ? 2U : 0U);
}
constexpr bool is_causal(const Node& node) { return (node.payload & 1U) != 0; }
constexpr bool is_like_softmax(const Node& node) { return (node.payload & 2U) != 0; }

/// Where each number is in the list of a `convolvable`. All but the groups are two, for the height and the width.
enum ConvolutionNumber : std::uint8_t { strides_at = 0, paddings_at = 2, dilations_at = 4, groups_at = 6 };

}  // namespace accy::detail::ir
