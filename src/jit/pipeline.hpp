// From an extracted program and the layout of a call, to launches and their code.
#pragma once

#include <string>
#include <vector>

#include "jit/backend.hpp"
#include "jit/dump.hpp"
#include "jit/schedule/blueprint.hpp"
#include "jit/schedule/work.hpp"
#include "jit/target.hpp"

namespace accy::jit {

struct PlanStep {
  Blueprint blueprint;
  std::string key;  ///< Of the blueprint.
  Invocation invocation;
  Work work;
  std::string schedule;  ///< In words, if launches are traced.
};

/// The launches of one call, in order.
struct Plan {
  std::vector<PlanStep> steps;
  std::vector<Extents> results;
  std::int64_t temporary_bytes = 0;

  std::string key;           ///< Equal for plans that the same code serves.
  double work = 1;           ///< Bytes and operations together, for comparing the times of plans of different sizes.
  std::size_t heaviest = 0;  ///< The step with the most work.
  std::string schedule;      ///< That step's, in words.
  bool multiplies = false;   ///< Whether a stage is a matrix product, which a vendor's library might take.
  const VendorLibrary* library = nullptr;  ///< The one that a step calls, if any.

  [[nodiscard]] const PlanStep& main_step() const { return steps[heaviest]; }
};

/// Whether two plans run the same code with the same arguments.
bool runs_alike(const Plan& a, const Plan& b);

/// Shapes and errors come from the program as `written`; what runs is `extracted`. The plan is described in `account`,
/// if there is one.
Plan make_plan(const Program& written, const Program& extracted, const Arguments& arguments,
               const ScheduleContext& context, Dump& dump, std::string* account = nullptr);

/// Letters, digits and underscores that a profiler shows as part of the code's symbol. It changes nothing else.
inline constexpr const char* symbol_attribute = "accy.symbol";

/// The `attributes` go on the module, and must hold its target profile.
Binary compile(const Blueprint& blueprint, const Compiler& compiler, const Attributes& attributes, Dump& dump);

}  // namespace accy::jit
