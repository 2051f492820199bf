// Weighs the work of computing a producer again against a round trip through memory.
//
// Producers are settled in program order, each by a walk that stops at earlier producers and at a fixed size, so the
// time is linear in the length of a chain, and so is the code of every stage.
#include "jit/plan/staging.hpp"

#include <set>

namespace accy::jit {
namespace {

using ir::NodeId;
using ir::Op;

/// The most nodes that all copies of a producer may put into a stage.
constexpr double most_inlined = 1500;
/// Of the reads of a window, the share that is left once the rows of a tile have pooled them.
constexpr double unshared_in_tile = 0.45;
/// A fold up to this long may be unrolled, and so counts towards the size of the code.
constexpr double longest_unrolled = 32;

/// Of one element, with all that is inlined into it.
struct Cost {
  double operations = 1;
  double nodes = 1;
};

struct Reads {
  double copies = 0;         ///< In the code.
  double count = 0;          ///< In a launch.
  std::set<NodeId> columns;  ///< Their last indices. Rows pool only the reads that share one.
};

class Staging {
 public:
  Staging(const Program& program, const Shapes& shapes, const Variables& variables)
      : program_(program), shapes_(shapes), variables_(variables) {}

  std::vector<bool> run(Fit fit) {
    for (NodeId id = 0; id < program_.nodes.size(); ++id) {
      if (program_.nodes[id].op != Op::element) continue;
      Reads& reads = reads_[program_.nodes[id].operands[0]];
      reads.copies += fit == Fit::any_layout ? 1 : copies(id);
      reads.count += evaluations(id);
      if (const auto index = members(program_, program_.nodes[id].operands[1]); !index.empty())
        reads.columns.insert(index.back());
    }
    std::vector<bool> stored(program_.nodes.size());
    for (const auto& [producer, reads] : reads_) {
      const Cost cost = cost_of(producer);
      const double again = reads.count * share(producer) / elements(producer) - 1;
      const bool is_dear = fit == Fit::any_layout ? reads.copies > 1 && program_.nodes[producer].op != Op::read
                                                  : cost.nodes > 1 && (again * cost.operations > round_trip ||
                                                                       reads.copies * cost.nodes > most_inlined);
      stored[producer] = is_dear && variables_.is_closed(producer);
      costs_[producer] = stored[producer] ? Cost{} : cost;
    }
    return stored;
  }

 private:
  [[nodiscard]] double elements(NodeId node) const {
    return static_cast<double>(std::max<std::int64_t>(element_count(shapes_.nodes[node]).value, 1));
  }

  /// An integer as a node plus a number. The node is absent if the whole is a number.
  [[nodiscard]] std::pair<NodeId, double> split(NodeId id) const {
    if (shapes_.numbers[id]) return {ir::no_node, static_cast<double>(shapes_.numbers[id]->value)};
    const ir::Node& node = program_.nodes[id];
    if (node.op != Op::add && node.op != Op::subtract) return {id, 0};
    const std::size_t last = node.op == Op::add && shapes_.numbers[node.operands[0]] ? 0 : 1;
    if (!shapes_.numbers[node.operands[last]]) return {id, 0};
    const auto [base, offset] = split(node.operands[1 - last]);
    return {base, offset + (node.op == Op::add ? 1 : -1) * split(node.operands[last]).second};
  }

  [[nodiscard]] double trips(NodeId loop) const {
    const ir::Node& node = program_.nodes[loop];
    if (node.op != Op::fold) return guessed_trips;
    const auto [from, begin] = split(member(program_.nodes, node.operands[0], 0));
    const auto [to, end] = split(member(program_.nodes, node.operands[0], 1));
    return from == to ? std::max(end - begin, 1.0) : guessed_trips;
  }

