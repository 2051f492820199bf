// Schedules a stage for the kind of device, and splits it where its schedule divides a reduction among groups.
#include "jit/schedule/schedule.hpp"

#include <algorithm>

#include "jit/schedule/accesses.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/schedule/split.hpp"
#include "jit/text.hpp"

namespace accy::jit {

std::int64_t Launch::groups() const {
  const bool empty =
      stage.axes[row_axis].extent.value == 0 || (stage.axes[column_axis].extent.value == 0 && stage.phase_count() == 0);
  return empty ? 0 : stage.axes[batch_axis].extent.value * schedule.row_blocks.value * schedule.pieces.value;
}

std::vector<Launch> schedule(const Stage& stage, const ScheduleContext& context, Temporaries& temporaries) {
  Launch whole = context.profile.supports(Feature::workgroups) ? schedule_for_groups(stage, context)
                                                               : schedule_for_cores(stage, context);
  std::vector<Launch> launches;
  const auto add = [&](Launch launch) {
    describe_accesses(launch, context);
    launches.push_back(std::move(launch));
  };
  if (whole.stage.phase_count() == 0 || whole.schedule.pieces == Size{1}) {
    add(std::move(whole));
    return launches;
  }

  const ScheduleContext rest{.profile = context.profile,
                             .kernel_name = context.kernel_name,
                             .fit = context.fit,
                             .reproducible = context.reproducible,
                             .may_split = false};
  for (SplitStage& part : split_columns(whole, context.fit, temporaries)) {
    if (part.by_pieces) {
      add({std::move(part.stage), whole.schedule});
    } else {
      launches.push_back(std::move(schedule(part.stage, rest, temporaries).front()));
    }
  }
  return launches;
}

std::string to_string(const Schedule& schedule) {
  constexpr std::string_view names[] = {"rows on cores", "across rows on cores", "map", "tiled map", "row pipeline"};
  std::string out = text(names[static_cast<int>(schedule.skeleton)], ": threads=", schedule.threads);
  if (schedule.skeleton == Skeleton::gpu_rows) out += text(" team=", schedule.team);
  out += text(" lanes=", schedule.lanes, " unroll=", schedule.unroll);
  if (schedule.tile != 0) out += text(" tile=", schedule.tile);
  out += text(" row_blocks=", schedule.row_blocks.value, " pieces=", schedule.pieces.value);
  const std::pair<bool, std::string_view> flags[] = {
      {schedule.across, "across"},  {schedule.resident, "resident"}, {schedule.compensated, "compensated"},
      {!schedule.narrow, "64-bit"}, {schedule.prefetch, "prefetch"}, {!schedule.transposed.empty(), "transposing"}};
  for (const auto& [set, name] : flags) out += set ? text(" ", name) : "";
  return out;
}

}  // namespace accy::jit
