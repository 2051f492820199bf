// Extracts a form, and hands a recipe to the pipeline.
#include "runtime/launch/form.hpp"

#include "jit/settings.hpp"
#include "jit/text.hpp"
#include "jit/trace/fields.hpp"

namespace accy::detail {
namespace {

jit::Optimizer optimizer_with(KernelState& kernel, std::span<const jit::Fact> facts) {
  const std::vector<jit::ScalarFact> scalars = scalar_facts(kernel.signature, facts);
  return scalars.empty() ? kernel.optimizer() : kernel.optimizer().specialized(scalars);
}

}  // namespace

Form::Form(KernelState& kernel, const jit::Compiler& compiler, std::span<const jit::Fact> facts,
           jit::ExtractionContext context)
    : written(kernel.program),
      compiler(compiler),
      profile(compiler.profile()),
      optimizer(optimizer_with(kernel, facts)),
      context{&profile, context.hot, context.record, context.counters} {
  if (const auto shortfall = find_shortfall(profile, target_of(written, profile, compiler.format()))) {
    fail(ErrorCode::capability_mismatch, "call of \"", kernel.signature.name, "\": ", profile.identity,
         " does not support ", *shortfall);
  }
  extraction = std::make_shared<jit::Extraction>(optimizer.extract(this->context));
  target = target_of(extraction->program, profile, compiler.format());
}

std::shared_ptr<const jit::Extraction> Recipe::extraction() const {
  auto own = fit == jit::Fit::this_layout ? form.optimizer.extract_for(arguments, form.context) : std::nullopt;
  return own ? std::make_shared<jit::Extraction>(std::move(*own)) : form.extraction;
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
  return make_plan(form.written, extraction()->program, with_fixed_extents(arguments, assumptions.facts), context, dump,
                   account);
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
