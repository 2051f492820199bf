// Which variables each node of a program depends on.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include <boost/container/flat_set.hpp>

#include <accy/ir/binders.hpp>

#include "jit/program.hpp"

namespace accy::jit {

/// The values of a tuple.
std::vector<ir::NodeId> members(const Program& program, ir::NodeId tuple);

/// Calls `visit` with each operand whose elements the node needs, and with its place among the operands.
template <class Visit>
void for_each_source(const ir::Node& node, const Visit& visit) {
  for (int k = 0; k < info(node.op).arity; ++k) {
    if (uses_elements(node.op, k)) visit(node.operands[k], k);
  }
}

class Variables {
 public:
  /// Variables, by their payloads.
  using Set = boost::container::flat_set<std::uint64_t>;

  explicit Variables(const Program& program);

  /// Those that the node's elements depend on, and that no binder within it gives values to.
  [[nodiscard]] const Set& free(ir::NodeId node) const { return free_[node]; }
  /// Whether the node has one value for the whole launch, and so can be stored.
  [[nodiscard]] bool is_closed(ir::NodeId node) const { return free_[node].empty(); }
  /// The binders of its free variables.
  [[nodiscard]] boost::container::flat_set<ir::NodeId> binders(ir::NodeId node) const;
  /// How many nodes depend on a binder's variables.
  [[nodiscard]] std::int64_t body_size(ir::NodeId binder) const { return body_sizes_[binder]; }
  /// The reductions with the same free variables as this one that are as far from them, so that none needs another.
  [[nodiscard]] std::vector<ir::NodeId> siblings(ir::NodeId reduction) const;

 private:
  std::vector<Set> free_;
  std::map<std::uint32_t, ir::NodeId> binder_of_;
  std::vector<std::int64_t> body_sizes_;
  std::vector<int> depths_;  ///< The most reductions on a path from a variable to each node.
  std::vector<ir::NodeId> open_reductions_;
};

}  // namespace accy::jit
