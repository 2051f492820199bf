// Extracts a form, and hands a recipe to the pipeline.
#include "runtime/launch/form.hpp"

#include "jit/settings.hpp"
#include "jit/text.hpp"
#include "jit/trace/fields.hpp"

namespace accy::detail {

Form::Form(KernelState& kernel, const jit::Compiler& compiler, std::span<const jit::Fact> facts,
           jit::ExtractionContext context)
    : written(kernel.program), compiler(compiler), profile(compiler.profile()) {
  if (const auto shortfall = find_shortfall(profile, target_of(written, profile, compiler.format()))) {
    fail(ErrorCode::capability_mismatch, "call of \"", kernel.signature.name, "\": ", profile.identity,
         " does not support ", *shortfall);
  }
  const std::vector<jit::ScalarFact> scalars = scalar_facts(kernel.signature, facts);
  const jit::Optimizer optimizer = scalars.empty() ? kernel.optimizer() : kernel.optimizer().specialized(scalars);
  context.profile = &profile;
  extraction = optimizer.extract(context);
  egraph = optimizer.summary();
  target = target_of(extraction.program, profile, compiler.format());
}

jit::Plan Recipe::plan() const {
  jit::Dump silent;
  return plan(silent);
}

jit::Plan Recipe::plan(jit::Dump& dump, std::string* account) const {
  const jit::ScheduleContext context{.profile = form.profile,
                                     .kernel_name = form.written.signature->name,
                                     .fit = fit,
                                     .reproducible = options.reproducible,
                                     .row_schedule = options.row_schedule ? &*options.row_schedule : nullptr,
                                     .scan_schedule = options.scan_schedule ? &*options.scan_schedule : nullptr,
                                     .tuning = assumptions.tuning,
                                     .checks_indices = is_on(jit::Variable::check),
                                     .libraries = options.allows_vendor() ? &form.compiler : nullptr};
  return make_plan(form.written, form.extraction.program, with_fixed_extents(arguments, assumptions.facts), context,
                   dump, account);
}

jit::Attributes Recipe::attributes() const {
  jit::Attributes attributes;
  write_target(form.target, attributes);
  for (const auto* schedule : {&options.scan_schedule, &options.row_schedule}) {
    if (*schedule) attributes.emplace((*schedule)->attribute(), (*schedule)->text());
  }
  return attributes;
}

}  // namespace accy::detail
