// A contender runs generic code under its tuning record, so that the code does not change while it is timed.
#include "runtime/launch/judged.hpp"

#include "jit/trace/fields.hpp"
#include "runtime/launch/site.hpp"

namespace accy::detail {

jit::RecordKey measurement_key(const KernelState& kernel, const DeviceProfile& profile,
                               const jit::Arguments& arguments) {
  return jit::measurement_key(profile, jit::to_hex(kernel.digest()), size_class_of(arguments));
}

std::vector<const CheckedOptions*> contenders(KernelState& /*kernel*/, DeviceState& /*device*/,
                                              const jit::Arguments& /*arguments*/, const CheckedOptions* options) {
  return {without_specialization(options_or_default(options))};
}

Expectation expect(KernelState& kernel, DeviceState& device, const jit::Arguments& arguments,
                   const CheckedOptions& options) {
  const SlowPath slow;
  DeviceKernel& part = kernel.on(device);
  Recipe recipe{part.form(), arguments, options};
  recipe.assumptions.tuning = part.site(recipe, recipe.plan())->lineup().generic_tuning;
  const jit::Plan plan = recipe.plan();
  return {Variant{}.source, revision_of(device, recipe.form.target, plan), cost_of(plan)};
}

}  // namespace accy::detail
