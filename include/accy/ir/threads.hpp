// The conventions of a program that is written per thread, and the analyses of its statements.
//
// All of its nodes are single values: literals, scalars, extents, `thread`, `outcome` and elementwise ops of those.
// Whatever depends on when it happens is a statement, and an `outcome` names the value that a statement gave. The
// `value` of each statement is a tuple of its operands, which `StatementKind` lists, and comes after those of earlier
// statements. The first three scalars are the numbers of groups, as i64.
#pragma once

#include <cstdint>
#include <span>

#include <accy/ir/binders.hpp>
#include <accy/ir/list.hpp>

namespace accy::detail::ir {

inline constexpr std::uint32_t group_dimensions = 3;
/// No subgroup is larger, and every size of subgroup divides it.
inline constexpr std::uint32_t widest_subgroup = 32;

/// The payload of `Op::thread`. Threads and groups are numbered with x running fastest, and each aligned run of
/// `subgroup_size` threads is a subgroup.
enum class ThreadValue : std::uint8_t {
  local_x,
  local_y,
  local_z,
  group_x,
  group_y,
  group_z,
  lane,
  subgroup,
  subgroup_size,
};

constexpr bool opens_block(StatementKind kind) {
  return kind >= StatementKind::if_begin && kind <= StatementKind::if_else;
}
constexpr bool closes_block(StatementKind kind) { return kind == StatementKind::if_else || kind == StatementKind::end; }
constexpr bool spans_subgroup(StatementKind kind) {
  return kind >= StatementKind::shuffle && kind <= StatementKind::combine;
}
constexpr bool accesses_array(StatementKind kind) {
  return kind >= StatementKind::load && kind <= StatementKind::compare_exchange;
}

/// Whether what the program gives may depend on the size of a subgroup.
constexpr bool uses_subgroups(const ProgramView& program) {
  for (const Statement& statement : program.statements) {
    if (spans_subgroup(statement.kind)) return true;
  }
  for (const Node& node : program.nodes) {
    if (node.op == Op::thread && static_cast<ThreadValue>(node.payload) >= ThreadValue::lane) return true;
  }
  return false;
}

/// The statements that the author wrote outside any block. Reading is part of an expression, and so is not one.
constexpr std::size_t count_top_level(const ProgramView& program) {
  std::size_t count = 0;
  int depth = 0;
  for (const Statement& statement : program.statements) {
    const StatementKind kind = statement.kind;
    if (depth == 0 && kind != StatementKind::load && kind != StatementKind::get && !spans_subgroup(kind)) ++count;
    depth += (opens_block(kind) ? 1 : 0) - (closes_block(kind) ? 1 : 0);
  }
  return count;
}

/// Among which threads a value is known to be the same.
enum class Agreement : std::uint8_t { group, subgroup, none };

/// Finds the statements that some threads may reach without the others that they wait for. Threads that read the same
/// element are taken to get the same value, as they do unless the kernel has a race.
class Divergence {
 public:
  constexpr explicit Divergence(const ProgramView& program)
      : program_(program),
        values_(static_cast<std::uint32_t>(program.nodes.size())),
        outcomes_(static_cast<std::uint32_t>(program.statements.size())) {
    while (changed_) sweep();
  }

  bool splits_barrier = false;
  bool splits_subgroup = false;

 private:
  static constexpr Agreement weaker(Agreement a, Agreement b) { return a < b ? b : a; }

  [[nodiscard]] constexpr Agreement of(const Node& node) const {
    if (node.op == Op::outcome) return outcomes_.items[node.payload];
    if (node.op == Op::thread) {
      const auto which = static_cast<ThreadValue>(node.payload);
      if (which == ThreadValue::subgroup) return Agreement::subgroup;
      return which <= ThreadValue::local_z || which == ThreadValue::lane ? Agreement::none : Agreement::group;
    }
    Agreement found = Agreement::group;
    for (int k = 0; k < 3 && node.operands[k] != no_node; ++k) found = weaker(found, values_.items[node.operands[k]]);
    return found;
  }

  /// For a variable or a loop, whose earlier uses must then be looked at again.
  constexpr void weaken(std::uint32_t statement, Agreement to) {
    if (to <= outcomes_.items[statement]) return;
    outcomes_.items[statement] = to;
    changed_ = true;
  }

  /// The entry of a statement that opens a block tells which threads enter it together.
  constexpr void sweep() {
    changed_ = false;
    List<std::uint32_t> open;
    NodeId next = 0;
    for (std::uint32_t at = 0; at < outcomes_.size; ++at) {
      const Statement& statement = program_.statements[at];
      for (; next <= statement.value; ++next) values_.items[next] = of(program_.nodes[next]);
      const Agreement control = open.size == 0 ? Agreement::group : outcomes_.items[open.items[open.size - 1]];
      const Agreement operands = values_.items[statement.value];
      Agreement& outcome = outcomes_.items[at];
      splits_subgroup = splits_subgroup || (spans_subgroup(statement.kind) && control == Agreement::none);
      switch (statement.kind) {
        case StatementKind::atomic:
        case StatementKind::compare_exchange: outcome = Agreement::none; break;
        case StatementKind::get: outcome = outcomes_.items[statement.buffer]; break;
        case StatementKind::set: weaken(statement.buffer, weaker(control, operands)); break;
        case StatementKind::barrier: splits_barrier = splits_barrier || control != Agreement::group; break;
        case StatementKind::shuffle:
          outcome = weaker(Agreement::subgroup, values_.items[member(program_.nodes, statement.value, 1)]);
          break;
        case StatementKind::ballot:
        case StatementKind::combine: outcome = Agreement::subgroup; break;
        case StatementKind::if_begin:
        case StatementKind::for_begin:
        case StatementKind::while_begin:
          outcome = weaker(outcome, weaker(control, operands));
          open.push(at);
          break;
        case StatementKind::while_test: weaken(open.items[open.size - 1], operands); break;
        case StatementKind::end: --open.size; break;
        default: outcome = weaker(outcome, operands); break;
      }
    }
  }

  const ProgramView& program_;
  List<Agreement> values_;
  List<Agreement> outcomes_;
  bool changed_ = true;
};

}  // namespace accy::detail::ir
