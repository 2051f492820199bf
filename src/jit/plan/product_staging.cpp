// A product is too dear to work out twice, so it is fused only where a single stage needs it. A factor is worked out
// again for each tile that meets it, so it is fused only if that costs less than a round trip through memory.
#include "jit/plan/product_staging.hpp"

#include <algorithm>
#include <set>

#include "jit/plan/labels.hpp"

namespace accy::jit {
namespace {

using ir::no_node;
using ir::NodeId;
using ir::Op;
using ir::OpClass;

/// How often a tile uses an element of a factor that it has worked out.
constexpr double uses_in_tile = 64;
/// Storing a factor, in additions for each element. It is low because plain factors also get the fastest main loops.
constexpr double cost_of_storing = 16;
/// Finding an element of a factor that does not lie at even strides.
constexpr double uneven_access = 2;
/// Keeps the walk over a factor short. One with more nodes is stored.
constexpr std::size_t most_fused_nodes = 256;

/// Stands for several stages, or for one that cannot hold a product.
constexpr NodeId no_single_stage = no_node - 1;

class ProductStaging {
 public:
  ProductStaging(const Program& program, const Shapes& shapes, const Variables& variables, std::vector<bool>& stored)
      : program_(program),
        shapes_(shapes),
        variables_(variables),
        stored_(stored),
        stages_(program.nodes.size(), no_node),
        users_(program.nodes.size(), no_node),
        reduces_(program.nodes.size()) {}

  std::vector<NodeId> run() {
    const auto count = static_cast<NodeId>(program_.nodes.size());
    for (NodeId id = 0; id < count; ++id) {
      reduces_[id] = takes_stage(id) && !is_heavy(id);
      if (!takes_stage(id))
        for_each_source(program_.nodes[id],
                        [&](NodeId source, int) { reduces_[id] = reduces_[id] || reduces_[source]; });
    }
    for (std::size_t k = 0; k < program_.statements.size(); ++k) {
      if (program_.statements[k].kind != ir::StatementKind::store) continue;
      const auto alike = std::ranges::find(shapes_.statements, values_of(shapes_.statements[k]), values_of);
      note_use(program_.statements[k].value, no_single_stage,
               count + static_cast<NodeId>(alike - shapes_.statements.begin()));
    }
    for (NodeId id = count; id-- > 0;) {
      if (stages_[id] != no_node) visit(id);
    }

    std::vector<NodeId> fused(count, no_node);
    for (NodeId id = 0; id < count; ++id) {
      if (stored_[id] || program_.nodes[id].op == Op::materialize) continue;
      if (is_heavy(id)) fused[id] = id;
      if (!takes_stage(id))
        for_each_source(program_.nodes[id],
                        [&](NodeId source, int) { fused[id] = std::min(fused[id], fused[source]); });
    }
    return fused;
  }

 private:
  [[nodiscard]] double elements(NodeId id) const {
    return static_cast<double>(std::max<std::int64_t>(element_count(shapes_.nodes[id]).value, 1));
  }

  [[nodiscard]] bool is_view(NodeId id) const { return info(program_.nodes[id].op).op_class == OpClass::view; }

  /// Whether the node is an attention, or a product that has something to sum.
  [[nodiscard]] bool is_heavy(NodeId id) const {
    const ir::Node& node = program_.nodes[id];
    return variables_.is_closed(id) &&
           (node.op == Op::attend || (is_product(node.op) && depth_of(node, shapes_).value > 1));
  }

  /// Whether the node decides the loops of the stage that works it out.
  [[nodiscard]] bool takes_stage(NodeId id) const {
    const Op op = program_.nodes[id].op;
    const OpClass op_class = info(op).op_class;
    return is_heavy(id) || (variables_.is_closed(id) && (op_class == OpClass::reduction || op == Op::scan ||
                                                         (op_class == OpClass::reordering && op != Op::element)));
  }

  void note_use(NodeId source, NodeId user, NodeId stage) {
    users_[source] = users_[source] == no_node || users_[source] == user ? user : no_single_stage;
    stages_[source] = stages_[source] == no_node || stages_[source] == stage ? stage : no_single_stage;
  }

