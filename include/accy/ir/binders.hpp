// The conventions of the ops that bind variables or move elements by index, and the way to read their nodes.
//
// A variable has rank 0 and belongs to one binder, whose number no other binder in the program has. It occurs only in
// that binder's body: the first operand of `tabulate`, the condition of `while_loop`, or the third operand of a loop or
// a scan. No extent or slice bound depends on a variable, so every node has one shape for the whole launch.
//
// tabulate     Variable k is the i64 position along axis k. The body has rank 0, but may be made from arrays,
//              reductions and loops that depend on the variables. The result has rank 1 or more.
// fold         Variable k is state k, and the one after the last state is the i64 counter. Begin and end are i64 of
//              rank 0, and the end is excluded.
// while_loop   Variable k is state k. The condition is tested before each step.
// scan         With n inputs, variable k is left operand k and variable n + k is right operand k. The inputs have one
//              shape. The identities and the operator's results have rank 0, and result k has the type of input k.
//
// A loop or a scan is read only through `project`, and has the rank and shape of every one of its projections.
//
// The shape of a loop is that of its first states, next states and condition broadcast together, and each element runs
// a loop of its own, in which a state's variable is that element's state. Where the loop's rank is not 0, only
// elementwise ops and the first operand of `broadcast_with` lead from a state's variable to a next state or the
// condition, or else inner loops that are elementwise in the same way. Nothing of the kind limits the counter.
//
// element      Rank 0, from an array of rank 1 or more and one i64 index of rank 0 for each axis.
// sort         Stable in either direction. The two zeros are equal, and so are all NaNs, which are greatest. Not bool.
// argsort      For each place in the sorted order, the position along the axis that it comes from.
// scatter_add  The base, with each value added at (its index, its own last rank - 1 coordinates). The i64 indices and
//              the values have one shape, which ends in the base's extents after the first. An index outside the
//              base's first axis adds nothing and spoils the launch. The elements have 4 or 8 bytes.
#pragma once

#include <cstdint>
#include <span>

#include <accy/ir/program.hpp>

namespace accy::detail::ir {

/// The low half of the payload, in a variable and in its binder alike. Numbers are small, and start from 0.
constexpr std::uint32_t binder_number(const Node& node) { return static_cast<std::uint32_t>(node.payload); }

/// Tells a variable from all others. A `tabulate` or a loop has only its number as payload.
constexpr std::uint64_t variable_payload(std::uint32_t binder, std::uint32_t position) {
  return binder | std::uint64_t{position} << 32U;
}
constexpr std::uint32_t variable_position(const Node& node) { return static_cast<std::uint32_t>(node.payload >> 32U); }

constexpr bool is_binder(Op op) { return info(op).op_class == OpClass::binder; }
constexpr bool is_loop(Op op) { return op == Op::fold || op == Op::while_loop; }

/// Whether the binder's variables have values in that operand.
constexpr bool binds_in(Op op, int operand) {
  if (op == Op::tabulate) return operand == 0;
  return is_binder(op) && (operand == 2 || (op == Op::while_loop && operand == 0));
}

constexpr NodeId member(std::span<const Node> nodes, NodeId tuple, std::uint64_t position) {
  for (; position > 0; --position) tuple = nodes[tuple].operands[1];
  return nodes[tuple].operands[0];
}

enum class ScanKind : std::uint8_t {
  inclusive,
  exclusive,
  total,  ///< Only the last result, or the identity if the axis is empty. The axis stays, with extent 1.
};

constexpr std::uint64_t scan_payload(std::uint32_t binder, int axis, ScanKind kind) {
  return binder | static_cast<std::uint64_t>(axis) << 32U | static_cast<std::uint64_t>(kind) << 40U;
}
constexpr int scan_axis(const Node& node) { return static_cast<int>((node.payload >> 32U) & 255U); }
constexpr ScanKind scan_kind(const Node& node) { return static_cast<ScanKind>(node.payload >> 40U); }

/// What an `element` reads when an index is outside its axis. From an empty array each of them reads 0.
enum class OutOfRange : std::uint8_t {
  zero,
  clamp,
  wrap,   ///< The remainder that is not negative.
  fault,  ///< Reads 0 and spoils the launch.
};
constexpr OutOfRange out_of_range(const Node& node) { return static_cast<OutOfRange>(node.payload); }

/// Whether working out the node can spoil the launch.
constexpr bool may_fault(const Node& node) {
  return node.op == Op::scatter_add || (node.op == Op::element && out_of_range(node) == OutOfRange::fault);
}

constexpr std::uint64_t sort_payload(int axis, bool descending) {
  return static_cast<std::uint64_t>(axis) | (descending ? 256U : 0U);
}
constexpr int sort_axis(const Node& node) { return static_cast<int>(node.payload & 255U); }
constexpr bool sort_descends(const Node& node) { return node.payload >= 256; }

}  // namespace accy::detail::ir
