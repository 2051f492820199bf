// Builds and bounds the variants of a kernel on a device.
#include "runtime/launch/device_kernel.hpp"

#include "jit/text.hpp"

namespace accy::detail {

Form::Form(KernelState& kernel, const jit::Compiler& compiler) : written(kernel.program), profile(compiler.profile()) {
  if (const auto shortfall = find_shortfall(profile, target_of(written, profile, compiler.format()))) {
    fail(ErrorCode::capability_mismatch, "call of \"", kernel.signature.name, "\": ", profile.identity,
         " does not support ", *shortfall);
  }
  extraction = kernel.optimizer().extract({.profile = &profile});
  target = target_of(extraction.program, profile, compiler.format());
}

jit::Attributes Form::attributes(const CheckedOptions& options) const {
  jit::Attributes attributes;
  write_target(target, attributes);
  for (const auto* schedule : {&options.scan_schedule, &options.row_schedule}) {
    if (*schedule) attributes.emplace((*schedule)->attribute(), (*schedule)->text());
  }
  return attributes;
}

jit::Plan Form::plan(const jit::Arguments& arguments, const CheckedOptions& options, jit::Dump& dump,
                     std::string* account) const {
  const jit::ScheduleContext context{.profile = profile,
                                     .kernel_name = written.signature->name,
                                     .reproducible = options.reproducible,
                                     .row_schedule = options.row_schedule ? &*options.row_schedule : nullptr};
  return make_plan(written, extraction.program, arguments, context, dump, account);
}

const Form& DeviceKernel::form() {
  const std::scoped_lock lock(mutex_);
  if (!form_) form_.emplace(kernel_, device_.driver().compiler());
  return *form_;
}

std::shared_ptr<const Variant> DeviceKernel::variant(const jit::Plan& plan, const jit::Arguments& arguments,
                                                     const CheckedOptions& options) {
  std::string key;
  for (const jit::PlanStep& step : plan.steps) key += text(step.key.size(), ":", step.key);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto* found = variants_.find(key)) return *found;
  }

  const Form& generic = form();
  jit::Dump dump(kernel_.signature.name, text(device_.name(), "-", std::hash<std::string>{}(key)));
  if (dump.enabled()) {
    dump.write("program", to_string(generic.written));
    dump.write("extract", to_string(generic.extraction.program));
    (void)generic.plan(arguments, options, dump);
  }
  const jit::Attributes attributes = generic.attributes(options);
  const jit::TargetProfile& target = generic.target;
  auto variant = std::make_shared<Variant>();
  for (const jit::PlanStep& step : plan.steps) {
    variant->modules.push_back(find_module(device_, text(target.math, target.dtype_bits, ":", step.key)));
    variant->modules.back()->build(step.blueprint, attributes, dump);
  }
  const std::scoped_lock lock(mutex_);
  return variants_.find_or_add(key, [&] {
    ++totals_.compiles;
    return variant;
  });
}

std::shared_ptr<ThreadCounters> DeviceKernel::new_counters() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(counters_, [&](const auto& counters) {
    if (counters.use_count() > 1) return false;
    totals_.launches += counters->launches.read();
    return true;
  });
  return counters_.emplace_back(std::make_shared<ThreadCounters>());
}

KernelStats DeviceKernel::stats() {
  const std::scoped_lock lock(mutex_);
  KernelStats stats = totals_;
  stats.variants = variants_.size();
  for (const auto& counters : counters_) stats.launches += counters->launches.read();
  return stats;
}

}  // namespace accy::detail
