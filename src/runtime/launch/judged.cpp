// A contender runs generic code under its tuning record, so that the code does not change while it is timed.
#include "runtime/launch/judged.hpp"

#include "jit/log.hpp"
#include "jit/trace/fields.hpp"
#include "runtime/launch/site.hpp"

namespace accy::detail {
namespace {

Expectation expectation_of(DeviceState& device, const Recipe& recipe) {
  const jit::Plan plan = recipe.plan();
  return {plan.library != nullptr ? plan.library->name : generated_source,
          revision_of(device, recipe.form.target, plan), cost_of(plan)};
}

}  // namespace

jit::RecordKey measurement_key(const KernelState& kernel, const DeviceProfile& profile,
                               const jit::Arguments& arguments) {
  return jit::measurement_key(profile, jit::to_hex(kernel.digest()), size_class_of(arguments));
}

std::vector<const CheckedOptions*> contenders(KernelState& kernel, DeviceState& device, const jit::Arguments& arguments,
                                              const CheckedOptions* options) {
  const CheckedOptions& given = options_or_default(options);
  std::vector all{for_one_source(given, false)};
  const CheckedOptions* with_library = given.allows_vendor() ? for_one_source(given, true) : nullptr;
  if (with_library != nullptr && expect(kernel, device, arguments, *with_library).source != generated_source)
    all.push_back(with_library);
  return all;
}

Expectation expect(KernelState& kernel, DeviceState& device, const jit::Arguments& arguments,
                   const CheckedOptions& options) {
  const SlowPath slow;
  DeviceKernel& part = kernel.on(device);
  Recipe recipe{part.form(), arguments, options};
  recipe.assumptions.tuning = part.site(recipe, recipe.plan())->lineup().generic_tuning;
  return expectation_of(device, recipe);
}

void follow_judge(DeviceKernel& part, Site& site, const Recipe& generic) {
  if (generic.options.forces_vendor) return site.choose_source(true);
  if (!generic.options.allows_vendor()) return;
  const jit::Measurements stored =
      find_measurements(measurement_key(part.kernel, part.device.profile(), generic.arguments));
  // No library is opened unless one has been measured.
  if (stored.size() == stored.count(generated_source)) return;
  const auto measurement_of = [&](bool vendor) -> const jit::Measurement* {
    Recipe recipe{generic.form, generic.arguments, generic.options, {{}, site.lineup().generic_tuning}};
    recipe.assumptions.tuning.vendor = vendor;
    const Expectation now = expectation_of(part.device, recipe);
    const auto found = stored.find(now.source);
    const bool holds =
        found != stored.end() && found->second.revision == now.revision && vendor != (now.source == generated_source);
    return holds ? &found->second : nullptr;
  };
  const jit::Measurement* own = measurement_of(false);
  const jit::Measurement* library = measurement_of(true);
  if (library == nullptr || (own == nullptr && library->agrees)) return;
  const bool vendor = library->agrees && (!own->agrees || library->median_ns < own->median_ns);
  jit::log(part.label(), "the judge's measurements choose ", vendor ? "a vendor's library" : "generated code");
  site.choose_source(vendor);
}

void follow_judge(KernelState& kernel, DeviceState& device, const jit::Arguments& arguments,
                  const CheckedOptions* options) {
  const SlowPath slow;
  DeviceKernel& part = kernel.on(device);
  const Recipe recipe{part.form(), arguments, options_or_default(options)};
  follow_judge(part, *part.site(recipe, recipe.plan()), recipe);
}

}  // namespace accy::detail
