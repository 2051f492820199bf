// Finds free variables in one pass from operands to users.
#include "jit/extract/scopes.hpp"

#include <algorithm>

namespace accy::jit {

namespace ir = detail::ir;

Scopes::Scopes(std::span<const ir::Node> nodes) : needs_(nodes.size()) {
  for (ir::NodeId id = 0; id < nodes.size(); ++id) {
    const ir::Node& node = nodes[id];
    const std::uint32_t number = ir::binder_number(node);
    if (node.op == ir::Op::variable || ir::is_binder(node.op)) {
      if (number >= binders_.size()) binders_.resize(number + 1, ir::no_node);
      if (node.op == ir::Op::variable) {
        needs_[id].push_back(number);
      } else {
        binders_[number] = id;
      }
    }
    for (int k = 0; k < 3 && node.operands[k] != ir::no_node; ++k) {
      for (const std::uint32_t needed : needs_[node.operands[k]]) {
        const bool is_bound = ir::binds_in(node.op, k) && needed == number;
        if (!is_bound && std::ranges::count(needs_[id], needed) == 0) needs_[id].push_back(needed);
      }
    }
  }
}

ir::NodeId Scopes::innermost_binder(ir::NodeId id) const {
  // A binder comes before those that enclose it.
  ir::NodeId innermost = ir::no_node;
  for (const std::uint32_t number : needs_[id]) innermost = std::min(innermost, binders_[number]);
  return innermost;
}

}  // namespace accy::jit
