// The cost model for arithmetic: what each node of an e-graph costs, and whether a device can run it.
#pragma once

#include <vector>

#include <accy/ir/egraph.hpp>
#include <accy/runtime/profile.hpp>

#include "jit/extract/selection.hpp"
#include "jit/program.hpp"

namespace accy::jit {

/// One form for each node, in the same positions. The graph must be rebuilt.
std::vector<Form> price_forms(const ir::EGraph& graph, const Signature& signature, const DeviceProfile& profile);

}  // namespace accy::jit
