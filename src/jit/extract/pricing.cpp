// Where extents are not known, a node is weighted by how many of its axes may be longer than 1. Work on a row
// statistic or a scalar is then nearly free beside work on the array itself. A node in a body also counts the axes and
// loops along which that body is repeated.
#include "jit/extract/pricing.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "jit/extract/algorithms.hpp"
#include "jit/extract/scopes.hpp"
#include "jit/plan/labels.hpp"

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
constexpr double most_points = 0x1p44;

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

  /// Of the points at which the node does its arithmetic.
  [[nodiscard]] int count_of_work(NodeId id) const {
    const Node& node = graph_.nodes.items[id];
    if (is_product(node.op)) return std::popcount(long_labels(node));
    if (node.op == Op::attend) return count(id) + 1;
    return count(info(node.op).op_class == OpClass::reduction ? node.operands[0] : id);
  }

 private:
  [[nodiscard]] AxisMask long_labels(const Node& product) const {
    AxisMask labels = 0;
    for (int k = 0; k < 2; ++k) {
      for (int axis = 0; axis < graph_.nodes.items[product.operands[k]].rank; ++axis)
        labels |= has_bit(of(product.operands[k]), axis) ? 1U << label_of(product, k, axis) : 0;
    }
    return labels;
  }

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
    if (is_product(node.op)) return has_bit(long_labels(node), axis);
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

/// Whether the device has tensor cores for the factors of a product, or for the values of an attention.
bool has_tensor_cores(const DeviceProfile& profile, const Node& node, DType factors) {
  if (!profile.supports(Feature::f16)) return false;
  if (factors == DType::f16 && profile.supports(Feature::cooperative_matrix)) return true;
  return profile.supports(Feature::tensor_cores) &&
         (is_half(factors) || (factors == DType::f32 && node.math == Math::tf32_tensor));
}

/// How often the node does its arithmetic in one call, up to what sums of prices can hold.
std::uint64_t points_of(const Node& node, NodeId id, const Shapes& shapes, int repeats) {
  const NodeId widest = info(node.op).op_class == OpClass::reduction ? node.operands[0] : id;
  const Size depth = is_product(node.op)     ? depth_of(node, shapes)
                     : node.op == Op::attend ? shapes.nodes[node.operands[0]].back()
                                             : Size{1};
  const double points =
      static_cast<double>(element_count(shapes.nodes[widest]).value) * static_cast<double>(depth.value);
  return static_cast<std::uint64_t>(std::clamp(std::ldexp(points, 4 * repeats), 1.0, most_points));
}

bool can_run(const DeviceProfile& profile, const Node& node, bool is_written) {
  // An fma that the user wrote is emulated where need be. One that a rule made would only be slower for it.
  if (node.op == Op::fma && !is_written && !profile.supports(Feature::fused_multiply_add)) return false;
  return profile.supports(node.dtype) && profile.supports(node.math);
}

}  // namespace

std::vector<Form> price_forms(const ir::EGraph& graph, const Signature& signature, const DeviceProfile& profile,
                              const Shapes* shapes) {
  const LongAxes long_axes(graph, signature);
  const std::vector<int> repeats = count_repeats(graph, long_axes);
  int most_axes = 0;
  for (NodeId id = 0; id < graph.written(); ++id)
    most_axes = std::max(most_axes, repeats[id] + long_axes.count_of_work(id));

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
    std::uint64_t each = element_cost(node);
    if (is_product(node.op) || node.op == Op::attend) {
      const bool has_cores = has_tensor_cores(profile, node, graph.nodes.items[node.operands[1]].dtype);
      // An attention is priced as its product with the values, in whichever form that would have.
      const bool uses_cores = node.op == Op::attend ? has_cores : node.op == Op::tensor_product;
      form.runnable = form.runnable && (has_cores || !uses_cores) && (shapes != nullptr || !presumes_equal_keys(node));
      form.cost = {.fp16_eligible = uses_cores};
      each = addition * info(uses_cores ? Op::tensor_product : Op::matmul).cost;
    }
    const int axes = repeats[id] + long_axes.count_of_work(id);
    const int weight_bits = 4 * std::clamp(weighted_axes + axes - most_axes, 0, weighted_axes);
    const std::uint64_t weight =
        shapes != nullptr ? points_of(node, id, *shapes, repeats[id]) : std::uint64_t{1} << weight_bits;
    form.cost.base = node.op == Op::literal ? 0 : upkeep + each * weight;
  }
  return forms;
}

}  // namespace accy::jit
