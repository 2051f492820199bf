// Applies the rules to an e-graph until nothing changes or the fuel is spent. Stopping early loses nothing: a later
// run carries on from the same graph.
#pragma once

#include <cstdint>

#include <accy/ir/conditions.hpp>
#include <accy/ir/egraph.hpp>
#include <accy/ir/fold.hpp>
#include <accy/ir/rules.hpp>

namespace accy::detail::ir {

struct Folded {
  bool known = false;
  Bits bits = 0;
};

/// Evaluates an elementwise node whose operands are literals. `type` is that of its last operand. The C++ compiler
/// rejects overflow and NaN in constants, so floating point is left to the JIT's own folder.
struct IntegerFolder {
  constexpr Folded operator()(const Node& node, DType type, const Bits (&operands)[3]) const {
    if (is_float(type) || is_float(node.dtype)) return {};
    return {true, fold_integer(node.op, node.dtype, type, operands[0], operands[1], operands[2])};
  }
};

/// One unit of fuel is one term matched, and takes about as long as any other.
template <class Folder = IntegerFolder>
class Saturation {
 public:
  constexpr Saturation(EGraph& graph, std::int64_t fuel) : graph_(graph), fuel_(fuel) {}

  /// Leaves the graph rebuilt.
  constexpr StopReason run() {
    do {
      changed_ = false;
      round_end_ = graph_.nodes.size;
      for (root_ = 0; root_ < round_end_ && fuel_ > 0 && !full_; ++root_) visit();
      graph_.rebuild();
      if (full_) return StopReason::node_limit;
      if (fuel_ <= 0) return StopReason::out_of_fuel;
    } while (changed_);
    return StopReason::saturated;
  }

 private:
  static constexpr int fuel_for_node = 8;

  /// A literal is the best form of its class, so no rule looks into such a class.
  constexpr void visit() {
    --fuel_;
    const Op op = graph_.nodes.items[root_].op;
    if (graph_.links.items[root_].duplicate || literal_in(root_) != no_node) return;
    if (graph_.nodes.items[root_].rank == 0 && is_elementwise(op) && fold()) return;
    if (rule_index.first[static_cast<int>(op)] == no_rule) return;

    const Node& root = graph_.nodes.items[root_];
    const bool is_exact = root.math == Math::exact;
    type_ = info(op).op_class == OpClass::predicate ? graph_.nodes.items[root.operands[0]].dtype : root.dtype;
    const unsigned type_bit = 1U << static_cast<unsigned>(type_);
    for (id_ = rule_index.first[static_cast<int>(op)]; id_ != no_rule; id_ = rule_index.next[id_]) {
      rule_ = &rules::table[id_];
      if ((rule_->domain & type_bit) != 0 && !(rule_->is_fast && is_exact)) match_operands(0, root_);
    }
  }

  [[nodiscard]] constexpr NodeId literal_in(NodeId id) const { return graph_.links.items[graph_.find(id)].literal; }

  constexpr bool fold() {
    const Node node = graph_.nodes.items[root_];
    Bits operands[3] = {};
    DType type = node.dtype;
    for (int k = 0; k < info(node.op).arity; ++k) {
      const NodeId literal = literal_in(node.operands[k]);
      if (literal == no_node) return false;
      operands[k] = graph_.nodes.items[literal].payload;
      type = graph_.nodes.items[literal].dtype;
    }
    const Folded folded = Folder{}(node, type, operands);
    if (!folded.known || !claim_room()) return false;
    id_ = constant_folding;
    equate(add({.op = Op::literal, .dtype = node.dtype, .payload = folded.bits}));
    return true;
  }

  /// Takes node `id` as the match of the op at `position`, and goes on with its operands.
  constexpr void match_operands(int position, NodeId id) {
    const Term* terms = rule_->left.terms;
    const Node& node = graph_.nodes.items[id];
    const int first = position + 1;
    const int second = first + terms[first].size;
    const NodeId a = graph_.find(node.operands[0]);
    matched_[position] = id;
    matched_[first] = a;
    if (node.operands[1] == no_node) return match(first);

    const NodeId b = graph_.find(node.operands[1]);
    const bool both_ways = a != b && commutes(node.op);
    if (node.operands[2] != no_node) wanted_[second + terms[second].size] = graph_.find(node.operands[2]);
    wanted_[second] = b;
    match(first);
    if (!both_ways) return;
    matched_[first] = b;
    wanted_[second] = a;
    match(first);
  }

  /// Matches the class in `matched_[position]` against that term, then the terms after it, in every possible way.
  constexpr void match(int position) {
    if (--fuel_ <= 0) return;
    const Term& term = rule_->left.terms[position];
    const NodeId leader = matched_[position];
    const NodeId literal = graph_.links.items[leader].literal;
    if (term.kind == Term::Kind::op) {
      if (literal != no_node) return;
      // Nodes of this round wait for the next, so that each round ends and reaches the whole program.
      for (NodeId id = leader; id != no_node && fuel_ > 0; id = graph_.links.items[id].next_member) {
        if (id != leader) --fuel_;
        if (graph_.nodes.items[id].op != static_cast<Op>(term.value)) continue;
        if (id < round_end_ && !graph_.links.items[id].duplicate) match_operands(position, id);
      }
    } else if (term.kind == Term::Kind::constant) {
      if (literal == no_node) return;
      const Node& node = graph_.nodes.items[literal];
      if (node.payload == constant_table.bits[static_cast<int>(node.dtype)][term.value]) advance(position + 1);
    } else if (bound_[term.value] == no_node) {
      if (term.accepts != Accepts::anything && !accepts(term.accepts, leader, literal)) return;
      bound_[term.value] = leader;
      advance(position + 1);
      bound_[term.value] = no_node;
    } else if (bound_[term.value] == leader) {
      advance(position + 1);
    }
  }

