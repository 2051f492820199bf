// The cost model for arithmetic: what each node of an e-graph costs, and whether a device can run it.
#pragma once

#include <vector>

#include <accy/ir/egraph.hpp>
#include <accy/runtime/profile.hpp>

#include "jit/extract/selection.hpp"
#include "jit/plan/shapes.hpp"

namespace accy::jit {

/// One form for each node, in the same positions. The graph must be rebuilt. `shapes`, unless null, has those of its
/// nodes.
std::vector<Form> price_forms(const ir::EGraph& graph, const Signature& signature, const DeviceProfile& profile,
                              const Shapes* shapes);

}  // namespace accy::jit
