// An e-graph: nodes grouped into classes of equal values, kept unique by hashing and closed under congruence.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include <accy/ir/binders.hpp>
#include <accy/ir/egraph_view.hpp>
#include <accy/ir/list.hpp>
#include <accy/ir/program.hpp>

namespace accy::detail::ir {

/// A class is named by its leader, the earliest of its nodes, whose operands are therefore all earlier classes. All
/// nodes of a class have one dtype, rank and shape. Nodes never move, and the program's own come first.
class EGraph {
 public:
  struct Links {
    NodeId parent = no_node;       ///< Towards the leader, which is its own parent.
    NodeId next_member = no_node;  ///< The members of a class form a list that starts at its leader.
    NodeId last_member = no_node;  ///< On a leader.
    NodeId literal = no_node;      ///< On a leader: the member that is a literal.
    NodeId next_in_bucket = no_node;
    RuleId made_by = no_rule;
    RuleId rewritten_by = no_rule;
    bool duplicate = false;  ///< Has become the same as an earlier node, and is no longer in the hash table.
    bool faults = false;     ///< Working it out can spoil the launch. No rule drops such a value, so its class agrees.
  };

  /// Starts from a program, or resumes `saved`. Rules may then add up to `room` nodes.
  constexpr EGraph(std::span<const Node> program, const EGraphView& saved, std::uint32_t room)
      : written_(static_cast<NodeId>(program.size())),
        limit_(written_ + static_cast<NodeId>(saved.added.size()) + room),
        buckets_(std::bit_ceil(limit_ / 2 + 1)) {
    for (const Node& node : program) adopt(node);
    for (const Node& node : saved.added) adopt(node);
    for (NodeId id = 0; id < saved.members.size(); ++id) {
      merge(id, saved.members[id].leader);
      links.items[id].made_by = saved.members[id].made_by;
      links.items[id].rewritten_by = saved.members[id].rewritten_by;
    }
    rebuild();
  }

  [[nodiscard]] constexpr NodeId find(NodeId id) const {
    while (links.items[id].parent != id) id = links.items[id].parent;
    return id;
  }

  /// The class of `node`, which is added if it is new.
  constexpr NodeId add(Node node, RuleId made_by = no_rule) {
    canonicalize(node);
    NodeId id = look_up(node);
    if (id != no_node) return find(id);
    id = append(node);
    links.items[id].made_by = made_by;
    insert(id);
    return id;
  }

  /// Returns whether the classes differed. Congruence holds again after `rebuild`.
  constexpr bool merge(NodeId a, NodeId b) {
    a = find(a);
    b = find(b);
    if (a == b) return false;
    Links& leader = links.items[a < b ? a : b];
    Links& joiner = links.items[a < b ? b : a];
    joiner.parent = leader.parent;
    links.items[leader.last_member].next_member = a < b ? b : a;
    leader.last_member = joiner.last_member;
    if (leader.literal == no_node) leader.literal = joiner.literal;
    return stale_ = true;
  }

  /// Points every operand at a leader, and joins the classes of nodes that thereby become the same.
  constexpr void rebuild() {
    while (stale_) {
      stale_ = false;
      for (NodeId id = 0; id < nodes.size; ++id) {
        Links& link = links.items[id];
        link.parent = links.items[link.parent].parent;  // Parents come first, so this pass flattens every path.
        if (link.duplicate || has_only_leaders(nodes.items[id])) continue;
        remove(id);
        settle(id);
      }
    }
  }

  /// How many of the nodes are the program's own.
  [[nodiscard]] constexpr NodeId written() const { return written_; }
  [[nodiscard]] constexpr bool has_room_for(std::uint32_t count) const { return nodes.size + count <= limit_; }

  [[nodiscard]] constexpr Membership membership(NodeId id) const {
    return {find(id), links.items[id].made_by, links.items[id].rewritten_by};
  }

  [[nodiscard]] constexpr EGraphSummary summary(StopReason reason) const {
    EGraphSummary counts{0, 0, reason == StopReason::saturated, reason};
    for (NodeId id = 0; id < nodes.size; ++id) {
      counts.node_count += links.items[id].duplicate ? 0 : 1;
      counts.class_count += links.items[id].parent == id ? 1 : 0;
    }
    return counts;
  }

  List<Node> nodes;
  List<Links> links;

 private:
  struct Bucket {
    NodeId first = no_node;
  };

  constexpr NodeId append(const Node& node) {
    const NodeId id = nodes.push(node);
    bool faults = may_fault(node);
    for (int k = 0; any_faults_ && k < 3 && node.operands[k] != no_node; ++k) {
      faults = faults || (links.items[node.operands[k]].faults && uses_elements(node.op, k));
    }
    any_faults_ = any_faults_ || faults;
    return links.push(
        {.parent = id, .last_member = id, .literal = node.op == Op::literal ? id : no_node, .faults = faults});
  }

  /// Gives `node` the next position even if it is not new.
  constexpr void adopt(const Node& node) { settle(append(node)); }

  /// Enters a node that is not in the table. Of two that are the same, the earlier stays.
  constexpr void settle(NodeId id) {
    canonicalize(nodes.items[id]);
    const NodeId twin = look_up(nodes.items[id]);
    if (twin == no_node) return insert(id);
    merge(id, twin);
    links.items[id < twin ? twin : id].duplicate = true;
    if (twin < id) return;
    remove(twin);
    insert(id);
  }

  [[nodiscard]] constexpr bool has_only_leaders(const Node& node) const {
    for (int k = 0; k < 3 && node.operands[k] != no_node; ++k) {
      if (links.items[node.operands[k]].parent != node.operands[k]) return false;
    }
    return true;
  }

  constexpr void canonicalize(Node& node) const {
    for (int k = 0; k < 3 && node.operands[k] != no_node; ++k) node.operands[k] = find(node.operands[k]);
    if (node.operands[1] >= node.operands[0] || !commutes(node.op)) return;
    const NodeId first = node.operands[0];
    node.operands[0] = node.operands[1];
    node.operands[1] = first;
  }

  constexpr NodeId& bucket(const Node& node) {
    constexpr std::uint64_t odd = 0x9e3779b97f4a7c15U;
    const std::uint64_t operands = (node.operands[0] * odd + node.operands[1]) * odd + node.operands[2];
    const std::uint64_t key = operands + (node.payload ^ node.payload >> 32U) * 131 + static_cast<unsigned>(node.op);
    return buckets_.items[(key * odd >> 32U) & (buckets_.size - 1)].first;
  }

  constexpr NodeId look_up(const Node& node) {
    NodeId id = bucket(node);
    while (id != no_node && !(nodes.items[id] == node)) id = links.items[id].next_in_bucket;
    return id;
  }

  constexpr void insert(NodeId id) {
    NodeId& first = bucket(nodes.items[id]);
    links.items[id].next_in_bucket = first;
    first = id;
  }

  constexpr void remove(NodeId id) {
    NodeId* entry = &bucket(nodes.items[id]);
    while (*entry != id) entry = &links.items[*entry].next_in_bucket;
    *entry = links.items[id].next_in_bucket;
  }

  NodeId written_;
  NodeId limit_;
  List<Bucket> buckets_;
  bool stale_ = false;
  bool any_faults_ = false;
};

}  // namespace accy::detail::ir
