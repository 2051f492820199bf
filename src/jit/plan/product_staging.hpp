// Decides which products are stored, with how much of what follows them, and which of their factors are.
#pragma once

#include <vector>

#include "jit/plan/shapes.hpp"
#include "jit/plan/variables.hpp"

namespace accy::jit {

/// Adds to the nodes that are `stored`. Gives for each node the product or attention that a stage would fuse for it, or
/// `no_node`; or nothing if the program has none.
std::vector<ir::NodeId> stage_products(const Program& program, const Shapes& shapes, const Variables& variables,
                                       std::vector<bool>& stored);

}  // namespace accy::jit