  /// A node is not worked out again along an axis that neither it nor a loop around it depends on.
  [[nodiscard]] double evaluations(NodeId node) const {
    Variables::Set variables = variables_.free(node);
    auto binders = variables_.binders(node);
    // A binder comes after all that it holds, so those that are added here are still to be visited.
    for (std::size_t k = 0; k < binders.size(); ++k) {
      const NodeId binder = *binders.nth(k);
      if (!is_loop(program_.nodes[binder].op)) continue;
      variables.insert(variables_.free(binder).begin(), variables_.free(binder).end());
      for (const NodeId outer : variables_.binders(binder)) binders.insert(outer);
    }

    double count = elements(node);
    for (const NodeId binder : binders) {
      const ir::Node& outer = program_.nodes[binder];
      if (outer.op != Op::tabulate) count *= trips(binder);
      for (std::uint32_t axis = 0; outer.op == Op::tabulate && axis < outer.rank; ++axis) {
        if (variables.contains(ir::variable_payload(binder_number(outer), axis)))
          count *= static_cast<double>(shapes_.nodes[binder][axis].value);
      }
    }
    return count;
  }

  [[nodiscard]] double copies(NodeId node) const {
    double count = 1;
    for (const NodeId binder : variables_.binders(node)) {
      if (program_.nodes[binder].op == Op::fold && trips(binder) <= longest_unrolled) count *= trips(binder);
    }
    return count;
  }

  [[nodiscard]] double share(NodeId producer) const {
    const Reads& reads = reads_.at(producer);
    if (program_.nodes[producer].rank < 2 || reads.copies <= 3) return 1;
    return std::max(unshared_in_tile, static_cast<double>(reads.columns.size()) / reads.copies);
  }

  /// Whether the node's elements come from memory whatever is chosen here.
  [[nodiscard]] bool is_loaded(NodeId id) const {
    const ir::Node& node = program_.nodes[id];
    const ir::OpClass op_class = info(node.op).op_class;
    return variables_.is_closed(id) && (node.op == Op::read || node.op == Op::materialize || node.op == Op::scan ||
                                        op_class == ir::OpClass::reduction || op_class == ir::OpClass::product ||
                                        (op_class == ir::OpClass::reordering && node.op != Op::element));
  }

  [[nodiscard]] Cost cost_of(NodeId producer) const {
    Cost total{0, 0};
    std::set<NodeId> seen{producer};
    for (std::vector<NodeId> pending{producer}; !pending.empty() && total.nodes <= most_inlined;) {
      const NodeId id = pending.back();
      pending.pop_back();
      const ir::Node& node = program_.nodes[id];
      const auto settled = costs_.find(node.op == Op::element ? node.operands[0] : id);
      Cost own;
      if (settled != costs_.end()) {
        own = settled->second;
        if (node.op == Op::element) own.operations *= share(node.operands[0]);
      } else if (!is_loaded(id)) {
        // The arithmetic of indices mostly ends up in addresses.
        const bool is_free =
            info(node.op).cost == 0 || (node.dtype == DType::i64 && node.rank == 0 && node.op <= Op::multiply);
        own = is_free ? Cost{0, 0} : Cost{static_cast<double>(info(node.op).cost), 1};
      }
      total.operations += own.operations * (variables_.is_closed(id) ? 1 : evaluations(id) / elements(producer));
      total.nodes += own.nodes * copies(id);
      if (is_loaded(id) || costs_.contains(id)) continue;
      for_each_source(node, [&](NodeId source, int k) {
        if ((node.op != Op::element || k != 0) && seen.insert(source).second) pending.push_back(source);
      });
    }
    return total;
  }

  const Program& program_;
  const Shapes& shapes_;
  const Variables& variables_;
  std::map<NodeId, Reads> reads_;
  std::map<NodeId, Cost> costs_;
};

}  // namespace

std::vector<bool> choose_stored(const Program& program, const Shapes& shapes, const Variables& variables, Fit fit) {
  return Staging(program, shapes, variables).run(fit);
}

}  // namespace accy::jit
