// Extents are not known here, so a node is weighted by how many of its axes may be longer than 1. Work on a row
// statistic or a scalar is then nearly free beside work on the array itself. A node in a body also counts the axes and
// loops along which that body is repeated.
#include "jit/extract/pricing.hpp"

#include <algorithm>
#include <bit>

#include "jit/extract/scopes.hpp"

namespace accy::jit {
namespace {

using ir::Node;
using ir::NodeId;
using ir::Op;
using ir::OpClass;

/// The price of an addition at the least weight: so fine that the rounding of scales decides nothing.
constexpr std::uint64_t addition = 256;
/// What any node but a literal costs, so that of two forms with the same arithmetic the shorter wins.
constexpr std::uint64_t upkeep = 32;
/// Each long axis multiplies the weight by 16, for up to this many axes below the program's greatest count.
constexpr int weighted_axes = 4;

/// Bit k is set when axis k may be longer than 1.
using AxisMask = std::uint32_t;

constexpr bool has_bit(std::uint64_t mask, int bit) { return ((mask >> bit) & 1U) != 0; }

class LongAxes {
 public:
  LongAxes(const ir::EGraph& graph, const Signature& signature)
      : graph_(graph), signature_(signature), masks_(graph.nodes.size, ~AxisMask{0}) {
    for (NodeId id = 0; id < graph.nodes.size; ++id) masks_[graph.find(id)] &= infer(graph.nodes.items[id]);
  }

  [[nodiscard]] int count(NodeId id) const { return std::popcount(of(id)); }

 private:
  [[nodiscard]] AxisMask of(NodeId id) const { return masks_[graph_.find(id)]; }

  [[nodiscard]] AxisMask infer(const Node& node) const {
    AxisMask mask = 0;
    for (int axis = 0; axis < node.rank; ++axis) mask |= may_be_long(node, axis) ? 1U << axis : 0;
    return mask;
  }

  [[nodiscard]] bool may_be_long(const Node& node, int axis) const {
    if (node.op == Op::read) return signature_.buffers[ir::read_buffer(node)].extents[axis] != 1;
    if (ir::is_elementwise(node.op) || node.op == Op::broadcast_with) {
      return std::ranges::any_of(node.operands, [&](NodeId operand) {
        if (operand == ir::no_node) return false;
        const int aligned = axis - (node.rank - graph_.nodes.items[operand].rank);
        return aligned >= 0 && has_bit(of(operand), aligned);
      });
    }
    const AxisMask source = of(node.operands[0]);
    if (node.op == Op::scan) return ir::scan_kind(node) != ir::ScanKind::total || axis != ir::scan_axis(node);
    if (info(node.op).op_class == OpClass::reduction) return has_bit(source & ~node.payload, axis);
    switch (node.op) {
      case Op::project:
      case Op::materialize:
      case Op::slice:
      case Op::flip: return has_bit(source, axis);
      case Op::permute: return has_bit(source, static_cast<int>((node.payload >> (4 * axis)) & 15U));
      case Op::expand_dims:
        return !has_bit(node.payload, axis) && has_bit(source, std::popcount(~node.payload & ((1U << axis) - 1)));
      case Op::squeeze:
        for (int kept = 0; kept <= axis; ++kept) axis += has_bit(node.payload, kept) ? 1 : 0;
        return has_bit(source, axis);
      default: return true;
    }
  }

  const ir::EGraph& graph_;
  const Signature& signature_;
  std::vector<AxisMask> masks_;
};

/// For each node, the number of axes and loops along which it is worked out again and again.
std::vector<int> count_repeats(const ir::EGraph& graph, const LongAxes& long_axes) {
  const Scopes scopes(graph.nodes.view());
  std::vector<int> repeats(graph.nodes.size);
  const auto repeats_of = [&](NodeId id) {
    const NodeId binder = scopes.innermost_binder(id);
    if (binder == ir::no_node) return 0;
    const Node& node = graph.nodes.items[binder];
    return repeats[binder] + (node.op == Op::scan ? node.rank : long_axes.count(binder)) +
           (ir::is_loop(node.op) ? 1 : 0);
  };
  // No rule makes a binder, and the program's own come after the binders in their bodies.
  for (NodeId id = graph.written(); id-- > 0;) repeats[id] = repeats_of(id);
  for (NodeId id = graph.written(); id < graph.nodes.size; ++id) repeats[id] = repeats_of(id);
  return repeats;
}

std::uint64_t element_cost(const Node& node) {
  if (node.op == Op::read) return addition;
  // Every device can fold a change of sign into the instruction that uses it.
  if (node.op == Op::negate && is_float(node.dtype)) return addition / 4;
  return addition * info(node.op).cost;
}

bool can_run(const DeviceProfile& profile, const Node& node, bool is_written) {
  // An fma that the user wrote is emulated where need be. One that a rule made would only be slower for it.
  if (node.op == Op::fma && !is_written && !profile.supports(Feature::fused_multiply_add)) return false;
  return profile.supports(node.dtype) && profile.supports(node.math);
}

}  // namespace

std::vector<Form> price_forms(const ir::EGraph& graph, const Signature& signature, const DeviceProfile& profile) {
  const LongAxes long_axes(graph, signature);
  const std::vector<int> repeats = count_repeats(graph, long_axes);
  int most_axes = 0;
  for (NodeId id = 0; id < graph.written(); ++id) most_axes = std::max(most_axes, repeats[id] + long_axes.count(id));

  std::vector<Form> forms(graph.nodes.size);
  for (NodeId id = 0; id < graph.nodes.size; ++id) {
    const Node& node = graph.nodes.items[id];
    Form& form = forms[id];
    form.value = graph.find(id);
    form.runnable = can_run(profile, node, id < graph.written());
    for (int k = 0; k < 3 && node.operands[k] != ir::no_node; ++k) {
      form.operands[k] = graph.find(node.operands[k]);
      if (!ir::uses_elements(node.op, k)) continue;
      ++form.computed_operands;
      const bool is_narrow = is_half(graph.nodes.items[form.operands[k]].dtype);
      form.cost.fp16_eligible = form.cost.fp16_eligible || is_narrow || node.math == Math::tf32_tensor;
      form.cost.constant = form.cost.constant || graph.links.items[form.operands[k]].literal != ir::no_node;
    }
    const int axes =
        repeats[id] + long_axes.count(info(node.op).op_class == OpClass::reduction ? node.operands[0] : id);
    const int weight_bits = 4 * std::clamp(weighted_axes + axes - most_axes, 0, weighted_axes);
    form.cost.base = node.op == Op::literal ? 0 : upkeep + (element_cost(node) << weight_bits);
  }
  return forms;
}

}  // namespace accy::jit
