// What a call would run, in words and as a drawing: `explain` and `graphviz`.
#include <algorithm>

#include "jit/cost.hpp"
#include "jit/extract/graphviz.hpp"
#include "jit/text.hpp"
#include "jit/trace/fields.hpp"
#include "jit/trace/tuner.hpp"
#include "jit/wording.hpp"
#include "runtime/launch/site.hpp"

namespace accy::detail {
namespace {

/// The recipe of the variant that a call would run now, with all that it refers to.
class Current {
 public:
  Current(const Call& call, DeviceState& device)
      : part(call.kernel->on(device)), arguments_(arguments_of(call)), options_(options_or_default(call.options)) {
    const Recipe generic{part.form(), arguments_, options_};
    lineup_ = part.site(generic, generic.plan())->lineup();
  }

  [[nodiscard]] Recipe recipe() const {
    const auto kept = std::ranges::find_if(lineup_.kept, [&](const CandidateRef& candidate) {
      return holds(candidate->assumptions.facts, fields_of(arguments_));
    });
    if (kept != lineup_.kept.end()) return {*(*kept)->form, arguments_, options_, (*kept)->assumptions};
    return {part.form(), arguments_, options_, {{}, lineup_.generic_tuning}};
  }

  DeviceKernel& part;

 private:
  jit::Arguments arguments_;
  const CheckedOptions& options_;
  Lineup lineup_;
};

std::string counted(double count, std::string_view one, std::string_view many) {
  return text(static_cast<std::int64_t>(count), " ", count == 1 ? one : many);
}

std::string heading(const DeviceKernel& part, const Form& form) {
  return text("kernel \"", printable(part.kernel.signature.name), "\" on ", part.device.name(), " (",
              printable(part.device.profile().identity), "), ", form.target.math, " math");
}

std::string describe_buffers(const jit::Signature& signature, const jit::Arguments& arguments, const jit::Plan& plan) {
  constexpr std::string_view roles[] = {"reads", "writes", "updates", "returns"};
  std::string out;
  for (std::size_t k = 0; k < signature.buffers.size(); ++k) {
    const ir::BufferParameter& buffer = signature.buffers[k];
    const std::size_t given = arguments.buffers.size();
    const jit::Extents shape = k < given ? values_of(arguments.buffers[k].shape) : plan.results[k - given];
    out += text("  ", roles[static_cast<int>(buffer.role)], " ", printable(buffer.name), ": ", buffer.dtype, " ", shape,
                "\n");
  }
  return out;
}

std::string describe_cost(const jit::Plan& plan, const jit::Estimate& time, const jit::Rates& rates) {
  constexpr std::string_view bounds[] = {"the overhead of launching", "memory", "arithmetic"};
  const jit::Cost cost = cost_of(plan);
  return text(
      "expected: about ", duration(time.nanoseconds), ", bound by ", bounds[static_cast<int>(time.bottleneck())],
      "\n  memory:     ", quantity(cost.bytes, "B"), " at ", quantity(rates.bytes_per_second, "B/s"), " = ",
      duration(time.memory), ", or less from a cache\n  arithmetic: ", quantity(cost.operations, "op"), " at ",
      quantity(time.arithmetic > 0 ? cost.operations / time.arithmetic * 1e9 : rates.operations_per_second, "op/s"),
      " = ", duration(time.arithmetic),
      ", where an op is one addition's work\n  overhead:   ", counted(cost.launches, "launch", "launches"), " at ",
      duration(rates.launch_ns), "\n");
}

std::string describe_program(const Recipe& recipe) {
  const auto extraction = recipe.extraction();
  const EGraphSummary egraph = recipe.form.optimizer.summary();
  std::string rules;
  for (const std::string_view rule : extraction->rules_used) rules += text(rules.empty() ? "" : ", ", rule);
  return text("program, the cheapest form in an e-graph of ", egraph.node_count, " nodes in ", egraph.class_count,
              " classes (%value: type[rank]):\n", to_string(extraction->program),
              "rules used: ", rules.empty() ? "none" : rules,
              extraction != recipe.form.extraction ? "; chosen for the shapes of this call\n" : "\n");
}

}  // namespace

Explanation explain(const Call& call) {
  DeviceState& device = queue_of(call).device();
  const SlowPath slow;
  const Current current(call, device);
  const Recipe recipe = current.recipe();
  const jit::Signature& signature = call.kernel->signature;
  jit::Dump silent;
  std::string launches;
  const jit::Plan plan = recipe.plan(silent, &launches);
  const jit::Rates rates = jit::rates_of(current.part.device.profile());
  const jit::Estimate time = estimate(plan, rates);

  std::string out = text(heading(current.part, recipe.form), "\n", describe_buffers(signature, recipe.arguments, plan));
  out += text("\n", describe_cost(plan, time, rates), "\n", describe_program(recipe));
  out += text("\nschedule, with ",
              plan.temporary_bytes == 0 ? "no" : quantity(static_cast<double>(plan.temporary_bytes), "B of"),
              " temporary memory:\n", launches);
  out += text("source: ", plan.library != nullptr ? plan.library->name : generated_source, "\n");
  out += text("tuning: ", to_string(recipe.assumptions.tuning), "\n");
  out += text("guards: ", printable(to_string(signature, recipe.assumptions.facts)), "\n");
  const jit::Cost cost = cost_of(plan);
  return {.launch_count = plan.steps.size(),
          .temporary_bytes = static_cast<std::size_t>(plan.temporary_bytes),
          .text = std::move(out),
          .bytes = cost.bytes,
          .operations = cost.operations,
          .expected_ns = time.nanoseconds,
          .bottleneck = time.bottleneck()};
}

std::string graphviz(const Call& call) {
  DeviceState& device = queue_of(call).device();
  const SlowPath slow;
  const Current current(call, device);
  const Recipe recipe = current.recipe();
  return to_graphviz(recipe.form.optimizer.graph(), recipe.extraction()->program, heading(current.part, recipe.form));
}

}  // namespace accy::detail
