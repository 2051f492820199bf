// Draws an e-graph.
#pragma once

#include <string>
#include <string_view>

#include "jit/extract/optimizer.hpp"

namespace accy::jit {

/// A graph in Graphviz's language, on which the nodes of `extracted` are marked.
std::string to_graphviz(const ir::EGraph& graph, const Program& extracted, std::string_view title);

}  // namespace accy::jit
