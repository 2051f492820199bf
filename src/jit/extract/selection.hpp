// Chooses one form for each class so that the whole graph is cheap, paying once for what is shared.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <accy/ir/program.hpp>

#include "jit/extract/context.hpp"

namespace accy::jit {

using ClassId = detail::ir::NodeId;

/// One way to compute the value of a class.
struct Form {
  ClassId value = 0;
  NodeCost cost{};
  std::array<ClassId, 3> operands{detail::ir::no_node, detail::ir::no_node, detail::ir::no_node};
  /// How many of the operands, from the first, must be computed. The rest lend only their shapes.
  int computed_operands = 0;
  bool runnable = true;
};

struct Selection {
  /// For each class, the position of its form. No class depends on itself, even for a shape.
  std::vector<std::uint32_t> forms;
  /// For each class, whether the roots need its elements.
  std::vector<bool> computed;
  std::uint64_t cost = 0;
};

/// The first form of each class must have only earlier classes as operands. The result costs no more than those first
/// forms do, and an earlier form wins a tie. There is no result when a root has no form that can run.
std::optional<Selection> select_forms(std::span<const Form> forms, std::span<const ClassId> roots,
                                      const ExtractionContext& context, bool tries_trees = false);

}  // namespace accy::jit
