// `tune`: the search that a hot site makes by itself, made at once on copies of the arguments.
#include <algorithm>

#include "jit/log.hpp"
#include "jit/trace/tuner.hpp"
#include "runtime/launch/executable.hpp"
#include "runtime/launch/judged.hpp"
#include "runtime/launch/replica.hpp"
#include "runtime/launch/site.hpp"

namespace accy::detail {
namespace {

/// Short launches are timed in batches of about this length.
constexpr double batch_ns = 200e3;
constexpr int longest_batch = 64;

}  // namespace

void tune(const Call& call) {
  QueueState& queue = queue_of(call);
  const SlowPath slow;
  DeviceKernel& part = call.kernel->on(queue.device());
  const jit::Signature& signature = call.kernel->signature;
  const jit::Arguments arguments = arguments_of(call);
  Recipe recipe{part.form(), arguments, options_or_default(call.options)};
  jit::Plan best_plan = recipe.plan();
  if (best_plan.steps.empty() || !recipe.options.allows_tuning()) return;
  const std::shared_ptr<Site> site = part.site(recipe, best_plan);

  Replica replica(call, queue);
  const auto nanoseconds = [&](Executable& executable, int launches) {
    return replica.nanoseconds(launches, [&](const Call& copy) { executable.run(copy, queue); });
  };
  Executable best(signature, best_plan, part.variant(recipe, best_plan, "tune measures the default schedule"));
  nanoseconds(best, 1);
  jit::TuningRecord record{signature.name, {}, best_plan.schedule, nanoseconds(best, 3), 3, {}};
  const int batch = static_cast<int>(std::clamp<double>(batch_ns / std::max(record.median_ns, 1.0), 1, longest_batch));

  for (const jit::Tuning& change : changes_for(best_plan, recipe.options)) {
    recipe.assumptions.tuning = with_change(record.tuning, change);
    jit::Plan plan = recipe.plan();
    if (runs_alike(plan, best_plan)) continue;
    Executable rival(signature, plan, part.variant(recipe, plan, "tune measures another schedule"));
    // Runs in place could otherwise let the values drift into slow ones.
    replica.restore();
    nanoseconds(rival, 1);
    jit::Trial trial;
    std::optional<jit::Verdict> verdict;
    while (!(verdict = trial.verdict())) {
      trial.add(false, nanoseconds(best, batch), 1);
      trial.add(true, nanoseconds(rival, batch), 1);
    }
    jit::log(part.label(), "tune: ", to_string(recipe.assumptions.tuning), " took ",
             static_cast<std::int64_t>(verdict->candidate_ns), " ns, ",
             static_cast<int>(std::lround(verdict->ratio * 1000)) / 10.0, "% of the best so far");
    record.samples = static_cast<std::int64_t>(verdict->samples);
    record.median_ns = verdict->faster() ? verdict->candidate_ns : verdict->candidate_ns / verdict->ratio;
    if (!verdict->faster()) continue;
    record.tuning = recipe.assumptions.tuning;
    record.schedule = plan.schedule;
    best = std::move(rival);
    best_plan = std::move(plan);
  }
  site->adopt(record);
  // The judge's launches have a site of their own, and must time the same code.
  const Recipe steady{part.form(), arguments, *for_one_source(recipe.options, false)};
  part.site(steady, steady.plan())->adopt(record);
  follow_judge(part, *site, {part.form(), arguments, recipe.options});
}

}  // namespace accy::detail
