// An e-graph as plain data: what the C++ compiler embeds beside a program, and what the JIT resumes from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <accy/ir/program.hpp>

namespace accy {

/// Why the search for equivalent programs ended.
enum class StopReason : std::uint8_t { saturated, out_of_fuel, node_limit };

struct EGraphSummary {
  std::size_t node_count = 0;
  std::size_t class_count = 0;
  bool saturated = false;  ///< No rule has anything left to add.
  StopReason stop_reason = StopReason::out_of_fuel;
};

namespace detail::ir {

/// A position in the rule table.
using RuleId = std::uint8_t;
inline constexpr RuleId no_rule = 255;

/// The class that a node is in, and the rules that put it there.
struct Membership {
  NodeId leader = no_node;  ///< The earliest node of the class, which names it.
  RuleId made_by = no_rule;
  RuleId rewritten_by = no_rule;  ///< The first rule that matched this node and joined its class to another.
};

/// The graph's nodes are the program's, in the same positions, and then `added`. A default-constructed view stands for
/// no graph, and the JIT then starts from the program alone.
struct EGraphView {
  std::span<const Node> added;
  std::span<const Membership> members;  ///< One for each node.
};

}  // namespace detail::ir
}  // namespace accy
