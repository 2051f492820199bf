// Which binders each node needs around it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <accy/ir/binders.hpp>

namespace accy::jit {

/// A node needs a binder if one of that binder's variables is free in it, even if only for a shape.
class Scopes {
 public:
  /// Operands must come before their users.
  explicit Scopes(std::span<const detail::ir::Node> nodes);

  [[nodiscard]] bool is_closed(detail::ir::NodeId id) const { return needs_[id].empty(); }

  /// `no_node` for a closed node.
  [[nodiscard]] detail::ir::NodeId innermost_binder(detail::ir::NodeId id) const;

 private:
  std::vector<std::vector<std::uint32_t>> needs_;  ///< Binder numbers.
  std::vector<detail::ir::NodeId> binders_;        ///< By number.
};

}  // namespace accy::jit
