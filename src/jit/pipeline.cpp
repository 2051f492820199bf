// Every stage after extraction, in order.
//
//   shapes -> fuse -> schedule -> abstract    for each new layout of a call, in microseconds
//   threads                                   in their place, for a Group kernel
//   skeleton -> lower -> emit and compile     for each new blueprint, in milliseconds
#include "jit/pipeline.hpp"

#include <algorithm>
#include <limits>

#include "jit/cost.hpp"
#include "jit/process/stack.hpp"
#include "jit/schedule/loops.hpp"
#include "jit/schedule/products.hpp"
#include "jit/schedule/temporaries.hpp"
#include "jit/schedule/tiled_stencils.hpp"
#include "jit/skeletons/skeletons.hpp"
#include "jit/text.hpp"
#include "jit/threads/plan.hpp"
#include "jit/timeline.hpp"
#include "jit/wording.hpp"

namespace accy::jit {
namespace {

std::string show_shapes(const Shapes& shapes) {
  std::string out;
  for (std::size_t id = 0; id < shapes.nodes.size(); ++id)
    out += text("%", id, ": ", values_of(shapes.nodes[id]), "\n");
  return out;
}

std::string show_stages(const Fusion& fusion) {
  std::string out;
  for (std::size_t k = 0; k < fusion.stages.size(); ++k)
    out += text("stage ", k + 1, "\n", to_string(fusion.stages[k]));
  return out;
}

std::string show_groups(std::int64_t groups) { return text(groups, groups == 1 ? " group" : " groups"); }

std::string show_work(const Work& work) {
  return text("reads ", quantity(work.bytes_read, "B"), ", writes ", quantity(work.bytes_written, "B"));
}

std::string show_launches(const std::vector<Launch>& launches, bool with_terms) {
  std::string out;
  for (std::size_t k = 0; k < launches.size(); ++k) {
    const Launch& launch = launches[k];
    const Work work = measure(launch.stage);
    const auto extent = [&](std::size_t axis) { return launch.stage.axes[axis].extent.value; };
    const int phases = launch.schedule.skeleton == Skeleton::gpu_relay ? 1 : launch.stage.phase_count();
    out += text("  launch ", k + 1, ": ", extent(batch_axis) * extent(row_axis), " x ", extent(column_axis),
                " points in ", show_groups(launch.groups()),
                phases == 0 ? "" : text(", reduced in ", phases, phases == 1 ? " pass" : " passes"), "\n    ",
                show_work(work), "\n    ", to_string(launch.schedule), "\n", with_terms ? to_string(launch.stage) : "");
  }
  return out;
}

/// A producer that is staged has none, since it runs within its reader's.
std::vector<Launch> launches_of(std::size_t stage, Fusion& fusion, const Tiling* tiling,
                                const ScheduleContext& context) {
  if (tiling == nullptr) return schedule(fusion.stages[stage], context, fusion.temporaries);
  if (tiling->members.front().stage != stage) return {};
  return {schedule_tiling(fusion, *tiling, context)};
}

std::vector<Launch> schedule_all(Fusion& fusion, const ScheduleContext& context) {
  std::vector<Launch> launches;
  const std::vector<Tiling> tilings = choose_tilings(fusion, context);
  std::vector<const Tiling*> tiling_of(fusion.stages.size());
  for (const Tiling& tiling : tilings) {
    for (const Tiling::Member& member : tiling.members) tiling_of[member.stage] = &tiling;
  }
  for (std::size_t stage = 0; stage < fusion.stages.size(); ++stage) {
    for (Launch& launch : launches_of(stage, fusion, tiling_of[stage], context)) {
      if (launch.groups() > std::numeric_limits<std::int32_t>::max()) {
        fail(ErrorCode::limit_exceeded, "call of \"", context.kernel_name, "\": a launch would need ", launch.groups(),
             " groups, and the most is 2^31 - 1");
      }
      describe_loops(launch.stage, context.profile);
      launches.push_back(std::move(launch));
    }
  }
  return launches;
}

Plan plan_per_thread(const Program& program, const Arguments& arguments, const ScheduleContext& context, Dump& dump,
                     std::string* account) {
  GroupLaunch launch = dump.stage(
      "threads", [&] { return plan_groups(program, arguments, context); },
      [](const GroupLaunch& planned) { return to_string(*planned.blueprint.thread_code); });
  if (account != nullptr) {
    *account = text("  launch 1: ", show_groups(launch.invocation.groups), "\n    at a guess, ", show_work(launch.work),
                    "\n    ", launch.description, "\n");
  }
  Plan plan{.key = launch.blueprint.key(),
            .work = 1 + launch.work.bytes() + launch.work.operations,
            .schedule = launch.description};
  plan.steps.push_back(
      {std::move(launch.blueprint), plan.key, std::move(launch.invocation), launch.work, plan.schedule});
  return plan;
}

Plan plan_arrays(const Program& written, const Program& extracted, const Arguments& arguments,
                 const ScheduleContext& context, Dump& dump, std::string* account) {
  Plan plan;
  for (const Shape& result : infer_shapes(written, arguments).results) plan.results.push_back(values_of(result));

  Shapes shapes;
  try {
    shapes = dump.stage("shapes", [&] { return infer_shapes(extracted, arguments); }, show_shapes);
  } catch (const Error& error) {
    // A bound may have been given a form that is equal but reads an array, as `x - x` does for 0.
    if (error.code() != ErrorCode::invalid_argument) throw;
    return make_plan(written, written, arguments, context, dump, account);
  }
  Fusion fusion = dump.stage(
      "fuse", [&] { return fuse(extracted, arguments, shapes, context.fit, context.checks_indices); }, show_stages);
  std::vector<Launch> launches = dump.stage(
      "schedule", [&] { return schedule_all(fusion, context); },
      [](const auto& all) { return show_launches(all, true); });
  if (account != nullptr) *account = show_launches(launches, false);

  plan.temporary_bytes = share_temporaries(launches, fusion.temporaries);
  plan.multiplies = std::ranges::any_of(
      fusion.stages, [&](const Stage& stage) { return find_product(stage, context.fit).has_value(); });
  double most_work = -1;
  for (Launch& launch : launches) {
    const Work work = measure(launch.stage);
    const double amount = work.bytes() + work.operations;
    plan.work += amount;
    if (launch.schedule.library) plan.library = launch.schedule.library->library;
    if (amount > most_work) {
      most_work = amount;
      plan.heaviest = plan.steps.size();
      plan.schedule = to_string(launch.schedule);
    }
    std::string schedule = timeline::enabled() ? to_string(launch.schedule) : "";
    auto [blueprint, invocation] = abstract(std::move(launch), fusion.temporaries.origin() + 2);
    std::string key = blueprint.key();
    plan.key += text(key.size(), ":", key);
    plan.steps.push_back({std::move(blueprint), std::move(key), std::move(invocation), work, std::move(schedule)});
  }
  count_work_once(plan, fusion.stages);
  return plan;
}

Binary build_binary(const Blueprint& blueprint, const Compiler& compiler, const Attributes& attributes, Dump& dump) {
  const auto show = [](const kir::Kernel& kernel) { return to_string(kernel); };
  const auto build = [&] {
    kir::Kernel kernel =
        blueprint.thread_code ? build_group_kernel(blueprint, compiler.profile()) : build_kernel(blueprint);
    kernel.attributes = attributes;
    if (attributes.contains(symbol_attribute)) kernel.name += text("_", attributes.at(symbol_attribute));
    return kernel;
  };
  const kir::Kernel kernel = dump.stage("skeleton", build, show);
  const kir::Kernel lowered =
      dump.stage("lower", [&] { return kir::lower(kernel, compiler.dialect(), compiler.profile()); }, show);
  const CompileRequest request{read_target(lowered.attributes).value().format, dump.enabled()};
  return dump.stage(
                 "compile", [&] { return compiler.compile(lowered, request); }, std::mem_fn(&Compiled::listing))
      .binary;
}

}  // namespace

Plan make_plan(const Program& written, const Program& extracted, const Arguments& arguments,
               const ScheduleContext& context, Dump& dump, std::string* account) {
  return with_stack_for(extracted.nodes.size(), [&] {
    return written.is_per_thread() ? plan_per_thread(extracted, arguments, context, dump, account)
                                   : plan_arrays(written, extracted, arguments, context, dump, account);
  });
}

bool runs_alike(const Plan& a, const Plan& b) {
  return a.key == b.key && std::ranges::equal(a.steps, b.steps, [](const PlanStep& x, const PlanStep& y) {
           return x.invocation.groups == y.invocation.groups && x.invocation.words == y.invocation.words;
         });
}

Binary compile(const Blueprint& blueprint, const Compiler& compiler, const Attributes& attributes, Dump& dump) {
  return with_stack_for(blueprint.thread_code ? blueprint.thread_code->code.size() : blueprint.stage.terms.size(),
                        [&] { return build_binary(blueprint, compiler, attributes, dump); });
}

}  // namespace accy::jit
