// Prices plans.
#include "jit/cost.hpp"

#include <algorithm>

#include "jit/pipeline.hpp"

namespace accy::jit {
namespace {

Cost cost_of(const PlanStep& step) {
  if (step.invocation.groups == 0) return {};
  const auto is_narrow = [](const Term& term) {
    return (term.kind == TermKind::load && is_half(term.dtype)) || term.math == Math::tf32_tensor;
  };
  const bool multiplies = step.blueprint.schedule.product || step.blueprint.stage.has(TermKind::attention);
  const bool is_narrow_product = multiplies && std::ranges::any_of(step.blueprint.stage.terms, is_narrow);
  return {1, step.work.bytes(), step.work.operations, is_narrow_product ? step.work.operations : 0};
}

}  // namespace

Bottleneck Estimate::bottleneck() const {
  if (overhead >= std::max(memory, arithmetic)) return Bottleneck::launches;
  return memory >= arithmetic ? Bottleneck::memory : Bottleneck::arithmetic;
}

void count_work_once(Plan& plan, std::span<const Stage> stages) {
  Work whole;
  bool sorts = false;
  for (const Stage& stage : stages) {
    const Work work = measure(stage);
    whole.bytes_read += work.bytes_read;
    whole.bytes_written += work.bytes_written;
    whole.operations += work.operations;
    sorts = sorts || stage.has(TermKind::sort);
  }
  const auto temporaries = static_cast<double>(plan.temporary_bytes);
  for (PlanStep& step : plan.steps) {
    step.work.bytes_read = std::min(step.work.bytes_read, whole.bytes_read + temporaries);
    step.work.bytes_written = std::min(step.work.bytes_written, whole.bytes_written + temporaries);
  }
  double counted = 0;
  for (const PlanStep& step : plan.steps) counted += step.work.operations;
  // All the arithmetic of a sort comes with its schedule.
  if (sorts || counted <= whole.operations) return;
  for (PlanStep& step : plan.steps) step.work.operations *= whole.operations / counted;
}

Cost cost_of(const Plan& plan) {
  Cost total;
  for (const PlanStep& step : plan.steps) {
    const Cost cost = cost_of(step);
    total = {total.launches + cost.launches, total.bytes + cost.bytes, total.operations + cost.operations,
             total.narrow_operations + cost.narrow_operations};
  }
  return total;
}

Estimate estimate(const Cost& cost, const Rates& rates) {
  Estimate time{cost.launches * rates.launch_ns, cost.bytes / rates.bytes_per_second * 1e9,
                (cost.operations - cost.narrow_operations) / rates.operations_per_second * 1e9 +
                    cost.narrow_operations / rates.narrow_operations_per_second * 1e9};
  time.nanoseconds = time.overhead + std::max(time.memory, time.arithmetic);
  return time;
}

Estimate estimate(const Plan& plan, const Rates& rates) {
  Estimate total;
  for (const PlanStep& step : plan.steps) {
    const Estimate time = estimate(cost_of(step), rates);
    total = {total.overhead + time.overhead, total.memory + time.memory, total.arithmetic + time.arithmetic,
             total.nanoseconds + time.nanoseconds};
  }
  return total;
}

}  // namespace accy::jit