  constexpr void advance(int position) {
    if (position == rule_->left.terms[0].size) return apply();
    matched_[position] = wanted_[position];
    match(position);
  }

  [[nodiscard]] constexpr bool accepts(Accepts kind, NodeId leader, NodeId literal) const {
    if (kind == Accepts::uniform) return graph_.nodes.items[leader].rank == 0;
    if (literal == no_node) return false;
    return accepts_literal(kind, graph_.nodes.items[literal].dtype, graph_.nodes.items[literal].payload);
  }

  /// New nodes get the least freedom that any matched one has. Returns whether that is enough for the rule.
  constexpr bool inherit_freedom() {
    const Node& root = graph_.nodes.items[root_];
    math_ = root.math;
    keep_order_ = root.keep_order;
    for (int position = 1; position < rule_->left.terms[0].size; ++position) {
      if (rule_->left.terms[position].kind != Term::Kind::op) continue;
      const Node& node = graph_.nodes.items[matched_[position]];
      if (!is_float(node.dtype)) continue;
      if (rule_->is_fast && node.keep_order != root.keep_order) return false;
      if (node.math < math_) math_ = node.math;
      keep_order_ = keep_order_ || node.keep_order;
    }
    return !rule_->is_fast || (math_ != Math::exact && (!keep_order_ || rule_->guard == Guard::contraction));
  }

  constexpr void apply() {
    const Node* nodes = graph_.nodes.items;
    if (!inherit_freedom() || !guard_holds(rule_->guard, nodes[root_], nodes[matched_[1]], nodes[bound_[0]])) return;
    if (!claim_room()) return;
    used_ = 0;
    NodeId result = build(0);
    for (unsigned number = 0; number < max_variables; ++number) {
      const NodeId dropped = bound_[number];
      if (dropped == no_node || ((used_ >> number) & 1U) != 0) continue;
      if (graph_.links.items[dropped].faults) return;
      if (graph_.nodes.items[dropped].rank == 0) continue;
      const Node& value = graph_.nodes.items[result];
      const std::uint8_t rank = graph_.nodes.items[dropped].rank;
      result = add({.op = Op::broadcast_with,
                    .dtype = value.dtype,
                    .rank = rank < value.rank ? value.rank : rank,
                    .operands = {result, dropped, no_node}});
    }
    equate(result);
  }

  /// The class of the subtree of the right side that starts at `position`.
  constexpr NodeId build(int position) {
    const Term* terms = rule_->right.terms;
    const Term& term = terms[position];
    if (term.kind == Term::Kind::variable) {
      used_ |= 1U << term.value;
      return bound_[term.value];
    }
    Node node{.dtype = position == 0 ? graph_.nodes.items[root_].dtype : type_};
    if (term.kind == Term::Kind::constant) {
      node.payload = constant_table.bits[static_cast<int>(node.dtype)][term.value];
      return add(node);
    }
    node.op = static_cast<Op>(term.value);
    for (int k = 0, operand = position + 1; operand < position + term.size; operand += terms[operand].size, ++k) {
      node.operands[k] = build(operand);
      const std::uint8_t rank = graph_.nodes.items[node.operands[k]].rank;
      if (rank > node.rank) node.rank = rank;
    }
    if (info(node.op).op_class == OpClass::predicate) node.dtype = DType::boolean;
    if (is_float(node.dtype)) {
      node.math = math_;
      node.keep_order = keep_order_;
    }
    return add(node);
  }

  constexpr bool claim_room() {
    full_ = full_ || !graph_.has_room_for(max_terms);
    return !full_;
  }

  constexpr NodeId add(const Node& node) {
    fuel_ -= fuel_for_node;
    return graph_.add(node, id_);
  }

  constexpr void equate(NodeId other) {
    if (!graph_.merge(root_, other)) return;
    changed_ = true;
    RuleId& rewritten_by = graph_.links.items[root_].rewritten_by;
    if (rewritten_by == no_rule) rewritten_by = id_;
  }

  EGraph& graph_;
  std::int64_t fuel_;
  NodeId round_end_ = 0;
  bool changed_ = false;
  bool full_ = false;

  // The match in progress. `wanted_` holds the class that a later operand must be, and `matched_` what a term took.
  NodeId root_ = 0;
  DType type_ = DType::f32;
  RuleId id_ = no_rule;
  const Rule* rule_ = nullptr;
  NodeId wanted_[max_terms] = {};
  NodeId matched_[max_terms] = {};
  NodeId bound_[max_variables] = {no_node, no_node, no_node};
  unsigned used_ = 0;
  Math math_ = Math::exact;
  bool keep_order_ = false;
};

}  // namespace accy::detail::ir
