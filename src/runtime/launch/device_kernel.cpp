// Builds, counts and bounds the variants of a kernel on a device.
#include "runtime/launch/device_kernel.hpp"

#include <chrono>

#include "jit/log.hpp"
#include "jit/timeline.hpp"
#include "jit/trace/fields.hpp"
#include "runtime/launch/judged.hpp"
#include "runtime/launch/site.hpp"

namespace accy::detail {
namespace {

/// Assumed until one has been measured. The first measurement also pays for loading the compiler, so it is capped.
constexpr double usual_compile_ns = 20e6;
constexpr double longest_first_compile_ns = 60e6;

void add(KernelStats& stats, const ThreadCounters& counters) {
  stats.launches += counters.launches.read();
  stats.specialized_launches += counters.specialized_launches.read();
  stats.guard_misses += counters.guard_misses.read();
}

}  // namespace

std::uint64_t revision_of(DeviceState& device, const jit::TargetProfile& target, const jit::Plan& plan) {
  const jit::Digest key =
      module_key(device, target, text(plan.key, plan.library != nullptr ? plan.library->version : 0));
  return std::max<std::uint64_t>(std::uint64_t{key[0]} << 32U | key[1], 1);
}

const Form& DeviceKernel::form() {
  const std::scoped_lock lock(mutex_);
  if (!form_) form_.emplace(kernel, device.driver().compiler());
  return *form_;
}

std::shared_ptr<const Variant> DeviceKernel::find_variant(const jit::Plan& plan) {
  const std::scoped_lock lock(mutex_);
  const auto* found = variants_.find(plan.key);
  return found != nullptr ? *found : nullptr;
}

std::shared_ptr<const Variant> DeviceKernel::variant(const Recipe& recipe, const jit::Plan& plan,
                                                     std::string_view reason) {
  if (auto found = find_variant(plan)) return found;
  const auto start = std::chrono::steady_clock::now();
  jit::Dump dump(kernel.signature.name,
                 text(device.name(), "-", jit::to_hex(jit::digest_of({plan.key})).substr(0, 12)));
  if (dump.enabled()) {
    dump.write("program", to_string(recipe.form.written));
    dump.write("extract", to_string(recipe.extraction()->program));
    (void)recipe.plan(dump);
  }
  jit::Attributes attributes = recipe.attributes();
  // Only under a profiler does code carry a name, and then kernels of different names do not share it.
  const std::string symbol = jit::is_profiled() ? identifier(kernel.signature.name) : "";
  if (!symbol.empty()) attributes[jit::symbol_attribute] = symbol;
  auto built =
      std::make_shared<Variant>(Variant{.key = plan.key, .revision = revision_of(device, recipe.form.target, plan)});
  if (plan.library != nullptr) built->source = plan.library->name;
  Origin origin = Origin::memory;
  for (const jit::PlanStep& step : plan.steps) {
    const jit::Digest key = module_key(device, recipe.form.target, step.key);
    built->modules.push_back(find_module(device, symbol.empty() ? key : jit::digest_of({jit::bytes_of(key), symbol})));
    origin = std::max(origin, built->modules.back()->build(step.blueprint, attributes, dump));
  }
  const auto end = std::chrono::steady_clock::now();
  const double nanoseconds = std::chrono::duration<double, std::nano>(end - start).count();
  constexpr std::string_view verbs[] = {"shared the code of", "had prefetched", "loaded from disk", "compiled"};
  const bool compiled = origin == Origin::compiler;
  jit::timeline::span(compiled ? "compile" : "load", text(compiled ? "compile " : "load ", kernel.signature.name),
                      start, end,
                      {{"device", device.name()}, {"reason", reason}, {"revision", hexadecimal(built->revision)}});

  const std::scoped_lock lock(mutex_);
  return variants_.find_or_add(plan.key, [&] {
    jit::log(label(), verbs[static_cast<int>(origin)], " a variant in ", static_cast<int>(nanoseconds / 1e3),
             " us: ", reason);
    ++(origin == Origin::disk || origin == Origin::prefetched ? totals_.disk_hits : totals_.compiles);
    if (origin == Origin::prefetched) ++totals_.prefetches;
    if (compiled) compile_ns_ = compile_ns_ ? nanoseconds : std::min(nanoseconds, longest_first_compile_ns);
    return built;
  });
}

std::shared_ptr<const Variant> DeviceKernel::stand_in() {
  const std::scoped_lock lock(mutex_);
  return stand_in_;
}

void DeviceKernel::build_stand_in(const jit::Arguments& arguments) {
  if (stand_in()) return;
  const Recipe recipe{form(), arguments, options_or_default(nullptr), {}, jit::Fit::any_layout};
  auto built = variant(recipe, recipe.plan(), "prepare asked for one that takes any layout");
  const std::scoped_lock lock(mutex_);
  variants_.erase(built->key);
  stand_in_ = std::move(built);
}

double DeviceKernel::compile_ns() {
  const std::scoped_lock lock(mutex_);
  return compile_ns_.value_or(usual_compile_ns);
}

std::shared_ptr<Site> DeviceKernel::site(const Recipe& recipe, const jit::Plan& plan) {
  const std::string size_class = size_class_of(recipe.arguments);
  std::unique_lock lock(mutex_);
  bool is_new = false;
  auto site = sites_.find_or_add(text(size_class, ";", recipe.options.key, ";", plan.key), [&] {
    is_new = true;
    return Site::open(*this, recipe.options, size_class, plan);
  });
  lock.unlock();
  if (is_new && plan.multiplies) follow_judge(*this, *site, recipe);
  return site;
}

std::string DeviceKernel::label() const { return text("\"", kernel.signature.name, "\" on ", device.name(), ": "); }

std::shared_ptr<ThreadCounters> DeviceKernel::new_counters() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(counters_, [&](const auto& counters) {
    const bool thread_is_gone = counters.use_count() == 1;
    if (thread_is_gone) add(totals_, *counters);
    return thread_is_gone;
  });
  return counters_.emplace_back(std::make_shared<ThreadCounters>());
}

void DeviceKernel::count_prefetch() {
  const std::scoped_lock lock(mutex_);
  ++totals_.prefetches;
}

KernelStats DeviceKernel::stats() {
  const std::scoped_lock lock(mutex_);
  KernelStats stats = totals_;
  stats.variants = variants_.size() + (stand_in_ ? 1 : 0);
  for (const auto& counters : counters_) add(stats, *counters);
  return stats;
}

}  // namespace accy::detail