  /// All users of the node have been visited.
  void visit(NodeId id) {
    const ir::Node& node = program_.nodes[id];
    if (is_heavy(id)) {
      if (stages_[id] == no_single_stage && !stored_[id]) stored_[end_of_epilogue(id)] = true;
      if (node.op == Op::attend) {
        weigh_factor(node.operands[1],
                     elements(node.operands[0]) * static_cast<double>(shapes_.nodes[id].back().value));
      } else {
        for_each_source(node, [&](NodeId factor, int) {
          weigh_factor(factor, elements(id) * static_cast<double>(depth_of(node, shapes_).value));
        });
      }
    }
    for_each_source(node, [&](NodeId source, int k) { note_use(source, id, stage_of_source(id, source, k)); });
  }

  /// A view gets a number of its own, since it has its source worked out at other points of the stage.
  [[nodiscard]] NodeId stage_of_source(NodeId id, NodeId source, int k) const {
    const Op op = program_.nodes[id].op;
    // Scores that a mask or the values repeat are still worked out again, since there is no room to store them.
    const bool in_scores =
        op == Op::attend || (stages_[id] < program_.nodes.size() && program_.nodes[stages_[id]].op == Op::attend);
    if (elements(source) < elements(id) && !in_scores) return no_single_stage;
    if (op == Op::materialize || (op == Op::attend && k == 0)) return id;
    if (!is_elementwise(op) && !is_view(id)) return no_single_stage;
    if (stored_[id]) return id;
    return is_view(id) && op != Op::broadcast_with && stages_[id] != no_single_stage ? id : stages_[id];
  }

  /// The last and narrowest of the values that follow from a product one by one.
  [[nodiscard]] NodeId end_of_epilogue(NodeId product) const {
    NodeId best = product;
    for (NodeId id = users_[product]; id != no_single_stage; id = users_[id]) {
      const ir::Node& node = program_.nodes[id];
      if (!is_elementwise(node.op) || reduces_[id] || !variables_.is_closed(id) || elements(id) != elements(product))
        break;
      if (size_of(node.dtype) <= size_of(program_.nodes[best].dtype)) best = id;
    }
    return best;
  }

  /// `points` is the number of multiplications that the factor takes part in.
  void weigh_factor(NodeId factor, double points) {
    double operations = 0;
    for (; is_view(factor) && !stored_[factor]; factor = program_.nodes[factor].operands[0]) {
      const ir::Node& view = program_.nodes[factor];
      const ir::Node& source = program_.nodes[view.operands[0]];
      if (view.op != Op::reshape || view.rank >= source.rank || source.op != Op::permute) continue;
      // The axes that this merges lie evenly only once they are stored in their new order.
      factor = view.operands[0];
      operations = uneven_access;
      break;
    }
    bool reaches_stage = false;
    std::set<NodeId> seen{factor};
    for (std::vector<NodeId> pending{factor}; !pending.empty() && !reaches_stage;) {
      const NodeId id = pending.back();
      pending.pop_back();
      const ir::Node& node = program_.nodes[id];
      if (stored_[id] || node.op == Op::materialize) continue;
      reaches_stage = takes_stage(id) || seen.size() > most_fused_nodes;
      // Windows are read in place, as storing them would multiply their size.
      const bool is_window = node.op == Op::element && out_of_range(node) == ir::OutOfRange::zero;
      const bool is_index = node.rank == 0 && (node.dtype == DType::i64 || variables_.is_closed(id));
      if (is_window) continue;
      if (!is_index) operations += info(node.op).cost;
      for_each_source(node, [&](NodeId source, int k) {
        if ((node.op != Op::element || k != 0) && seen.insert(source).second) pending.push_back(source);
      });
    }
    if (reaches_stage || operations * (points / elements(factor) / uses_in_tile - 1) > cost_of_storing)
      stored_[factor] = true;
  }

  const Program& program_;
  const Shapes& shapes_;
  const Variables& variables_;
  std::vector<bool>& stored_;
  std::vector<NodeId> stages_;  ///< Some number for the stage that works out each node; `no_node` if none does.
  std::vector<NodeId> users_;   ///< The only user of each node, or `no_single_stage`.
  std::vector<bool> reduces_;   ///< Whether working out the node takes a reduction, a scan or a sort.
};

}  // namespace

std::vector<NodeId> stage_products(const Program& program, const Shapes& shapes, const Variables& variables,
                                   std::vector<bool>& stored) {
  const auto multiplies = [](const ir::Node& node) { return is_product(node.op) || node.op == Op::attend; };
  if (std::ranges::none_of(program.nodes, multiplies)) return {};
  return ProductStaging(program, shapes, variables, stored).run();
}

}  // namespace accy::jit
