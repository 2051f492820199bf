// Decides where a relay pays, and puts the reductions of the pieces and those of the rows into one stage.
#include "jit/schedule/relay.hpp"

#include <algorithm>

#include "jit/schedule/devices.hpp"
#include "jit/schedule/ledger.hpp"
#include "jit/schedule/recentring.hpp"
#include "jit/schedule/split.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {
namespace {

/// Whether one exchange among the pieces gives all reductions, and is followed by stores for each column.
bool takes_one_exchange(const Stage& stage) {
  const auto per_column = [&](const Store& store) { return stage.is_per_column(store); };
  const auto searches = [](const Term& term) { return term.kind == TermKind::reduce && term.operands[1] != no_term; };
  // The first piece makes the stores of the row, while the others may still load what those replace.
  return (stage.phase_count() == 1 || (stage.phase_count() == 2 && can_recentre(stage))) && stage.has_column_stores() &&
         std::ranges::none_of(stage.terms, searches) &&
         (!stage.runs_in_place() || std::ranges::all_of(stage.stores, per_column));
}

Stage with_reductions_over_pieces(const Stage& whole) {
  RowsPart part(whole, Fit::this_layout, whole.axes[column_axis].extent, true, {1});
  for (int phase = 0; phase < whole.phase_count(); ++phase) {
    for (const TermId reduction : whole.reductions(phase)) {
      const TermId share = phase == 0 ? part.copier.copy(reduction)
                                      : around_true_centre(whole, reduction,
                                                           around_own_centre(whole, reduction, part.copier, part.terms),
                                                           part.copier, part.terms);
      part.copier.replace(reduction, part.terms.add({.kind = TermKind::reduce,
                                                     .op = whole[reduction].op,
                                                     .dtype = whole[reduction].dtype,
                                                     .operands = {share, no_term, no_term},
                                                     .payload = over_pieces}));
    }
  }
  for (const Store& store : whole.stores) part.copier.copy(store);
  return prune(part.terms.stage());
}

}  // namespace

std::vector<TermId> relay_reductions(const Stage& stage, bool of_pieces) {
  std::vector<TermId> found;
  for (TermId id = 0; id < stage.terms.size(); ++id) {
    if (stage[id].kind == TermKind::reduce && (stage[id].payload == over_pieces) == of_pieces) found.push_back(id);
  }
  return found;
}

std::optional<std::vector<Launch>> schedule_relay(const Launch& whole, const ScheduleContext& context,
                                                  Temporaries& temporaries) {
  const DeviceProfile& profile = context.profile;
  const Schedule& usual = whole.schedule;
  const bool reads_once = usual.resident && usual.pieces == Size{1};
  if (usual.skeleton != Skeleton::gpu_rows || usual.across || reads_once || context.fit != Fit::this_layout ||
      !context.may_split || context.row_schedule != nullptr || context.tuning.waves != 0 ||
      !profile.supports(Feature::forward_progress) || !takes_one_exchange(whole.stage)) {
    return std::nullopt;
  }
  const Work work = measure(whole.stage);
  const auto rows = static_cast<double>(whole.stage.axes[row_axis].extent.value);
  const auto cache = static_cast<double>(profile.last_level_bytes);
  // Less stays in the cache anyway, and a longer row does not even here.
  if (work.bytes_read < cache / 2 || work.bytes_read / rows > cache / 5) return std::nullopt;

  const int most_threads = power_below(profile.limits.threads_per_group, 1024);
  const int threads = tuned_or(context.tuning.threads, most_threads, std::min(most_threads, 256));
  Launch launch{with_reductions_over_pieces(whole.stage),
                {.skeleton = Skeleton::gpu_relay, .threads = threads, .team = threads, .lanes = usual.lanes}};
  Schedule& schedule = launch.schedule;
  schedule.subgroup = std::min(usual.subgroup, threads);
  make_pieces_resident(launch, work, context.tuning);
  // Each thread reads the record of one piece.
  const std::int64_t pieces = schedule.pieces.value;
  if (pieces > threads) return std::nullopt;
  set_rows_per_group(launch, {1});
  // A shorter lag leaves groups waiting for their row, and with a longer one the row has left the cache.
  const double piece_bytes = work.bytes_read / static_cast<double>(launch.groups());
  schedule.lag = {std::max(pieces, static_cast<std::int64_t>(cache / 16 / piece_bytes)), false};

  std::int64_t bits = 0;
  for (const TermId own : relay_reductions(launch.stage, false))
    bits += Ledger::kept_bits(launch.stage[own].dtype, false);
  schedule.ledger.emplace();
  // What is written should not push out the rows that wait for their second read.
  ScheduleContext streaming = context;
  streaming.tuning.streaming = context.tuning.streaming.value_or(true);
  return with_ledger(std::move(launch), bits, 1, streaming, temporaries);
}

}  // namespace accy::jit
