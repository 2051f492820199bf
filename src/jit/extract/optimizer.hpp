// Finishes the search that the C++ compiler began, and picks the cheapest equivalent program for a device.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <accy/ir/egraph_view.hpp>

#include "jit/extract/context.hpp"
#include "jit/program.hpp"

namespace accy::detail::ir {
class EGraph;
}

namespace accy::jit {

struct Arguments;
struct Shapes;

/// A host scalar that a specialization takes as fixed.
struct ScalarFact {
  std::uint32_t scalar = 0;
  Bits bits = 0;
};

struct Extraction {
  /// Shares the signature of the program as written, and has its statements in the same number and order.
  Program program;
  std::vector<std::string_view> rules_used;
  /// Scaled arithmetic, for comparing forms of one program.
  std::uint64_t cost = 0;
};

/// Immutable once built, so any number of threads may share one.
class Optimizer {
 public:
  /// Resumes saturation from `embedded`.
  Optimizer(const Program& program, const ir::EGraphView& embedded);

  /// Throws `capability_mismatch` when the device can run no form of the program.
  [[nodiscard]] Extraction extract(const ExtractionContext& context) const;

  /// The cheapest program for the shapes of one call, or nothing if shapes decide nothing or these do not fit.
  [[nodiscard]] std::optional<Extraction> extract_for(const Arguments& arguments,
                                                      const ExtractionContext& context) const;

  /// A private copy that also knows `facts`, and is saturated further with them.
  [[nodiscard]] Optimizer specialized(std::span<const ScalarFact> facts) const;

  [[nodiscard]] EGraphSummary summary() const { return summary_; }
  [[nodiscard]] const ir::EGraph& graph() const { return *graph_; }

 private:
  void adopt(std::shared_ptr<ir::EGraph> graph);
  [[nodiscard]] Extraction extract(const ExtractionContext& context, const Shapes* shapes) const;

  Program written_;
  std::shared_ptr<const Program> all_forms_;  ///< The graph's nodes, if the choice among them depends on shapes.
  std::shared_ptr<const ir::EGraph> graph_;
  EGraphSummary summary_;
};

}  // namespace accy::jit
