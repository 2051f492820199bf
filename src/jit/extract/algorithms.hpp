// The rules that change an algorithm. They match labels and axes, which the patterns of the rule table cannot.
#pragma once

#include <accy/ir/egraph.hpp>

#include "jit/program.hpp"

namespace accy::jit {

/// Adds what a sum of products is, the other groupings of a chain of products, attention for a softmax between two
/// products, and each product on tensor cores. Leaves the graph rebuilt.
void add_algorithms(ir::EGraph& graph);

/// Whether the choice among the graph's forms needs the shapes of a call.
bool depends_on_shapes(const ir::EGraph& graph);

/// Whether an `attend` was made from a product that lets the number of keys broadcast, which `attend` does not.
bool presumes_equal_keys(const ir::Node& node);

}  // namespace accy::jit
